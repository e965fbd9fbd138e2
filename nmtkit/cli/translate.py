from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmtkit.cli import options
from nmtkit.runtime import files
lazy from nmtkit import api
lazy from nmtkit.cli.inputs import Files, of_filter
lazy from nmtkit.runtime import distributed


def translate(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A run, a checkpoint folder, or a Hugging Face OWNER/NAME or folder.")
    ],
    paths: Annotated[
        list[Path] | None, Argument(metavar="[INPUT]...", help="Text, or one or more tables. Default: stdin.")
    ] = None,
    source_lang: options.From = None,
    target_lang: options.To = None,
    output: options.FilterOutput = files.STANDARD,
    layout: options.TableFormat = None,
    source: options.Source = None,
    references: options.References = None,
    beam: Annotated[int | None, Option(metavar="N", help="1 is greedy. Default: 5, or --nbest if more.")] = None,
    nbest: Annotated[int, Option(min=1, metavar="N", help="Results for each line.")] = 1,
    sample: Annotated[bool, Option("--sample", help="Draw translations at random instead of searching.")] = False,
    temperature: Annotated[float, Option(metavar="T", help="Of sampling.")] = 1.0,
    length_penalty: Annotated[
        float | None, Option(min=0, max=5, metavar="P", help="Rank by log-probability / length^P. Default: 1.")
    ] = None,
    seed: options.Seed = 1,
    checkpoints: options.Checkpoints = None,
    name: Annotated[str | None, Option(metavar="SYSTEM", help="The name in tables. Default: the run's.")] = None,
    prefix: Annotated[
        str | None, Option(metavar="TEXT", help="Put before each source of a T5 or Marian model. Default: its own.")
    ] = None,
    score_references: Annotated[
        bool, Option("--score-references", help="Add each reference's log-probability, given its source and another.")
    ] = False,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only a fixed sample of each test set.")] = None,
    batch_tokens: Annotated[int | None, Option(min=1, metavar="N", help="Lower this to use less memory.")] = None,
    device: options.Device = None,
    precision: options.DecodingPrecision = None,
) -> None:
    """Translate text or a table.

    Text gives one line for each line. A table, --reference, --nbest or several checkpoints give a table.

    \b
      echo 'A dog runs.' | nmtkit translate run --to fr
      nmtkit translate run news.en --to fr --nbest 3 -o news.tsv
      nmtkit translate run data/test.parquet --checkpoints all | nmtkit score
      nmtkit translate run --source test.en --reference test.fr --to fr | nmtkit score
      nmtkit translate google-t5/t5-small news.en --to fr
    """
    given = Files(*of_filter(paths, source, references), output, layout)
    with distributed.joined(device) as (device, workers):
        loaded = api.load(
            model, checkpoints=checkpoints, prefix=prefix, batch_tokens=batch_tokens, device=device, precision=precision
        )
        files.refuse_overwriting(output, (file for folder in loaded.system.folders for file in folder.iterdir()))
        loaded.translate_table(
            given, source_lang=source_lang, target_lang=target_lang, nbest=nbest, name=name,
            score_references=score_references, limit=limit, workers=workers,
            beam=beam, sample=sample, temperature=temperature, length_penalty=length_penalty, seed=seed,
        )  # fmt: skip
