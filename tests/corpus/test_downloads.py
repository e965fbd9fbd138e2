"""Every request goes to a server that these tests start, through the mirror setting. Its text is generated."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
from sacrebleu.dataset import DATASETS

from nmtkit.corpus import toy
from nmtkit.corpus.downloads import cache, multi30k

ROWS = list(islice(toy.sentences(7), 400))
TEXT = {"en": [row.en for row in ROWS], "fr": [row.fr for row in ROWS]}
MULTI30K = "raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw"
CRAWL = "data.statmt.org/news-crawl/{0}/news.{1}.{0}.shuffled.deduped.gz"
GNOME = "object.pouta.csc.fi/OPUS-GNOME/v1/moses/en-fr.txt.zip"
ENGLISH = "corpus", "mono.en=news-crawl/2007", "-o", "corpus"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.removeprefix("/mirror/")
        server.requests.append((name, self.headers["Range"]))
        if server.failing:
            self.send_response(server.failing.pop(0))
            self.send_header("Retry-After", server.retry_after)
            self.end_headers()
            return
        if name.startswith("opus.nlpl.eu/opusapi/?"):
            server.files[name] = answer(server.index, **dict(parse_qsl(name.partition("?")[2])))
        if name not in server.files:
            self.send_error(404)
            return
        content, start = server.files[name], 0
        version = f'"{hashlib.md5(content).hexdigest()}"'
        if self.headers["Range"] and server.ranges and self.headers["If-Range"] in (None, version):
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        if start and start >= len(content):
            self.send_error(416)
            return
        self.send_response(206 if start else 200)
        self.send_header("ETag", version)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start:][: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files = {CRAWL.format(x, 2007): gzip.compress(joined(TEXT[x][:100])) for x in TEXT}
    server.requests, server.cuts, server.ranges, server.failing = [], [], True, []
    server.index, server.pauses, server.retry_after = [], [], ""
    monkeypatch.setattr(cache, "time", SimpleNamespace(sleep=server.pauses.append))
    server.stop = lambda: (server.shutdown(), server.server_close())
    monkeypatch.setenv("NMTKIT_MIRROR", f"http://127.0.0.1:{server.server_port}/mirror/")
    monkeypatch.setenv("NMTKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
    yield server
    server.stop()


def joined(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def lines(name):
    return Path("corpus", name).read_text().splitlines()


def written():
    return sorted(path.name for path in Path("corpus").iterdir() if path.is_file())


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def moses(corpus, rows, pair=("en", "fr")):
    texts = {f"{corpus}.{'-'.join(pair)}.{x}": joined(side[rows]) for x, side in zip(pair, TEXT.values(), strict=True)}
    return texts | {f"{corpus}.{'-'.join(pair)}.ids": "1\n", "README": "About it.", "LICENSE": f"Terms of\n{corpus}."}


def entry(corpus, version, file="moses/en-fr.txt.zip"):
    source, _, target = Path(file).name.partition(".")[0].partition("-")
    url = f"https://object.pouta.csc.fi/OPUS-{corpus}/{version}/{file}"
    fields = {"alignment_pairs": 1234, "size": 2500, "latest": "True", "preprocessing": Path(file).parent.name}
    return {"corpus": corpus, "version": version, "source": source, "target": target, "url": url, **fields}


def answer(index, source, preprocessing, version, target=None):
    """As OPUS's API: case matters, a pair is looked up in sorted order, and one language on either side."""
    rows = [row for row in index if row["preprocessing"] == preprocessing and version in ("latest", row["version"])]
    sides = [([row["source"], row["target"]], row) for row in rows]
    found = [row for pair, row in sides if (pair == sorted([source, target]) if target else source in pair)]
    return json.dumps({"corpora": found}).encode()


def sgml(text):
    segments = "".join(f'<seg id="{n}">{line}</seg>\n' for n, line in enumerate(text, 1))
    return f'<srcset>\n<doc docid="d" genre="news" origlang="en">\n<p>\n{segments}</p>\n</doc>\n</srcset>\n'.encode()


@pytest.fixture
def wmt(server, monkeypatch):
    """Serves members at a test set's address, and makes sacreBLEU's catalogue expect them. A string is a link."""

    def serve(name, members):
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
            for path, content in members.items():
                member = tarfile.TarInfo(path)
                if isinstance(content, str):
                    member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        server.files[DATASETS[name].data[0].removeprefix("https://")] = buffer.getvalue()
        monkeypatch.setattr(DATASETS[name], "md5", [hashlib.md5(buffer.getvalue()).hexdigest()])

    return serve


