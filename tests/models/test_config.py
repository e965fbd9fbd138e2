import msgspec
import pytest

from nmtkit.models.config import PRESETS, ModelConfig


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_settings_survive_toml_and_filling_leaves_nothing_open(preset):
    assert msgspec.toml.decode(msgspec.toml.encode(preset), type=ModelConfig) == preset
    assert "auto" not in msgspec.structs.astuple(preset.filled())


def test_release_0_1_s_settings_equal_today_s_preset():
    old = 'layers = 6\nwidth = 1024\nheads = 8\nfeed_forward = 4096\nnorm = "post"\nnorm_epsilon = 1e-12\n'
    old += 'embeddings = "xlm"\nattention_dropout = 0.1'
    assert msgspec.toml.decode(old, type=ModelConfig) == PRESETS["xlm"]


def test_a_shorthand_laid_over_a_preset_carries_its_fields_along_unless_they_are_named():
    asked = {"embeddings": "marian", "layers": 2, "tie_output": False}
    found = msgspec.convert(msgspec.to_builtins(PRESETS["xlm"]) | asked, ModelConfig).filled()
    assert (found.decoder_start, found.source_bos, found.decoder_layers, found.tie_output) == ("pad", False, 2, False)


def test_an_lstm_has_one_depth():
    with pytest.raises(ValueError, match="decoder_layers must equal layers"):
        ModelConfig(kind="lstm", layers=2, decoder_layers=1)
