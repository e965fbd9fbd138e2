"""Tables as other programs write them. Python's csv, json and xml modules, pyarrow and openpyxl are the writers."""

import csv
import datetime
import gzip
import json
import os
import threading
import zipfile
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines, parallel, workbook
from nmtkit.tables.columns import Columns
from nmtkit.tables.lines import read_lines
from nmtkit.text import languages

PAIR = "en", "fr"
LOOK_ALIKES = [("NA", "007"), ("True", "null"), ("1e3", "3.50"), ("#N/A", "2024-01-02")]


def pairs(path, **columns):
    return list(parallel.read_pairs(parallel.locate(Path(path), PAIR), PAIR, columns))


def write_csv(path, rows, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([PAIR, *rows])


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(dict(zip(PAIR, row, strict=True))) + "\n" for row in rows))


def write_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist([{"translation": dict(zip(PAIR, row, strict=True))} for row in rows]), path)


def write_tmx(path, rows, encoding="utf-8"):
    body = ElementTree.SubElement(root := ElementTree.Element("tmx"), "body")
    for row in rows:
        unit = ElementTree.SubElement(body, "tu")
        for language, text in zip(PAIR, row, strict=True):
            ElementTree.SubElement(ElementTree.SubElement(unit, "tuv", {"xml:lang": language}), "seg").text = text
    ElementTree.ElementTree(root).write(path, encoding, xml_declaration=True)


def write_xlsx(path, rows):
    book = openpyxl.Workbook()
    for row in [PAIR, *rows]:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if isinstance(cell.value, str)):
        cell.data_type = "s"  # typed as text, even after `=` or `#`
    book.save(path)


WRITERS = {
    "a.csv": write_csv,
    "semicolons.csv": lambda path, rows: write_csv(path, rows, delimiter=";", quoting=csv.QUOTE_ALL),
    "quoted.tsv": lambda path, rows: write_csv(path, rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    "a.jsonl": write_jsonl,
    "a.parquet": write_parquet,
    "a.tmx": write_tmx,
    "utf16.tmx": lambda path, rows: write_tmx(path, rows, "utf-16"),
    "a.xlsx": write_xlsx,
}


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("tatoeba.tsv", {"en": "2", "fr": "4"}),
        ("anki.txt", {"en": "1", "fr": "2"}),
        ("sheet.csv", {"en": "English", "fr": "2"}),
        ("sheet.xlsx", {"en": " english", "fr": "FRENCH"}),
        ("sheet.csv", {}),
        ("sheet.xlsx", {}),
        ("hub.jsonl", {}),
        ("hub.parquet", {}),
        ("hub.parquet", {"en": "English", "fr": "French"}),  # meant for another file of the same command
        ("memory.tmx", {}),
        ("news", {}),
        ("packed", {}),
    ],
)
def test_each_format_gives_the_clean_rows(cases, name, columns):
    assert pairs(cases / "formats" / name, **columns) == pairs(cases / "plain")


@pytest.mark.parametrize("name", ["tatoeba.tsv", "sheet.csv", "sheet.xlsx", "hub.jsonl", "hub.parquet", "memory.tmx"])
@pytest.mark.parametrize("way", ["gz", "pipe", "alone"])
def test_a_table_may_be_compressed_piped_or_read_for_one_language(cases, name, way):
    content = (cases / "formats" / name).read_bytes()
    given = {"t": {"en": "2", "fr": "4"}, "s": {"en": "English", "fr": "French"}}.get(name[0], {})
    path = Path(f"{name}.gz" if way == "gz" else name)
    if way == "pipe":
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
    else:
        path.write_bytes(gzip.compress(content) if way == "gz" else content)
    table = pa.concat_tables(parallel.blocks([path], Columns(["fr"] if way == "alone" else PAIR, given)))
    assert table["fr"].to_pylist() == read_lines(cases / "plain.fr")


@pytest.mark.parametrize("name", WRITERS)
def test_cells_stay_text(name):
    WRITERS[name](name, LOOK_ALIKES)
    assert pairs(name) == LOOK_ALIKES


