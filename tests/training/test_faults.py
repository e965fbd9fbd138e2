"""Kills, full disks, damaged files and too little memory."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from nmtkit.decoding import batched
from nmtkit.models.transformer import LanguageModel
from nmtkit.runtime.memory import Splitter

# Forking after the imports makes a restart cheap. Each child is killed at a random file operation, or just after it.
KILLER = """
import json, os, random, signal, sys, threading
import nmtkit.training.pipeline
from nmtkit.cli.main import app

def train(output, events=None, delay=0):
    def watch(event, details):
        nonlocal events
        if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir") and output in str(details[0]):
            events -= 1
            if events == 0:
                kill = lambda: os.kill(os.getpid(), signal.SIGKILL)
                threading.Timer(delay, kill).start() if delay else kill()
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if events:
        sys.addaudithook(watch)
    try:
        app([*sys.argv[1:], "-o", output])
    except SystemExit as end:
        os._exit(end.code)

rng = random.Random(0)
kills = [train("killed", rng.randint(1, 120), rng.choice([0, rng.uniform(0, 0.01)])) for _ in range(55)]
print(json.dumps([kills, train("killed"), train("unbroken")]))
"""


def contents(run):
    return {str(path.relative_to(run)): path.read_bytes() for path in Path(run).glob("checkpoints/*/*.safetensors")}


@pytest.fixture
def training(data, micro):
    quick = "--set", "validation.sentences=1", "--set", "batch.sentences=4", "--precision", "float64", "--device", "cpu"
    return ["train", str(data), "--method", "supervised", *micro, *quick, "--set", "batch.ahead=1"]


def test_a_run_killed_55_times_ends_as_an_unbroken_one(training):
    arguments = [sys.executable, "-c", KILLER, *training, "--steps", "130", "--set", "validation.interval=2"]
    done = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert json.loads(done.stdout) == [[-9] * 55, 0, 0], done.stderr
    assert done.stderr.count("Resuming at step") > 30
    assert contents("killed") == contents("unbroken")
    assert sorted(os.listdir("killed")) == sorted(os.listdir("unbroken"))


@pytest.mark.parametrize("failing", ["model.safetensors", "resume.safetensors", "metrics.jsonl"])
def test_a_full_disk_is_named_and_loses_nothing_earlier(nmtkit, training, monkeypatch, failing):
    arguments, fsync = [*training, "--steps", 40, "-o"], os.fsync

    def fill(descriptor):
        written = next(path for path in Path("run").rglob("*") if os.path.samestat(path.stat(), os.fstat(descriptor)))
        if written.name == failing and Path("run/resume.safetensors").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill)
        outcome = nmtkit.attempt(*arguments, "run")
    assert (outcome.status, "No space left on device" in outcome.err, failing in outcome.err) == (1, True, True)
    assert len(nmtkit("translate", "run", "--to", "fr", "--beam", 1, stdin="A cat.").lines) == 1
    assert "Resuming at step 16" in nmtkit(*arguments, "run").err
    nmtkit(*arguments, "unbroken")
    assert contents("run") == contents("unbroken")


def flip(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


DAMAGE = {"cut off": lambda content: content[:-9], "flipped": lambda content: flip(content, len(content) - 40)}


@pytest.mark.parametrize("damage", DAMAGE)
def test_any_damaged_file_of_a_run_is_named_and_earlier_checkpoints_still_work(nmtkit, training, damage):
    nmtkit(*training, "--steps", 32, "-o", "whole")
    os.remove("whole/result.json")
    for name in [
        *(f"checkpoints/step-32/{name}" for name in os.listdir("whole/checkpoints/step-32")),
        "resume.safetensors",
    ]:
        shutil.rmtree("run", ignore_errors=True)
        path = shutil.copytree("whole", Path("run")) / name
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
        if name == "resume.safetensors":
            nmtkit.refuses(*training, "--steps", 32, "-o", "run", saying=[name, "damaged"])
        else:
            nmtkit.refuses("translate", path.parent, "--to", "fr", stdin="A cat.", saying=[path.name, "damaged"])
        nmtkit("translate", "run", "--checkpoints", 16, "--to", "fr", "--beam", 1, stdin="A cat.")


@pytest.fixture
def little_memory(monkeypatch):
    def limit(most):
        def read(model, tokens, read=LanguageModel.encode):
            if tokens.sentences > most:
                torch.empty(1 << 60, dtype=torch.uint8)
            return read(model, tokens)

        monkeypatch.setattr(LanguageModel, "encode", read)
        monkeypatch.setattr(batched, "_WITHIN_MEMORY", Splitter("Use a smaller network."))

    return limit


def test_updates_back_translation_and_validation_go_on_in_pieces_when_memory_runs_out(nmtkit, training, little_memory):
    settings = "model.dropout=0", "batch.sentences=12", "validation.sentences=7", "back_translation.warm_start=0"
    arguments = ["unsupervised" if word == "supervised" else word for word in training]
    arguments += ["--steps", 3, "--set", "denoising.replace=0"]
    arguments += [word for setting in settings for word in ("--set", setting)]
    nmtkit(*arguments, "-o", "whole")
    nmtkit(*arguments, "--accumulate", 5, "-o", "asked")
    little_memory(3)
    assert "cut into 4 micro-batches" in nmtkit(*arguments, "-o", "forced").err
    whole, *others = (load_file(f"{run}/checkpoints/step-3/model.safetensors") for run in ("whole", "asked", "forced"))
    torch.testing.assert_close(others, [whole, whole], atol=1e-7, rtol=0)
    little_memory(0)
    outcome = nmtkit.attempt(*training, "-o", "hopeless")
    assert (outcome.status, "Out of memory" in outcome.err, "--arch" in outcome.err) == (1, True, True)
