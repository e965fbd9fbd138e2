"""JSON Lines and TMX, in which each record names its own languages."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import msgspec

from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines
from nmtkit.tables.columns import Columns

type Record = tuple[str, Mapping[str, Any]]  # where it is, and its values by name
MOST_DEPTH = 100
_MOST_WITHOUT_LANGUAGE = 100_000  # records, before a file is given up
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_CODES = {"bpt", "ept", "it", "ph", "ut"}  # the original document's formatting, which is no part of the sentence
_JSON = msgspec.json.Decoder(dict[str, Any], float_hook=str)


def read_jsonl(stream: io.BufferedReader, path: Path, columns: Columns) -> Iterator[Sequence[str]]:
    return _pick(_objects(chain.from_iterable(lines.blocks(stream, str(path))), path), columns, path)


def read_tmx(stream: io.BufferedReader, path: Path, columns: Columns) -> Iterator[Sequence[str]]:
    return _pick(_units(stream, path), columns, path)


def _pick(records: Iterable[Record], columns: Columns, path: Path) -> Iterator[Sequence[str]]:
    """A record that lacks a language is blank there, but some record must have them all."""
    # Positions are meant for another file, since the order of a record's names means nothing.
    named = Columns(columns.languages, {x: name for x, name in columns.given.items() if not name.isdecimal()})
    names: dict[str, None] = {}
    complete = False

    @lru_cache(maxsize=1024)
    def keys(header: tuple[str, ...]) -> list[str | None]:
        names.update(dict.fromkeys(() if complete else header))
        places = named.among(header, str(path)) or named.each(header, str(path))
        return [None if place is None else header[place] for place in places]

    for number, (where, record) in enumerate(records):
        found = keys(tuple(record))
        complete = complete or (None not in found and len(set(found)) == len(found))
        if not complete and number > _MOST_WITHOUT_LANGUAGE:
            break
        yield ["" if key is None else _text(record[key], key, where) for key in found]
    if names and not complete:
        raise columns.unknown(str(path), "it has", names, numbered=False)


def _text(value: Any, key: str, where: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        raise InputError(f"{where}: {key} holds several values. Give one sentence.")
    return "" if value is None else msgspec.json.encode(value).decode()


def _objects(text: Iterable[str], path: Path) -> Iterator[Record]:
    for number, line in enumerate(text, 1):
        if line.strip():
            where = f"{path}, line {number}"
            try:
                record = _JSON.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(
                    f"{where}: not one JSON object ({error}). Give an object a line, as `jq -c '.[]'` does."
                ) from error
            if isinstance(inner := record.get("translation"), dict):  # as Hugging Face has it
                record = inner
            yield where, record


def _units(stream: io.BufferedReader, path: Path) -> Iterator[Record]:
    parser: Any = ElementTree.XMLPullParser(["start", "end"])
    parents: list[ElementTree.Element] = []
    count = pending = 0
    try:
        for data in iter(partial(stream.read, 1 << 18), b""):
            if (pending := pending + len(data)) > lines.MOST_LINE_BYTES:
                raise InputError(f"{path}: unit {count + 1} is longer than {lines.MOST_LINE_BYTES >> 20} MB. Split it.")
            parser.feed(data)
            for event, element in parser.read_events():
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                    parents.append(element)
                    if parents[0].tag != "tmx" or len(parents) > MOST_DEPTH:
                        raise InputError(f"{path} is not TMX: expected <tmx>, with at most {MOST_DEPTH} levels inside.")
                elif parents.pop().tag == "tu":
                    count, pending = count + 1, 0
                    versions = reversed(element.findall("tuv"))  # so that a language's first version wins
                    yield (
                        f"{path}, unit {count}",
                        {
                            v.get(_LANGUAGE) or v.get("lang", ""): "".join(map(_segment, v.findall("seg")))
                            for v in versions
                        },
                    )
                    parents[-1].remove(element)
        parser.close()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"{path} is cut off or is not well-formed XML ({error}). Mend it or export it again."
        ) from error


def _segment(element: ElementTree.Element) -> str:
    inner = (("" if child.tag in _CODES else _segment(child)) + (child.tail or "") for child in element)
    return (element.text or "") + "".join(inner)
