"""Finding a user's language among a model's own codes: `fr` is `fra`, `fr_XX` and `fra_Latn`."""

from collections.abc import Iterable

import langcodes

from nmtkit.text import languages


def match(language: str, codes: Iterable[str]) -> str | None:
    """The code spelt the same, or else the one for that language in its usual script."""
    codes = [code for code in codes if languages.is_code(code)]
    if same := [code for code in codes if languages.canonical(code) == languages.canonical(language)]:
        return same[0]
    wanted = _parsed(language)
    kin = [code for code in codes if _parsed(code).language == wanted.language]
    scripts = [wanted.maximize().script, None, *([] if wanted.script else [_parsed(code).script for code in kin])]
    return next((code for script in scripts for code in kin if _parsed(code).script == script), None)


def short(code: str) -> str:
    """As users write it: `eng_Latn` is `en`."""
    return _parsed(code).to_tag()


def is_one_language(code: str | None) -> bool:
    """OPUS-MT also names groups, as in `ROMANCE`, `mul` or `gem`. No group has a two-letter code."""
    return bool(code and languages.is_code(code) and len(_parsed(code).language or "") == 2)


def _parsed(code: str) -> langcodes.Language:
    try:
        return langcodes.Language.get(langcodes.standardize_tag(code, macro=True))
    except langcodes.LanguageTagError:
        return langcodes.Language.make(languages.primary(languages.canonical(code)))