def newstest(folder, year, rows):
    return {f"{folder}/newstest{year}-{kind}.{x}.sgm": sgml(TEXT[x][rows]) for x in TEXT for kind in ("src", "ref")}


WMT14 = {name.replace("2014", "2014-fren"): text for name, text in newstest("test", 2014, slice(300, 320)).items()}


def test_multi30k_is_checked_credited_and_cached(nmtkit, server, monkeypatch):
    splits = {"train": slice(50), "val": slice(50, 60), "test_2016_flickr": slice(60, 65)}
    served = {f"{stem}.{x}.gz": gzip.compress(joined(TEXT[x][rows])) for stem, rows in splits.items() for x in TEXT}
    server.files |= {f"{MULTI30K}/{name}": content for name, content in served.items()}
    nmtkit.refuses("corpus", "multi30k", "-o", "corpus", saying=["train.en.gz is damaged", "sha256", "removed"])
    monkeypatch.setattr(multi30k, "SHA256", {name: hashlib.sha256(x).hexdigest() for name, x in served.items()})
    said = nmtkit("corpus", "multi30k", "-o", "corpus").err
    assert all(part in said for part in ["non-commercial", "(2016)", "(2017)", "corpus/train.fr: 50 lines"])
    assert Path("corpus/credits/multi30k.txt").read_text().strip() in said
    assert (lines("train.en"), lines("valid.fr"), lines("test.fr")) == (
        TEXT["en"][:50], TEXT["fr"][50:60], TEXT["fr"][60:65]
    )  # fmt: skip
    server.stop()
    nmtkit("corpus", "multi30k", "-o", "again")
    assert Path("again/train.fr").read_bytes() == Path("corpus/train.fr").read_bytes()


def test_several_corpora_make_one_folder_that_preprocess_reads(nmtkit, server, wmt):
    unended = {name: text[:-1] for name, text in moses("GNOME", slice(100, 150)).items()}
    server.files[GNOME] = zipped(unended)
    server.files["object.pouta.csc.fi/OPUS-Ubuntu/v14.10/moses/en-fr.txt.zip"] = zipped(
        moses("Ubuntu", slice(150, 200))
    )
    server.files["object.pouta.csc.fi/OPUS-Europarl/v8/mono/fr.txt.gz"] = gzip.compress(joined(TEXT["fr"][200:250]))
    server.index = [entry("GNOME", "v1"), *(entry("Europarl", "v8", f"mono/fr.{x}.gz") for x in ("tok", "txt"))]
    wmt("wmt13", newstest("./test", 2013, slice(320, 330)))
    wmt("wmt14", WMT14)
    names = "opus/gnome", "opus/Ubuntu/v14.10", "news-crawl/2007", "mono.fr=opus/Europarl", "valid=wmt13", "wmt14"
    said = nmtkit("corpus", *names, "--langs", "fr,en", "-o", "corpus").err
    assert all(part in said for part in ["opus/GNOME/v1", "Licence: Terms of Ubuntu.", DATASETS["wmt14"].citation])
    for x, text in TEXT.items():
        assert [lines(f"{split}.{x}") for split in ("train", "valid", "test")] == [
            text[100:200], text[320:330], text[300:320]
        ]  # fmt: skip
    assert (lines("mono.en"), lines("mono.fr")) == (TEXT["en"][:100], TEXT["fr"][:100] + TEXT["fr"][200:250])
    assert "train: 100 kept" in nmtkit("preprocess", "corpus", "--langs", "en,fr", "-o", "data").err


def test_a_set_made_for_each_direction_stays_apart(nmtkit, wmt):
    sides = {"engu-src.en": 0, "engu-ref.gu": 1, "guen-src.gu": 2, "guen-ref.en": 3}
    wmt("wmt19", {f"sgm/newstest2019-{side}.sgm": sgml([f"Line  {n}"]) for side, n in sides.items()})
    nmtkit("corpus", "wmt19", "--langs", "en,gu", "-o", "corpus")
    names = "test-en-gu.en", "test-en-gu.gu", "test-gu-en.gu", "test-gu-en.en"
    assert {name: lines(name) for name in written()} == {name: [f"Line {n}"] for n, name in enumerate(names)}


