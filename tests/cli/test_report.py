import html
import re
import shutil
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from playwright.sync_api import sync_playwright

from nmtkit.report import fonts

NAME = "_<script>alert(1)</script> $x^$ a|b"


@pytest.fixture(scope="module")
def study(nmtkit, run, data, language_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    table = nmtkit("perturb", data / "test.parquet", "--to", "fr").out
    options = "--checkpoints", "all", "--limit", 40, "--beam", 1, "--score-references", "--name", NAME
    table = nmtkit("translate", run, *options, stdin=table).out
    clean = "--only-clean", "-o", "-"
    for step in (
        ("score", "-o", "-"),
        ("robustness", "-o", "-"),
        ("reorder", "--aligner", "fast-align", *clean),
        ("similarity", "--encoder", language_model, *clean),
        ("lrp", run, "--limit", 4, *clean),
    ):
        table = nmtkit(*step, "--quiet", stdin=table).out
    (folder / "curves.parquet").write_bytes(table)
    (folder / "odd.en").write_text(f"{NAME} </summary> તેઓ Үлкен\n" * 3)
    files = "--source", folder / "odd.en", "--reference", folder / "odd.en", "--hypothesis", f"parrot={folder}/odd.en"
    nmtkit("reorder", "-o", folder / "odd.parquet", stdin=nmtkit("score", *files, "-o", "-").out)
    nmtkit("report", *sorted(folder.glob("*.parquet")), "--figures", folder / "figures", "-o", folder / "report.html")
    return folder


def text_of(path):
    return html.unescape(re.sub(r"\s+", " ", re.sub(r"<[^>]*>", " ", Path(path).read_text())))


def test_the_page_holds_the_figures_that_the_commands_print(nmtkit, study):
    page = text_of(study / "report.html")
    for command, measure, decimals in (("score", "bleu", 2), ("robustness", "robustness", 3)):
        rows = nmtkit(command, study / "curves.parquet", "--format", "json").json
        kind = "none" if command == "score" else "case"
        (row,) = (row for row in rows if row["best"] and row["perturbation"] == kind)
        assert (
            "{:.{n}f} [{:.{n}f}, {:.{n}f}]".format(*(row[measure + end] for end in ("", "_low", "_high")), n=decimals)
            in page
        )
    for part in (
        "(copy of the source)",
        "language model until",
        "source entropy: en-fr",
        "Relevance at step 16",
        "Word alignment",
    ):
        assert part in page
    for warning in (
        "copied from the source",
        "no higher than that of merely copying",
        "different aligners",
        "not above that of mismatched",
    ):
        assert warning in page
    assert '"label_smoothing": 0.1' in page


def test_names_stay_text_in_figures_and_tables(study):
    figures = study / "figures"
    assert NAME in ElementTree.parse(figures / "test-sample-bleu-en-fr.svg").getroot().itertext()
    assert (figures / "test-sample-bleu-en-fr.pdf").read_bytes().startswith(b"%PDF")
    assert f"\n{NAME}\t" in (figures / "test-sample-quality.tsv").read_text()
    for name in ("test-sample-quality.tex", "stages.tex"):
        assert r"\_\textless{}script\textgreater{}alert(1)" in (figures / name).read_text()
        assert r"\$x\textasciicircum{}\$ a\textbar{}b" in (figures / name).read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize("width", [1280, 380])
def test_a_browser_shows_it_without_errors_requests_or_overflow(study, width):
    events = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": width, "height": 800}
        )
        for event in ("console", "pageerror", "request", "dialog"):
            page.on(event, events.append)
        page.goto((study / "report.html").as_uri())
        assert [event.url for event in events] == [(study / "report.html").as_uri()]
        assert page.locator("script").count() == 0
        assert NAME in page.inner_text("header")
        assert f"{NAME} </summary> તેઓ Үлкен" in page.inner_text("#examples")
        assert page.locator("figure svg").count() == 17
        page.eval_on_selector_all("details", "all => all.forEach(details => details.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_it_shows_what_the_tables_hold_and_skips_the_rest(nmtkit, cases, run, data):
    files = (
        "--hypothesis",
        f"a={cases}/plain.fr",
        "--hypothesis",
        f"b={cases}/plain.en",
        "--reference",
        cases / "plain.fr",
    )
    nmtkit("report", "--baseline", "b", "-o", "page.html", stdin=nmtkit("score", *files, "-o", "-").out)
    page = text_of("page.html")
    assert "100.00 [100.00, 100.00] 0.062" in page  # five sentences can show no less than 2 / 2**5
    assert not re.search("Training stages|Curves over|Robustness|Warnings", page)
    nmtkit.refuses(
        "report", "-o", "none.html", stdin=nmtkit("translate", run, data / "test.parquet").out, saying="nmtkit score"
    )


def test_a_warm_start_and_ratios_of_tiny_scores_are_flagged(nmtkit, data, micro):
    nmtkit("train", data, "--method", "unsupervised", "--steps", 40, *micro, "-o", "early")
    table = nmtkit("perturb", data / "test.parquet").out
    table = nmtkit("translate", "early", "--checkpoints", "all", "--limit", 5, stdin=table).out
    nmtkit("report", "-o", "page.html", stdin=nmtkit("robustness", "-o", "-", stdin=table).out)
    assert "early (until step 16)" in text_of("page.html")
    assert "end of word-by-word warm start" in text_of("page.html")
    assert "mostly noise" in text_of("page.html")


def test_the_first_phase_of_round_trip_is_not_called_word_by_word(nmtkit, data, micro):
    nmtkit("pretrain-lm", data, "--objective", "clm", "--steps", 2, *micro, "-o", "lm")
    nmtkit("train", data, "--method", "round-trip", "--lm", "lm", "--steps", 40, *micro, "-o", "trip")
    table = nmtkit("translate", "trip", data / "test.parquet", "--checkpoints", "all", "--limit", 5, "--beam", 1).out
    nmtkit("report", "--figures", "figures", "-o", "page.html", stdin=nmtkit("score", "-o", "-", stdin=table).out)
    for text in text_of("page.html"), text_of("figures/test-sample-bleu-en-fr.svg"):
        assert "end of training on real pairs alone" in text
        assert "warm start" not in text


@pytest.fixture
def chinese_font(monkeypatch, tmp_path):
    """The only font installed, beside matplotlib's own. It has two signs."""
    builder, names = FontBuilder(1000), [".notdef", "sign"]
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict.fromkeys(map(ord, "系统"), "sign"))
    builder.setupGlyf({name: TTGlyphPen().glyph() for name in names})
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "TwoSigns", "styleName": "Regular", "psName": "TwoSigns"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "two.ttf")
    find = font_manager.findSystemFonts
    monkeypatch.setattr(font_manager.fontManager, "ttflist", font_manager.fontManager.ttflist)  # to have it restored
    monkeypatch.setattr(
        font_manager,
        "findSystemFonts",
        lambda paths=None, fontext="ttf": find(paths or [tmp_path], fontext),
    )
    for cached in fonts._installed, fonts._family_of:
        monkeypatch.setattr(fonts, cached.__name__, cache(cached.__wrapped__))


