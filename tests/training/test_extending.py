"""The example of docs/architecture.md, run as printed."""

import re
from pathlib import Path

from nmtkit import api
from nmtkit.training.methods import METHODS


def test_an_objective_is_its_own_module_and_one_line(data, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    module, line = re.findall(r"```python\n(.*?)```", page.partition("## Adding an objective")[2], re.S)[:2]
    names = {}
    exec(f"{module}\nfrom nmtkit.training.methods import *\nadded = {{{line}}}", names)
    monkeypatch.setitem(METHODS, "supervised", names["added"]["supervised"])
    seen, examples = [], names["Reversal"].examples
    monkeypatch.setattr(names["Reversal"], "examples", lambda *given: seen.append(examples(*given)) or seen[-1])
    small = {"model.layers": 1, "model.width": 16, "batch.sentences": 20, "validation.sentences": 2}
    run = api.train(data, "run", method="supervised", steps=4, set=small)
    assert "pairs: translation en-fr, fr-en; reversal en-fr, fr-en" in capsys.readouterr().err
    assert sum(map(len, seen)) == 4 * 20 // 5 and run.history["loss"][0].as_py() > 0
