"""Turns the prompts' text into sound files."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import tomlkit

from ivr import shipped
from ivr.audio import RATE, Samples
from ivr.audio.frames import FRAME, frame_levels
from ivr.config_file import Section, read_config
from ivr.dialog.prompts import (
    BRIEF,
    BUILT,
    CALLING_FROM,
    LONGEST_CLIP_SECONDS,
    RECORDED,
    SYNTHESISED,
    WORDS,
    Built,
    clip_paths,
    sentence_names,
    trimmed,
)
from ivr.dialog.speakers import ESPEAK, load_speaker
from ivr.errors import InputError
from ivr.vocabulary import load_vocabularies

log = logging.getLogger(__name__)

ORGANISATION = "{organisation}"
_SPEECH_DB = -20.0
_PAUSE_UNDER_PEAK_DB = 35
_LONGEST_PAUSE_FRAMES = 9  # a caller takes a longer pause for their turn to speak


class Texts(Section):
    """One language's text file."""

    voice: str | None = None
    prompts: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    words: dict[str, str] = {}  # noqa: RUF012
    """Other spellings, for words that the voice says badly."""


@dataclass(frozen=True)
class Job:
    """The clips to make for one language."""

    folder: Path
    voice: str
    texts: dict[str, str]

    @property
    def outdated(self) -> list[str]:
        """The clips that are missing, or were made from another text or voice."""
        built, present = Built.of(self.folder), clip_paths(self.folder)
        same = built.texts if built.voice == self.voice else {}
        return [name for name, text in self.texts.items() if same.get(name) != text or name not in present]

    @property
    def dropped(self) -> list[str]:
        """Clips that were built from a text which the site has since taken back."""
        return [
            name for name in Built.of(self.folder).texts if name not in self.texts and name in clip_paths(self.folder)
        ]

    def build(self, done: Callable[[], None] = lambda: None) -> None:
        """Nothing is written unless every clip can be made."""
        clips, outdated = {}, self.outdated
        speak = load_speaker(self.voice) if outdated else None
        for name in outdated:
            assert speak
            clips[name] = clip = polished(speak(text := self.texts[name]))
            if not len(clip):
                raise InputError(f'the voice {self.voice} has nothing to say for {name} = "{text}"')
            if len(clip) > LONGEST_CLIP_SECONDS * RATE:
                raise InputError(f"the prompt {name} would be longer than the limit of {LONGEST_CLIP_SECONDS} s")
            done()
        (self.folder / WORDS).mkdir(parents=True, exist_ok=True)
        for name in self.dropped:
            clip_paths(self.folder)[name].unlink()
        for name, clip in clips.items():
            soundfile.write(self.folder / f"{name}.wav", clip, RATE, subtype="ULAW")
        (self.folder / BUILT).write_text(tomlkit.dumps({"voice": self.voice, "texts": self.texts}), "utf-8")


def plan(data: Path | None, organisation: str | None = None) -> list[Job]:
    """What a site needs beyond the shipped sounds and its own recordings. With no data folder, the shipped sounds."""
    folder = data / SYNTHESISED if data else shipped.PROMPTS
    vocabularies = load_vocabularies(data).values()
    files = {path.stem.lower(): path for path in folder.glob("[!.]*.[tT][oO][mM][lL]")}
    jobs = []
    for language in sorted({*files, *(vocabulary.language for vocabulary in vocabularies)}):
        own, base = _texts(files.get(language)), _texts(shipped.PROMPTS / f"{language}.toml")
        spellings = {word.lower(): text for word, text in (base.words | own.words).items()}
        words = {word for vocabulary in vocabularies if vocabulary.language == language for word in vocabulary.words}
        texts = base.prompts | own.prompts | {WORDS + word: spellings.get(word, f"{word}.") for word in sorted(words)}
        naming = {name for name, text in texts.items() if ORGANISATION in text}
        if not organisation and (needy := naming & own.prompts.keys() - {CALLING_FROM}):
            raise InputError(
                f"{files[language]}: {min(needy)} has {ORGANISATION}, but the settings name no organisation."
            )
        texts = {
            name: text.replace(ORGANISATION, organisation or "")
            for name, text in texts.items()
            if organisation or name not in naming
        }
        if data:
            changed = {*own.prompts, *(WORDS + word.lower() for word in own.words)}
            same_voice = own.voice in (None, base.voice)
            ready = set(clip_paths(shipped.PROMPTS / language)) - changed if same_voice else set()
            ready |= set(clip_paths(data / RECORDED / language))
            texts = {name: text for name, text in texts.items() if name not in ready}
        if texts or Built.of(folder / language).texts:
            jobs.append(Job(folder / language, own.voice or base.voice or ESPEAK + language, texts))
    return jobs


def name_organisation(data: Path, organisation: str | None) -> None:
    """At a start, so that the setting is all it takes. Calls work without the name, so a failure is only logged."""
    try:
        jobs = plan(data, organisation)
    except InputError as error:
        log.warning("The site's prompts cannot be built: %s", error)
        return
    for job in jobs:
        if CALLING_FROM in (*job.outdated, *job.dropped):
            try:
                job.build()
            except (InputError, OSError) as error:
                log.warning('Calls in "%s" cannot name the organisation: %s', job.folder.name, error)


def _texts(path: Path | None) -> Texts:
    if not path or not path.exists():
        return Texts()
    texts = read_config(path, Texts)
    prompts = {name.lower(): text for name, text in texts.prompts.items()}
    known = [*sentence_names(), CALLING_FROM]
    for name in prompts:
        if path.parent != shipped.PROMPTS and name.removesuffix(BRIEF) not in known:
            raise InputError(
                f'{path}: there is no prompt named "{name}". {shipped.PROMPTS / "en.toml"} lists them all.'
            )
    return texts.model_copy(update={"prompts": prompts})


def polished(samples: Samples) -> Samples:
    """Trimmed, at the level of telephone speech, and with no long pause inside."""
    clip = trimmed(samples)
    if not len(clip):
        return clip
    levels = frame_levels(clip)
    index = np.arange(len(levels))
    sound = levels > levels.max() - _PAUSE_UNDER_PEAK_DB
    into_pause = index - np.maximum.accumulate(np.where(sound, index, 0))
    clip = clip.reshape(-1, FRAME)[into_pause <= _LONGEST_PAUSE_FRAMES].ravel()
    level = 10 * np.log10(np.mean(10 ** (levels[sound] / 10)))
    return clip * np.float32(min(10 ** ((_SPEECH_DB - level) / 20), 0.9 / np.abs(clip).max()))
