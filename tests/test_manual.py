"""The manual's commands, run as printed, and its references."""

import re
import runpy
import shlex
import shutil
from itertools import groupby
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import typer.main

from nmtkit.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def pipelines(block):
    """Each command line as its stages' words."""
    for line in re.sub(r"(\|)\n|\\\n", r"\1", block).splitlines():
        stages = groupby(shlex.split(line, comments=True), lambda word: word == "|")
        yield [list(words) for is_pipe, words in stages if not is_pipe]


@pytest.fixture
def follow(nmtkit, shell, micro, monkeypatch):
    """Runs commands in this process, to import torch once. Training alone gets more options, which make it short."""
    monkeypatch.setenv("NMTKIT_MIRROR", "none")  # no address, so a download is refused before it starts

    def run(block):
        printed = b""
        for stages in pipelines(block):
            piped = b""
            for program, *words in stages:
                if program == "nmtkit":
                    shorter = ["--steps", 20, *micro] if words[0] in ("train", "pretrain-lm") else []
                    piped = nmtkit(*words, *shorter, stdin=piped).out
                else:
                    piped = shell(shlex.join([program, *words]), input=piped, check=True).stdout
            printed += piped
        return printed.decode()

    return run


def test_the_readme_s_commands_run(follow, corpus):
    shutil.copytree(corpus, "corpus")
    (block,) = (block for block in blocks(ROOT / "README.md") if "nmtkit train" in block)
    assert "consistency" in follow(block)
    assert Path("report.html").exists()


def test_the_tutorial_s_commands_run(follow):
    printed = follow("".join(blocks(ROOT / "docs/tutorial.md")))
    assert all(measure in printed for measure in ("p_value", "copy_rate", "robustness"))
    assert Path("translated.en").read_text().count("\n") == Path("corpus/test.fr").read_text().count("\n")
    assert all(part in Path("report.html").read_text() for part in ("baseline", "rule:alpha-beta", "words:icu"))
    reference = (ROOT / "docs/columns.md").read_text()
    assert [name for name in pq.read_schema("run-curves.parquet").names if f"| `{name}` |" not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_printed_option_and_link_exists(page):
    commands = typer.main.get_command(app).commands
    lines = "".join(blocks(page)).replace(" && ", " | ")
    for words in (words for stages in pipelines(lines) for words in stages):
        if words[0] == "nmtkit" and not words[1].startswith("-"):
            known = {name for option in commands[words[1]].params for name in option.opts}
            assert {word for word in words if re.match(r"--?[a-z]", word)} <= known, words
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], name


def test_the_references_are_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run: python docs/generate.py"
