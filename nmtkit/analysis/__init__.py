"""Measures of a table of translations, a module or folder each."""

from pkgutil import resolve_name

lazy from nmtkit.analysis.base import Analysis

# Each analysis's class, by the name of its command in `cli/`. They are strings, so that listing them loads no torch.
ANALYSES = {
    "score": "nmtkit.analysis.score:Score",
    "robustness": "nmtkit.analysis.robustness:Robustness",
    "reorder": "nmtkit.analysis.reorder.measures:Reorder",
    "similarity": "nmtkit.analysis.similarity:Similarity",
    "lrp": "nmtkit.analysis.lrp.relevance:Relevance",
}


def registered() -> list[type[Analysis]]:
    return [resolve_name(place) for place in ANALYSES.values()]
