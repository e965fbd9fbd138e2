import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

SOURCES = ["A man is painting a boat.", "Two dogs run on the beach."]
REFERENCES = ["Un homme peint un bateau.", "Deux chiens courent sur la plage."]
MODEL = Path(__file__).parent.parent / "releases/0.1/finished"


@pytest.fixture
def news(cases):
    return cases / "reported/news.en-fr.xml"


def write(name, **documents):
    """Each document has one segment, whose versions are given as `ref fr A: text`."""

    def version(given):
        label, text = given.split(": ")
        role, language, *who = label.split()
        by = f' {"system" if role == "hyp" else "translator"}="{who[0]}"' if who else ""
        return f'<{role} lang="{language}"{by}><p><seg id="1">{text}</seg></p></{role}>'

    inside = (f'<doc id="{key}">{"".join(map(version, versions))}</doc>' for key, versions in documents.items())
    Path(name).write_text(f"<dataset><collection>{''.join(inside)}</collection></dataset>")
    return name


def columns(outcome, *names):
    return [tuple(row[name] for name in names) for row in outcome.rows]


def test_segments_are_scored_and_markup_is_not(nmtkit, news, cases):
    Path("hyp").write_text("\n".join(REFERENCES))
    systems = "--hypothesis", cases / "reported/wrong.en-fr.xml", "--hypothesis", "hyp"
    wrong, right = nmtkit("score", *systems, "--reference", news, "--format", "json").json
    assert wrong["bleu"] < 5
    assert (right["exact_match"], right["sentences"], right["source_lang"], right["target_lang"]) == (
        100,
        2,
        "en",
        "fr",
    )


@pytest.mark.parametrize(
    ("options", "text"), [("--to fr", SOURCES), ("--to en", REFERENCES), ("--from fra", REFERENCES)]
)
def test_translating_gives_what_the_segments_give_as_lines(nmtkit, news, options, text):
    command = "translate", MODEL, "--beam", 1, *options.split(), "--format", "parquet"
    found = nmtkit(*command, news)
    assert [row["source"] for row in found.rows] == text
    assert columns(found, "hypothesis") == columns(nmtkit(*command, stdin="\n".join(text)), "hypothesis")


def test_the_file_tells_its_language_to_perturb(nmtkit):
    write("a.xml", one=["src tr: iii"])
    options = "--kind", "case", "--probability", 1
    found = [nmtkit("perturb", "a.xml", *options, "--seed", seed).lines[0] for seed in range(9)]
    assert {line[0] for line in found} == {"i", "İ"}


def test_all_references_and_systems_count_and_files_are_matched_by_segment(nmtkit):
    write(
        "test.xml",
        one=["src en: a", "ref fr A: b", "ref fr B: c &amp; d"],
        suite=["src en: x"],
        two=["src en: e", "ref fr B: f"],
    )
    write("out.xml", two=["hyp fr X: g", "hyp fr Y: h"], suite=["hyp fr X: x"], one=["hyp fr X: i", "hyp fr Y: j"])
    found = nmtkit("score", "--source", "test.xml", "--reference", "test.xml", "--hypothesis", "all=out.xml", "-o", "-")
    assert columns(found, "system", "source", "reference", "reference_2", "hypothesis") == [
        ("all:X", "a", "b", "c & d", "i"),
        ("all:X", "e", "f", None, "g"),
        ("all:Y", "a", "b", "c & d", "j"),
        ("all:Y", "e", "f", None, "h"),
    ]
    assert "test.xml: leaving out 1 segment without a reference" in found.err


def test_references_in_several_languages_need_a_choice(nmtkit):
    write("a.xml", one=["ref fr: oui", "ref de: ja"])
    Path("hyp").write_text("ja")
    command = "score", "--hypothesis", "hyp", "--reference", "a.xml"
    nmtkit.refuses(*command, saying=["de and fr", "--to"])
    nmtkit.refuses(*command, "--to", "kk", saying=["a.xml has no <ref> in kk", "<ref> de"])
    assert columns(nmtkit(*command, "--to", "de", "-o", "-"), "reference") == [("ja",)]


def test_a_missing_translation_is_never_filled_with_the_reference(nmtkit):
    write("a.xml", one=["ref fr: a", "hyp fr X: b"], two=["ref fr: c"])
    nmtkit.refuses("score", "--hypothesis", "a.xml", "--reference", "a.xml", saying="document two has no <hyp> fr X")


@pytest.mark.parametrize(("content", "saying"), [("<resources/>", "not WMT's"), ("<dataset><doc>", "line 1")])
def test_other_xml_is_refused(nmtkit, content, saying):
    Path("a.xml").write_text(content)
    nmtkit.refuses("perturb", "a.xml", "--kind", "case", saying=["a.xml", saying])


def test_preprocess_reads_it_in_a_folder_and_asks_which_reference(nmtkit, news, cases):
    Path("corpus").mkdir()
    shutil.copy(cases / "formats/memory.tmx", "corpus/train.tmx")
    shutil.copy(news, "corpus/test-news.en-fr.xml")
    write("corpus/dev.xml", one=["src en: yes", "ref fr A: oui", "ref fr B: si"])
    command = "preprocess", "corpus", "--langs", "en,fr", "-o", "data"
    nmtkit.refuses(*command, saying=["dev.xml", "<ref> fr A, <ref> fr B", "--columns fr=NAME"])
    nmtkit(*command, "--columns", "fr=B")
    assert pq.read_table("data/valid.parquet").to_pydict() == {"en": ["yes"], "fr": ["si"]}
    assert pq.read_table("data/test-news.parquet").to_pydict() == {"en": SOURCES, "fr": REFERENCES}
