"""Formats whose markup would pass for sentences, known by a file's name or by how it starts."""

import re
from pathlib import Path

from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError

_EXPORT = "Export its text as lines, CSV, .xlsx or TMX."
_UNPACK = "Unpack it, and give the files inside."
# For each: its extensions, its first bytes, and the cure. The first that fits names it.
# .tar, .rar and .pot are left to their first bytes, since they also end text in Rarámuri, Rarotongan and Potawatomi.
_FORMATS = {
    "XLIFF": (".xlf .xliff .sdlxliff .mqxliff", rb"(<\?xml[^>]*>\s*)?<xliff\b", _EXPORT),
    "HTML": (".html .htm .xhtml", rb"(?i:<!doctype html|<html[\s>])", _EXPORT),
    "XML": (
        "",
        rb"<\?xml\s|<(dataset|tmx)\s+\w+=",
        "If it is WMT's XML or TMX, give it as a file ending .xml or .tmx.",
    ),
    "SGML": ("", rb"(?i:<(src|ref|tst)set[\s>])", "Give it as a file ending .sgm."),
    "JSON": ("", rb'(\[\s*)?\{\s*"[^"\n]*"\s*:\s*["{\[\dtfn]', "If it is JSON Lines, give it as a file ending .jsonl."),
    "a gettext catalogue": (".po", rb'(#.*\n|\r?\n)*+msgid ".*\n(".*\n)*+msgstr', _EXPORT),
    "subtitles": (".srt .vtt", rb"WEBVTT\s|\d+\r?\n\d\d:\d\d:\d\d,\d+ --> ", _EXPORT),
    "Markdown": (".md .markdown", None, _EXPORT),
    "YAML": (".yaml .yml", None, _EXPORT),
    "PDF": (".pdf", rb"%PDF-\d", _EXPORT),
    "an office document": (".doc .docx .odt .rtf .pptx .epub", rb"\{\\rtf1|\xd0\xcf\x11\xe0", _EXPORT),
    "a spreadsheet": (".xls .ods .numbers", None, _EXPORT),
    "an archive": (".zip .tgz .7z", rb"PK\x03\x04|Rar!\x1a|(?s:.{257})ustar[ \0]", _UNPACK),
}


def refuse(path: Path, suffix: str, start: bytes) -> None:
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    named = [kind for kind, (suffixes, _, _) in _FORMATS.items() if suffix in suffixes.split()]
    if found := named or [kind for kind, (_, first, _) in _FORMATS.items() if first and re.match(first, start)]:
        raise InputError(f"{files.display(path)} is {found[0]}, not lines of text. {_FORMATS[found[0]][2]}")
