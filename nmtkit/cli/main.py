"""The `nmtkit` command, and the one place where an error becomes a message and an exit status."""

import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from pkgutil import resolve_name
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer
from typer.core import TyperCommand, TyperOption

from nmtkit.analysis import ANALYSES
from nmtkit.cli import convert, corpus, embed, perturb, preprocess, pretrain_lm, report, streams, train, translate
from nmtkit.runtime.errors import InputError, Stopped
from nmtkit.runtime.progress import say

_BROKEN_PIPE = 141  # what a shell reports for SIGPIPE, which Windows lacks

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"nmtkit {version('nmtkit')}", flush=True)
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


@contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has all it wants
        sys.exit(_BROKEN_PIPE)
    except InputError as error:
        say(str(error) if isinstance(error, Stopped) else f"error: {error}")
        sys.exit(error.status)
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
        sys.exit(1)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer keeps an option's last value, so look first at what it would collect if every option repeated."""
        repeating = copy(self)
        repeating.params = [copy(param) for param in self.params]
        single = [x for x in repeating.params if isinstance(x, TyperOption) and not x.multiple]
        for option in single:
            option.multiple = True
        given, _, _ = repeating.make_parser(ctx).parse_args(list(args))
        for option in single:
            values = list(dict.fromkeys(given.get(option.name or "", ())))
            if len(values) > 1 and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[0]} takes one value, but got {' and '.join(map(repr, values))}. Keep one.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        with _explaining_errors():
            super().invoke(ctx)


_COMMANDS: list[Callable[..., None]] = [
    corpus.corpus,
    preprocess.preprocess,
    embed.embed,
    pretrain_lm.pretrain_lm,
    train.train,
    translate.translate,
    perturb.perturb,
    *(resolve_name(f"nmtkit.cli.{name}:{name}") for name in ANALYSES),
    report.report,
    convert.convert,
]
for _command in _COMMANDS:
    app.command(cls=_Command, no_args_is_help=False)(_command)


def main() -> None:
    gc.set_threshold(100_000)  # at the usual 700, collecting takes a quarter of the time that imports do
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that partial files are removed
    try:
        with streams.prepared(), _explaining_errors():  # --help and --version write too
            app(prog_name="nmtkit")
    finally:
        if "triton" not in sys.modules:  # which would report all that it holds as leaked
            gc.freeze()  # spare the last collection its walk through all of torch