@pytest.mark.filterwarnings("error:Glyph")
def test_names_in_any_script_are_drawn_and_a_missing_font_is_reported_once(nmtkit, run, data, chinese_font):
    name = "系统 ระบบ ስርዓት"
    options = "--checkpoints", "16,600", "--limit", 5, "--beam", 1, "--to", "fr", "--name", name
    table = nmtkit("score", "-o", "-", stdin=nmtkit("translate", run, data / "test.parquet", *options).out).out
    assert "warning" not in nmtkit("report", "-o", "page.html", stdin=table).err
    assert f">{name}: en-fr</text>" in Path("page.html").read_text()
    said = nmtkit("report", "--figures", "figures", "-o", "page.html", stdin=table).err
    assert re.findall("warning: (.*?),", said) == ["No installed font has บ ร ะ ር ስ ት ዓ"]
    assert b"TwoSigns" in Path("figures/test-sample-bleu-en-fr.pdf").read_bytes()


def test_examples_are_chosen_by_their_length_in_real_words(nmtkit):
    ideal = "老师今天在学校看见我们的朋友和哥哥。"
    Path("a.zh").write_text("\n".join(["老师。", "今天。", "朋友。", "学校。", ideal]))
    nmtkit(
        "report", "-o", "page.html", stdin=nmtkit("score", "--hypothesis", "a.zh", "--reference", "a.zh", "-o", "-").out
    )
    assert ideal in text_of("page.html")


def test_a_measure_that_an_older_table_lacks_gets_no_column(nmtkit):
    nmtkit("report", Path(__file__).parents[1] / "releases/0.1/table.parquet", "-o", "page.html")
    assert "chrF TER" in text_of("page.html")
    assert "chrF++" not in text_of("page.html")