def test_xml_sets_give_sacrebleu_s_reference_and_several_sets_get_names(nmtkit, wmt):
    def document(a, b):
        sides = [("src", f'lang="{a}"', a), *(("ref", f'lang="{b}" translator="{x}"', f"{b} by {x}") for x in "BA")]
        body = "".join(f'<{tag} {keys}><p><seg id="1">{text} &amp; co</seg></p></{tag}>' for tag, keys, text in sides)
        return f'<dataset><doc id="d" origlang="{a}">{body}</doc></dataset>'.encode()

    wmt("wmt21", {f"test/newstest2021.{a}-{b}.xml": document(a, b) for a, b in [("de", "en"), ("en", "de")]})
    wmt("wmt13", {f"test/newstest2013-src.{x}.sgm": sgml([x]) for x in ("de", "en")})
    nmtkit("corpus", "wmt21", "wmt13", "--langs", "en,de", "-o", "corpus")
    assert (lines("test-wmt21-en-de.en"), lines("test-wmt21-en-de.de")) == (["en & co"], ["de by A & co"])
    assert lines("test-wmt13.de") == ["de"]
    for x, text in zip(("en", "de"), TEXT.values(), strict=True):
        Path(f"corpus/train.{x}").write_bytes(joined(text[:50]))
    nmtkit("preprocess", "corpus", "--langs", "en,de", "-o", "data")
    assert {row["source_lang"] for row in nmtkit("perturb", "data/test-wmt21-de-en.parquet").rows} == {"de"}


def test_pairs_are_held_out_when_no_test_set_is_named(nmtkit, server):
    server.files[GNOME] = zipped({name: 2 * text for name, text in moses("GNOME", slice(100)).items()})
    command = "corpus", "opus/GNOME/v1", "-o", "corpus"
    nmtkit(*command)
    pairs = {x: list(zip(lines(f"{x}.en"), lines(f"{x}.fr"), strict=True)) for x in ("train", "valid", "test")}
    assert [len(rows) for rows in pairs.values()] == [160, 10, 10]
    assert sorted({*pairs["train"]} | {*pairs["valid"]} | {*pairs["test"]}) == sorted(row[:2] for row in ROWS[:100])
    nmtkit(*command)
    nmtkit.refuses(*command, "--seed", 2, saying=["holds other text", "--overwrite"])
    nmtkit.refuses(*command, "--held-out", 50, saying="Lower --held-out")
    assert lines("test.en") == [en for en, _ in pairs["test"]]
    nmtkit(*command, "--seed", 2, "--overwrite")
    assert lines("test.en") != [en for en, _ in pairs["test"]]
    nmtkit("corpus", "opus/GNOME/v1", "--held-out", 0, "-o", "whole")
    assert not Path("whole/test.en").exists()
    assert "also holds test.en, test.fr, valid.en" in nmtkit(*command, "--held-out", 0, "--overwrite").err


def test_opus_is_listed_and_offline_its_last_answer_serves(nmtkit, server):
    server.index = [entry(name, "v1") for name in ("GNOME", "../up", "Books")]
    server.index += [entry("Up", "v1", "../moses/en-fr.txt.zip") | {"preprocessing": "moses"}]
    server.index += [entry("German", "v1", "moses/de-fr.txt.zip")]
    server.files[GNOME] = zipped(moses("GNOME", slice(9)))
    assert [line.split() for line in nmtkit("corpus", "opus").lines[1:]] == [
        ["opus/Books/v1", "1,234", "3"], ["opus/GNOME/v1", "1,234", "3"]
    ]  # fmt: skip
    nmtkit.refuses("corpus", "opus/Gnom", "-o", "corpus", saying="It has Books, GNOME.")
    nmtkit("corpus", "opus/GNOME", "-o", "corpus")
    server.stop()
    assert "last answer" in nmtkit("corpus", "opus/GNOME", "-o", "again").err


def test_two_sides_of_a_parallel_corpus_as_monolingual_text_get_a_warning(nmtkit, server):
    for x in TEXT:
        server.files[f"object.pouta.csc.fi/OPUS-Books/v1/mono/{x}.txt.gz"] = gzip.compress(joined(TEXT[x]))
    assert "is not unsupervised" in nmtkit("corpus", "mono=opus/Books/v1", "-o", "corpus").err
    assert written() == ["mono.en", "mono.fr"]


def test_opus_spells_a_region_with_an_underscore(nmtkit, server):
    server.files[GNOME.replace("en-fr", "en-pt_BR")] = zipped(moses("GNOME", slice(9), ("en", "pt_BR")))
    nmtkit("corpus", "opus/GNOME/v1", "--langs", "pt-br,en", "-o", "corpus")
    assert written() == ["train.en", "train.pt-BR"]


