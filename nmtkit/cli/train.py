from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from nmtkit.cli import options
lazy from nmtkit.training import pipeline
lazy from nmtkit.training.settings.plan import Request


def train(
    data: options.Data,
    output: options.RunOutput,
    method: Annotated[
        Literal["supervised", "unsupervised", "joint", "denoise", "round-trip"] | None,
        Option(help="Default: supervised for pairs, unsupervised for monolingual text, joint for both."),
    ] = None,
    pairs: options.Pairs = None,
    target_lang: Annotated[
        str | None, Option("--to", metavar="A,B", help="Learn only the directions into these. Default: all.")
    ] = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Start from this model, which fixes --arch.")] = None,
    lexicon: Annotated[
        list[Path] | None, Option(metavar="FILE", help="From `embed`, or a two-column word list. Repeats.")
    ] = None,
    vectors: Annotated[
        Path | None, Option(metavar="PREFIX", help="Hold PREFIX.LANG.vec, from `embed`, fixed in the encoder.")
    ] = None,
    lm: Annotated[
        Path | None, Option(metavar="RUN", help="For round-trip: from `pretrain-lm --objective clm`.")
    ] = None,
    arch: options.Arch = None,
    steps: options.Steps = None,
    seed: options.RunSeed = None,
    config: options.Config = None,
    assignments: options.Set = None,
    accumulate: options.Accumulate = 1,
    tensorboard: options.Tensorboard = False,
    overwrite: options.Overwrite = False,
    overwrite_changed: options.OverwriteChanged = False,
    device: options.Device = None,
    precision: options.TrainingPrecision = None,
) -> None:
    """Train one model for every direction that the text allows.

    Run the same command again to resume after an interruption, or with a larger --steps to carry on a finished run.

    \b
      nmtkit train data -o run
      nmtkit train data --method joint --pairs 1000 -o runs/joint-1k
      nmtkit train data --method unsupervised --config paper-a --init runs/lm -o runs/xlm
      nmtkit train data --arch small --set optimizer.rate=1e-3 -o runs/small
      nmtkit train data --method round-trip --pairs 700 --init runs/700 --lm runs/clm -o runs/round-trip
      torchrun --nproc-per-node 8 -m nmtkit train data -o run
    """
    request = Request(
        method=method, pairs=pairs, to=target_lang, init=init, lexicons=lexicon or (), vectors=vectors, lm=lm,
        data=data, output=output, config=config, arch=arch, steps=steps, seed=seed, assignments=assignments or (),
        accumulate=accumulate, tensorboard=tensorboard, overwrite=overwrite, overwrite_changed=overwrite_changed,
    )  # fmt: skip
    pipeline.train(request, device, precision)
