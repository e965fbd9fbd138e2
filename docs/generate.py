"""Writes commands.md and columns.md from the code: `python docs/generate.py`. A test fails while they are stale."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints

import pyarrow as pa
import typer.main

from nmtkit.analysis.base import SIDES
from nmtkit.cli.main import app
from nmtkit.report.study import ANALYSES
from nmtkit.tables.schema import TYPES

NOTICE = "<!-- Written by `python docs/generate.py`. Change the code or that script, not this page. -->"
PAGES = {"reorder": "word-order.md", "similarity": "similarity.md", "lrp": "lrp.md"}
REFERENCE_SCORES = dict.fromkeys(["reference_log_prob", "mismatched_log_prob"], pa.float64())
# A column without a meaning stops the script. {side} stands for both source and reference.
MEANINGS = {
    "system": "`translate --name`, else the model's or the file's name",
    "step": "The checkpoint's updates; null for an outside system",
    "test_set": "The input's name",
    "source_lang": "A language code; `und` if none was named",
    "target_lang": "The same",
    "perturbation": "From `perturb`: `none`, `misspell` or `case`",
    "id": "The row's number in its test set, from 0",
    "rank": "The place in an n-best list, from 0",
    "source": "The text to translate, as perturbed",
    "reference": "Its reference translation, as written. Further ones are `reference_2`, `reference_3` and so on",
    "hypothesis": "The system's translation",
    "best": "Whether validation chose this checkpoint",
    "log_prob": "The hypothesis's summed log-probability, in nats; null for a blank line",
    "reference_log_prob": "From `translate --score-references`; null if a side is blank or too long for the model",
    "mismatched_log_prob": "The same, given another row's source",
    "bleu_counts": "Both lengths, then four matched and four possible n-gram counts",
    "chrf_counts": "Hypothesis, reference and shared n-grams, six orders each",
    "chrf_plus_plus_counts": "The same with two orders of words after those of characters",
    "ter_counts": "Edits, and reference words. With several references, a multiple of the fewest and of the mean",
    "copy_bleu_counts": "BLEU's counts for the source itself",
    "copy_chrf_counts": "chrF's counts for the source itself",
    "exact_match_counts": "Whether the tokens equal the reference's, and 1",
    "token_accuracy_counts": "Tokens equal by position, and the longer length",
    "copy_rate_counts": "Output words found in the source, and output words",
    "bleu_uncased_counts": "BLEU's counts, ignoring case",
    "bleu_clean_counts": "Those of the row's unperturbed twin",
    "consistency_counts": "BLEU's counts of this hypothesis against the twin's",
    "consistency_reverse_counts": "And of the twin's against this one",
    "aligner": "The aligner's fingerprint",
    "links_{side}": "Word links in Pharaoh format, the {side} first",
    "frs_{side}": "The fuzzy reordering score against the {side}",
    "frs_{side}_chance": "The same with another row's hypothesis",
    "kendall_{side}": "The Kendall score against the {side}",
    "kendall_{side}_chance": "The same with another row's hypothesis",
    "aligned_{side}_counts": "The {side}'s linked words, and all its words",
    "aligned_{side}_chance_counts": "The same with another row's hypothesis",
    "ter_source_counts": "Edits that sort the ranks, and the number of ranks",
    "ter_reference_counts": "Edits, and reference words",
    "rmss_{side}": "The margin-based similarity of hypothesis and {side}",
    "prefix": "`reference`, `model` or `random`; null for a row outside `--limit`",
    "source_contribution": "The source's share of relevance, averaged from step 2",
    "source_entropy": "How widely that share is spread, in nats",
    "target_entropy": "The same for the prefix",
    "start_share": "What the start symbol took at step 1",
    "faithfulness": "With `--faithfulness`: the fall in log-probability when the most relevant pieces are masked",
    "faithfulness_random": "The same for random pieces",
    "contribution_by_step": "The source's share at each step",
    "influence_by_position": "Each source piece's influence, averaging 1",
    "source_pieces": "The source as the model read it",
    "prefix_pieces": "The prefix as the model read it",
    "predicted_pieces": "The top-1 piece at each step, which is the one explained",
    "source_map": "For each step, each source piece's share",
    "prefix_map": "For each step, each earlier prefix piece's share",
}
ALSO_IN_SUMMARY = {
    "reorder": "`aligner`, and for each side `kendall_X_chance`, `frs_X_above_chance`, `kendall_X_above_chance` and "
    "`undefined_X`",
    "similarity": "`undefined_source` and `undefined_reference`",
    "lrp": "`start_share`, `contribution_by_step` and `influence_by_position`",
}


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [list(header), *map(list, rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    yield f"# Commands\n\n{NOTICE}"
    yield "This is the text of each command's `--help`."
    yield table(
        ["Command", "Job"],
        ([f"[`{name}`](#{name})", command.help.partition("\n")[0]] for name, command in group.commands.items()),
    )
    yield "Before any command:"
    yield options(group)
    for name, command in group.commands.items():
        arguments = [x.metavar or x.name.upper() for x in command.params if x.param_type_name == "argument"]
        yield f"## {name}\n\n`{' '.join(['nmtkit', name, *arguments, '[OPTIONS]'])}`"
        for paragraph in command.help.split("\n\n"):
            if paragraph.startswith("\b"):
                yield "```sh\n" + re.sub("(?m)^  ", "", paragraph.removeprefix("\b\n")) + "\n```"
            else:
                yield prose(paragraph)
        yield options(command)


def options(command: Any) -> str:
    """From the declarations rather than from the help formatter, whose output changes with typer's version."""
    rows, hints = [], get_type_hints(command.callback)
    for option in command.params:
        if option.name in ("install_completion", "show_completion"):
            rows.append([f"`{option.opts[0]}`", "Shell completion."])
            continue
        is_flag = getattr(option, "is_flag", False)
        value = "" if is_flag else option.metavar or "|".join(choices(hints[option.name])) or "X"
        names = "" if option.param_type_name == "argument" else ", ".join(sorted(option.opts, key=len))
        notes = [prose(option.help or "")]
        if option.required:
            notes.append("Required.")
        elif option.default is not None and option.show_default and not is_flag:
            notes.append(f"Default: {option.default}.")
        if option.envvar:
            notes.append(f"Or set `{option.envvar}`.")
        rows.append([f"`{f'{names} {value}'.strip()}`", " ".join(notes).strip()])
    return table(["Option", "Meaning"], rows)


