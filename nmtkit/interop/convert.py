"""`convert`: read a model, averaging checkpoints if several are chosen, and write it in a format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from nmtkit import device, files
from nmtkit.errors import InputError, UsageError
from nmtkit.interop import ctranslate2
from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Card, Checkpoint
from nmtkit.models.network import Network
from nmtkit.models.transformer import Transformer
from nmtkit.progress import say, warn
from nmtkit.text import languages
from nmtkit.text import vocabulary as vocabularies
from nmtkit.text.vocabulary import Vocabulary

_WRITTEN = {checkpoint.WEIGHTS_FILE, checkpoint.CONFIG_FILE, *vocabularies.FILES, *ctranslate2.FILES}


class Loaded(NamedTuple):
    card: Card
    model: Network
    vocabulary: Vocabulary


def convert(
    source: Path,
    output: Path,
    layout: str = "nmtkit",
    source_lang: str | None = None,
    target_lang: str | None = None,
    which: str | None = None,
    overwrite: bool = False,
) -> None:
    _check_output(source, output, overwrite)
    card, model, vocabulary = _averaged(checkpoint.find(source, which))
    with _replacing(output) as staged:
        if layout == "nmtkit":
            card = msgspec.structs.replace(card, run=output.resolve().name)
            checkpoint.save(staged, card, model.state_dict(), vocabulary)
            return
        if not (card.is_translator and isinstance(model, Transformer)):
            raise InputError(f"{source} is not a Transformer that translates, and CTranslate2 can hold no other.")
        direction = languages.one_direction(vocabulary.languages, source_lang, target_lang, str(source))
        if direction not in card.directions:
            warn(f"{source} was not trained to translate {'-'.join(direction)}.")
        staged.mkdir()
        ctranslate2.export(model, vocabulary, direction, staged)


def _averaged(chosen: Sequence[Checkpoint]) -> Loaded:
    """The mean of the checkpoints' weights, under the last one's card. Two models are in memory at most."""
    host, last = device.choose("cpu", "float32"), chosen[-1]
    model = last.model(host)
    for count, other in enumerate(chosen[:-1], 2):
        for mean, weight in zip(model.state_dict().values(), other.model(host).state_dict().values(), strict=True):
            mean.lerp_(weight, 1 / count)
    if len(chosen) > 1:
        say(f"Averaged steps {', '.join(str(found.card.step) for found in chosen)}.")
    return Loaded(last.card, model, last.vocabulary())


def _check_output(source: Path, output: Path, overwrite: bool) -> None:
    files.refuse_overwriting(output, [source])
    if output.resolve().parent.name == checkpoint.CHECKPOINTS and output.name.startswith("step-"):
        raise UsageError(f"{output} would pass for one of a run's own checkpoints. Give -o another folder.")
    held = {entry.name for entry in output.iterdir()} if output.is_dir() else set()
    if output.is_file() or (held and not (held <= _WRITTEN and vocabularies.MODEL_FILE in held)):
        raise InputError(f"{output} exists and is not a converted model. Give -o a new or empty folder.")
    if held and not overwrite:
        raise InputError(f"{output} holds a model already. Give -o another folder, or add --overwrite.")


@contextmanager
def _replacing(output: Path) -> Iterator[Path]:
    output = output.resolve()
    with files.staging(output) as scratch:
        yield scratch / "model"
        files.remove(output)
        (scratch / "model").rename(output)
