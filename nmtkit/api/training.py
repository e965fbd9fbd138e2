"""Training a translation model or a language model."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import pyarrow as pa

from nmtkit.api.tables import Place, as_html
from nmtkit.runtime.errors import UsageError
lazy from nmtkit.models.checkpoint import METRICS_FILE
lazy from nmtkit.training import pipeline
lazy from nmtkit.training.settings.plan import Request


class TrainingOptions(TypedDict, total=False):
    """As those of `nmtkit train` and `nmtkit pretrain-lm`. `set` maps keys of config.toml to values."""

    pairs: int
    arch: str
    steps: int
    seed: int
    config: Place
    set: Mapping[str, Any]
    accumulate: int
    tensorboard: bool
    overwrite: bool
    overwrite_changed: bool
    device: str
    precision: str


class Trained(PathLike[str]):
    """A run. It serves as its folder's path, as in `load(run)`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        records = list(map(json.loads, (path / METRICS_FILE).read_bytes().splitlines()))
        self.history = pa.table({name: [record.get(name) for record in records] for name in records[-1]})

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<nmtkit run {self.path}>"

    def _repr_html_(self) -> str:
        return as_html(self.history)


def train(
    data: Place,
    output: Place,
    *,
    method: Literal["supervised", "unsupervised", "joint", "denoise", "round-trip"] | None = None,
    target_lang: str | None = None,
    init: Place | None = None,
    lexicon: Place | Sequence[Place] = (),
    vectors: Place | None = None,
    lm: Place | None = None,
    **options: Unpack[TrainingOptions],
) -> Trained:
    """Train one model for every direction that the data folder allows, or resume the run in `output`."""
    paths = {name: Path(place) for name, place in {"init": init, "vectors": vectors, "lm": lm}.items() if place}
    lexicons = [Path(place) for place in ([lexicon] if isinstance(lexicon, str | PathLike) else lexicon)]
    return _run(data, output, method=method, to=target_lang, lexicons=lexicons, **paths, **options)


def pretrain_lm(
    data: Place, output: Place, *, objective: Literal["mlm", "tlm", "clm"] = "mlm", **options: Unpack[TrainingOptions]
) -> Trained:
    """Train one language model for all languages, to start `train` from or to reward round trips."""
    return _run(data, output, pretrains=True, method=objective, **options)


def _run(data: Place, output: Place, **options: Any) -> Trained:
    device, precision, config = (options.pop(name, None) for name in ("device", "precision", "config"))
    if options.get("accumulate", 1) < 1:
        raise UsageError("--accumulate must be 1 or more.")
    assignments = [f"{key}={json.dumps(value)}" for key, value in options.pop("set", {}).items()]
    request = Request(
        data=Path(data), output=Path(output), config=config and str(config), assignments=assignments, **options
    )
    pipeline.train(request, device, precision)
    return Trained(request.output)