def choices(hint: Any) -> list[str]:
    """The strings of a Literal, however it is wrapped."""
    return [hint] if isinstance(hint, str) else [choice for inner in get_args(hint) for choice in choices(inner)]


def prose(text: str) -> str:
    """Escape what Markdown would read as markup, outside code."""
    return re.sub(r"(`[^`]*`)|[*<~]", lambda found: found[1] or f"\\{found[0]}", text)


def columns() -> Iterator[str]:
    meanings = {name.format(side=side): text.format(side=side) for name, text in MEANINGS.items() for side in SIDES}

    def described(types: dict[str, pa.DataType]) -> str:
        if missing := [name for name in types if name not in meanings]:
            raise SystemExit(f"Add {', '.join(missing)} to MEANINGS in {__file__}.")
        rows = ([f"`{name}`", f"`{kind}`".replace("item: ", ""), meanings[name]] for name, kind in types.items())
        return table(["Column", "Type", "Meaning"], rows)

    yield f"# Columns\n\n{NOTICE}"
    yield "Every step after training reads and writes [one long table](formats.md#the-table) with these columns."
    yield "## From the input, `perturb` and `translate`"
    yield described(TYPES | REFERENCE_SCORES)
    yield "## In every summary"
    yield (
        "A summary has a row for each `system`, `step`, `test_set`, `source_lang`, `target_lang` and `perturbation`, "
        "with\n`best`, the number of `sentences`, and `notes`. Each measure `x` has `x_low` and `x_high`, a 95% "
        "bootstrap interval.\nJSON adds `signatures`."
    )
    for analysis in ANALYSES:
        yield f"## From `{analysis.name}`"
        yield described(dict(analysis.adds))
        more = f" JSON and TSV add {ALSO_IN_SUMMARY[analysis.name]}." if analysis.name in ALSO_IN_SUMMARY else ""
        shown = ", ".join(f"`{name}`" for name in analysis.decimals)
        yield f"Its [summary]({PAGES.get(analysis.name, 'scoring.md')}) shows {shown}.{more}"


def pages() -> dict[Path, str]:
    return {Path(__file__).with_name(f"{page.__name__}.md"): "\n\n".join(page()) + "\n" for page in (commands, columns)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
