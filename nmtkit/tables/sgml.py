"""WMT's SGML test sets. They hold bare `&` and `<`, which XML and HTML parsers refuse or swallow."""

import re
from collections.abc import Iterable
from pathlib import Path

from nmtkit.runtime.errors import InputError

SUFFIXES = (".sgm", ".sgml")
_START, _END = re.compile(r"<seg\b[^<>]*>", re.IGNORECASE), re.compile(r"</seg\s*>", re.IGNORECASE)
_DOCUMENT = re.compile(r"<doc\b[^<>]*>", re.IGNORECASE)
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}
_ENTITY = re.compile("|".join(_ENTITIES))


def segments(lines: Iterable[str], path: Path) -> list[str]:
    text = "\n".join(lines)
    if len(systems := set(_attributes(text, "sysid"))) > 1:
        raise InputError(f"{path} holds several versions of its text ({', '.join(sorted(systems))}). Keep one.")
    found: list[str] = []
    for part in _START.split(text)[1:]:
        inside, *after = _END.split(part)
        if len(after) != 1:
            raise InputError(f"{path}: segment {len(found) + 1} needs one <seg> and one </seg>. Is the file cut off?")
        found.append(_ENTITY.sub(lambda entity: _ENTITIES[entity[0]], unwrapped(inside)))
    if not found:
        raise InputError(f"{path} has no <seg> elements, so it is not WMT's SGML. If it is plain text, rename it.")
    return found


def unwrapped(segment: str) -> str:
    return " ".join(map(str.strip, segment.strip().split("\n")))


def documents(lines: Iterable[str]) -> list[str]:
    return _attributes("\n".join(lines), "docid")


def _attributes(text: str, name: str) -> list[str]:
    pattern = re.compile(rf"""\b{name}\s*=\s*["']?([^"'\s>]*)""", re.IGNORECASE)
    return [value for tag in _DOCUMENT.findall(text) for value in pattern.findall(tag)]
