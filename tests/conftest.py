import io
import json
import os
import shutil
import string
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import filelock
import hypothesis
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmtkit.cli.main import app

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: bytes
    err: str

    @property
    def lines(self):
        return self.out.decode().split("\n")[:-1]

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return pq.read_table(pa.BufferReader(self.out)).to_pylist()


class Command:
    """Runs `nmtkit` in this process, which saves importing torch for every call."""

    def attempt(self, *arguments, stdin=b""):
        given = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin)))
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with (
            mock.patch("sys.stdin", given),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as end,
        ):
            app([str(argument) for argument in arguments], prog_name="nmtkit")
        return Outcome(end.value.code, out.buffer.getvalue(), err.buffer.getvalue().decode())

    def __call__(self, *arguments, stdin=b""):
        outcome = self.attempt(*arguments, stdin=stdin)
        assert outcome.status == 0, outcome.err
        return outcome

    def refuses(self, *arguments, saying, stdin=b""):
        """A short message on stderr, a non-zero exit, and no output."""
        output = Path(arguments[arguments.index("-o") + 1]) if "-o" in arguments else None
        existed = output and output.exists()
        outcome = self.attempt(*arguments, stdin=stdin)
        assert outcome.status in (1, 2)
        assert outcome.out == b""
        message = outcome.err.splitlines()[-1]
        assert all(part in message for part in ([saying] if isinstance(saying, str) else saying)), message
        assert not output or output.exists() == existed
        return outcome


@pytest.fixture(scope="session")
def nmtkit():
    return Command()


@pytest.fixture(scope="session")
def environment():
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def shell(tmp_path, environment):
    """Runs a bash command line with real processes and pipes."""

    def run(command, **options):
        arguments = ["bash", "-o", "pipefail", "-c", command]
        return subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, timeout=300, **options)

    return run


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def cases():
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def corpus(nmtkit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy") / "corpus"
    nmtkit("corpus", "toy", "-o", folder, "--held-out", 100)
    return folder


@pytest.fixture(scope="session")
def data(nmtkit, corpus):
    nmtkit("preprocess", corpus, "--langs", "en,fr", "-o", corpus.parent / "data")
    return corpus.parent / "data"


@pytest.fixture(scope="session")
def micro():
    """Options for a run of a few seconds."""
    settings = "model.layers=1", "model.width=32", "model.heads=2", "model.feed_forward=64"
    settings += "batch.sentences=16", "validation.sentences=20", "masking.windows=4"
    return [word for setting in settings for word in ("--set", setting)]


@pytest.fixture(scope="session")
def learner():
    """Options for the smallest network that learns the toy language."""
    settings = "model.layers=2", "model.width=64", "model.feed_forward=128", "batch.sentences=64", "optimizer.rate=8e-3"
    return [word for setting in settings for word in ("--set", setting)]


@pytest.fixture(scope="session")
def run(nmtkit, data, learner, tmp_path_factory):
    """A supervised model of the toy language. Of parallel workers, the second finds it finished."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "supervised"
    with filelock.FileLock(shared.with_suffix(".lock")):
        nmtkit("train", data, "--method", "supervised", "--steps", 600, *learner, "-o", shared)
        return Path(shutil.copytree(shared, data.parent / "supervised"))


@pytest.fixture(scope="session")
def language_model(nmtkit, data, micro):
    nmtkit("pretrain-lm", data, "--steps", 200, *micro, "--set", "masking.windows=16", "-o", data.parent / "lm")
    return data.parent / "lm"


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    """A folder with a small, untrained BERT that spells words in letters and knows only ASCII punctuation."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("bert")
    signs = string.ascii_letters + "éèàâœîôê" + string.punctuation
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *signs, *(f"##{sign}" for sign in signs)]
    tokenizer = transformers.BertTokenizer({piece: n for n, piece in enumerate(pieces)}, do_lower_case=False)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(pieces), hidden_size=32, num_hidden_layers=3, num_attention_heads=2, intermediate_size=32,
        max_position_embeddings=200, initializer_range=0.2,
    )  # fmt: skip
    transformers.BertModel(config).save_pretrained(folder)
    return folder
