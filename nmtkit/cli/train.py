from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from nmtkit.cli import options


def train(
    data: options.Data,
    output: options.RunOutput,
    method: Annotated[
        Literal["supervised", "unsupervised", "joint"] | None,
        Option(help="Pairs alone, monolingual text alone, or both. Default: all that DATA holds."),
    ] = None,
    pairs: Annotated[int | None, Option(min=1, metavar="N", help="Use a fixed sample of the pairs.")] = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Start from this model, which fixes --arch.")] = None,
    lexicon: Annotated[Path | None, Option(metavar="FILE", help="From `embed`. Default: induce one.")] = None,
    arch: options.Arch = None,
    steps: options.Steps = None,
    seed: options.RunSeed = None,
    config: options.Config = None,
    assignments: options.Set = None,
    overwrite: options.Overwrite = False,
    overwrite_changed: options.OverwriteChanged = False,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Train one model that translates both ways.

    Run the same command again to resume after an interruption.

    \b
      nmtkit train data -o run
      nmtkit train data --method joint --pairs 1000 -o runs/joint-1k
      nmtkit train data --method unsupervised --config paper-a --init runs/lm -o runs/xlm
      nmtkit train data --arch small --set optimizer.rate=1e-3 -o runs/small
    """
    from nmtkit.device import choose
    from nmtkit.training import session

    request = session.Request(
        data,
        output,
        method,
        config,
        arch,
        steps,
        seed,
        pairs,
        assignments or (),
        init,
        lexicon,
        overwrite,
        overwrite_changed,
    )
    session.train(request, choose(device, precision))
