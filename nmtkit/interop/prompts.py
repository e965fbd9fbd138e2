"""How each family of Hugging Face models is told what to translate from and into."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from nmtkit.interop import codes
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.text import languages
from nmtkit.text.languages import Direction

_NLLB_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")
_MARIAN_MARK = re.compile(r">>(.+)<<")
_MADLAD_MARK = re.compile(r"<2([a-z]{2,3}(?:_\w+)?)>")  # `<2CA>` and `<2Latn>` are no languages
_T5_TASK = re.compile(r"translation_(\w+)_to_(\w+)")
_MOST_LISTED = 12


class Prompt(NamedTuple):
    """Token ids round the source, and those that the decoder is given."""

    opening: tuple[int, ...]
    closing: tuple[int, ...]
    start: int | None = None  # instead of the model's usual first token
    forced: int | None = None  # written before the translation


class Prompts(NamedTuple):
    owner: str
    sources: Sequence[str]  # in the model's own codes; empty if it does not say
    targets: Sequence[str]
    find: Callable[[Direction], Prompt | None]  # None for a direction that it does not translate

    def direction(self, source: str | None, target: str | None) -> Direction:
        """A side on which the model has one language need not be named."""
        found = []
        for option, given, known in (("--from", source, self.sources), ("--to", target, self.targets)):
            if not given and len(known) != 1:
                raise UsageError(f"Name the language with {option}. {self._described()}")
            found.append(languages.canonical(given or codes.short(known[0])))
        if found[0] == found[1]:
            raise UsageError(f"That would translate {found[0]} into {found[0]}. {self._described()}")
        return found[0], found[1]

    def require(self, direction: Direction) -> Prompt:
        if prompt := self.find(direction):
            return prompt
        raise self.refusal(direction)

    def refusal(self, direction: Direction) -> InputError:
        return InputError(f"Cannot translate {'-'.join(direction)}. {self._described()}")

    def _described(self) -> str:
        source, target = (
            ", ".join([*side[:_MOST_LISTED], *["…"] * (len(side) > _MOST_LISTED)]) or "languages that it does not name"
            for side in (self.sources, self.targets)
        )
        return f"{self.owner} translates from {source} into {target}."


def of(config: Any, tokenizer: Any, prefix: str | None, owner: str) -> Prompts:
    own_codes = getattr(tokenizer, "lang_code_to_id", None) or {
        token: number for token, number in tokenizer.get_added_vocab().items() if _NLLB_CODE.fullmatch(token)
    }
    if own_codes:
        if prefix is not None:
            raise UsageError(f"{owner} is steered by --from and --to. Leave --prefix out.")
        return _multilingual(tokenizer, own_codes, owner)
    if prefix is not None:
        return Prompts(owner, [], [], lambda direction: _prefixed(tokenizer, prefix))
    if config.model_type == "marian":
        return marian(tokenizer, owner)
    tasks = {
        (found[1], found[2]): task.get("prefix", "")
        for name, task in (getattr(config, "task_specific_params", None) or {}).items()
        if (found := _T5_TASK.fullmatch(name))
    }
    if tasks:
        return _t5(tokenizer, tasks, owner)
    if marks := _marks(tokenizer, _MADLAD_MARK):
        return _madlad(tokenizer, sorted(marks), owner)
    raise UsageError(f"{owner} names no translation task. Give its instruction with --prefix, or --prefix ''.")


def marian(tokenizer: Any, owner: str) -> Prompts:
    """One direction, unless it has tokens such as `>>fra<<`, one of which then opens the source."""
    marks = _marks(tokenizer, _MARIAN_MARK)
    sources, targets = ([x] if codes.is_one_language(x) else [] for x in (tokenizer.source_lang, tokenizer.target_lang))

    def find(direction: Direction) -> Prompt | None:
        if sources and not codes.match(direction[0], sources, reading=True):
            return None
        if code := codes.match(direction[1], marks):
            return Prompt((marks[code],), (tokenizer.eos_token_id,))
        if codes.match(direction[1], targets) or not (targets or marks):
            return Prompt((), (tokenizer.eos_token_id,))
        return None

    return Prompts(owner, sources, targets or sorted(marks), find)


def _t5(tokenizer: Any, tasks: dict[Direction, str], owner: str) -> Prompts:
    sources, targets = (sorted(set(side)) for side in zip(*tasks, strict=True))

    def find(direction: Direction) -> Prompt | None:
        task = codes.match(direction[0], sources, reading=True) or "", codes.match(direction[1], targets) or ""
        return _prefixed(tokenizer, tasks[task]) if task in tasks else None

    return Prompts(owner, sources, targets, find)


def _madlad(tokenizer: Any, targets: list[str], owner: str) -> Prompts:
    def find(direction: Direction) -> Prompt | None:
        code = codes.match(direction[1], targets)
        return _prefixed(tokenizer, f"<2{code}>") if code else None

    return Prompts(owner, [], targets, find)


def _multilingual(tokenizer: Any, numbers: dict[str, int], owner: str) -> Prompts:
    """The first mBART starts its decoder from the target's code. mBART-50, M2M-100 and NLLB make it write that code."""

    def find(direction: Direction) -> Prompt | None:
        source, target = codes.match(direction[0], numbers, reading=True), codes.match(direction[1], numbers)
        if not (source and target):
            return None
        tokenizer.src_lang = source
        if type(tokenizer).__name__ == "MBartTokenizer":
            return _prefixed(tokenizer, "")._replace(start=numbers[target])
        return _prefixed(tokenizer, "")._replace(forced=numbers[target])

    return Prompts(owner, sorted(numbers), sorted(numbers), find)


def _marks(tokenizer: Any, mark: re.Pattern[str]) -> dict[str, int]:
    """The tokens that name a target language, by its code."""
    return {found[1]: number for token, number in tokenizer.get_vocab().items() if (found := mark.fullmatch(token))}


def _prefixed(tokenizer: Any, prefix: str) -> Prompt:
    ids = tokenizer(prefix.strip(), split_special_tokens=False)["input_ids"]
    end = ids.index(tokenizer.eos_token_id) if tokenizer.eos_token_id in ids else len(ids)
    return Prompt(tuple(ids[:end]), tuple(ids[end:]))
