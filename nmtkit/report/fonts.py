"""Fonts for names in any script. A browser finds its own, but a PDF must carry them."""

from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_USUAL = "sans-serif"


def families(text: str) -> list[str]:
    """The usual font, and then those installed ones that have the signs that it lacks."""
    return list(dict.fromkeys([_USUAL, *filter(None, map(_family_of, text))]))


def lacking(text: str) -> set[str]:
    return {sign for sign in text if not _family_of(sign)}


@cache
def _family_of(sign: str) -> str | None:
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[_USUAL])))
    if usual.get_char_index(ord(sign)):
        return _USUAL
    return next((name for name, signs in _installed() if ord(sign) in signs), None)


@cache
def _installed() -> list[tuple[str, set[int]]]:
    """Each plain font's name and code points, those without serifs first."""
    fonts = font_manager.fontManager.ttflist = font_manager.FontManager().ttflist  # its cache misses new fonts
    return [
        (font.name, set(FT2Font(font.fname, face_index=font.index).get_charmap()))
        for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name))
        if (font.style, font.weight) == ("normal", 400) and not font.name.startswith("Last Resort")  # boxes for all
    ]
