"""Options that several commands share, so that each is spelt and explained once."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:N, mps... Default: a CUDA GPU if there is one.")
]
Precision = Annotated[Literal["float32", "bfloat16"] | None, Option(help="Default: the fastest that the device has.")]
DecodingPrecision = Annotated[
    Literal["float32", "bfloat16", "int8"] | None,
    Option("--precision", help="Default: bfloat16 if the device has instructions for it. int8 is for a CPU."),
]
From = Annotated[str | None, Option("--from", metavar="LANG", help="The source language.")]
To = Annotated[str | None, Option("--to", metavar="LANG", help="The target language.")]
Source = Annotated[Path | None, Option(metavar="FILE", help="Source sentences, one a line.")]
References = Annotated[
    list[Path] | None, Option("--reference", metavar="FILE", help="Reference translations, one a line. Repeats.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="Fixes every random choice.")]

Model = Annotated[Path, Argument(metavar="MODEL", help="A run (its best checkpoint) or one checkpoint folder.")]
Checkpoints = Annotated[str | None, Option(metavar="best|last|last:N|all|STEP,...", help="Default: best.")]
Encoder = Annotated[
    str | None, Option(metavar="NAME|FOLDER|RUN", help="From transformers or pretrain-lm. Default: mBERT.")
]
Layer = Annotated[int | None, Option(metavar="N", help="Of the encoder. Default: two thirds up, 8 of mBERT's 12.")]

# Training
Data = Annotated[Path, Argument(metavar="DATA", help="A folder made by `nmtkit preprocess`.")]
RunOutput = Annotated[
    Path, Option("--output", "-o", metavar="RUN", help="The run's folder; an unfinished one resumes.")
]
Arch = Annotated[
    Literal["tiny", "small", "base", "xlm", "lstm"] | None, Option(help="The network. Default: by the data's size.")
]
Steps = Annotated[int | None, Option(min=1, metavar="N", help="Updates. Default: by the data's size.")]
RunSeed = Annotated[int | None, Option(min=0, metavar="N", help="Fixes every random choice. Default: 1.")]
Config = Annotated[str | None, Option(metavar="FILE.toml|paper-a|paper-b", help="Settings; other options beat them.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any key of config.toml. Repeats.")]
Pairs = Annotated[int | None, Option(min=1, metavar="N", help="Use a fixed sample of the pairs.")]
Accumulate = Annotated[
    int, Option(min=1, metavar="N", help="Take each worker's share of a batch in N micro-batches, to save memory.")
]
Tensorboard = Annotated[bool, Option("--tensorboard", help="Also log each validation under RUN/tensorboard.")]
TrainingPrecision = Annotated[
    Literal["float32", "bfloat16", "float64"] | None,
    Option("--precision", help="Default: the fastest that the device has."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
OverwriteChanged = Annotated[
    bool, Option("--overwrite-changed", help="Start again if the run's settings or inputs differ; else resume.")
]

# Filters
FilterOutput = Annotated[Path, Option("--output", "-o", metavar="FILE", help="Default: stdout.", show_default=False)]
TableFormat = Annotated[
    Literal["text", "tsv", "jsonl", "parquet"] | None,
    Option("--format", help="Default: by the output's extension; else text for text, and Parquet for a table."),
]

# Analyses
Tables = Annotated[list[Path] | None, Argument(metavar="[TABLE]...", help="Parquet tables. Default: stdin.")]
Hypotheses = Annotated[list[str] | None, Option(metavar="[NAME=]FILE", help="A system's translations. Repeats.")]
RowsOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Also write every row. With -, the summary goes to stderr."),
]
Baseline = Annotated[str | None, Option(metavar="SYSTEM", help="Test each measure against this system's.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print no summary; for use with -o.")]
OnlyClean = Annotated[bool, Option("--only-clean", help="Leave perturbed rows unmeasured.")]
SummaryFormat = Annotated[
    Literal["table", "json", "tsv", "markdown", "latex"], Option("--format", help="Of the summary.")
]
