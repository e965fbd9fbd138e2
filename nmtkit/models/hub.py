"""Loading Hugging Face models by name or folder. No code of a model's repository ever runs."""

import logging
import os
import re
from pathlib import Path
from typing import Any
lazy from unittest.mock import patch

lazy import transformers

from nmtkit.models import pickled
from nmtkit.models.checkpoint import is_from_transformers, require_numbers
from nmtkit.runtime.errors import InputError
from nmtkit.runtime.progress import warn

FAMILIES = "Marian, T5, mBART, M2M-100 or NLLB"
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_TIED_AS_CONFIGURED = "marian", "mbart", "m2m_100"  # transformers calls every T5 tied, and lets its weights decide


def holds(path: Path) -> bool:
    """Whether this is a transformers folder, or an OWNER/NAME that cannot be a mistyped path such as `runs/bset`."""
    if not path.exists():
        return bool(_NAME.fullmatch(path.as_posix())) and not path.parent.exists()
    return is_from_transformers(path)


def config(path: Path) -> Any:
    return _load("AutoConfig", path)


def tokenizer(path: Path) -> Any:
    loaded = _load("AutoTokenizer", path, split_special_tokens=True)
    if hasattr(loaded, "spm_source"):
        _require_numbered(loaded.spm_source, loaded.encoder, "source", path)
        _require_numbered(loaded.spm_target, getattr(loaded, "target_encoder", loaded.encoder), "target", path)
    return loaded


def model(kind: str, path: Path, dtype: Any) -> Any:
    # Else transformers asks a public service to convert any repository that holds only pickled weights.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    settings = config(path)
    must_tie = settings.model_type in _TIED_AS_CONFIGURED and settings.tie_word_embeddings
    if settings.model_type == "marian":  # else its two stacks would not get the embeddings that they share either
        settings.tie_word_embeddings = True
    # Its own reader refuses what torch saved before 2020, and it has no option for another.
    with patch("transformers.modeling_utils.load_state_dict", lambda file, **options: pickled.load(file)):
        loaded, report = _load(kind, path, config=settings, dtype=dtype, weights_only=True, output_loading_info=True)
    # transformers would draw missing weights at random. No pooler is ever used.
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
        raise InputError(f"{path} lacks the weight {missing[0]}. Give a whole, trained model.")
    if must_tie:
        _tie(loaded, path)
    require_numbers(loaded.state_dict(), path)
    return loaded.requires_grad_(False).eval()


def _require_numbered(splitter: Any, numbers: dict[str, int], side: str, path: Path) -> None:
    """Some Marian models with two vocabularies were published with one, and so read or write mostly `<unk>`."""
    if 2 * sum(splitter.id_to_piece(n) in numbers for n in range(len(splitter))) < len(splitter):
        raise InputError(f"{path} has no numbers for most subwords of {side}.spm. Give a copy with both vocabularies.")


def _tie(loaded: Any, path: Path) -> None:
    """Some published files hold an untrained `lm_head`, which transformers would use instead of the embeddings."""
    before = loaded.num_parameters()
    loaded.tie_weights()
    if loaded.num_parameters() < before:
        warn(
            f"{path} ties its output layer to its embeddings, so a differing copy is ignored. "
            "If that copy was trained, set tie_word_embeddings to false in config.json."
        )


def _load(kind: str, path: Path, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it passes on the server's advice to log in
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
