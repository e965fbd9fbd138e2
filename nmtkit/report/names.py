"""What the report calls each measure, and what it tells a reader about each section."""

_LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "ter": "TER",
    "chrf_plus_plus": "chrF++",
    "p_value": "p",
    "chrf_p_value": "p, chrF",
    "bleu_uncased": "uncased BLEU",
    "source_gain": "source gain (nats)",
}
_SIDED = {"frs": "FRS", "kendall": "Kendall", "ter": "TER", "rmss": "RMSS", "aligned": "aligned share"}

# Each section's title, what to know when reading it, and its measures.
CURVES = [
    (
        "Quality",
        "Source gain is how much likelier a reference is given its own source than given another one.",
        ["bleu", "copy_rate", "source_gain"],
    ),
    (
        "Word order",
        "A high FRS and a low TER mean like order. Hollow points are not above the score of mismatched pairs. "
        "Against the source, TER is that of the aligned words' ranks.",
        ["frs_source", "frs_reference", "ter_source", "ter_reference"],
    ),
    (
        "Semantic similarity",
        "The scale is narrow, and a copy of the source outscores a true translation of it.",
        ["rmss_source", "rmss_reference"],
    ),
    (
        "Source and prefix",
        "The source's share of each prediction's relevance, and how widely that is spread. Read changes, not levels.",
        ["source_contribution", "source_entropy", "target_entropy"],
    ),
    (
        "Robustness",
        "Robustness is BLEU on perturbed input over BLEU on clean input; it is left out where clean BLEU is under 3. "
        "Consistency compares the two translations, so a model that ignores its input is perfectly consistent.",
        ["robustness", "consistency"],
    ),
]


def label(measure: str) -> str:
    name, _, side = measure.partition("_")
    if measure.endswith("_chance"):
        return "chance"
    return _LABELS.get(measure) or (f"{_SIDED[name]}, {side}" if name in _SIDED else measure.replace("_", " "))


def unsided_label(measure: str) -> str:
    """For a table whose title says what the translation is compared with."""
    return label(measure).partition(",")[0]
