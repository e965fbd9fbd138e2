"""Signatures of measures whose tokens depend on the target language.

A table keeps the usual signature under the measure's name, and each exception under `MEASURE into LANG`, so that
tables of different languages can be joined.
"""

from collections.abc import Collection, Mapping

_INTO = " into "


def by_language(measure: str, usual: str, own: Mapping[str, str]) -> dict[str, str]:
    return {measure: usual} | {measure + _INTO + language: x for language, x in own.items() if x != usual}


def has_exceptions(signatures: Mapping[str, str], measure: str) -> bool:
    return any(name.startswith(measure + _INTO) for name in signatures)


def shown(signatures: Mapping[str, str], languages: Collection[str]) -> dict[str, str]:
    """Those that hold for these target languages. One that holds for them all goes under the measure's name."""
    found: dict[str, str] = {}
    for measure in (name for name in signatures if _INTO not in name):
        own = {language: signatures.get(measure + _INTO + language, signatures[measure]) for language in languages}
        values = list(dict.fromkeys(own.values()))
        found |= by_language(measure, values[0] if len(values) == 1 else signatures[measure], own)
    return found
