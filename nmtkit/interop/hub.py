"""Loading Hugging Face models by name or folder. No code of a model's repository ever runs."""

import os
import re
from pathlib import Path
from typing import Any

lazy import transformers

from nmtkit.errors import InputError
from nmtkit.models.checkpoint import is_from_transformers

FAMILIES = "Marian, T5, mBART, M2M-100 or NLLB"
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def holds(path: Path) -> bool:
    """Whether this is a transformers folder, or an OWNER/NAME that cannot be a mistyped path such as `runs/bset`."""
    if not path.exists():
        return bool(_NAME.fullmatch(path.as_posix())) and not path.parent.exists()
    return is_from_transformers(path)


def config(path: Path) -> Any:
    return _load("AutoConfig", path)


def tokenizer(path: Path) -> Any:
    return _load("AutoTokenizer", path, split_special_tokens=True)


def model(kind: str, path: Path, dtype: Any) -> Any:
    # Else transformers asks a public service to convert any repository that holds only pickled weights.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    loaded, report = _load(kind, path, dtype=dtype, weights_only=True, output_loading_info=True)
    if missing := sorted(report["missing_keys"]):  # transformers would draw them at random
        raise InputError(f"{path} lacks the weight {missing[0]}. Give a whole, trained model.")
    return loaded.requires_grad_(False).eval()


def _load(kind: str, path: Path, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(path.as_posix(), trust_remote_code=False, **options)
    except MemoryError:
        raise
    except Exception as error:  # each of its file readers raises its own kind
        if "custom code" in str(error):
            raise InputError(f"{path} needs code from its repository, which nmtkit never runs.") from error
        reason = (str(error).strip() or repr(error)).splitlines()[0][:120]
        if path.exists():
            raise InputError(f"Cannot load {path} ({reason}). Save or download the model again.") from error
        raise InputError(
            f"{path} is not a folder here, and cannot be had from Hugging Face ({reason}). "
            "Check the name; offline, give a folder that holds the model."
        ) from error
