"""Two gloo workers under torchrun, against one process."""

import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file
from torch import distributed as dist

from nmtkit.runtime import distributed
from nmtkit.runtime.errors import InputError, Stopped

# Many commands in one pair of processes, which meet once.
MANY = """
import contextlib, json, sys
from nmtkit.runtime import distributed
from nmtkit.cli.main import app

with distributed.joined("cpu") as met:
    distributed.joined = lambda device: contextlib.nullcontext(met)
    for arguments in json.loads(sys.argv[1]):
        assert not app(arguments, standalone_mode=False), arguments
"""
EXACT = "--precision", "float64", "--device", "cpu", "--set", "model.dropout=0", "--set", "validation.sentences=3"
TORCHRUN = (
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr",
    "127.0.0.1",
    "--nproc-per-node",
    "2",
)


def weights(run, step=10):
    return load_file(f"{run}/checkpoints/step-{step}/model.safetensors")


def test_two_workers_match_one_in_every_method_and_in_translating(nmtkit, data, run, micro):
    common = data, *micro, *EXACT, "--steps", 10, "--set", "batch.sentences=7", "--set", "batch.ahead=2"
    nmtkit("pretrain-lm", *common, "--objective", "clm", "-o", "lm")
    nmtkit("embed", data, "-o", "lexicon.tsv")
    trainings = {
        **{name: ["pretrain-lm", "--objective", name] for name in ("mlm", "tlm", "clm")},
        **{
            name: ["train", "--method", name, "--lexicon", "lexicon.tsv"]
            for name in ("unsupervised", "joint", "denoise")
        },
        "supervised": ["train", "--method", "supervised", "--accumulate", 2],
        "round-trip": ["train", "--method", "round-trip", "--lm", "lm"],
        "paper-b": ["train", "--method", "unsupervised", "--config", "paper-b"],
    }
    filters = {
        "translate": [
            "translate",
            run,
            data / "test.parquet",
            "--limit",
            9,
            "--sample",
            "--nbest",
            2,
            "--score-references",
        ],
        "lrp": ["lrp", run, data / "test.parquet", "--limit", 3, "--prefix", "model", "--quiet"],
    }
    commands = {name: [*given, *common] for name, given in trainings.items()}
    commands |= {name: [*given, "--precision", "float32", "--device", "cpu"] for name, given in filters.items()}
    Path("many.py").write_text(MANY)
    together = json.dumps([[*map(str, given), "-o", f"two/{name}"] for name, given in commands.items()])
    with subprocess.Popen([*TORCHRUN, "many.py", together], stderr=subprocess.PIPE, text=True) as workers:
        for name, given in commands.items():
            nmtkit(*given, "-o", f"one/{name}")
        said = workers.stderr.read()
    assert (workers.returncode, said.count("with 2 workers")) == (0, len(trainings)), said
    for name in trainings:
        torch.testing.assert_close(weights(f"two/{name}"), weights(f"one/{name}"), atol=1e-6, rtol=0, msg=name)
    for name, column in (("translate", "reference_log_prob"), ("lrp", "source_contribution")):
        one, two = (pq.read_table(f"{count}/{name}").to_pydict() for count in ("one", "two"))
        assert two[column] == pytest.approx(one[column], abs=1e-4)
        assert all(two.get(key) == one.get(key) for key in ("id", "hypothesis", "prefix_pieces"))


@pytest.fixture
def two_machines(data, micro):
    """Workers started apart, as on two machines, where no one torchrun can end them both."""
    arguments = [*map(str, ["train", data, "--method", "supervised", *micro, *EXACT, "--steps", 10**6, "-o", "run"])]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "nmtkit", *arguments],
            env=os.environ | meeting | {"RANK": rank, "LOCAL_RANK": "0", "OMP_NUM_THREADS": "1"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        next(line for line in workers[0].stderr if line.startswith("step"))
        yield arguments, *workers
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()


def test_killing_one_worker_ends_the_other_with_an_error(two_machines):
    _, leader, other = two_machines
    other.kill()
    assert leader.wait(60) == 1
    assert "lost touch with another worker" in leader.stderr.read()


@pytest.mark.parametrize("ending", [Stopped("", signal.SIGUSR1), InputError(""), SystemExit(143), BrokenPipeError()])
def test_a_worker_leaves_its_group_however_it_ends(ending, monkeypatch):
    """Or gloo's threads would now and then abort it, in place of its own exit status."""
    alone = partial(dist.init_process_group, store=dist.HashStore(), rank=0, world_size=1)
    monkeypatch.setattr(dist, "init_process_group", alone)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "0")
    with pytest.raises(type(ending)), distributed.joined("cpu"):
        assert dist.is_initialized()
        raise ending
    assert not dist.is_initialized()


def test_sigusr1_to_any_worker_saves_a_run_that_one_process_resumes(nmtkit, two_machines, monkeypatch):
    arguments, leader, other = two_machines
    other.send_signal(signal.SIGUSR1)
    assert [leader.wait(60), other.wait(60)] == [128 + signal.SIGUSR1] * 2
    stopped = int(leader.stderr.read().partition("Stopped at step ")[2].partition(".")[0])
    step = 1 << stopped.bit_length()  # the next checkpoint
    monkeypatch.setattr(
        "nmtkit.training.loop.trainer.Trainer._out_of_patience", lambda self: self.progress.step >= step
    )
    assert f"Resuming at step {stopped}." in nmtkit(*arguments).err
    nmtkit(*arguments[:-1], "unbroken")
    torch.testing.assert_close(weights("run", step), weights("unbroken", step), atol=1e-6, rtol=0)
