"""`convert`: read a model, averaging checkpoints if several are chosen, and write it in a format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from nmtkit.interop import ctranslate2, marian, xlm
from nmtkit.interop.importing import Loaded
from nmtkit.models import checkpoint, checksums, hub
from nmtkit.models.checkpoint import Checkpoint
from nmtkit.models.transformer import Transformer
from nmtkit.runtime import device, files
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.runtime.progress import say, warn
from nmtkit.text import languages
from nmtkit.text import vocabulary as vocabularies
from nmtkit.text.languages import Direction

_WRITTEN = {checkpoint.WEIGHTS_FILE, checksums.FILE, checkpoint.CONFIG_FILE, *vocabularies.FILES, *ctranslate2.FILES}


def convert(
    source: Path,
    output: Path,
    layout: str = "nmtkit",
    source_lang: str | None = None,
    target_lang: str | None = None,
    which: str | None = None,
    codes: Path | None = None,
    overwrite: bool = False,
) -> None:
    _check_output(source, output, overwrite)
    metadata, model, vocabulary = _read(source, source_lang, target_lang, which, codes)
    with _replacing(output) as staged:
        if layout == "nmtkit":
            metadata = msgspec.structs.replace(metadata, run=output.resolve().name)
            checkpoint.save(staged, metadata, model.state_dict(), vocabulary)
            return
        if not (metadata.is_translator and isinstance(model, Transformer)):
            raise InputError(f"{source} is not a Transformer that translates, and CTranslate2 can hold no other.")
        direction = _direction(metadata.directions, vocabulary.languages, source_lang, target_lang, str(source))
        staged.mkdir()
        ctranslate2.export(model, vocabulary, direction, staged)


def _direction(
    trained: Sequence[Direction], known: Sequence[str], source: str | None, target: str | None, owner: str
) -> Direction:
    direction = languages.one_direction(known, source, target, owner, trained)
    if direction not in trained:
        warn(f"{owner} was not trained to translate {'-'.join(direction)}.")
    return direction


def _read(
    source: Path, source_lang: str | None, target_lang: str | None, which: str | None, codes: Path | None
) -> Loaded:
    is_file, is_from_hub = source.is_file(), source.suffix != ".pth" and hub.holds(source)
    if which and (is_file or is_from_hub):
        raise UsageError(f"{source} is not a run, so it has no checkpoints. Leave --checkpoints out.")
    if is_file:
        return xlm.read_pth(source, codes, source_lang, target_lang)
    if codes and (source.exists() or is_from_hub):
        raise UsageError(f"--codes is for an XLM .pth file, and {source} is not one. Leave it out.")
    if not is_from_hub:
        return _averaged(checkpoint.find(source, which))
    config = hub.config(source)
    if reader := {"marian": marian.read, "xlm": xlm.read_hub}.get(config.model_type):
        return reader(source, config, source_lang, target_lang)
    raise InputError(
        f"{source} is a {config.model_type} model, and only Marian and XLM can be converted. "
        f"`nmtkit translate` takes {hub.FAMILIES} as it is."
    )


def _averaged(chosen: Sequence[Checkpoint]) -> Loaded:
    """The mean of the checkpoints' weights, under the last one's metadata. Two models are in memory at most."""
    host, last = device.choose("cpu", "float32"), chosen[-1]
    model = last.model(host)
    for count, other in enumerate(chosen[:-1], 2):
        for mean, weight in zip(model.state_dict().values(), other.model(host).state_dict().values(), strict=True):
            mean.lerp_(weight, 1 / count)
    if len(chosen) > 1:
        say(f"Averaged steps {', '.join(str(found.metadata.step) for found in chosen)}.")
    return Loaded(last.metadata, model, last.vocabulary())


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
