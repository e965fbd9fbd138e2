from typing import Annotated, Literal

from typer import Option

from nmtkit.cli import options


def pretrain_lm(
    data: options.Data,
    output: options.RunOutput,
    objective: Annotated[Literal["mlm"], Option(help="Masked language modelling.")] = "mlm",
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
    """Train one language model for both languages, to start `train` from.

    It reads the monolingual text, or without any, both sides of the pairs.

    \b
      nmtkit pretrain-lm data -o runs/lm
      nmtkit train data --init runs/lm -o runs/mt
    """
    from nmtkit.device import choose
    from nmtkit.training import session

    request = session.Request(
        data,
        output,
        objective,
        config,
        arch,
        steps,
        seed,
        assignments=assignments or (),
        overwrite=overwrite,
        overwrite_changed=overwrite_changed,
    )
    session.train(request, choose(device, precision))