_SIGNS = st.characters(exclude_categories=["Cs", "Cc", "Cn"]) | st.sampled_from("\"',;|\n<&=\\ ")
_CELLS = st.text(_SIGNS, max_size=12).map(str.strip).filter(bool)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=30)
@given(rows=st.lists(st.tuples(_CELLS, _CELLS), min_size=1, max_size=4))
def test_any_text_is_read_as_it_was_written(name, rows):
    WRITERS[name](name, rows)
    assert pairs(name) == rows


@given(
    st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\n")), min_size=2),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 40),
)
def test_any_lines_are_read_as_they_were_written(text, mark, end, block):
    text = [f"{line.lstrip(chr(0xFEFF))}." for line in text]
    Path("a").write_bytes((mark + end.join(text)).encode())
    with mock.patch.object(lines, "_BLOCK_BYTES", block):
        assert read_lines(Path("a")) == text


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 50))
def test_aligned_files_are_read_in_step_or_refused_with_both_counts(one, other, block):
    Path("a.en").write_text("".join(f"{n}\n" for n in range(one)))
    Path("a.fr").write_text("".join(f"{n} fois\n" for n in range(other)))
    with mock.patch.object(lines, "_BLOCK_BYTES", block):
        if one == other:
            assert pairs("a") == [(f"{n}", f"{n} fois") for n in range(one)]
        else:
            with pytest.raises(InputError, match=f"a.en has {one} lines? but a.fr has {other}\\."):
                pairs("a")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"He said ""no""."\tnon\n', [('He said "no".', "non")]),
        ('"Yes, sir."\t"Oui, chef."\nno\tnon\n', [("Yes, sir.", "Oui, chef."), ("no", "non")]),
        ('"two\nlines"\tdeux\n', [("two\nlines", "deux")]),
        ('"Stop."\t"Halte."\nno\tnon\n', [('"Stop."', '"Halte."'), ("no", "non")]),
        ('"Yes, sir."\toui\nwell, no\tnon\n', [('"Yes, sir."', "oui"), ("well, no", "non")]),
        ('"a ""b"""\tc\nsay "no"\tnon\n', [('"a ""b"""', "c"), ('say "no"', "non")]),
        ('"Go on.\tVa.\nNow."\tLà.\n', [('"Go on.', "Va."), ('Now."', "Là.")]),
        ("a\tb\t\n\nc\td\t\n\t\t\n\n", [("a", "b"), ("", ""), ("c", "d")]),
    ],
)
def test_quotes_in_tsv_are_text_unless_the_whole_file_is_quoted_for_a_reason(content, expected):
    Path("a.en-fr.tsv").write_text(content)
    assert pairs("a.en-fr.tsv") == expected


def test_a_row_is_the_header_only_if_it_holds_the_codes_or_the_names():
    Path("a.csv").write_text("Source,Target\nyes,oui\n")
    assert pairs("a.csv", en="1", fr="2") == [("Source", "Target"), ("yes", "oui")]
    assert pairs("a.csv", en="Source", fr="2") == [("yes", "oui")]
    Path("a.csv").write_text("sep=;\nExported;today\n\nfr_CA;en-GB\noui, merci;yes, thanks\n")
    assert pairs("a.csv") == [("yes, thanks", "oui, merci")]


def test_tmx_drops_formatting_codes_and_a_missing_language_is_blank():
    Path("a.tmx").write_text(
        '<tmx xmlns="http://www.lisa.org/tmx14"><body><tu><note>n</note>'
        '<tuv lang="en"><seg>A <bpt i="1">&lt;b></bpt><hi>big</hi><ept i="1">&lt;/b></ept> &amp; old</seg></tuv>'
        '<tuv lang="de"><seg>alt</seg></tuv><tuv lang="fr"><seg>vieux</seg></tuv></tu>'
        '<tu><tuv lang="en"><seg>alone</seg></tuv></tu></body></tmx>'
    )
    assert pairs("a.tmx") == [("A big & old", "vieux"), ("alone", "")]


