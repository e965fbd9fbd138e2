import bz2
import lzma
import os
import select
import tarfile
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines, output, parallel
from nmtkit.tables.lines import read_lines
from nmtkit.tables.plain import named

PAIR = "en", "fr"


def pairs(path, **columns):
    return list(parallel.read_pairs(parallel.locate(Path(path), PAIR), PAIR, columns))


def test_files_as_people_save_them_give_the_clean_rows(cases):
    clean = (cases / "plain.fr").read_bytes()
    Path("a.bz2").write_bytes(bz2.compress(clean))
    Path("a.xz").write_bytes(lzma.compress(clean))
    for path in (cases / "windows.fr", cases / "plain.fr.gz", Path("a.bz2"), Path("a.xz")):
        assert read_lines(path) == clean.decode().splitlines()


def test_only_a_line_feed_ends_a_line(cases):
    assert len(read_lines(cases / "separators.en")) == 5


@pytest.mark.parametrize(("name", "line"), [("latin1.fr", 3), ("utf16.fr", 1)])
@pytest.mark.parametrize("block", [7, 1 << 20])
def test_other_encodings_are_refused_with_their_line(cases, monkeypatch, name, line, block):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", block)
    with pytest.raises(InputError, match=f"{name}, line {line}: not UTF-8"):
        read_lines(cases / name)


def test_blocks_may_end_inside_a_character(cases, monkeypatch):
    whole = read_lines(cases / "keep.gu")
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 5)
    assert read_lines(cases / "keep.gu") == whole


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize("cut", [True, False])
def test_a_cut_off_or_misnamed_archive_is_refused(suffix, cut):
    path = Path(f"text{suffix}")
    with lines.writing(path) as file:
        file.write(b"some text\n" * 50)
    path.write_bytes(path.read_bytes()[:-9] if cut else b"not compressed at all\n")
    with pytest.raises(InputError, match=f"text{suffix} is cut off or is not"):
        read_lines(path)


def test_a_file_beside_its_archive_is_ambiguous_only_if_they_differ(cases):
    assert len(pairs(cases / "plain")) == 5
    for name in ("a.en", "a.fr"):
        Path(name).write_text("new")
    Path("a.fr.xz").write_bytes(lzma.compress(b"old"))
    with pytest.raises(InputError, match=r"a\.fr and a\.fr\.xz differ"):
        pairs("a")


def test_quotes_in_tsv_are_text(cases):
    found = pairs(cases / "quotes.en-fr.tsv")
    assert len(found) == 3
    assert found[0] == ('"The road is closed.', "«\xa0La route est fermée.")


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.tsv", "FR\tEN\noui\tyes\n", {}),
        ("a.fr-en.tsv", "oui\tyes\n", {}),
        ("a.tsv", "7\toui\tyes\n", {"en": "3", "fr": "2"}),
        ("a.tsv", "\nFrench\tEnglish\noui\tyes\n", {"en": "english", "fr": "French"}),
        ("a.tsv", "en\tfr\nyes\toui\n", {"en": "1", "fr": "2"}),
    ],
)
def test_tsv_columns_are_found(name, content, columns):
    Path(name).write_text(content)
    assert pairs(name, **columns) == [("yes", "oui")]


@pytest.mark.parametrize(
    ("content", "saying"),
    [("yes\toui\n", "--columns en=1,fr=2"), ("en\tfr\na\tb\tc\n", "line 2: 3 cells"), ("en,fr\n", "line 1: no tab")],
)
def test_ambiguous_tsv_is_refused(content, saying):
    Path("a.tsv").write_text(content)
    with pytest.raises(InputError, match=saying):
        pairs("a.tsv")


def test_parquet_columns_are_found_and_missing_cells_are_blank():
    pq.write_table(pa.table({"n": [1, 2], "fr": ["oui", None], "en": ["yes", "007"]}), "a.parquet")
    assert pairs("a.parquet") == [("yes", "oui"), ("007", "")]


def test_tsv_output_keeps_any_text():
    cells = ["a\tb", "c\\nd\ne\r", '"quoted"', "\\"]
    assert "\n" not in output.tsv_line(cells)
    assert output.tsv_cells(output.tsv_line(cells)) == cells


def test_a_pipe_is_read_where_select_takes_only_sockets(monkeypatch):
    monkeypatch.setattr(select, "select", mock.Mock(side_effect=OSError("not a socket")))
    out, into = os.pipe()
    with open(out, "rb") as stream, open(into, "wb", buffering=0) as writer:
        writer.write(b"first\nsec")
        assert next(lines.blocks(stream, "stdin")) == ["first"]


def test_a_name_and_a_path_may_both_hold_a_slash_or_an_equals_sign():
    Path("runs/lr=0.1").mkdir(parents=True)
    (path := Path("runs/lr=0.1/out")).touch()
    assert named(str(path)) == (None, path)
    assert named(f"org/model={path}") == ("org/model", path)
    assert named(f"beam=5={path}") == ("beam=5", path)
    assert named("org/model=missing") == ("org/model", Path("missing"))
    assert named("runs/lr=0.1/prefix") == (None, Path("runs/lr=0.1/prefix"))


@pytest.mark.parametrize("name", ["=SUM(A1)", "@A1", "-1+A1", '"+A1"'])
def test_a_formula_is_text_in_a_summary_and_untouched_in_rows(nmtkit, cases, name):
    files = "--hypothesis", f"{name}={cases}/plain.fr", "--reference", cases / "plain.fr"
    summary = nmtkit("score", *files, "--format", "tsv", "-o", "rows.tsv").lines
    assert summary[1].split("\t")[0] == f"'{name}"
    assert name in Path("rows.tsv").read_text().splitlines()[1].split("\t")


def test_text_in_a_language_coded_like_an_archive_is_read_but_an_archive_is_not():
    Path("test.tar").write_text("Kuira ba.\n")
    assert read_lines(Path("test.tar")) == ["Kuira ba."]
    with tarfile.open("all.tar.gz", "w:gz") as archive:
        archive.add("test.tar")
    with pytest.raises(InputError, match="is an archive"):
        read_lines(Path("all.tar.gz"))
