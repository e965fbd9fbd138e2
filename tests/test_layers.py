import ast
from pathlib import Path

import nmtkit

LAYERS = [
    {"runtime", "ragged"},
    {"text", "tables", "backends"},
    {"models", "corpus", "metrics"},
    {"alignment"},
    {"lexicon", "decoding"},
    {"training", "analysis", "interop"},
    {"report"},
    {"api"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVEL = {package: level for level, packages in enumerate(LAYERS) for package in packages}
SIDEWAYS = {("tables", "text")}  # a table's languages are codes


def test_packages_import_only_from_lower_layers():
    root = Path(nmtkit.__file__).parent
    for path in root.rglob("*.py"):
        own = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "nmtkit":
                for other in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    allowed = other == own or LEVEL[other] < LEVEL[own] or (own, other) in SIDEWAYS
                    assert allowed, f"{path} imports {other}"
