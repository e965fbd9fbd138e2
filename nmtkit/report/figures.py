"""Curves over training. A system has one colour throughout, from a palette that suits colour-blind readers."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from nmtkit.metrics import bootstrap
from nmtkit.report import fonts, phases
from nmtkit.report.stages import EVIDENCE, Stages
from nmtkit.report.study import Curve, Panel, Study
from nmtkit.tables.output import printable

# Mostly Okabe and Ito's
_COLOURS = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#8C6D31"
DASHES = ("solid", "dashed", "dotted", "dashdot")
SHADES = {"language model": "#d9d9d9", "word by word": "#fdf0c8", "reordering": "#cfe8f7", "plateau": "#c9e4bd"}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "nmtkit",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_PHASE_END: dict[str, Any] = {"color": "#555555", "linewidth": 0.9}
type Found = dict[tuple[Panel, str | None], Stages]


@dataclass(frozen=True)
class Plot:
    title: str
    figure: Figure
    legend: list[Line2D | Patch]

    @property
    def names(self) -> list[str]:
        return [str(handle.get_label()) for handle in self.legend]

    @property
    def undrawn(self) -> set[str]:
        """The signs that its PDF shows as boxes."""
        return fonts.lacking("".join([printable(self.title), *self.names]))

    def inline(self) -> str:
        """An `svg` element for the page, which has a legend of its own."""
        text = self._saved("svg").decode()
        return re.sub(r' id="[\w.]+_\d+"', "", text[text.index("<svg") :])

    def files(self) -> dict[str, bytes]:
        with _styled():
            font = {"family": fonts.families("".join(self.names))}
            legend = self.figure.legend(
                self.legend, self.names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, prop=font
            )
        files = {kind: self._saved(kind, "tight") for kind in ("pdf", "svg")}
        legend.remove()
        return files

    def _saved(self, kind: str, box: str | None = None) -> bytes:
        file = io.BytesIO()
        undated = {"pdf": ["CreationDate"], "svg": ["Date", "Creator", "Format", "Type"]}[kind]
        with _styled():
            self.figure.savefig(file, format=kind, bbox_inches=box, metadata=dict.fromkeys(undated))
        return file.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # no matter in SVG; for PDF see `Plot.undrawn`
        yield


def look(study: Study, system: str | None) -> tuple[str, str]:
    """A system's colour and line style."""
    turn, place = divmod(study.systems.index(system), len(_COLOURS))
    return _COLOURS[place], DASHES[turn % len(DASHES)]


@_styled()
def all_systems(study: Study, stages: Found, panel: Panel, measure: str, kind: str, label: str) -> Plot | None:
    """One line for each system, and under the axes a strip for each with its stages."""
    curves = {system: curve for system in study.panels[panel] if (curve := study.curve(panel, system, measure, kind))}
    if not curves:
        return None
    spans = {system: _spans(stages, panel, system, curve) for system, curve in curves.items()}
    strips = len(curves) if any(spans.values()) else 0
    title = f"{label}: {panel.direction}"
    figure, (axes, *below) = _stack([2.0, 0.075 * strips] if strips else [2.0], title)
    legend: list[Line2D | Patch] = [_draw(axes, study, panel, system, measure, curves[system]) for system in curves]
    for strip in below:
        for row, (system, curve) in enumerate(curves.items()):
            for name, start, end in spans[system]:
                strip.broken_barh([(start, end - start)], (row - 0.45, 0.9), color=SHADES[name], linewidth=0)
            colour, dashes = look(study, system)
            strip.plot(curve.steps[[0, -1]], [row, row], color=colour, linestyle=dashes, linewidth=0.8)
        strip.set(ylim=(strips - 0.5, -0.5), yticks=[], ylabel="stages")
        strip.spines.left.set_visible(False)
    return Plot(title, figure, legend + _key([span for found in spans.values() for span in found], study, list(curves)))


@_styled()
def all_directions(study: Study, panels: list[Panel], measure: str, kind: str, label: str) -> Plot | None:
    """For each system, a faint line for each direction and a bold one for their mean."""
    found = {
        system: [
            _points(study, x, system, measure, curve)
            for x in panels
            if (curve := study.curve(x, system, measure, kind))
        ]
        for system in study.systems
    }
    if not (found := {system: lines for system, lines in found.items() if lines}):
        return None
    title = f"{label}: all directions"
    figure, (axes,) = _stack([2.0], title)
    legend: list[Line2D | Patch] = []
    for system, lines in found.items():
        colour = look(study, system)[0]
        for line in lines:
            axes.plot(list(line), list(line.values()), color=colour, alpha=0.3, linewidth=0.6)
        steps = sorted(set.intersection(*map(set, lines)))  # a mean of changing directions would jump
        legend.append(_line(axes, study, system, steps, [np.mean([line[step] for line in lines]) for step in steps]))
    return Plot(title, figure, legend + _key([], study, list(found)))


