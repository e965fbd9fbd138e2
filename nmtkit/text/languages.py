"""Language codes and translation directions."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import permutations
from typing import NamedTuple

lazy import langcodes
lazy from langcodes.registry_parser import parse_registry

from nmtkit.runtime.errors import InputError, UsageError

type Direction = tuple[str, str]
UNKNOWN = "und"  # ISO 639's code for plain files whose language nobody named
_CODE = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{2,8})*", re.IGNORECASE | re.ASCII)


def is_code(text: str) -> bool:
    return _CODE.fullmatch(text) is not None


def canonical(code: str) -> str:
    """Spell a code the standard way: `EN` is `en`, `pt_br` is `pt-BR`, `zh-hant` is `zh-Hant`."""
    if not is_code(code):
        raise UsageError(f"{code!r} is not a language code. Use one such as en, kk or pt-BR.")
    primary, *rest = re.split("[-_]", code.lower())
    return "-".join([primary, *({2: part.upper(), 4: part.title()}.get(len(part), part) for part in rest)])


def primary(code: str) -> str:
    return code.partition("-")[0]


def parse_pair(text: str) -> tuple[str, str]:
    """Read `--langs`. The result is sorted, so that `en,fr` and `fr,en` mean the same."""
    codes = sorted({canonical(code.strip()) for code in text.split(",")})
    if len(codes) != 2:
        raise UsageError(f"--langs takes two different languages, such as en,fr; got {text!r}.")
    return codes[0], codes[1]


def matching(code: str, names: Iterable[str], others: Iterable[str] = ()) -> list[str]:
    """The names that spell `code`, or failing that a wider or narrower one that none of `others` spells.

    So `en` finds `EN`, else `en_US`, else `eng`, else `English`; `pt-BR` finds `pt`, and never `pt-PT`.
    """
    names, others = list(dict.fromkeys(names)), set(others) - {code}
    codes = {name: canonical(name.strip()) for name in names if is_code(name.strip())}
    if found := _closest(code, codes, others):
        return found
    short = {name: _shortest(spelt) for name, spelt in codes.items() if spelt not in others}
    code, others = _shortest(code), set(map(_shortest, others))
    if (found := _closest(code, short, others)) or primary(code) in others:
        return found
    return [name for name in names if name.strip().casefold() in _english_names().get(primary(code), ())]


def _closest(code: str, codes: Mapping[str, str], others: Collection[str]) -> list[str]:
    return [name for name, found in codes.items() if found == code] or [
        name
        for name, found in codes.items()
        if found not in others and (found.startswith(f"{code}-") or code.startswith(f"{found}-"))
    ]


def _shortest(code: str) -> str:
    """`fra`, `fre` and `fra-Latn` are all `fr`."""
    try:
        return langcodes.standardize_tag(code)
    except langcodes.LanguageTagError:
        return code


@cache
def _english_names() -> dict[str, set[str]]:
    """By code, from IANA's registry, in which Greek is `Modern Greek (1453-)`."""
    return {
        entry["Subtag"]: {re.sub(r"^Modern | \(.*", "", name).casefold() for name in entry["Description"]}
        for entry in parse_registry()
        if entry["Type"] == "language"
    }


def named_direction(source: str | None, target: str | None) -> Direction:
    """`--from` and `--to` as the labels of text that does not say what languages it is in."""
    return canonical(source or UNKNOWN), canonical(target or UNKNOWN)


class Asked(NamedTuple):
    """`--from` and `--to`."""

    source: str | None = None
    target: str | None = None
    complete: Callable[[str | None, str | None], Direction] = named_direction  # a model can supply what is left out

    @property
    def named(self) -> Direction:
        return named_direction(self.source, self.target)

    def direction(self) -> Direction:
        """For input that does not say what languages it is in."""
        return self.complete(self.source, self.target)


def require(code: str, available: Sequence[str], owner: str) -> str:
    if len(found := matching(canonical(code), available)) != 1:
        raise InputError(f"{owner} has no language {code!r}. It has {', '.join(available)}.")
    return found[0]


def listed(directions: Iterable[Direction]) -> str:
    return ", ".join(map("-".join, directions))


def every_direction(available: Sequence[str], source: str | None, target: str | None, owner: str) -> list[Direction]:
    """The directions among `available` that `--from` and `--to` leave: every way if neither is given."""
    source, target = (code and require(code, available, owner) for code in (source, target))
    if source and source == target:
        raise UsageError(f"--from and --to are both {source}. Name two different languages.")
    return [(a, b) for a, b in permutations(available, 2) if source in (None, a) and target in (None, b)]


def directions(available: Sequence[str], source: str | None, target: str | None, owner: str) -> list[Direction]:
    """As `every_direction`, for work that needs one pair of languages."""
    found = every_direction(available, source, target, owner)
    if len(available) > 2 and len(found) > 1:
        raise UsageError(f"{owner} has the languages {', '.join(available)}. Name two with --from and --to.")
    return found


def one_direction(
    available: Sequence[str], source: str | None, target: str | None, owner: str, trained: Sequence[Direction] = ()
) -> Direction:
    """The direction for plain text: the only one that `--from` and `--to` leave, or else the only `trained` one."""
    found = (every_direction if trained else directions)(available, source, target, owner)
    found = [direction for direction in found if direction in trained] or found
    if len(found) == 1:
        return found[0]
    if len(available) > 2:
        raise UsageError(f"{owner} was trained on {listed(sorted(trained))}. Choose one with --from and --to.")
    raise UsageError(f"Name the language to translate into: {' or '.join(f'--to {code}' for code in available)}.")
