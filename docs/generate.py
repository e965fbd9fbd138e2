"""Writes commands.md and columns.md from the code: `python docs/generate.py`. A test fails while they are stale."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_type_hints

import pyarrow as pa
import typer.main

from nmtkit.analysis import registered
from nmtkit.cli.main import app
from nmtkit.tables.schema import TYPES

NOTICE = "<!-- Written by `python docs/generate.py`. Change the code or that script, not this page. -->"
REFERENCE_SCORES = dict.fromkeys(["reference_log_prob", "mismatched_log_prob"], pa.float64())
# Of the columns that no analysis adds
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
    def described(found: Mapping[str, tuple[pa.DataType, str]]) -> str:
        rows = ([f"`{name}`", f"`{kind}`".replace("item: ", ""), meaning] for name, (kind, meaning) in found.items())
        return table(["Column", "Type", "Meaning"], rows)

    yield f"# Columns\n\n{NOTICE}"
    yield "Every step after training reads and writes [one long table](formats.md#the-table) with these columns."
    yield "## From the input, `perturb` and `translate`"
    yield described({name: (kind, MEANINGS[name]) for name, kind in (TYPES | REFERENCE_SCORES).items()})
    yield "## In every summary"
    yield (
        "A summary has a row for each `system`, `step`, `test_set`, `source_lang`, `target_lang` and `perturbation`, "
        "with\n`best`, the number of `sentences`, and `notes`. Each measure `x` has `x_low` and `x_high`, a 95% "
        "bootstrap interval.\nJSON adds `signatures`."
    )
    for analysis in registered():
        yield f"## From `{analysis.name}`"
        yield described(analysis.adds)
        summary = f"[summary]({analysis.page})" if analysis.page else "summary"
        more = f" JSON and TSV add {analysis.also_in_summary}." if analysis.also_in_summary else ""
        yield f"Its {summary} shows {', '.join(f'`{name}`' for name in analysis.decimals)}.{more}"


def pages() -> dict[Path, str]:
    return {Path(__file__).with_name(f"{page.__name__}.md"): "\n\n".join(page()) + "\n" for page in (commands, columns)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
