"""The tokens that BLEU counts. Validation, `score` and `robustness` all choose them here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import sacrebleu

from nmtkit.runtime.errors import UsageError
from nmtkit.text import casing, moses
from nmtkit.text.languages import UNKNOWN, primary
from nmtkit.text.words import composed, unspaced_script

type Tokens = Sequence[Sequence[str]]
USUAL = "13a"
_BY_LANGUAGE = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}  # as in sacreBLEU


@dataclass(frozen=True)
class Tokenizer:
    name: str = USUAL
    language: str = UNKNOWN
    remark: str = ""

    @staticmethod
    def of(language: str, text: Sequence[str], asked: str | None = None) -> Tokenizer:
        """sacreBLEU's for the language. If it has none, or lacks the extra, the script of some `text` decides."""
        if asked:
            return Tokenizer(asked, language, "tokenised BLEU" if asked in ("moses", "none") else "")
        remark = "tokenizer chosen by script"
        if own := _BY_LANGUAGE.get(primary(language)):
            try:
                _load(own, language)
            except UsageError:
                remark += f"; for {own}, install nmtkit[{primary(language)}]"
            else:
                return Tokenizer(own, language)
        name = {None: USUAL, "han": "zh"}.get(unspaced_script(text), "char")
        return Tokenizer(name, language, remark if own or name != USUAL else "")

    def __call__(self, lines: Iterable[str], lowercase: bool = False) -> Tokens:
        texts = (casing.lower(composed(line), self.language) if lowercase else composed(line) for line in lines)
        if self.name == USUAL:
            return [[token for word in line.rstrip().split(" ") for token in _usual_tokens(word)] for line in texts]
        tokenize = _load(self.name, self.language)
        return [tokenize(line.rstrip()).split() for line in texts]

    @property
    def signature(self) -> str:
        """With the versions of MeCab and its dictionary."""
        return _sacrebleu(self.name).tokenizer_signature if self.name.endswith("-mecab") else self.name


@lru_cache(maxsize=1 << 17)
def _usual_tokens(word: str) -> list[str]:
    """No rule of 13a reaches across a space, so each distinct word is cut once."""
    return [word] if word.isalpha() else _load(USUAL, UNKNOWN)(word).split()


@lru_cache(maxsize=16)
def _load(name: str, language: str) -> Callable[[str], str]:
    if name != "moses":
        return _sacrebleu(name).tokenizer
    if language == UNKNOWN:
        raise UsageError("--tokenize moses depends on the language. Name it with --to.")
    return lru_cache(maxsize=1 << 16)(partial(moses.tokenize, language=language))


@lru_cache(maxsize=8)
def _sacrebleu(name: str) -> sacrebleu.BLEU:
    if name not in sacrebleu.BLEU.TOKENIZERS:
        raise UsageError(f"--tokenize {name} is unknown. Use moses, {', '.join(sacrebleu.BLEU.TOKENIZERS)}.")
    try:
        return sacrebleu.BLEU(tokenize=name)
    except (ImportError, RuntimeError) as error:
        raise UsageError(f"--tokenize {name}: {' '.join(str(error).split())}") from error
