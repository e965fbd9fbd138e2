"""nmtkit from Python: the functions behind the commands, on pyarrow tables. torch loads only when one needs it."""

from nmtkit.api.analyses import Result, lrp, reorder, report, robustness, score, similarity
from nmtkit.api.models import Model, load
from nmtkit.api.perturbing import perturb, perturb_lines
from nmtkit.api.preparing import preprocess
from nmtkit.api.tables import read, write
from nmtkit.api.training import pretrain_lm, train
from nmtkit.runtime.errors import InputError

__all__ = [
    "InputError",
    "Model",
    "Result",
    "load",
    "lrp",
    "perturb",
    "perturb_lines",
    "preprocess",
    "pretrain_lm",
    "read",
    "reorder",
    "report",
    "robustness",
    "score",
    "similarity",
    "train",
    "write",
]
