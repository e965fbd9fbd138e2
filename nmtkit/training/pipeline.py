"""One `train` or `pretrain-lm` call: put the parts together, and train or resume.

Every worker builds the same model and sees the same batches. Only the main rank touches the run's folder.
"""

import time
from contextlib import nullcontext

import torch

from nmtkit.decoding.translator import Translator
from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Metadata
from nmtkit.models.network import EncoderDecoder, Network
from nmtkit.runtime import distributed
from nmtkit.runtime.device import Compute, choose
from nmtkit.runtime.distributed import Workers
from nmtkit.runtime.progress import counted, say, warn
from nmtkit.training.data import lexicons
from nmtkit.training.loop.checkpointer import Checkpointer, require_tensorboard
from nmtkit.training.loop.progress import Progress
from nmtkit.training.loop.run import LEXICON_FILE, Result, Run
from nmtkit.training.loop.trainer import Trainer, seed_torch
from nmtkit.training.loop.validation import PerplexityValidator, TranslationValidator, Validator
from nmtkit.training.objectives.base import Setup
from nmtkit.training.optim import vectors
from nmtkit.training.optim.ngram_embeddings import NgramEmbeddings
from nmtkit.training.optim.optimizer import Optimizer
from nmtkit.training.settings import description, warnings
from nmtkit.training.settings.plan import Plan, Request

_STILL_IMPROVING = 0.01  # of the score, since the checkpoint before


def train(request: Request, device: str | None = None, precision: str | None = None) -> Result:
    with distributed.joined(device) as (device, workers):
        return _train(request, choose(device, precision), workers)


def _train(request: Request, compute: Compute, workers: Workers) -> Result:
    started, run = time.monotonic(), Run(request.output)
    if request.tensorboard:
        require_tensorboard()
    plan = Plan(request, None if request.overwrite else workers.from_main(run.begun))
    config, metadata, vocabulary = plan.config, plan.metadata(), plan.data.vocabulary
    model = _model(plan, metadata)
    validator = _validator(plan, metadata, model, workers)
    held = None if plan.vectors is None else vectors.install(model, plan.vectors)
    language_model = plan.lm.model(compute) if plan.lm else None
    assert language_model is None or isinstance(language_model, EncoderDecoder)

    with run.claimed(None if plan.resumes else config) if workers.is_main else nullcontext():
        if not plan.carries_on and (result := workers.from_main(run.result)):
            if workers.is_main:
                run.finish(result)  # anew, so that Make sees it as up to date
            say(f"{run.path} is finished already. A larger --steps carries it on, and --overwrite trains it again.")
            return result
        optimizer = Optimizer(model, config.optimizer, compute, workers, request.accumulate, held, _spellings(plan))
        progress = _resume(run, plan, optimizer, workers)
        _announce(plan, model, compute, workers, progress.step)
        pairs, path = config.pairs if plan.method.reads("pairs") else None, run.path / LEXICON_FILE
        lexicon = workers.from_main(
            lambda: lexicons.for_links(plan.links, plan.lexicons, plan.data, pairs, path, compute)
        )
        setup = Setup(config, plan.texts, model, vocabulary, progress, lexicon, language_model, workers)
        checkpointer = Checkpointer(run, config, metadata, vocabulary, optimizer, progress, request.tensorboard)
        trainer = Trainer(
            config, optimizer, plan.method.sampler(setup), validator, progress, workers,
            checkpointer if workers.is_main else None, plan.method.warm_start(config),
        )  # fmt: skip
        result = trainer.train(started, validate_first=plan.fine_tunes)
    _conclude(result, progress)
    return result


def _model(plan: Plan, metadata: Metadata) -> Network:
    """Made on the CPU, so that a seed gives the same start on any device."""
    host = Compute(torch.device("cpu"), torch.float32)
    seed_torch(plan.config.seed, host.device)
    model = checkpoint.network(metadata, plan.data.vocabulary).eval()
    if share := plan.config.optimizer.kinship:
        NgramEmbeddings(_spellings(plan), share, table := model.head(0)[0]).draw(table)
    if plan.init:
        model.start_from(plan.init.model(host))
    return model


def _spellings(plan: Plan) -> list[str]:
    return plan.data.vocabulary.pieces(range(len(plan.data.vocabulary)))


def _validator(plan: Plan, metadata: Metadata, model: Network, workers: Workers) -> Validator:
    if not metadata.is_translator:
        return PerplexityValidator.of(model, plan.data, plan.config, plan.method.masks)
    assert isinstance(model, EncoderDecoder)
    translator = Translator(model, plan.data.vocabulary, metadata.longest)
    return TranslationValidator.of(
        translator, plan.data, metadata.directions, plan.config.validation.sentences, workers
    )


def _resume(run: Run, plan: Plan, optimizer: Optimizer, workers: Workers) -> Progress:
    own, state = run.load() if workers.is_main else (Progress(), None)
    optimizer.restore(state or optimizer.state(), workers)
    if plan.carries_on and workers.is_main:
        own.carried_on = own.step
        run.reopen(plan.config, own, optimizer.state())
    return workers.from_main(lambda: own)


def _announce(plan: Plan, model: Network, compute: Compute, workers: Workers, step: int) -> None:
    config, size = plan.config, sum(weight.numel() for weight in model.parameters()) / 1e6
    say(
        f"Training {config.method} on {description.amounts(plan)}: {config.arch} ({size:.1f}M weights), "
        f"up to {counted(config.steps, 'update')}, on {compute}"
        + (f", with {workers.count} workers." if workers.count > 1 else ".")
        + (f" Resuming at step {step}." if step else "")
    )
    for line in description.pieces_of_text(plan):
        say(line)
    for warning in warnings.before_training(config, plan.texts, len(plan.data.vocabulary)):
        warn(warning)


def _conclude(result: Result, progress: Progress) -> None:
    ending = "Stopped early" if result.stopped_early else "Finished"
    say(f"{ending} after {result.target_tokens:,} target tokens. The best checkpoint is step {result.best['step']}.")
    *earlier, last = (record["score"] for record in progress.history)
    if earlier and last - max(earlier) > _STILL_IMPROVING * abs(last):
        say(f"It was still improving. To carry it on, run the same command with --steps {2 * result.steps}.")
