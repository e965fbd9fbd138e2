"""Other systems and devices, as far as they can be imitated here."""

import signal
import sys
from pathlib import Path

import pytest
import torch

from nmtkit.runtime import device, distributed
from nmtkit.runtime.errors import UsageError
from nmtkit.training.loop import signals


def test_an_installation_and_a_home_that_cannot_be_written(shell, cases):
    # The superuser may write anywhere, so numba is left only the folder that it is given, which is a file.
    Path("file").touch()
    nowhere = "NUMBA_CACHE_LOCATOR_CLASSES=UserProvidedCacheLocator NUMBA_CACHE_DIR=file/cache"
    program = "import nmtkit.lexicon.bigrams; from nmtkit.runtime.jit import loop; print(loop(lambda x: x + 1)(1))"
    done = shell(f"{nowhere} python -c '{program}'")
    assert (done.stdout, done.stderr.count(b"NUMBA_CACHE_DIR")) == (b"2\n", 1), done.stderr


def test_macos_gets_a_threading_layer_that_is_safe_beside_torch(shell):
    program = (
        'import sys, numba; sys.platform = "darwin"; import nmtkit.runtime.jit; print(numba.config.THREADING_LAYER)'
    )
    assert shell(f"python -c '{program}'").stdout == b"workqueue\n"


def test_training_needs_no_signal_that_windows_lacks(monkeypatch):
    monkeypatch.delattr(signal, "SIGUSR1", raising=False)
    with signals.deferred() as received:
        signal.raise_signal(signal.SIGTERM)
    assert received == [signal.SIGTERM]


@pytest.fixture
def accelerator(monkeypatch):
    def install(kind):
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: torch.device(kind))
        monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
        monkeypatch.setattr(torch.accelerator, "set_device_index", lambda index: None)

    return install


def test_any_device_that_is_present_is_taken(accelerator):
    accelerator("mps")
    assert str(device.choose("mps")) == "mps in float32"
    for absent in "xpu", "mps:1", "meta":
        with pytest.raises(UsageError, match="not available"):
            device.choose(absent)


def test_no_size_is_looked_up_by_a_device_s_name():
    sources = Path(sys.modules["nmtkit"].__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "device.type]" in path.read_text(encoding="utf-8")] == []


def test_gpus_meet_through_gloo_where_there_is_no_nccl(accelerator, monkeypatch):
    accelerator("cuda")
    backends = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **options: False)
    for name, stand_in in {
        "is_nccl_available": lambda: False,
        "init_process_group": lambda backend, timeout: backends.append(backend),
        "get_rank": lambda: 0,
        "get_world_size": lambda: 2,
        "destroy_process_group": lambda: None,
    }.items():
        monkeypatch.setattr(distributed.dist, name, stand_in)
    with distributed.joined("cuda:0"):
        assert backends == ["gloo"]