def test_sgml_keeps_bare_signs_and_empty_segments():
    Path("a.sgm").write_text('<DOC docid=a>\n<seg id="1"> R&D <new> &amp;lt; &copy </seg>\n<SEG id=2></SEG>\n</DOC>')
    assert read_lines(Path("a.sgm")) == ["R&D <new> &lt; &copy", ""]


def test_sgml_documents_in_another_order_are_refused():
    for language, order in (("en", "ab"), ("fr", "ba")):
        Path(f"a.{language}.sgm").write_text("".join(f'<doc docid="{x}"><seg>{x}</seg></doc>\n' for x in order))
    with pytest.raises(InputError, match="different orders"):
        pairs("a")


def test_json_values_keep_their_spelling():
    Path("a.jsonl").write_text('{"fr": 3.50, "en": true}\n\n{"en": 7, "fr": null}\n{"en": "x"}\n')
    assert pairs("a.jsonl") == [("true", "3.50"), ("7", ""), ("x", "")]


def test_a_workbook_gives_what_its_cells_show_from_every_sheet_with_the_header():
    book = openpyxl.Workbook()
    for sheet, row in ((book.active, [7, True, datetime.date(2024, 1, 2)]), (book.create_sheet("More"), [0.1, 12])):
        sheet.append(PAIR)
        sheet.append(row)
    book.active["A2"].number_format = "000"
    book.save("a.xlsx")
    assert pairs("a.xlsx") == [("007", "TRUE"), ("0.1", "12")]
    for lost in (datetime.date(2024, 3, 1), "#NAME?"):
        book["More"]["B2"] = lost
        book.save("a.xlsx")
        with pytest.raises(InputError, match="sheet More, cell B2: the spreadsheet has turned"):
            pairs("a.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "columns", "saying"),
    [
        ("a.csv", 'en,fr\na,"open\nb,c\n', {}, "line 2: broken quoting"),
        ("a.csv", "en,fr\nyes, sir,oui\n", {}, "line 2: 3 cells"),
        ("a.csv", "a, b;c\n", {"en": "1", "fr": "2"}, "Add a header"),
        ("a.csv", "fr,en\noui,yes\n", {"en": "1", "fr": "2"}, "column 1 .* headed fr"),
        ("a.csv", "en-US,en-GB,fr\na,b,c\n", {}, "Choose one with --columns"),
        ("a.csv", "English,German\na,b\n", {}, "line 1 holds 'English', 'German'"),
        ("a.csv", "a,b\n", {"en": "1", "fr": "3"}, "Cannot tell which columns"),
        ("a.en-fr.tsv", "a\tb\rc\td\r", {}, "CR alone"),
        ("a.jsonl", '{"en": "a", "fr": "b"}\n{"en": "a", "f', {}, "line 2: not one JSON object"),
        ("a.jsonl", '{"en": "\\ud800", "fr": "b"}', {}, "line 1: not one JSON object"),
        ("a.jsonl", '{"en": ["a"], "fr": "b"}', {}, "line 1: en holds several values"),
        ("a.jsonl", '{"source": "a", "target": "b"}', {}, "it has 'source', 'target'"),
        ("a.tmx", "<tmx><body><tu>", {}, "cut off .* line 1"),
        ("a.tmx", "<html/>", {}, "not TMX"),
        ("a.tmx", '<tmx><body><tu><tuv lang="de"><seg>a</seg></tuv></tu></body></tmx>', {}, "it has 'de'.*en=NAME"),
        ("a.xlsx", "en,fr\n", {}, "not an .xlsx file"),
        ("a.parquet", "en,fr\n", {}, "not a Parquet table"),
        ("a.ods", "", {}, "is a spreadsheet"),
        ("a.sgm", "<seg>a</seg>", {}, "one language"),
    ],
)
def test_broken_and_ambiguous_tables_are_refused_with_the_cause(name, content, columns, saying):
    Path(name).write_bytes(content.encode())
    with pytest.raises(InputError, match=f"(?=.*{name}).*{saying}"):
        pairs(name, **columns)


