"""Voices for simulated callers: real recordings where VOICELATCH_SPEECH names the corpora, else synthesised ones."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import soxr

from ivr.audio import RATE, Samples
from ivr.audio.frames import FRAME
from ivr.dialog.prompts import trimmed
from ivr.dialog.speakers import espeak
from ivr.training.manifest import read_manifest

SPEECH_VARIABLE = "VOICELATCH_SPEECH"

_PEAK = 0.35
_SYNTHESISED_TAKES = 12
# espeak-ng's variant, its pitch, and a stretch of the spectrum, which stands for the size of the speaker.
_SPEAKERS = {"tenor": ("m3", 45, 1.0), "soprano": ("f2", 60, 1.06), "bass": ("m1", 25, 0.92), "alto": ("f4", 40, 1.0)}
_WAVER, _WAVER_SAMPLES = 0.06, 400
_INTONATIONS = ".?,!"
_ACCENTS = {"en": "en-us"}


class CallerVoice:
    """Never says a word in the same way twice until its takes run out, since that would be a replay."""

    def __init__(self, name: str, takes: dict[str, list[Samples]], id_word: str) -> None:
        self.name = name
        self.takes = takes
        self.id_word = id_word
        self.used: Counter[str] = Counter()
        self._id_words_said = 0

    def say(self, word: str) -> Samples:
        self.used[word] += 1
        return self.takes[word][(self.used[word] - 1) % len(self.takes[word])]

    def say_id_word(self) -> Samples:
        """From the last take backwards, in case the ID word is also in the vocabulary."""
        self._id_words_said += 1
        return self.takes[self.id_word][-self._id_words_said % len(self.takes[self.id_word])]


def recorded_voices(manifest: Path) -> list[CallerVoice]:
    """The speakers of a manifest of single words. Each takes their longest word as their ID word."""
    takes: dict[str, dict[str, list[Samples]]] = defaultdict(lambda: defaultdict(list))
    for clip in read_manifest(manifest):
        takes[clip.speaker][clip.words[0]].append(trimmed(clip.samples))
    voices = []
    for speaker, words in takes.items():
        gain = np.float32(_PEAK / np.median([np.abs(take).max() for word in words.values() for take in word]))
        levelled = {word: [take * min(gain, 0.9 / np.abs(take).max()) for take in said] for word, said in words.items()}
        lengths = {word: float(np.median([len(take) for take in said])) for word, said in words.items()}
        voices.append(CallerVoice(speaker, levelled, max(lengths, key=lengths.__getitem__)))
    return voices


def synthesised_voices(words: Iterable[str], language: str, count: int) -> list[CallerVoice]:
    id_words = ("Alexander", "Monika", "Sebastian", "Julia")
    return [
        CallerVoice(name, _synthesise([*words, id_word], language, name), id_word)
        for name, id_word in list(zip(_SPEAKERS, id_words, strict=True))[:count]
    ]


def digit_voices(words: Sequence[str], count: int) -> list[CallerVoice]:
    """English digits, from the best source that there is."""
    if folder := os.environ.get(SPEECH_VARIABLE):
        return recorded_voices(Path(folder, "callers.csv"))[:count]
    return synthesised_voices(words, "en", count)


def wavering(take: Samples, rng: np.random.Generator) -> Samples:
    """A synthesiser's takes are altered copies of one another. A person's take a new course each time."""
    turns = np.arange(-rng.integers(_WAVER_SAMPLES), len(take) + _WAVER_SAMPLES, _WAVER_SAMPLES)
    places = np.cumsum(np.interp(np.arange(len(take)), turns, 1 + rng.uniform(-_WAVER, _WAVER, len(turns))))
    fine = soxr.resample(take, RATE, 8 * RATE)
    return np.asarray(np.interp(8 * places, np.arange(len(fine)), fine, right=0), np.float32)


def _synthesise(words: list[str], language: str, speaker: str) -> dict[str, list[Samples]]:
    variant, pitch, stretch = _SPEAKERS[speaker]
    voice = f"{_ACCENTS.get(language, language)}+{variant}"
    # A word that is listed several times gets that many times the takes, each time with another intonation.
    marked = [word + _INTONATIONS[words[:index].count(word)] for index, word in enumerate(words)]
    text = '<break time="900ms"/>'.join(marked)
    takes: dict[str, list[Samples]] = {word: [] for word in words}
    rng = np.random.default_rng(pitch)
    for take in range(_SYNTHESISED_TAKES):
        # Far enough apart in pitch to be no copies of each other, and in an order that spreads every three.
        step = take * 5 % _SYNTHESISED_TAKES - _SYNTHESISED_TAKES // 2
        options = ("-m", "-p", str(pitch + 3 * step), "-s", str(150 + take * 7 % 30))
        sound = soxr.resample(espeak(text, voice, *options), RATE * stretch, RATE)
        sound *= np.float32(_PEAK / np.abs(sound).max())
        loud = np.flatnonzero(np.abs(sound) > 0.01)
        pauses = np.flatnonzero(np.diff(loud) > 25 * FRAME)
        for word, part in zip(words, np.split(sound, (loud[pauses] + loud[pauses + 1]) // 2), strict=True):
            takes[word].append(wavering(trimmed(part), rng))
    return takes
