"""The sound files that prompts are made of: the shipped ones, a site's synthesised ones and a site's recordings."""

import unicodedata
from collections import ChainMap
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from ivr import shipped
from ivr.audio import RATE, Samples
from ivr.audio.files import read_audio
from ivr.audio.frames import FRAME, frame_levels
from ivr.dialog.line import Prompt
from ivr.errors import InputError
from ivr.settings import Settings
from ivr.vocabulary import Phrase, Vocabulary, load_vocabularies

SYNTHESISED = "prompts"
RECORDED = "recordings"
WORDS = "words/"
BRIEF = "_brief"
LONGEST_CLIP_SECONDS = 25

_FIRST_LANGUAGE = "en"  # its shipped prompts define which ones a language needs
_OPTIONAL = ("call_back", "for_user", "not_you", "say_zero")
"""A site's own language may lack these, and then they are said in the first."""
_DIGITS = {"en": "digits", "de": "german-digits"}
"""The shipped vocabularies whose words are the digits, in order."""
_SILENT_UNDER_PEAK_DB = 40
_BETWEEN_SENTENCES = np.zeros(8 * FRAME, np.float32)
_BETWEEN_ITEMS = np.zeros(4 * FRAME, np.float32)
_BETWEEN_WORDS = np.zeros(FRAME, np.float32)


class PromptBook:
    def __init__(self, clips: dict[str, dict[str, Samples]]) -> None:
        self.clips = clips
        """By language, then by name: "accepted", "words/seven"."""

    @classmethod
    def load(cls, data: Path | None = None) -> Self:
        paths: dict[str, dict[str, Path]] = {}
        for folder in [shipped.PROMPTS, *([data / SYNTHESISED, data / RECORDED] if data else [])]:
            for language in sorted(folder.glob("[!.]*/")):
                if language.is_dir() and (found := clip_paths(language)):
                    paths.setdefault(language.name.lower(), {}).update(found)
        return cls({language: {name: _read(path) for name, path in found.items()} for language, found in paths.items()})

    def require(self, settings: Settings, vocabularies: dict[str, Vocabulary]) -> None:
        """Raise unless every access point can be served."""
        for name, point in settings.access_points.items():
            vocabulary = vocabularies[point.vocabulary]
            for language, needed in (
                (point.language or vocabulary.language, [each for each in sentence_names() if each not in _OPTIONAL]),
                (vocabulary.language, [WORDS + word for word in vocabulary.words]),
            ):
                if missing := [clip for clip in needed if clip not in self.clips.get(language, {})]:
                    listed = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if len(missing) > 5 else "")
                    raise InputError(
                        f'access point "{name}" has no sound in "{language}" for {listed}. '
                        f"Run `voicelatch prompts build`, or put recordings in the data folder's {RECORDED}/."
                    )

    def compose(
        self,
        language: str,
        sentences: Sequence[str],
        cue: str | Phrase | None = None,
        *,
        brief: bool = False,
        for_user: str = "",
    ) -> Prompt:
        """These sentences, and then the cue: one more sentence, or a phrase to repeat.

        Before them all, the user number that the call is for. Prompts are made beforehand, so a name cannot be said.
        """
        clips = ChainMap(self.clips[language], {name: self.clips[_FIRST_LANGUAGE][name] for name in _OPTIONAL})
        parts: list[Samples] = []
        if for_user:
            number = self._spoken(language, _in_words(for_user, language))
            parts += [clips["for_user"], _BETWEEN_ITEMS, *number, clips["not_you"], _BETWEEN_SENTENCES]
        for name in sentences:
            parts += [clips[name + BRIEF if brief and name + BRIEF in clips else name], _BETWEEN_SENTENCES]
        if cue is None:
            return Prompt(np.concatenate(parts[:-1]))
        start = sum(map(len, parts))
        parts += [clips[cue]] if isinstance(cue, str) else list(self._spoken(language, cue))[:-1]
        return Prompt(np.concatenate(parts), start)

    def _spoken(self, language: str, phrase: Phrase) -> Iterator[Samples]:
        # An access point may give its instructions in one language and take its words from another.
        for clips in (self.clips[language], *self.clips.values()):
            if all(WORDS + word in clips for word in phrase.words):
                break
        else:
            raise InputError(f'there is no sound for "{phrase}". Run `voicelatch prompts build`.')
        for item in phrase.items:
            for place, word in enumerate(item, 1):
                yield clips[WORDS + word]
                yield _BETWEEN_ITEMS if place == len(item) else _BETWEEN_WORDS


def _in_words(number: str, language: str) -> Phrase:
    words = _digit_words().get(language, _digit_words()[_FIRST_LANGUAGE])
    return Phrase(tuple((words[int(digit)],) for digit in number))


@cache
def _digit_words() -> dict[str, tuple[str, ...]]:
    vocabularies = load_vocabularies()
    return {language: vocabularies[name].words for language, name in _DIGITS.items()}


def sentence_names() -> list[str]:
    """The prompts that a language has."""
    names = clip_paths(shipped.PROMPTS / _FIRST_LANGUAGE)
    return [name for name in names if not name.startswith(WORDS) and not name.endswith(BRIEF)]


def clip_paths(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for prefix in ("", WORDS):
        for path in sorted((folder / prefix).glob("[!.]*.*")):
            if path.suffix.lower() in (".txt", ".md", ".toml", ".db", ".ini"):
                continue
            name = prefix + unicodedata.normalize("NFC", path.stem).lower()
            if found.setdefault(name, path) != path:
                raise InputError(f"{found[name]} and {path} are the same prompt. Keep one of them.")
    return found


def trimmed(samples: Samples) -> Samples:
    """Whole frames, without the silence before and after. Empty if there is only silence."""
    levels = frame_levels(samples)
    sound = np.flatnonzero(levels > max(levels.max(initial=-100) - _SILENT_UNDER_PEAK_DB, -70))
    return samples[sound[0] * FRAME : (sound[-1] + 1) * FRAME] if len(sound) else samples[:0]


def _read(path: Path) -> Samples:
    clip = trimmed(read_audio(path))
    if not len(clip):
        raise InputError(f"the prompt {path} is silent")
    if len(clip) > LONGEST_CLIP_SECONDS * RATE:
        raise InputError(f"the prompt {path} is longer than the limit of {LONGEST_CLIP_SECONDS} s")
    return clip