@_styled()
def one_system(study: Study, stages: Found, panel: Panel, system: str | None) -> Plot:
    """The curves from which a system's stages are found, with the stages shaded."""
    curves = {measure: curve for measure in EVIDENCE if (curve := study.curve(panel, system, measure))}
    title, spans = f"{system}: {panel.direction}", _spans(stages, panel, system, curves["bleu"])
    figure, stack = _stack([0.72] * len(curves), title)
    for axes, (measure, curve) in zip(stack, curves.items(), strict=True):
        _draw(axes, study, panel, system, measure, curve)
        axes.set_ylabel(EVIDENCE[measure].replace(" ", "\n"), fontsize=8)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(3))
        for name, start, end in spans:
            axes.axvspan(start, end, color=SHADES[name], linewidth=0, zorder=0)
    figure.align_ylabels()
    return Plot(title, figure, _key(spans, study, [system]))


def _stack(heights: list[float], title: str) -> tuple[Figure, list[Axes]]:
    height = sum(heights) + 0.85
    figure = Figure(figsize=(4.2, height))
    margins = {"left": 0.18, "right": 0.96, "top": 1 - 0.3 / height, "bottom": 0.45 / height, "hspace": 0.12}
    stack = list(
        figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights, gridspec_kw=margins)[:, 0]
    )
    stack[0].set_title(printable(title), family=fonts.families(printable(title)))
    stack[-1].set(xscale="log", xlabel="updates")  # the first stage is short
    stack[-1].xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    stack[-1].xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    stack[-1].xaxis.set_minor_locator(ticker.NullLocator())
    return figure, stack


def _draw(axes: Axes, study: Study, panel: Panel, system: str | None, measure: str, curve: Curve) -> Line2D:
    colour = look(study, system)[0]
    values = np.array(list(_points(study, panel, system, measure, curve).values()))
    _, low, high = np.array([bootstrap.interval(estimate) for estimate in curve.estimates], float).T
    axes.fill_between(curve.steps, low, high, np.isfinite(values).tolist(), color=colour, alpha=0.15, linewidth=0)
    line = _line(axes, study, system, curve.steps, values)
    clean = study.by_step(panel, system)
    chance = np.array([clean[step].values.get(f"{measure}_above_chance") is False for step in curve.steps])
    axes.plot(curve.steps[chance], values[chance], "o", color=colour, markerfacecolor="white", markersize=3.5)
    return line


def _points(study: Study, panel: Panel, system: str | None, measure: str, curve: Curve) -> dict[int, float]:
    """A curve's value at each step; NaN, which is not drawn, where it is mostly noise."""
    clean = study.by_step(panel, system)
    return {step: np.nan if measure in clean[step].noisy else x[0] for step, x in zip(*curve, strict=True)}


def _line(axes: Axes, study: Study, system: str | None, steps: ArrayLike, values: ArrayLike) -> Line2D:
    colour, dashes = look(study, system)
    (line,) = axes.plot(steps, values, color=colour, linestyle=dashes, linewidth=1.4, label=printable(str(system)))
    if phase := phases.first(study, system):
        axes.axvline(study.warm_start(system), linestyle=phase.dashes, **_PHASE_END)
    axes.grid(axis="y", color="#00000018", linewidth=0.6)
    return line


def _spans(stages: Found, panel: Panel, system: str | None, curve: Curve) -> list[tuple[str, int, int]]:
    return stages[panel, system].spans(curve.steps[0], curve.steps[-1]) if (panel, system) in stages else []


def _key(spans: list[tuple[str, int, int]], study: Study, systems: list[str | None]) -> list[Line2D | Patch]:
    key: list[Line2D | Patch] = [
        Patch(color=shade, label=name) for name, shade in SHADES.items() if name in [s[0] for s in spans]
    ]
    return key + [
        Line2D([], [], linestyle=phase.dashes, label=phase.label, **_PHASE_END)
        for phase in phases.among(study, systems)
    ]
