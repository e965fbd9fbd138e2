"""An analysis is added with its module, its command and one line, as docs/architecture.md shows."""

import shutil
from pathlib import Path

import nmtkit as package

MODULE = """
import pyarrow as pa

from nmtkit.analysis.base import Analysis, Measures, numbers
from nmtkit.metrics import bootstrap
from nmtkit.tables.arrow import strings


class Length(Analysis):
    name, title = "length", "Output length"
    adds = {"output_words": (pa.float64(), "The words in the hypothesis")}
    decimals = {"mean_words": 1}

    def fit(self, table):
        table.require("hypothesis")

    def columns(self, group, table):
        return {"output_words": [len(line.split()) for line in strings(table, "hypothesis")]}

    @classmethod
    def summarize(cls, group, table):
        mean = bootstrap.mean(numbers(table, "output_words"))
        return Measures({"mean_words": mean}, warnings=["Translations are very short."] if mean[0] < 4 else [])
"""
COMMAND = '''
from nmtkit.cli import options
lazy from nmtkit.analysis.length import Length
lazy from nmtkit.api.analyses import analyse
lazy from nmtkit.cli.inputs import Files
lazy from nmtkit.tables.plain import PlainFiles
lazy from nmtkit.text.languages import Asked


def length(tables: options.Tables = None, output: options.RowsOutput = None) -> None:
    """Count the words of each translation."""
    given = Files(tables, PlainFiles(), output)
    given.show(analyse(Length(), given, Asked()), "table", quiet=False)
'''
LINE = '"length": "nmtkit.analysis.length:Length",'
USE = """
import runpy, pyarrow as pa
from nmtkit import api
from nmtkit.cli.main import app

api.write(pa.table({"step": [10, 20], "hypothesis": ["one", "one two three"]}), "given.parquet")
app(["length", "given.parquet", "-o", "rows.parquet"], standalone_mode=False)
app(["report", "rows.parquet", "-o", "report.html"], standalone_mode=False)
print(*runpy.run_path("generate.py")["pages"]().values())
"""


def test_a_new_analysis_reaches_the_summary_the_report_and_the_references(shell):
    shutil.copytree(Path(package.__file__).parent, "nmtkit")
    shutil.copy(Path(__file__).parents[2] / "docs/generate.py", ".")
    Path("nmtkit/analysis/length.py").write_text(MODULE)
    Path("nmtkit/cli/length.py").write_text(COMMAND)
    registry = Path("nmtkit/analysis/__init__.py")
    registry.write_text(registry.read_text().replace("ANALYSES = {", "ANALYSES = {" + LINE))

    done = shell("python -", input=USE, text=True)
    assert done.returncode == 0, done.stderr
    for part in "mean_words", "3.0 [3.0, 3.0]", "The words in the hypothesis", "Count the words of each translation":
        assert part in done.stdout
    page = Path("report.html").read_text()
    assert page.count("<h3>Output length") == 2  # a table and a curve
    for part in "3.0 <small>[3.0, 3.0]", "mean words: unnamed languages", "Translations are very short.":
        assert part in page
