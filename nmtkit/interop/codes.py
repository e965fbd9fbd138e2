"""Finding a user's language among a model's own codes: `fr` is `fra`, `fr_XX` and `fra_Latn`."""

from collections.abc import Iterable

import langcodes

from nmtkit.text import languages

_STANDARD = {"pob": "pt-BR"}  # OPUS-MT's own code
# What a model that lacks the first may have instead, where Unicode's data does not say: mostly the written standard.
_INSTEAD = {"no": "nb", "nb": "no", "ps": "pbt", "pbt": "ps", "qu": "quy", "ff": "fuv", "tmh": "taq", "nso": "ns"}


def match(language: str, codes: Iterable[str], reading: bool = False) -> str | None:
    """The code spelt the same, or else the nearest for that language. It is never one for another script than is asked.

    A code that names no script writes the usual one, but is trusted with `reading` any.
    """
    known = {code: _parsed(code) for code in codes if languages.is_code(code)}
    if same := [code for code in known if languages.canonical(code) == languages.canonical(language)]:
        return same[0]
    wanted, variety = _parsed(language), _parsed(language, macro=False).language or ""
    kin = [code for code in known if known[code].language == wanted.language] or [
        code for code in known if known[code].language == _INSTEAD.get(variety)
    ]
    if wanted.script or _script(wanted) != _script(langcodes.Language.make(wanted.language)):  # as `zh-TW` implies
        kin = [code for code in kin if _script(known[code]) == _script(wanted) or (reading and not known[code].script)]

    def nearness(code: str) -> tuple[bool, ...]:
        found = known[code]
        same_variety = _parsed(code, macro=False).language == variety
        same_place = found.territory == wanted.territory
        return _script(found) == _script(wanted), same_place, not found.territory, bool(found.script), same_variety

    return max(kin, key=nearness, default=None)


def short(code: str) -> str:
    """As users write it: `eng_Latn` is `en`."""
    return _parsed(code).to_tag()


def is_one_language(code: str | None) -> bool:
    """OPUS-MT also names groups, as in `ROMANCE`, `mul` or `gem`. No group has a two-letter code."""
    return bool(code and languages.is_code(code) and len(_parsed(code).language or "") == 2)


def _script(language: langcodes.Language) -> str | None:
    script = language.maximize().script
    return "Kore" if script == "Hang" else script  # two names for how Korean is written


def _parsed(code: str, macro: bool = True) -> langcodes.Language:
    try:
        return langcodes.Language.get(langcodes.standardize_tag(_STANDARD.get(code, code), macro=macro))
    except langcodes.LanguageTagError:
        return langcodes.Language.make(languages.primary(languages.canonical(code)))
