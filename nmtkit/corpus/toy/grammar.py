"""A synchronous grammar: each phrase is built in both languages at once, so its alignment is known.

French agrees in gender and number, elides, puts most adjectives after the noun and adverbs after the verb, wraps
the verb in `ne … pas`, moves object pronouns before it, and turns `farm dog` into `chien de la ferme`.
"""

import random
import re
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from nmtkit.corpus.toy import words
from nmtkit.corpus.toy.words import Topic

_OFF_TOPIC = 0.04
_COLLOCATION = 0.7
_ELIDING = {"le": "l'", "la": "l'", "ne": "n'", "de": "d'"}


class Sentence(NamedTuple):
    en: str
    fr: str
    links: str  # `english-french` word numbers from 0; punctuation and an elided `l'` are words


@dataclass(eq=False)
class Word:
    """What two languages say for one idea. Either side may be empty or several words, all aligned to each other."""

    en: str
    fr: str


@dataclass
class Phrase:
    en: list[Word]
    fr: list[Word]
    plural: bool = False
    feminine: bool = False

    def __add__(self, other: Phrase) -> Phrase:
        return Phrase(self.en + other.en, self.fr + other.fr, self.plural, self.feminine)


def _both(*said: Word) -> Phrase:
    return Phrase(list(said), list(said))


class Grammar:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.topic = words.TOPICS[0]
        self.head = ""  # the latest noun or verb, which has its own favourites among the words that come with it

    def sentence(self) -> Sentence:
        self.topic, self.head = self._topic(), ""
        phrase = _both(self._word(words.TIMES), Word(",", ",")) if self._chance(0.1) else _both()
        subject = self._person()
        phrase += self._clause(subject)
        if self._chance(0.25):
            pronoun = self._pronoun(subject) if self._chance(0.5) else self._person()
            phrase += _both(self._word(words.CONJUNCTIONS)) + self._clause(pronoun, second=True)
        return _spell(phrase + _both(Word(".", ".")))

    def _clause(self, subject: Phrase, second: bool = False) -> Phrase:
        if self._chance(0.1):
            thing = self._noun_phrase(self._some().things, self.topic.qualities, definite=True)
            copula = Word("are", "sont") if thing.plural else Word("is", "est")
            return thing + _both(copula, self._adjective(self.topic.qualities, thing)[0])
        if self._chance(0.25):
            clause = subject + self._verb(self._some().activities, subject)
            if self._chance(0.4):
                clause += _both(self._word(words.MANNERS if subject.plural else words.MANNERS.rpartition(",")[0]))
        elif self._chance(0.4 if second else 0.06):
            clause = subject + self._verb(self._some().actions, subject, Word("them", "les"))
        else:
            clause = subject + self._verb(self._some().actions, subject) + self._thing()
        if self._chance(0.2 if second else 0.45):
            clause += _both(self._word(words.PREPOSITIONS)) + self._noun_phrase(self._some().places, words.SIZES, 0.05)
        if not second and self._chance(0.12):
            clause += _both(Word("with", "avec")) + self._person()
        return clause

    def _verb(self, entries: str, subject: Phrase, pronoun: Word | None = None) -> Phrase:
        en, fr = self._pick(entries)
        self.head = en
        negated, objects = self._chance(0.15), [pronoun] if pronoun else []
        verb = Word(en if subject.plural or negated else _with_s(en), _form(fr, subject.plural, fr + "nt"))
        if negated:
            support, ne, pas = Word("do" if subject.plural else "does", ""), Word("", "ne"), Word("not", "pas")
            return Phrase([support, pas, verb, *objects], [ne, *objects, verb, pas])
        adverbs = [self._word(words.FREQUENCIES)] if self._chance(0.2) else []
        return Phrase([*adverbs, verb, *objects], [*objects, verb, *adverbs])

    def _person(self) -> Phrase:
        return self._noun_phrase(self._some().people, words.TRAITS)

    def _thing(self) -> Phrase:
        if self._chance(0.1):
            thing = self._noun(self._some().things, 0.3)
            place = self._noun(self.topic.places, 0.0)
            article = self._article(place, definite=True).fr
            before_vowel = _starts_with_vowel(place.fr[0].fr)
            of = Word("", "du" if article == "le" and not before_vowel else f"de {article}")
            the = self._article(thing, definite=True)
            return Phrase([the, *place.en, *thing.en], [the, *thing.fr, of, *place.fr])
        return self._noun_phrase(self._some().things, words.SIZES if self._chance(0.2) else self.topic.qualities)

    def _noun_phrase(self, nouns: str, adjectives: str, plural: float = 0.3, definite: bool = False) -> Phrase:
        phrase = self._noun(nouns, plural)
        if self._chance(0.45) and not definite:
            adjective, before = self._adjective(adjectives, phrase)
            phrase.en.insert(0, adjective)
            phrase.fr.insert(0 if before else 1, adjective)
        counted = phrase.plural and not definite and self._chance(0.35)
        opening = self._word(words.NUMBERS) if counted else self._article(phrase, definite or self._chance(0.55))
        return Phrase([opening, *phrase.en], [opening, *phrase.fr], phrase.plural, phrase.feminine)

    def _noun(self, entries: str, plural_share: float) -> Phrase:
        (en, fr, gender), plural = self._pick(entries), self._chance(plural_share)
        self.head = en
        noun = Word(_form(en, plural, _with_s(en)), _form(fr, plural, _french_plural(fr)))
        return Phrase([noun], [noun], plural, gender == "f")

    def _adjective(self, entries: str, noun: Phrase) -> tuple[Word, bool]:
        en, masculine, feminine = self._pick(entries)
        fr = feminine if noun.feminine else masculine.lstrip("<")
        return Word(en, _french_plural(fr) if noun.plural else fr), masculine.startswith("<")

    def _article(self, noun: Phrase, definite: bool) -> Word:
        if definite:
            return Word("the", "les" if noun.plural else "la" if noun.feminine else "le")
        return Word("some", "des") if noun.plural else Word("a", "une" if noun.feminine else "un")

    def _pronoun(self, noun: Phrase) -> Phrase:
        en = "they" if noun.plural else "she" if noun.feminine else "he"
        pronoun = Word(en, ("elle" if noun.feminine else "il") + "s" * noun.plural)
        return Phrase([pronoun], [pronoun], noun.plural, noun.feminine)

    def _word(self, entries: str) -> Word:
        return Word(*self._pick(entries))

    def _pick(self, entries: str) -> list[str]:
        choices, exponent = (
            (_ranked(entries, self.head), 2) if self._chance(_COLLOCATION) else (_ranked(entries, ""), 1)
        )
        return self.rng.choices(choices, cum_weights=_zipf(len(choices), exponent))[0]

    def _topic(self) -> Topic:
        return self.rng.choices(words.TOPICS, cum_weights=_zipf(len(words.TOPICS), 0.5))[0]

    def _some(self) -> Topic:
        return self._topic() if self._chance(_OFF_TOPIC) else self.topic

    def _chance(self, share: float) -> bool:
        return self.rng.random() < share


