"""One `train` or `pretrain-lm` call: check everything, put the parts together, and train or resume."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import msgspec

from nmtkit import device, files
from nmtkit.corpus.folder import DataFolder
from nmtkit.decoding.translator import Translator
from nmtkit.device import Compute
from nmtkit.errors import InputError, UsageError
from nmtkit.lexicon import counts
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Card, Checkpoint
from nmtkit.models.transformer import LanguageModel, Transformer
from nmtkit.progress import counted, say
from nmtkit.training import methods, resolve
from nmtkit.training.config import Config, Inputs
from nmtkit.training.optimizer import Optimizer
from nmtkit.training.run import LEXICON_FILE, Result, Run
from nmtkit.training.texts import Texts, default_method
from nmtkit.training.trainer import Trainer, seed_torch
from nmtkit.training.validation import Judge, PerplexityJudge, TranslationJudge


@dataclass(frozen=True)
class Request:
    data: Path
    output: Path
    method: str | None = None  # "mlm" for a language model
    config: str | None = None
    arch: str | None = None
    steps: int | None = None
    seed: int | None = None
    pairs: int | None = None
    assignments: Sequence[str] = ()
    init: Path | None = None
    lexicon: Path | None = None
    overwrite: bool = False
    overwrite_changed: bool = False


def train(request: Request, compute: Compute) -> Result:
    started = time.monotonic()
    data, run = DataFolder(request.data), Run(request.output)
    init = _initial_checkpoint(request, data)
    lexicon = Lexicon.load(request.lexicon) if request.lexicon else None
    config, texts = _settle(request, data, init, lexicon)
    held_out, parallel = data.held_out(config.validation.sentences)
    model = _model(config, data, init)

    with run.claimed(config, request.overwrite, request.overwrite_changed):
        if result := run.result():
            run.finish(result)  # anew, so that Make sees it as up to date
            say(f"{run.path} is finished already. Add --overwrite to train it again.")
            return result
        progress, state = run.load()
        say(_plan(config, texts, model, compute) + (f" Resuming at step {progress.step}." if state else ""))
        if config.needs_lexicon and not lexicon:
            if not (run.path / LEXICON_FILE).exists():
                counts.from_data(data, compute).save(run.path / LEXICON_FILE)
            lexicon = Lexicon.load(run.path / LEXICON_FILE)
        optimizer = Optimizer(model, config.optimizer, compute)
        if state:
            optimizer.restore(state)
            del state
        judge: Judge
        if isinstance(model, Transformer):
            judge = TranslationJudge(Translator(model, data.vocabulary, texts.longest), held_out, parallel)
        else:
            judge = PerplexityJudge(model, data.vocabulary, held_out, config.masking)
        feed = methods.feed(config, texts, model, data.vocabulary, lexicon)
        card = _card(config, run, data, texts)
        result = Trainer(config, run, optimizer, feed, judge, card, data.vocabulary, progress).train(started)
    ending = "Stopped early" if result.stopped_early else "Finished"
    say(f"{ending} after {result.target_tokens:,} target tokens. The best checkpoint is step {result.best['step']}.")
    return result


def _initial_checkpoint(request: Request, data: DataFolder) -> Checkpoint | None:
    files.refuse_overwriting(request.output, [request.data])
    for path in filter(None, [request.init, request.lexicon]):
        if path.resolve().is_relative_to(request.output.resolve()):
            raise UsageError(f"{path} is an input, so {request.output} cannot be the output. Give -o another folder.")
    if not request.init:
        return None
    (init,) = checkpoint.find(request.init)
    if init.card.vocabulary != data.manifest.vocabulary:
        raise InputError(
            f"{request.data} and {request.init} were made with different vocabularies. "
            f"Preprocess the text again with --vocab {request.init}."
        )
    return init


def _settle(
    request: Request, data: DataFolder, init: Checkpoint | None, lexicon: Lexicon | None
) -> tuple[Config, Texts]:
    pretraining = request.method == "mlm"
    options = {name: getattr(request, name) for name in ("method", "arch", "steps", "seed", "pairs")}
    asked = resolve.overrides(request.config, options, request.assignments, pretraining)
    given = resolve.checked(asked, default_method(data))
    if (given.method == "mlm") != pretraining:
        raise UsageError(f"This command cannot train with method {given.method}. Use train or pretrain-lm as fits.")
    texts = Texts.read(data, given.method, given.pairs)
    texts = texts if pretraining else texts.no_longer_than(given.batch.longest)
    inputs = Inputs(
        data=data.manifest.tokens,
        vocabulary=data.manifest.vocabulary,
        init=init.card.weights[:16] if init else "",
        lexicon=hashlib.sha256(repr(lexicon.entries).encode()).hexdigest()[:16] if lexicon else "",
    )
    config = resolve.resolve(asked, given.method, texts, inputs, init.card.model if init else None)
    if init and request.arch not in (None, config.arch):
        raise UsageError(
            f"--init fixes the network as {config.arch}, so --arch {request.arch} cannot hold. Leave it out."
        )
    if lexicon and not config.needs_lexicon:
        raise UsageError(f"These settings of {config.method} training use no lexicon. Leave --lexicon out.")
    return config, texts


def _model(config: Config, data: DataFolder, init: Checkpoint | None) -> LanguageModel:
    """Made on the CPU, so that a seed gives the same start on any device."""
    host = device.choose("cpu", "float32")
    seed_torch(config.seed, host.device)
    shape = config.model, len(data.vocabulary), len(data.languages)
    if config.method == "mlm":
        return LanguageModel(*shape).eval()
    model = Transformer(*shape).eval()
    if init:
        model.start_from(init.model(host))
    return model


def _card(config: Config, run: Run, data: DataFolder, texts: Texts) -> Card:
    translates = config.method != "mlm"
    return Card(
        run=run.path.resolve().name,
        step=0,
        model=config.model,
        directions=tuple((a, b) for a, b in permutations(data.languages) if translates),
        longest=texts.longest if translates else config.masking.length - 2,
        vocabulary=data.manifest.vocabulary,
        is_translator=translates,
        training=msgspec.to_builtins(config) | {"warm_start_steps": config.warm_start_steps},
    )


def _plan(config: Config, texts: Texts, model: LanguageModel, compute: Compute) -> str:
    amounts = [counted(len(texts.pairs[0]), "pair")] if texts.pairs else []
    amounts += [counted(sum(map(len, texts.mono)), "monolingual sentence")] if texts.mono else []
    size = sum(weight.numel() for weight in model.parameters()) / 1e6
    return (
        f"Training {config.method} on {' and '.join(amounts)}: {config.arch} ({size:.1f}M weights), "
        f"up to {counted(config.steps, 'update')}, on {compute}."
    )
