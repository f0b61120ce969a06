"""Number words and their parts, and how many phonemes a word has."""

import re
from collections.abc import Iterable

# The phonemes of each canonical pronunciation, with a diphthong or an affricate as one.
_ENGLISH_UNITS = {"one": 3, "two": 2, "three": 3, "four": 3, "five": 3, "six": 4, "seven": 5, "eight": 2, "nine": 3}
_ENGLISH_TENS = {"twenty": 6, "thirty": 4, "forty": 5, "fifty": 5, "sixty": 6, "seventy": 7, "eighty": 3, "ninety": 5}
_GERMAN_UNITS = {"ein": 2, "zwei": 3, "drei": 3, "vier": 3, "fünf": 4, "sechs": 4, "sieben": 5, "acht": 3, "neun": 3}
_GERMAN_TENS = {
    "zwanzig": 7, "dreißig": 6, "vierzig": 6, "fünfzig": 7, "sechzig": 6, "siebzig": 6, "achtzig": 6, "neunzig": 6,
}  # fmt: skip
_OTHERS = {"zero": 4, "oh": 1, "null": 3, "eins": 3, "zwo": 3, "und": 3}
_PHONEMES = _ENGLISH_UNITS | _ENGLISH_TENS | _GERMAN_UNITS | _GERMAN_TENS | _OTHERS

_COMPOUND = re.compile(
    f"({'|'.join(_GERMAN_UNITS)})(und)({'|'.join(_GERMAN_TENS)})|({'|'.join(_ENGLISH_TENS)})({'|'.join(_ENGLISH_UNITS)})"
)
_ONE_SOUND = re.compile(r"sch|[cgkpst]h|ck|ng|[aeiouäöü]{2}|(\w)\1?")


def parts(words: Iterable[str]) -> tuple[str, ...]:
    """With "einundzwanzig" as ein, und, zwanzig. A manifest has already split "twenty-one" at its hyphen."""
    matches = ((word, _COMPOUND.fullmatch(word)) for word in words)
    return tuple(part for word, match in matches for part in (filter(None, match.groups()) if match else (word,)))


def phonemes(word: str) -> int:
    """For other than English and German numbers, an estimate from the spelling."""
    return _PHONEMES.get(word) or max(len(_ONE_SOUND.findall(word)), 1)