@pytest.mark.parametrize("name", ["opus/Talks", "opus/talks/v1"])
@pytest.mark.parametrize(
    ("langs", "stored"),
    [("en,zh-CN", "en-zh_cn"), ("pt-BR,zh-TW", "pt_br-zh_tw"), ("en,bn", "en-bn"), ("fr,de", "fr-de")],
)
def test_opus_files_are_found_in_any_case_and_order(nmtkit, server, name, langs, stored):
    server.index = [entry("Talks", "v1", f"moses/{pair}.txt.zip") for pair in ("en-zh_tw", "bn-hi", stored)]
    url = server.index[-1]["url"] = server.index[-1]["url"].replace("OPUS-Talks", "elsewhere")
    server.files[url.removeprefix("https://")] = zipped(moses("Talks", slice(9), stored.split("-")))
    assert nmtkit("corpus", "opus", "--langs", langs).lines[1].startswith("opus/Talks/v1")
    assert url in nmtkit("corpus", name, "--langs", langs, "-o", "corpus").err
    assert [lines(f"train.{x}") for x in langs.split(",")] == [text[:9] for text in TEXT.values()]


@pytest.mark.parametrize("name", ["iwslt17/tst2015", "mtedx/test", "mtnt2019", "mtnt1.1/valid", "multi30k/2018"])
def test_sacrebleu_s_other_sets(nmtkit, server, wmt, monkeypatch, name):
    dataset, members, (en, fr) = DATASETS[name], {}, (text[:5] for text in TEXT.values())
    direction = "en-fr" if "en-fr" in dataset.langpairs else "fr-en"
    monkeypatch.setattr(dataset, "langpairs", {direction: dataset.langpairs[direction]})
    monkeypatch.setattr(dataset, "data", [dataset.data[0], *(x for x in dataset.data if x.endswith(".fr.gz"))])
    for path, text in zip(dataset.langpairs[direction], (en, fr) if direction == "en-fr" else (fr, en), strict=True):
        if ":" in path:
            skipped = "7\t" * int(dataset.langpairs[direction][0][0])
            members[path[2:]] = joined(f"{skipped}{a}\t{b}" for a, b in zip(en, fr, strict=True))
        elif not path.endswith(".gz"):
            members[path] = sgml(text) if path.endswith(".xml") else joined(text)
    wmt(name, members)
    for url in dataset.data[1:]:
        content = server.files[url.removeprefix("https://")] = gzip.compress(joined(fr))
        dataset.md5.append(hashlib.md5(content).hexdigest())
    assert "Findings of the Conference" not in nmtkit("corpus", name, "-o", "corpus").err
    assert (lines(f"test-{direction}.en"), lines(f"test-{direction}.fr")) == (en, fr)


@pytest.mark.parametrize(
    ("failing", "retry_after", "pauses"),
    [([500, 502, 503], "", [1, 4, 16]), ([429], "30", [30]), ([503], "Fri, 31 Dec 1999 23:59:59 GMT", [1])],
)
def test_a_busy_server_is_asked_again(nmtkit, server, failing, retry_after, pauses):
    server.failing, server.retry_after = [*failing], retry_after
    nmtkit(*ENGLISH)
    assert (lines("mono.en"), server.pauses) == (TEXT["en"][:100], pauses)


@pytest.mark.parametrize(("status", "retry_after"), [(403, ""), (429, "86400")])
def test_a_refusal_or_a_long_wait_ends_the_command(nmtkit, server, status, retry_after):
    server.failing, server.retry_after = [status], retry_after
    nmtkit.refuses(*ENGLISH, saying=f"answers {status}")


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_off_download_goes_on_by_itself(nmtkit, server, ranges):
    server.cuts, server.ranges = [100, 200], ranges
    nmtkit(*ENGLISH)
    assert lines("mono.en") == TEXT["en"][:100]
    assert [asked for _, asked in server.requests] == [None, "bytes=100-", "bytes=300-" if ranges else "bytes=200-"]


@pytest.mark.parametrize("changed", [False, True])
def test_the_next_command_resumes_unless_the_file_has_changed(nmtkit, server, changed):
    server.cuts = [100, 0, 0, 0]
    nmtkit.refuses(*ENGLISH, saying=["keeps breaking off", "from byte 100"])
    if changed:
        server.files[CRAWL.format("en", 2007)] = gzip.compress(joined(TEXT["en"][100:]))
    assert ("Resuming" in nmtkit(*ENGLISH).err) != changed
    assert lines("mono.en") == (TEXT["en"][100:] if changed else TEXT["en"][:100])


def test_a_kill_after_the_last_byte_does_no_harm(nmtkit, server):
    server.cuts = [100, 0, 0, 0]
    nmtkit.refuses(*ENGLISH, saying="keeps breaking off")
    next(Path("cache").rglob("*.part")).write_bytes(server.files[CRAWL.format("en", 2007)])
    nmtkit(*ENGLISH)
    assert lines("mono.en") == TEXT["en"][:100]


