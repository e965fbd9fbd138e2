"""WMT's XML test sets, in which one file holds the source, its references and systems' translations."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self
from xml.etree import ElementTree

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines, sgml
from nmtkit.tables.columns import Columns
from nmtkit.text import languages
from nmtkit.text.languages import UNKNOWN, Direction

SUFFIX = ".xml"
_ROLES = "src", "ref", "hyp"
type Key = tuple[str, str, int]  # a segment's document and id, and how often both have come before


class _Version(NamedTuple):
    role: str
    language: str
    name: str  # of the translator or the system

    def __str__(self) -> str:
        return " ".join(filter(None, [f"<{self.role}>", self.language, self.name]))


@dataclass(frozen=True)
class TestSet:
    path: Path
    segments: dict[Key, dict[_Version, str]]

    @classmethod
    def open(cls, path: Path) -> Self:
        with lines.reading(path) as stream:
            return cls.parse(stream, path)

    @classmethod
    def parse(cls, stream: io.BufferedReader, path: Path) -> Self:
        try:
            root = ElementTree.parse(stream).getroot()
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise InputError(f"{path} is cut off or is not well-formed XML ({error}). Copy it again.") from error
        segments: dict[Key, dict[_Version, str]] = defaultdict(dict)
        seen = Counter[tuple[str, str, _Version]]()
        for document in root.iter("doc"):
            for part in (part for part in document if part.tag in _ROLES):
                code = part.get("lang") or part.get("language", "")
                language = languages.canonical(code) if languages.is_code(code) else UNKNOWN
                version = _Version(part.tag, language, part.get("translator") or part.get("system", ""))
                for segment in part.iter("seg"):
                    place = document.get("id", ""), segment.get("id", "")
                    segments[*place, seen[*place, version]][version] = sgml.unwrapped("".join(segment.itertext()))
                    seen[*place, version] += 1
        if not segments:
            raise InputError(
                f"{path} is XML, but not WMT's: its <{root.tag.rpartition('}')[2]}> has no <doc> with a <src>, <ref> "
                "or <hyp>. Export its text as lines, CSV, .xlsx or TMX."
            )
        return cls(path, dict(segments))

    def referenced(self) -> Self:
        """Without the segments that lack a reference, such as a test suite's, if any segment has one."""
        keys = [key for key, found in self.segments.items() if any(x.role == "ref" and found[x] for x in found)]
        return self.only(keys or list(self.segments))

    def only(self, keys: Iterable[Key]) -> Self:
        kept = {key: self.segments.get(key, {}) for key in keys}
        if left := len(self.segments.keys() - kept.keys()):
            progress.say(f"{self.path}: leaving out {progress.counted(left, 'segment')} without a reference.")
        return type(self)(self.path, kept)

    def direction(self, named: Direction) -> Direction:
        """Fill in the languages that were not named."""
        source, target = self.source_language(named), named[1]
        return source, self._language(["ref", "hyp", "src"], source, "--to") if target == UNKNOWN else target

    def source_language(self, named: Direction) -> str:
        """Into the source's own language, the reference is the source."""
        source, target = named
        is_reversed = languages.matching(target, (version.language for version in self._all if version.role == "src"))
        roles = ["src", "ref"] if is_reversed else ["src"]
        return self._language(roles, target, "--from") if source == UNKNOWN else source

    def text(self, language: str, others: Sequence[str], name: str | None = None, cure: str = "Keep one.") -> list[str]:
        """The one version in this language, or of several the one with this `name`."""
        versions = self._versions(["src", "ref"], language, others)
        found = self._rows([version for version in versions if version.name == name] or versions)
        if several := next((row for row in found if len(row) > 1), None):
            shown = ", ".join(map(str, several))
            raise InputError(f"{self.path} has several versions where one is needed ({shown}). {cure}")
        return [text for row in found for text in row.values()]

    def references(self, direction: Direction) -> list[list[str | None]]:
        """Each segment's first reference, its second, and so on. Some may have fewer than others."""
        rows = self._rows(self._versions(["ref", "src"], direction[1], direction))
        found = [list(filter(None, row.values())) or [""] for row in rows]
        return [[row[n] if n < len(row) else None for row in found] for n in range(max(map(len, found)))]

    def hypotheses(self, direction: Direction) -> dict[str, list[str]]:
        """By system. A file without any has its references for translations."""
        role = "hyp" if any(version.role == "hyp" for version in self._all) else "ref"
        versions = self._versions([role], direction[1], direction)
        return {x.name: [row[x] for row in self._rows([x])] for x in versions}

    @property
    def _all(self) -> list[_Version]:
        return list(dict.fromkeys(version for found in self.segments.values() for version in found))

    def _language(self, roles: Iterable[str], other: str, option: str) -> str:
        taken = languages.matching(other, {version.language for version in self._all})
        for role in roles:
            found = sorted({x.language for x in self._all if x.role == role and x.language not in taken})
            if len(found) > 1:
                raise InputError(f"{self.path} has <{role}> in {' and '.join(found)}. Choose one with {option}.")
            if found:
                return found[0]
        return UNKNOWN

    def _versions(self, roles: Sequence[str], language: str, others: Sequence[str]) -> list[_Version]:
        """Those in this language. One that names no language must have the first role."""
        versions = [version for version in self._all if version.role in roles]
        codes = languages.matching(language, (x.language for x in versions if x.language != UNKNOWN), others)
        found = [x for x in versions if x.language in codes] or [
            x for x in versions if x.language == UNKNOWN and x.role == roles[0]
        ]
        if not found:
            where = "" if language == UNKNOWN else f" in {language}"
            held = ", ".join(map(str, self._all)) or "other documents"
            raise InputError(f"{self.path} has no <{roles[0]}>{where}; it has {held}. Check the file and languages.")
        return found

    def _rows(self, versions: Sequence[_Version]) -> list[dict[_Version, str]]:
        rows = [{x: found[x] for x in versions if x in found} for found in self.segments.values()]
        for (document, number, _), row in zip(self.segments, rows, strict=True):
            if not row:
                raise InputError(
                    f"{self.path}: segment {number} of document {document} has no {versions[0]}. "
                    "Add it, or give files of one test set."
                )
        return rows


def read(stream: io.BufferedReader, path: Path, columns: Columns) -> Iterator[Sequence[str]]:
    """As a table with a column for each language, so with one reference."""
    found = TestSet.parse(stream, path)
    found = found.referenced() if len(columns.languages) > 1 else found
    cure = "Choose a translator, as in `preprocess --columns {}=NAME`, or give it to --reference, which takes all."
    sides = [found.text(x, columns.languages, columns.given.get(x), cure.format(x)) for x in columns.languages]
    return zip(*sides, strict=True)
