"""`fx`, a made-up relative of the toy French: regular sound changes, and some common words of its own."""

import re

_SOUNDS = {"eau": "o", "eur": "or", "ch": "x", "oi": "ei", "ou": "ow", "qu": "k", "ier": "er", "è": "ie"}
_WORDS = {
    "le": "lo",
    "une": "una",
    "et": "i",
    "avec": "amb",
    "pas": "mia",
    "souvent": "sovint",
    "petit": "menut",
    "petite": "menuda",
    "chien": "perro",
    "femme": "dona",
    "enfant": "nin",
    "voiture": "cotxe",
    "mange": "papa",
    "mangent": "papant",
}


def from_french(sentence: str) -> str:
    return re.sub(r"\w+", lambda found: _word(found[0]), sentence.lower()).capitalize()


def _word(french: str) -> str:
    if french in _WORDS:
        return _WORDS[french]
    if french.removesuffix("s") in _WORDS:
        return _WORDS[french[:-1]] + "s"
    return re.sub("|".join(_SOUNDS), lambda found: _SOUNDS[found[0]], french)
