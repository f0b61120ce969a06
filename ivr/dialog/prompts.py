"""The sound files that prompts are made of: the shipped ones, a site's synthesised ones and a site's recordings."""

import hashlib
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
from ivr.config_file import Section, read_config
from ivr.dialog.line import Prompt
from ivr.errors import InputError
from ivr.settings import Settings
from ivr.vocabulary import Phrase, Vocabulary, family_of, load_vocabularies

SYNTHESISED = "prompts"
RECORDED = "recordings"
WORDS = "words/"
BRIEF = "_brief"
BUILT = "built.toml"
CALLING_FROM = "calling_from"
"""Names the organisation, so only a site can have its sound."""
LONGEST_CLIP_SECONDS = 25

_FIRST_LANGUAGE = "en"  # its shipped prompts define which ones a language needs
_FOR_AGENTS = (
    "hold",
    "verified",
    "verified_staff",
    "failed",
    "not_enrolled",
    "opted_out",
    "locked",
    "denied",
    "unfinished",
)
_OPTIONAL = (
    "call_back",
    "for_user",
    "not_you",
    "say_zero",
    "consent_listening",
    *(f"desk_{name}" for name in _FOR_AGENTS),
)
"""A site's own language may lack these, and then they are said in the first."""
_DISPENSABLE = (
    CALLING_FROM,
    "welcome",
    "one_minute",
    "two_minutes",
    "some_minutes",
    "halfway",
    "last_one",
    "first_pin",
)
"""And these are then left out."""
_SILENT_UNDER_PEAK_DB = 40
_BETWEEN_SENTENCES = np.zeros(8 * FRAME, np.float32)
_BETWEEN_ITEMS = np.zeros(4 * FRAME, np.float32)
_BETWEEN_WORDS = np.zeros(FRAME, np.float32)


class Built(Section):
    """What the clips in a folder were synthesised from."""

    voice: str = ""
    texts: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)

    @classmethod
    def of(cls, folder: Path) -> Self:
        return read_config(folder / BUILT, cls) if (folder / BUILT).exists() else cls()


class PromptBook:
    def __init__(self, clips: dict[str, dict[str, Samples]], texts: dict[str, dict[str, str]] | None = None) -> None:
        self._texts = texts or {}
        self.clips = clips
        """By language, then by name: "accepted", "words/seven"."""

    @classmethod
    def load(cls, data: Path | None = None) -> Self:
        paths: dict[str, dict[str, Path]] = {}
        texts: dict[str, dict[str, str]] = {}
        for folder in [shipped.PROMPTS, *([data / SYNTHESISED, data / RECORDED] if data else [])]:
            for language in sorted(folder.glob("[!.]*/")):
                if language.is_dir() and (found := clip_paths(language)):
                    paths.setdefault(language.name.lower(), {}).update(found)
                    built = Built.of(language).texts
                    said = {name: built.get(name) or _described(path, folder) for name, path in found.items()}
                    texts.setdefault(language.name.lower(), {}).update(said)
        clips = {language: {name: _read(path) for name, path in found.items()} for language, found in paths.items()}
        return cls(clips, texts)

    @property
    def languages(self) -> frozenset[str]:
        """Those in which a whole call can be held."""
        needed = set(_needed_sentences())
        return frozenset(language for language, clips in self.clips.items() if needed <= clips.keys())

    def text(self, language: str, sentences: Sequence[str]) -> str:
        """What these prompts say, or for a site's recording, which file it is."""
        borrowed = {name: text for name, text in self._texts.get(_FIRST_LANGUAGE, {}).items() if name in _OPTIONAL}
        texts = borrowed | self._texts.get(language, {})
        return " ".join(texts[name] for name in sentences if name in texts)

    def require(self, settings: Settings, vocabularies: dict[str, Vocabulary]) -> None:
        """Raise unless every access point can be served."""
        for name, point in settings.access_points.items():
            vocabulary = vocabularies[point.vocabulary]
            for language, needed in (
                (point.language or vocabulary.language, _needed_sentences()),
                *(
                    (each.language, [WORDS + word for word in each.words])
                    for each in family_of(vocabularies, vocabulary)
                ),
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
        rung: bool = False,
        words_in: str = "",
    ) -> Prompt:
        """These sentences, and then the cue: one more sentence, or a phrase to repeat.

        Before them all come who has `rung`, and the user number that the call is for. Prompts are made beforehand, so
        a user's name cannot be said. `words_in` is the phrase's language, if not that of the sentences.
        """
        clips = ChainMap(self.clips[language], {name: self.clips[_FIRST_LANGUAGE][name] for name in _OPTIONAL})
        parts: list[Samples] = []
        if rung and CALLING_FROM in clips:
            parts += [clips[CALLING_FROM], _BETWEEN_SENTENCES]
        if for_user:
            number = self._spoken(language, _in_words(for_user, language))
            parts += [clips["for_user"], _BETWEEN_ITEMS, *number, clips["not_you"], _BETWEEN_SENTENCES]
        for name in (each for each in sentences if each in clips or each not in _DISPENSABLE):
            parts += [clips[name + BRIEF if brief and name + BRIEF in clips else name], _BETWEEN_SENTENCES]
        if cue is None:
            return Prompt(np.concatenate(parts[:-1]))
        start = sum(map(len, parts))
        parts += [clips[cue]] if isinstance(cue, str) else list(self._spoken(words_in or language, cue))[:-1]
        return Prompt(np.concatenate(parts), start)

    def with_number(self, language: str, sentence: str, number: str) -> Prompt:
        digits = list(self._spoken(language, _in_words(number, language)))[:-1]
        return Prompt(np.concatenate([self.compose(language, [sentence]).samples, _BETWEEN_ITEMS, *digits]))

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
    """The shipped ones are in order."""
    return {each.language: each.words for each in load_vocabularies().values() if each.family == "digits"}


def _needed_sentences() -> list[str]:
    return [name for name in sentence_names() if name not in (*_OPTIONAL, *_DISPENSABLE)]


def _described(path: Path, folder: Path) -> str:
    try:
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(f"the prompt {path} cannot be read: {error.strerror}") from error
    return f"[{path.relative_to(folder.parent)}, SHA-256 {digest}]"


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
    sound = np.flatnonzero(levels > max(float(levels.max(initial=-100)) - _SILENT_UNDER_PEAK_DB, -70))
    return samples[sound[0] * FRAME : (sound[-1] + 1) * FRAME] if len(sound) else samples[:0]


def _read(path: Path) -> Samples:
    """The shipped clips do not change under a running process, so a reload need not decode them again."""
    return (_shipped_clip if path.is_relative_to(shipped.PROMPTS) else _clip)(path)


@cache
def _shipped_clip(path: Path) -> Samples:
    clip = _clip(path)
    clip.flags.writeable = False
    return clip


def _clip(path: Path) -> Samples:
    clip = trimmed(read_audio(path))
    if not len(clip):
        raise InputError(f"the prompt {path} is silent")
    if len(clip) > LONGEST_CLIP_SECONDS * RATE:
        raise InputError(f"the prompt {path} is longer than the limit of {LONGEST_CLIP_SECONDS} s")
    return clip
