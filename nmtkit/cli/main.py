"""The `nmtkit` command, and the one place where an error becomes a message and an exit status."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer

from nmtkit.cli import (
    convert,
    corpus,
    embed,
    lrp,
    perturb,
    preprocess,
    pretrain_lm,
    reorder,
    report,
    robustness,
    score,
    similarity,
    train,
    translate,
)
from nmtkit.errors import InputError, Stopped
from nmtkit.progress import say

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"nmtkit {version('nmtkit')}")
        raise typer.Exit


@app.callback()
def nmtkit(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Train translation models with much, little or no parallel text, and explain what they learnt.

    \b
      nmtkit corpus toy -o corpus
      nmtkit preprocess corpus --langs en,fr -o data
      nmtkit train data --method unsupervised -o run
      echo 'The cook eats a cake.' | nmtkit translate run --to fr
      nmtkit translate run data/test.parquet | nmtkit score
    """


def _explaining_errors(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def explained(**options: Any) -> None:
        try:
            command(**options)
        except BrokenPipeError:
            # The reader has all it wants. Python would complain again when it flushes stdout on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(128 + signal.SIGPIPE) from None
        except InputError as error:
            say(str(error) if isinstance(error, Stopped) else f"error: {error}")
            raise typer.Exit(error.status) from None
        except OSError as error:
            say(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
            raise typer.Exit(1) from None

    return explained


for _command in (
    corpus.corpus,
    preprocess.preprocess,
    embed.embed,
    pretrain_lm.pretrain_lm,
    train.train,
    translate.translate,
    perturb.perturb,
    score.score,
    robustness.robustness,
    reorder.reorder,
    similarity.similarity,
    lrp.lrp,
    report.report,
    convert.convert,
):
    app.command(no_args_is_help=False)(_explaining_errors(_command))


def main() -> None:
    gc.set_threshold(100_000)  # at the usual 700, collecting takes a quarter of the time that imports do
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that partial files are removed
    # Always buffered: under PYTHONUNBUFFERED a write that a signal interrupts would drop the rest unnoticed.
    sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    try:
        app(prog_name="nmtkit")
    finally:
        gc.freeze()  # spare the last collection its walk through all of torch