@pytest.mark.parametrize(
    "spoil",
    [lambda x: x[:-30], lambda x: x[:200] + bytes([x[200] ^ 1]) + x[201:], lambda x: b"<html>", lambda x: b""],
    ids=["short", "flipped", "page", "empty"],
)  # fmt: skip
@pytest.mark.parametrize("name", ["news-crawl/2007", "opus/GNOME/v1", "wmt14"])
def test_a_corrupt_file_is_refused_and_not_kept(nmtkit, server, wmt, name, spoil):
    wmt("wmt14", WMT14)
    server.files[GNOME] = zipped(moses("GNOME", slice(19)), zipfile.ZIP_STORED)
    good = server.files
    server.files = good | {path: spoil(content) for path, content in good.items() if "/fr/" not in path}
    nmtkit.refuses("corpus", name, "-o", "corpus", saying=["is damaged", "again"])
    server.files = good
    nmtkit("corpus", name, "-o", "corpus")


def test_unequal_or_missing_sides_are_refused(nmtkit, server):
    server.files[GNOME] = zipped(moses("GNOME", slice(9)) | {"GNOME.en-fr.fr": "One\n"})
    nmtkit.refuses("corpus", "opus/GNOME/v1", "-o", "corpus", saying=["9 lines for train.en", "1 lines for train.fr"])
    server.files[GNOME.replace("v1", "v2")] = zipped({"GNOME.en-fr.en": "One\n"})
    nmtkit.refuses("corpus", "opus/GNOME/v2", "-o", "corpus", saying="holds no *.fr")


def test_a_missing_file_or_a_failing_server_is_explained(nmtkit, server):
    nmtkit.refuses("corpus", "news-crawl/2007", "--langs", "en,gu", "-o", "corpus", saying="mono.gu=news-crawl/YEAR")
    nmtkit.refuses("corpus", "opus/GNOME/v9", "-o", "corpus", saying=["does not exist", "nmtkit corpus opus"])
    nmtkit.refuses("corpus", "wmt14", "-o", "corpus", saying="test-filtered.tgz does not exist")
    server.failing = [503] * 5
    nmtkit.refuses("corpus", "news-crawl/2007", "-o", "corpus", saying=["503", "--mirror"])


def test_offline_a_file_can_be_brought_by_hand(nmtkit, server):
    server.stop()
    name = CRAWL.format("en", 2007)
    place = Path("cache", name).resolve()
    nmtkit.refuses(*ENGLISH, saying=["Cannot reach", f"fetch https://{name} elsewhere and save it as {place}."])
    place.write_bytes(server.files[name])
    nmtkit(*ENGLISH)
    assert lines("mono.en") == TEXT["en"][:100]


def test_archives_neither_write_nor_read_outside_themselves(nmtkit, server, wmt, tmp_path):
    (private := tmp_path / "private.sgm").write_bytes(before := sgml(["Private"] * 20))
    strays = {f"{'../' * depth}stray": b"x" for depth in range(1, 4)} | {str(private): b"x"}
    wmt("wmt14", {"door": str(tmp_path), "door/stray": b"x"} | strays | WMT14)
    server.files[GNOME] = zipped(strays | moses("GNOME", slice(9)))
    nmtkit("corpus", "wmt14", "opus/GNOME/v1", "-o", "a/b/corpus", "--cache", "a/b/cache")
    assert not list(tmp_path.rglob("stray"))
    assert private.read_bytes() == before
    wmt("wmt14", WMT14 | {"test/newstest2014-fren-src.en.sgm": str(private)})
    nmtkit.refuses("corpus", "wmt14", "-o", "corpus", saying="is not a file inside it")


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ("europarl", "opus/NAME"),
        ("toy wmt14", "toy alone"),
        ("opus", "without -o"),
        ("opus/../x", "not a corpus"),
        ("news-crawl", "news-crawl/YEAR"),
        ("wmt14 --langs en,gu", "it has wmt19, wmt19/dev"),
        ("mtedx --langs en,el", "it has mtedx/valid, mtedx/test"),
        ("multi30k --langs en,es", "It has cs, de, en, fr"),
        ("valid=multi30k", "its own splits"),
        ("train=news-crawl/2007", "mono=, mono.LANG="),
        ("mono.de=news-crawl/2007", "It has en, fr"),
        ("multi30k --pairs 10", "train --pairs"),
        ("multi30k --mirror folder", "--cache"),
    ],
)
def test_impossible_requests_fetch_nothing(nmtkit, server, arguments, saying):
    nmtkit.refuses("corpus", *arguments.split(), "-o", "corpus", saying=saying)
    assert server.requests == []
