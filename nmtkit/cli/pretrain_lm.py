from typing import Annotated, Literal

from typer import Option

from nmtkit.cli import options
lazy from nmtkit.training import pipeline
lazy from nmtkit.training.settings.plan import Request


def pretrain_lm(
    data: options.Data,
    output: options.RunOutput,
    objective: Annotated[
        Literal["mlm", "tlm", "clm"],
        Option(help="Predict masked tokens; also those of sentences beside their translations; or each next token."),
    ] = "mlm",
    pairs: options.Pairs = None,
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
    """Train one language model for all languages, to start `train` from or to reward round trips.

    It reads each language's monolingual text, or else its side of its largest pair.

    \b
      nmtkit pretrain-lm data -o runs/lm
      nmtkit train data --init runs/lm -o runs/mt
      nmtkit pretrain-lm data --objective clm -o runs/clm
    """
    request = Request(
        pretrains=True, method=objective, pairs=pairs,
        data=data, output=output, config=config, arch=arch, steps=steps, seed=seed, assignments=assignments or (),
        accumulate=accumulate, tensorboard=tensorboard, overwrite=overwrite, overwrite_changed=overwrite_changed,
    )  # fmt: skip
    pipeline.train(request, device, precision)
