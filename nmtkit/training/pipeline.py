"""One `train` or `pretrain-lm` call: put the parts together, and train or resume.

Every worker builds the same model and sees the same batches. Only the leader touches the run's folder.
"""

import time
from contextlib import nullcontext

import torch

from nmtkit.decoding.translator import Translator
from nmtkit.lexicon import agreement, counts
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Metadata
from nmtkit.models.network import EncoderDecoder, Network
from nmtkit.runtime.device import Compute
from nmtkit.runtime.distributed import ALONE, Workers
from nmtkit.runtime.progress import counted, say, warn
from nmtkit.training.loop.checkpointer import Checkpointer, require_tensorboard
from nmtkit.training.loop.run import LEXICON_FILE, Progress, Result, Run
from nmtkit.training.loop.trainer import Trainer, seed_torch
from nmtkit.training.loop.validation import PerplexityValidator, TranslationValidator, Validator
from nmtkit.training.methods import Method
from nmtkit.training.optim import vectors
from nmtkit.training.optim.ngram_embeddings import NgramEmbeddings
from nmtkit.training.optim.optimizer import Optimizer
from nmtkit.training.settings import warnings
from nmtkit.training.settings.plan import Plan, Request


def train(request: Request, compute: Compute, workers: Workers = ALONE) -> Result:
    started = time.monotonic()
    if request.tensorboard:
        require_tensorboard()
    run = Run(request.output)
    plan = Plan(request, None if request.overwrite else workers.from_main(run.begun))
    config, metadata, vocabulary = plan.config, plan.metadata(), plan.data.vocabulary
    model = _model(plan, metadata)
    judge = _judge(plan, metadata, model, workers)
    held = None if plan.vectors is None else vectors.install(model, plan.vectors)
    language_model = plan.lm.model(compute) if plan.lm else None
    assert language_model is None or isinstance(language_model, EncoderDecoder)

    with run.claimed(None if plan.resumes else config) if workers.is_main else nullcontext():
        if result := workers.from_main(run.result):
            if workers.is_main:
                run.finish(result)  # anew, so that Make sees it as up to date
            say(f"{run.path} is finished already. Add --overwrite to train it again.")
            return result
        optimizer = Optimizer(model, config.optimizer, compute, workers, request.accumulate, held, _spellings(plan))
        progress = _resume(run, optimizer, workers)
        resuming = f" Resuming at step {progress.step}." if progress.step else ""
        say(_description(plan, model, compute, workers) + resuming)
        for warning in warnings.before_training(config, plan.texts, plan.data.languages):
            warn(warning)
        lexicon = workers.from_main(lambda: _lexicon(plan, run, compute))
        feed = Method(config, plan.texts, model, vocabulary, progress, lexicon, language_model, workers).feed()
        keeper = Checkpointer(run, config, metadata, vocabulary, optimizer, progress, request.tensorboard)
        trainer = Trainer(config, optimizer, feed, judge, progress, workers, keeper if workers.is_main else None)
        result = trainer.train(started, validate_first=plan.fine_tunes)
    ending = "Stopped early" if result.stopped_early else "Finished"
    say(f"{ending} after {result.target_tokens:,} target tokens. The best checkpoint is step {result.best['step']}.")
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


def _judge(plan: Plan, metadata: Metadata, model: Network, workers: Workers) -> Validator:
    held_out = [plan.data.held_out(x, plan.config.validation.sentences) for x in plan.data.languages]
    parallel = bool(plan.data.valid_pairs)
    if not metadata.is_translator:
        return PerplexityValidator.of(model, plan.data.vocabulary, held_out, plan.config)
    assert isinstance(model, EncoderDecoder)
    translator = Translator(model, plan.data.vocabulary, metadata.longest)
    return TranslationValidator(translator, held_out, parallel, metadata.directions, workers)


def _resume(run: Run, optimizer: Optimizer, workers: Workers) -> Progress:
    own, state = run.load() if workers.is_main else (Progress(), None)
    optimizer.restore(state or optimizer.state(), workers)
    return workers.from_main(lambda: own)


def _lexicon(plan: Plan, run: Run, compute: Compute) -> Lexicon | None:
    config, words, path = plan.config, plan.lexicon.word_list if plan.lexicon else None, run.path / LEXICON_FILE
    if not config.needs_lexicon:
        return None
    if path.exists():
        return Lexicon.load(path)
    lexicon, joint = plan.lexicon, config.method == "joint"
    if words or not lexicon:
        lexicon = counts.from_data(
            plan.data, (plan.data.languages[0], plan.data.languages[1]), compute, config.pairs if joint else None, words
        )
        lexicon.save(path)
    if not joint:
        agreement.report(lexicon, plan.data, (plan.data.languages[0], plan.data.languages[1]))
    return lexicon


def _description(plan: Plan, model: Network, compute: Compute, workers: Workers) -> str:
    config, texts = plan.config, plan.texts
    amounts = [counted(len(texts.pairs[0]), "pair")] if texts.pairs else []
    amounts += [counted(sum(map(len, texts.mono)), "monolingual sentence")] if texts.mono else []
    size = sum(weight.numel() for weight in model.parameters()) / 1e6
    return (
        f"Training {config.method} on {' and '.join(amounts)}: {config.arch} ({size:.1f}M weights), "
        f"up to {counted(config.steps, 'update')}, on {compute}"
        + (f", with {workers.count} workers." if workers.count > 1 else ".")
    )