def test_files_beyond_the_limits_are_refused(monkeypatch):
    monkeypatch.setattr(lines, "MOST_LINE_BYTES", 1 << 20)
    monkeypatch.setattr(workbook, "MOST_BYTES", 1 << 20)
    with zipfile.ZipFile("large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (2 << 20))
    contents = {
        "long.tsv": ("en\tfr\n" + "a" * (2 << 20), "line 2: longer than 1 MB"),
        "wide.tsv": ("\t" * 20_000 + "a", "more than 16,384 cells"),
        "cell.csv": ('en,fr\na,"' + ("b" * 999 + "\n") * 17_000, "line 2: a cell is longer than"),
        "deep.jsonl": ('{"a":' * 100_000, "line 1: not one JSON object"),
        "deep.tmx": ("<tmx>" + "<hi>" * 1000, "at most 100 levels"),
        "long.tmx": ("<tmx><tu>" + "a" * (2 << 20), "unit 1 is longer"),
        "large.xlsx": (None, "unpacks to more than"),
    }
    for name, (content, saying) in contents.items():
        if content:
            Path(name).write_text(content)
        with pytest.raises(InputError, match=saying):
            pairs(name)


@pytest.mark.parametrize(
    ("asked", "available", "found"),
    [("EN", "en,fr", "en"), ("en_us", "en,fr", "en"), ("pt", "en,pt-BR", "pt-BR"), ("pt_br", "pt,pt-BR", "pt-BR")],
)
def test_a_code_finds_its_language_however_it_is_spelt(asked, available, found):
    assert languages.require(asked, available.split(","), "model") == found


@pytest.mark.parametrize(("asked", "available"), [("pt-BR", "en,pt-PT"), ("pt", "pt-BR,pt-PT"), ("e", "en,fr")])
def test_a_code_never_finds_another_variety(asked, available):
    with pytest.raises(InputError):
        languages.require(asked, available.split(","), "model")


@pytest.mark.parametrize("name", ["hub.parquet", "hub.jsonl", "memory.tmx"])
def test_filters_take_a_test_set_in_these_formats(nmtkit, cases, name):
    rows = nmtkit("perturb", cases / "formats" / name, "--from", "fr", "--to", "en", "--kind", "case").rows[:5]
    assert [(row["reference"], row["source"]) for row in rows] == pairs(cases / "plain")


def test_sgml_is_scored_as_its_segments_and_a_table_never_as_lines(nmtkit, cases):
    files = "--hypothesis", cases / "plain.fr", "--format", "json", "--reference"
    assert nmtkit("score", *files, cases / "formats/news-ref.fr.sgm").json[0]["exact_match"] == 100
    nmtkit.refuses("score", *files, cases / "formats/hub.jsonl", saying="hub.jsonl is a table")
    nmtkit.refuses("perturb", cases / "formats/hub.jsonl", "--kind", "case", saying="--from and --to")


def test_three_letter_codes_find_their_languages(cases):
    assert pairs(cases / "reported/three-letter.tmx")[39] == ("Room 40 is free.", "La salle 40 est libre.")


@pytest.mark.parametrize(
    "files",
    [
        {"a.eng": "yes", "a.fre": "oui"},
        {"a.eng_Latn": "yes", "a.fra_Latn": "oui"},
        {"a.English.txt": "yes", "a.french": "oui"},
        {"a.fra-eng.tsv": "oui\tyes"},
        {"a.csv": "FRENCH, English\noui,yes"},
        {"a.csv": "English,en,fr\nno,yes,oui"},
        {"a.jsonl": '{"French": "oui", "eng": "yes"}'},
    ],
    ids=str,
)
def test_a_language_is_found_by_any_code_or_by_its_name(files):
    for name, content in files.items():
        Path(name).write_text(content)
    assert pairs("a") == [("yes", "oui")]


@pytest.mark.parametrize(
    ("code", "names", "others", "found"),
    [
        ("el", ["Greek", "Ancient Greek"], [], ["Greek"]),
        ("hsb", ["Lower Sorbian", "Upper Sorbian"], [], ["Upper Sorbian"]),
        ("deu", ["de", "German"], [], ["de"]),
        ("pt-BR", ["por-PT"], [], []),
        ("pt-BR", ["por", "Portuguese"], ["pt", "pt-BR"], []),
        ("zh-Hant", ["zho_Hans", "zho_Hant"], [], ["zho_Hant"]),
    ],
)
def test_other_spellings_keep_varieties_apart(code, names, others, found):
    assert languages.matching(code, names, others) == found


def test_a_column_of_language_labels_is_no_header():
    Path("a.tsv").write_text("1\teng\tGo.\tfra\tVa.\n2\teng\tHi.\tfra\tSalut.\n")
    assert pairs("a.tsv", en="3", fr="5") == [("Go.", "Va."), ("Hi.", "Salut.")]


def test_a_cell_may_be_as_long_as_a_line():
    write_csv("a.csv", rows := [("word, " * 40_000, "mot")])
    assert pairs("a.csv") == rows


@pytest.mark.parametrize("block", [3, 1 << 20])
@pytest.mark.parametrize(("en", "fr"), [("\n", ""), ("", "\n"), ("\n \r\n", "")])
def test_blank_last_lines_that_the_other_file_lacks_are_no_rows(monkeypatch, block, en, fr):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", block)
    Path("a.en").write_text(f"yes\n\n{en}")
    Path("a.fr").write_text(f"oui\nnon\n{fr}")
    assert pairs("a") == [("yes", "oui"), ("", "non")]
    Path("a.en").write_text("yes\n\n\nno\n\n")
    with pytest.raises(InputError, match="has 5 lines"):
        pairs("a")


STRUCTURED = {
    "a.xlf": ("XLIFF", '<?xml version="1.0"?>\n<xliff version="1.2">\n</xliff>'),
    "a.html": ("HTML", "\ufeff<!DOCTYPE html>\n<p>Hello</p>"),
    "a.po": ("gettext", '# A comment\nmsgid ""\nmsgstr ""\n'),
    "a.srt": ("subtitles", "1\r\n00:00:01,000 --> 00:00:02,000\r\nHello\r\n"),
    "a.pdf": ("PDF", "%PDF-1.7\n"),
    "a.zip": ("archive", "PK\x03\x04"),
    "a.rtf": ("office document", "{\\rtf1 Hello}"),
    "a.en": ("JSON", '[\n  {\n    "en": "Hello"\n  }\n]'),
    "a.txt": ("XML", '<?xml version="1.0"?>\n<dataset id="a"/>'),
    "a.fr": ("SGML", '<refset setid="a">\n<seg>Hello</seg>'),
}


@pytest.mark.parametrize("name", STRUCTURED)
def test_a_structured_format_is_never_taken_for_lines(nmtkit, name):
    kind, content = STRUCTURED[name]
    Path(name).write_text(content, newline="")
    nmtkit.refuses("score", "--hypothesis", name, "--reference", name, saying=[name, kind])
    nmtkit.refuses("perturb", "--kind", "case", stdin=content, saying=["stdin", kind])
    nmtkit.refuses("preprocess", "--train", name, "--langs", "de,kk", "-o", "data", saying=[name, kind])
    mono = "--mono", f"de={name}", "--mono", f"kk={name}"
    nmtkit.refuses("preprocess", *mono, "--langs", "de,kk", "-o", "data", saying=[name, kind])


@pytest.mark.parametrize("line", ["<b>Bold</b> words", "{name} is here", '{"Hi": he said}', "[1] A note", "# 1", "12"])
def test_a_sentence_may_start_with_a_sign(line):
    Path("a.en").write_text(f"{line}\nMore.\n")
    assert read_lines(Path("a.en")) == [line, "More."]
