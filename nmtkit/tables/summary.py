"""An analysis's summary, laid out for a terminal, a program, a notebook or a paper."""

import html
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nmtkit.tables.output import printable, tsv_line
from nmtkit.tables.schema import CLEAN, Group
from nmtkit.text.languages import UNKNOWN

KEY = (*Group._fields, "perturbation")
_LINE = 130
_FORMULA = re.compile(r'[" ]*[=+@-](?![\d.]+$)')  # a signed number is none
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",  # after a row's end it would be read as an option
}


@dataclass
class Summary:
    rows: list[dict[str, Any]] = field(default_factory=list)
    decimals: Mapping[str, int] = field(default_factory=dict)  # the columns shown to people, in order
    signatures: Mapping[str, str] = field(default_factory=dict)
    heading: Callable[[str], str] = str  # of a measure's column
    hidden: Sequence[str] = ()  # labels that a caption gives instead

    def render(self, layout: str) -> str:
        if layout == "json":
            rows = [row | {"signatures": self.signatures} for row in self.rows]
            return json.dumps(rows, ensure_ascii=False, indent=2) + "\n"
        if layout == "tsv":
            columns = list(dict.fromkeys(name for row in self.rows for name in row))
            body = ([_flat(row.get(name)) for name in columns] for row in self.rows)
            text = [spreadsheet_line(cells) for cells in (columns, *body)]
        else:
            text = _LAYOUTS[layout](*self.grid(), self._remarks())
        return "".join(f"{line}\n" for line in text)

    def grid(self) -> tuple[list[list[str]], int]:
        """The header and rows as text, and how many columns are labels. Labels that say nothing are left out."""
        labels = {
            "system": [row["system"] or "" for row in self.rows],
            "step": ["" if row["step"] is None else str(row["step"]) for row in self.rows],
            "test set": [row["test_set"] for row in self.rows],
            "direction": [f"{row['source_lang']}-{row['target_lang']}" for row in self.rows],
            "perturbation": [row["perturbation"] for row in self.rows],
        }
        silent = {"", CLEAN, f"{UNKNOWN}-{UNKNOWN}"}
        shown = (name for name in labels if name not in self.hidden and not silent.issuperset(labels[name]))
        columns = [[name, *map(printable, labels[name])] for name in shown]
        measures = [
            [self.heading(name), *(_figure(row, name, decimals) for row in self.rows)]
            for name, decimals in self.decimals.items()
            if any(name in row for row in self.rows)
        ]
        return [list(row) for row in zip(*columns, *measures, strict=True)], len(columns)

    def _remarks(self) -> list[str]:
        notes = dict.fromkeys(note for row in self.rows for note in row.get("notes", ()))
        signatures = [f"{name}: {signature}" for name, signature in self.signatures.items()]
        return [printable(line) for line in (*notes, "Brackets hold 95% bootstrap intervals.", *signatures)]


def spreadsheet_line(cells: Iterable[Any]) -> str:
    """TSV in which text that a spreadsheet would run as a formula gets its mark for text."""
    return tsv_line(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells)


def _flat(cell: Any) -> Any:
    """Notes run on; a curve stays a list."""
    return " ".join(cell) if isinstance(cell, list) and all(isinstance(item, str) for item in cell) else cell


def _figure(row: Mapping[str, Any], name: str, decimals: int) -> str:
    value, low, high = (row.get(name + end) for end in ("", "_low", "_high"))
    if value is None:
        return "" if name.endswith("p_value") else "n/a"
    interval = "" if low is None else f" [{low:.{decimals}f}, {high:.{decimals}f}]"
    return f"{'~' if row.get(f'{name}_above_chance') is False else ''}{value:.{decimals}f}{interval}"


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(sign) in "WF") for sign in text if unicodedata.category(sign) != "Mn")


def _aligned(grid: Sequence[Sequence[str]], labels: int) -> list[list[str]]:
    widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
    return [
        [
            cell + " " * (width - _width(cell)) if place < labels else " " * (width - _width(cell)) + cell
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        for row in grid
    ]


def _table(grid: list[list[str]], labels: int, remarks: list[str]) -> list[str]:
    """Measures that would make the lines too long go on in another block, under the same labels."""
    rows, blocks = _aligned(grid, labels), [list(range(labels))]
    for column in range(labels, len(rows[0])):
        if len(blocks[-1]) > labels and sum(len(rows[0][n]) + 2 for n in (*blocks[-1], column)) > _LINE:
            blocks.append(list(range(labels)))
        blocks[-1].append(column)
    return [line for block in blocks for line in (*("  ".join(row[n] for n in block) for row in rows), "")] + remarks


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_<>|$&~]|(?<=\])[(\[]", r"\\\g<0>", text)


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in text)


def _markdown(grid: list[list[str]], labels: int, remarks: list[str]) -> list[str]:
    rule = ["---" if place < labels else "--:" for place in range(len(grid[0]))]
    header, *body = [[markdown_text(cell) for cell in row] for row in grid]
    rows = [f"| {' | '.join(row)} |" for row in _aligned([header, rule, *body], labels)]
    return [*rows, "", *(f"- {markdown_text(remark)}" for remark in remarks)]


def latex_table(grid: list[list[str]], labels: int, remarks: list[str]) -> list[str]:
    header, *body = [" & ".join(map(latex_text, row)) + r" \\" for row in grid]
    begin = rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(grid[0]) - labels)}}}"
    table = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return [*table, *(f"% {remark}" for remark in remarks)]


def html_table(grid: list[list[str]], labels: int, remarks: list[str]) -> list[str]:
    def line(tag: str, row: list[str]) -> str:
        sides = ["left"] * labels + ["right"] * (len(row) - labels)
        cells = (
            f'<{tag} style="text-align: {side}; white-space: nowrap">{html.escape(cell)}</{tag}>'
            for side, cell in zip(sides, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    return [
        '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">',  # a $ in a name starts no formula
        f"<table><thead>{line('th', grid[0])}</thead><tbody>",
        *(line("td", row) for row in grid[1:]),
        f"</tbody></table><small>{'<br>'.join(map(html.escape, remarks))}</small></div>",
    ]


_LAYOUTS: dict[str, Callable[[list[list[str]], int, list[str]], list[str]]] = {
    "html": html_table,
    "table": _table,
    "markdown": _markdown,
    "latex": latex_table,
}
