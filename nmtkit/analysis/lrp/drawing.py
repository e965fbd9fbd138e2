"""One sentence's relevance map as text, legible with or without colour."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from nmtkit.tables.output import printable

_SHADES = "·░▒▓█"


def draw(row: Mapping[str, Any]) -> None:
    """A line for each step, and a two-character column for each source subword and then each prefix subword."""
    table = Table("after", "predicts", "source", "from the source", "from the prefix", box=None, pad_edge=False)
    table.add_row("", "", "", *(_numbers(len(row[name])) for name in ("source_pieces", "prefix_pieces")), style="dim")
    before = ["", *row["prefix_pieces"]]
    for step, (source, prefix) in enumerate(zip(row["source_map"], row["prefix_map"], strict=True)):
        source, prefix = ([share or 0.0 for share in side] for side in (source, prefix))
        top = max(*source, *prefix, 1e-9)
        cells = (
            Text("".join(2 * _SHADES[round(share / top * (len(_SHADES) - 1))] + " " for share in side), style)
            for side, style in ((source, "blue"), (prefix, "dark_orange"))
        )
        table.add_row(printable(before[step]), printable(row["predicted_pieces"][step]), f"{sum(source):.2f}", *cells)
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    for name in ("source", "prefix"):
        console.print(f"{name}:", *(f"{n}:{printable(subword)}" for n, subword in enumerate(row[f"{name}_pieces"], 1)))
    console.print(table)


def _numbers(count: int) -> str:
    return "".join(f"{number % 100:<3}" for number in range(1, count + 1))
