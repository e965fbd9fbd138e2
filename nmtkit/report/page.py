"""Putting the page together, and writing its figures and tables as files."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from pathlib import Path

import jinja2

from nmtkit.analysis import registered
from nmtkit.report import examples, figures, phases, stages, tables, warnings
from nmtkit.report.figures import Found, Plot
from nmtkit.report.study import Study
from nmtkit.runtime import files, progress
from nmtkit.tables.schema import CLEAN, sample_name
from nmtkit.tables.summary import latex_table, spreadsheet_line


@dataclass(frozen=True)
class Section:
    title: str
    advice: str
    test_set: str
    plots: list[Plot]


class Report:
    def __init__(self, study: Study) -> None:
        self.study, self.tables = study, tables.tables(study)
        self.stages: Found = {}
        for panel, systems in study.panels.items():
            for system in systems:
                bleu, *others = (study.curve(panel, system, measure) for measure in stages.EVIDENCE)
                if bleu:
                    self.stages[panel, system] = stages.find(bleu, *others)
        self.curves = [section for section in self._curves() if section.plots]
        self._staged = sorted(self.stages, key=lambda key: (key[0].test_set, study.systems.index(key[1])))
        self.stage_plots = {
            (panel, system): figures.one_system(study, self.stages, panel, system)
            for panel, system in self._staged
            if self.stages[panel, system].has_border or not study.has_many_directions(panel.test_set)
        }

    def html(self) -> str:
        study = self.study
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        shown = [
            panel for panel in study.panels if panel._replace(test_set=sample_name(panel.test_set)) not in study.panels
        ]
        return environment.get_template("page.html").render(
            report=self,
            looks={system: figures.look(study, system) for system in study.systems},
            shades=figures.SHADES,
            is_crowded=any(map(study.has_many_directions, study.test_sets)),
            phases=phases.among(study, study.systems),
            warnings=warnings.find(study),
            stage_table=self._stage_table(),
            examples={panel: examples.examples(study, panel) for panel in shown},
            settings={key: json.dumps(value, ensure_ascii=False) for key, value in study.table.settings.items()},
            version=version("nmtkit"),
        )

    def write_files(self, folder: Path) -> None:
        taken: set[str] = set()

        def write(contents: dict[str, bytes], *parts: str) -> None:
            stem = re.sub(r"\W+", "-", " ".join(parts).lower()).strip("-")[:200]
            stem = next(
                name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken
            )
            taken.add(stem)
            for suffix, content in contents.items():
                files.write_bytes(folder / f"{stem}.{suffix}", content)

        for table in self.tables:
            layouts = {"tex": table.summary.render("latex").encode(), "tsv": table.summary.render("tsv").encode()}
            write(layouts, table.test_set, table.title)
        if self.stages:
            grid = self._stage_table()
            texts = {"tex": latex_table(grid, len(grid[0]), []), "tsv": list(map(spreadsheet_line, grid))}
            write({suffix: "".join(f"{line}\n" for line in text).encode() for suffix, text in texts.items()}, "stages")
        plots = [(plot, section.test_set) for section in self.curves for plot in section.plots]
        plots += [(plot, f"{panel.test_set} stages") for (panel, _), plot in self.stage_plots.items()]
        for plot, start in plots:
            write(plot.files(), start, plot.title)
        if undrawn := sorted({sign for plot, _ in plots for sign in plot.undrawn}):
            progress.warn(
                f"No installed font has {' '.join(undrawn)}, so the PDF figures show boxes for them. "
                "Install one that does, such as Noto Sans for that script, or use the SVG figures."
            )

    def _curves(self) -> Iterator[Section]:
        for test_set, panels in self.study.test_sets.items():
            for analysis in registered():
                plots = []
                for measure, kind in product(analysis.curves or analysis.decimals, self.study.kinds(analysis)):
                    label = analysis.label(measure) + ("" if kind == CLEAN else f", {kind}")
                    if self.study.has_many_directions(test_set):
                        plots.append(figures.all_directions(self.study, panels, measure, kind, label))
                    else:
                        plots += [figures.all_systems(self.study, self.stages, x, measure, kind, label) for x in panels]
                yield Section(analysis.title, analysis.advice, test_set, list(filter(None, plots)))

    def _stage_table(self) -> list[list[str]]:
        grid = [
            ["system", "test set", "direction", "language model until", "LRP's trough", "word by word until", "then"]
        ]
        for panel, system in self._staged:
            found = self.stages[panel, system]
            first, second = (str(border.step or f"none: {border.reason}") for border in (found.first, found.second))
            trough = str(found.lowest_contribution or "")
            grid.append([str(system), panel.test_set, panel.direction, first, trough, second, found.third or ""])
        return grid
