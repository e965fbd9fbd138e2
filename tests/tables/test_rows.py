"""Large inputs are held a group, or a slice of one, at a time."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmtkit.analysis import perturbing
from nmtkit.runtime import process_pool
from nmtkit.runtime.errors import InputError
from nmtkit.tables import arrow, lines, long_form, parquet
from nmtkit.tables.parquet import Parquet
from nmtkit.tables.plain import PlainFiles
from nmtkit.tables.rows import Part, Rows
from nmtkit.text.languages import Asked

LINE = "a long sentence " * 60


def translations(step, count=200):
    labels = long_form.labels("test", ("en", "fr")) | {"system": "mine", "step": step}
    return arrow.build(count, **labels, reference=LINE, hypothesis=[f"{LINE}{number}" for number in range(count)])


def most_held(tables):
    """The most Arrow memory in use while `tables()` is walked through, and the size of them all."""
    start, peak, total = pa.total_allocated_bytes(), 0, 0
    for _, table in tables():
        peak, total = max(peak, pa.total_allocated_bytes() - start), total + table.nbytes
    return peak, total


@pytest.mark.parametrize("row_group", [200, 10_000])
def test_an_analysis_holds_one_group_however_the_file_is_cut(nmtkit, monkeypatch, row_group):
    monkeypatch.setattr(long_form, "SLICE_ROWS", 500)
    monkeypatch.setattr(parquet, "BLOCK_ROWS", 200)
    whole = pa.concat_tables(translations(step) for step in range(20))
    pq.write_table(whole, "all.parquet", row_group_size=row_group)
    peak, total = most_held(lambda: long_form.from_table(Parquet.open(Path("all.parquet")), Asked()).groups())
    assert total >= whole.nbytes
    assert peak < total / 5


@pytest.mark.parametrize("kind", ["text", "wide"])
def test_a_filter_holds_one_slice_of_a_large_test_set(monkeypatch, kind):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 50_000)
    monkeypatch.setattr(parquet, "BLOCK_ROWS", 50)
    text = [f"{LINE}{number}" for number in range(3000)]
    Path("a").write_bytes(lines.encode(text))
    pq.write_table(pa.table({"en": text, "fr": text}), "a.parquet")

    def slices():
        if kind == "text":
            return PlainFiles(Path("a"), [Path("a")]).read("en", "fr").slices(200)
        return long_form.from_table(Parquet.open(Path("a.parquet")), Asked("en", "fr")).slices(200)

    peak, total = most_held(slices)
    assert peak < total / 5
    assert [(row["id"], row["source"]) for _, table in slices() for row in table.to_pylist()] == list(enumerate(text))


def test_a_row_repeated_in_another_slice_is_refused_before_any_work():
    parts = [Part.made("one", lambda: translations(1)), Part.made("other", lambda: translations(1).slice(199))]
    with pytest.raises(InputError, match="one and other both hold row 199"):
        next(Rows.of_parts(parts, translations(1).schema, "both", {}).slices(10))


def test_perturbing_gives_the_same_whatever_the_cores_and_the_blocks(nmtkit, cases, corpus, monkeypatch):
    Path("a").write_bytes((corpus / "test.fr").read_bytes() + (cases / "keep.fr").read_bytes())
    command = "perturb", "a", "--from", "fr", "--format", "jsonl"
    whole = nmtkit(*command)
    monkeypatch.setattr(process_pool, "_ALONE_SECONDS", 0)
    monkeypatch.setattr("joblib.externals.loky.cpu_count", lambda: 2)
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 300)
    monkeypatch.setattr(perturbing, "_BLOCK_ROWS", 10)
    assert nmtkit(*command) == whole