@cache
def _ranked(entries: str, head: str) -> list[list[str]]:
    ranked = [entry.split() for entry in entries.split(",")]
    return random.Random(head + entries).sample(ranked, len(ranked)) if head else ranked


@cache
def _zipf(count: int, exponent: float) -> list[float]:
    return list(accumulate(rank**-exponent for rank in range(1, count + 1)))


def _form(entry: str, plural: bool, regular: str) -> str:
    singular, _, irregular = entry.partition("/")
    return (irregular or regular) if plural else singular


def _with_s(word: str) -> str:
    return word + ("es" if word.endswith(("s", "sh", "ch")) else "s")


def _french_plural(word: str) -> str:
    return word if word.endswith(("s", "x")) else word + "s"


def _starts_with_vowel(word: str) -> bool:
    return word[0] in "aeiouâéœh"


def _spell(phrase: Phrase) -> Sentence:
    en = [(text, word) for word in phrase.en for text in word.en.split()]
    fr = [(text, word) for word in phrase.fr for text in word.fr.split()]
    links = " ".join(f"{i}-{j}" for i, (_, a) in enumerate(en) for j, (_, b) in enumerate(fr) if a is b)
    english = re.sub(r"\ba (?=[aeiou])", "an ", " ".join(text for text, _ in en))
    french = re.sub(
        r"\b(le|la|ne|de) (?=(\w))",
        lambda found: _ELIDING[found[1]] if _starts_with_vowel(found[2]) else found[0],
        " ".join(text for text, _ in fr),
    )
    english, french = (re.sub(r" (?=[.,])", "", text[0].upper() + text[1:]) for text in (english, french))
    return Sentence(english, french, links)
