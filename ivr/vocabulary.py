"""Vocabularies: the words that callers are asked to say, and the phrases that are drawn from them."""

import math
import random
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from ivr import shipped
from ivr.config_file import KeyMistake, Section, read_config
from ivr.errors import InputError
from ivr.settings import Name

FOLDER = "vocabularies"
TAKES_A_WORD = 3
FEWEST_WORDS = 5
MOST_WORDS = 60

_random = random.SystemRandom()


@dataclass(frozen=True)
class Phrase:
    """What a caller repeats in one breath. An item is a word, or a number of several: ("thirty", "five")."""

    items: tuple[tuple[str, ...], ...]

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word for item in self.items for word in item)

    def __str__(self) -> str:
        return ", ".join(" ".join(item) for item in self.items)


def _word(text: str) -> str:
    word = unicodedata.normalize("NFC", text).lower()
    if not 0 < len(word) <= 40 or not all(unicodedata.category(sign)[0] in "LMN" or sign in "-'" for sign in word):
        raise ValueError(f'"{text}" is not one word of at most 40 letters')
    return word


class Vocabulary(Section):
    name: Name
    language: Name
    family: Name | None = None
    """Vocabularies of one family are each other's translations, and serve the same access points."""
    world: Name = "universal"
    parts: tuple[Annotated[tuple[Annotated[str, AfterValidator(_word)], ...], Field(min_length=1)], ...] = Field(
        min_length=1, max_length=3
    )
    """An item takes one word from each part. A file's plain list of `words` is a single part."""
    items: int = Field(1, ge=1, le=4)
    """How many make a phrase."""

    @model_validator(mode="before")
    @classmethod
    def _words_as_one_part(cls, table: Any) -> Any:
        keys = {key.lower(): key for key in table}
        if ("words" in keys) == ("parts" in keys):
            raise KeyMistake("words", "give either a list of words or a list of parts")
        if "words" in keys:
            table = dict(table)
            table["parts"] = [table.pop(keys["words"])]
        return table

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        if twice := [word for word in self.words if self.words.count(word) > 1]:
            raise KeyMistake("words", f'"{twice[0]}" is listed twice')
        if max(map(len, self.parts)) < FEWEST_WORDS or len(self.words) > MOST_WORDS:
            raise KeyMistake("words", f"there must be between {FEWEST_WORDS} and {MOST_WORDS}")
        return self

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word for part in self.parts for word in part)

    def phrase(self, words: Sequence[str]) -> Phrase:
        size = len(self.parts)
        return Phrase(tuple(tuple(words[start : start + size]) for start in range(0, len(words), size)))

    def challenge(
        self, *, used: Sequence[str] = (), avoid: Collection[str] = (), include: Collection[str] = ()
    ) -> Phrase:
        """An unpredictable phrase that holds `include`, and does without `avoid` and then `used` as far as it can."""

        def rank(word: str) -> tuple[bool, bool, int]:
            return word not in include, word in avoid, used.count(word)

        return self._phrase([_shuffled(self._first(sorted(_shuffled(part), key=rank))) for part in self.parts])

    def without(self, word: str, phrase: Phrase, avoid: Collection[str] = ()) -> Phrase:
        """The same phrase with an unpredictable word in the place of this one, if there is another."""
        part = next(part for part in self.parts if word in part)
        other = min(_shuffled(part), key=lambda other: (other in phrase.words, other in avoid))
        return self.phrase([other if each == word else each for each in phrase.words])

    def script(self) -> list[Phrase]:
        """The phrases of an enrolment: every word at least three times, and in every place of a phrase."""
        phrases: list[Phrase] = []
        for _ in range(math.ceil(TAKES_A_WORD / self.items)):
            rings = [(_shuffled(part), self._first(_shuffled(range(len(part))))) for part in self.parts]
            phrases += [
                self._phrase([[ring[(turn + offset) % len(ring)] for offset in offsets] for ring, offsets in rings])
                for turn in range(max(map(len, self.parts)))
            ]
        return phrases

    def short_script(self) -> list[Phrase]:
        """As few phrases as hold every word once."""
        phrases: list[Phrase] = []
        while set(used := [word for phrase in phrases for word in phrase.words]) != set(self.words):
            phrases.append(self.challenge(used=used))
        return phrases

    def _first(self, choices: Sequence[Any]) -> list[Any]:
        """One for each item. A part with too few words, such as the "und" of German numbers, repeats."""
        return [choices[index % len(choices)] for index in range(self.items)]

    @staticmethod
    def _phrase(columns: Sequence[Sequence[str]]) -> Phrase:
        return Phrase(tuple(zip(*columns, strict=True)))


def _shuffled(values: Sequence[Any]) -> list[Any]:
    return _random.sample(values, len(values))


def vocabulary_named(vocabularies: Mapping[str, Vocabulary], name: str) -> Vocabulary:
    if found := vocabularies.get(name.strip().lower()):
        return found
    raise InputError(f"There is no vocabulary {name[:40]!r}. There are: {', '.join(vocabularies)}.")


def family_of(vocabularies: Mapping[str, Vocabulary], usual: Vocabulary) -> list[Vocabulary]:
    """An access point's vocabulary, and then its translations."""
    others = (each for each in vocabularies.values() if each.language != usual.language)
    return [usual, *(each for each in others if usual.family and each.family == usual.family)]


def vocabulary_for(
    vocabularies: Mapping[str, Vocabulary], usual: Vocabulary, language: str | None, enrolled: Collection[str] = ()
) -> Vocabulary:
    """What a user repeats where others repeat `usual`. A change of their language does not undo an enrolment."""
    if language is None:
        return usual
    return min(family_of(vocabularies, usual), key=lambda each: (each.name not in enrolled, each.language != language))


def load_vocabularies(data: Path | None = None) -> dict[str, Vocabulary]:
    """Those that ship, and a site's own, which replace any of the same name."""
    folders = [shipped.PROMPTS / FOLDER] + ([data / FOLDER] if data else [])
    paths = [path for folder in folders for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]"))]
    vocabularies = (read_config(path, Vocabulary, name=path.stem) for path in paths)
    return {vocabulary.name: vocabulary for vocabulary in vocabularies}
