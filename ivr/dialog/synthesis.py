"""Turns the prompts' text into sound files, with Piper or espeak-ng."""

import io
import json
import re
import shutil
import subprocess
import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from ivr import shipped
from ivr.audio import RATE, Samples
from ivr.audio.files import decode_audio
from ivr.audio.frames import FRAME, frame_levels
from ivr.config_file import Section, read_config
from ivr.dialog.prompts import BRIEF, RECORDED, SYNTHESISED, WORDS, clip_paths, sentence_names, trimmed
from ivr.errors import InputError
from ivr.vocabulary import load_vocabularies

ESPEAK = "espeak:"
_PIPER_VOICES = "rhasspy/piper-voices"
_PIPER_PACE = 0.85  # its voices come from audiobooks, and callers hear these prompts every day
_SPEECH_DB = -20.0
_PAUSE_UNDER_PEAK_DB = 35
_LONGEST_PAUSE_FRAMES = 9  # a caller takes a longer pause for their turn to speak

Speaker = Callable[[str], Samples]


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

    def build(self, done: Callable[[], None] = lambda: None) -> None:
        speak = load_speaker(self.voice)
        (self.folder / WORDS).mkdir(parents=True, exist_ok=True)
        for name, text in self.texts.items():
            clip = polished(speak(text))
            if not len(clip):
                raise InputError(f'the voice {self.voice} has nothing to say for {name} = "{text}"')
            soundfile.write(self.folder / f"{name}.wav", clip, RATE, subtype="ULAW")
            done()


def plan(data: Path | None) -> list[Job]:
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
        if data:
            changed = {*own.prompts, *(WORDS + word.lower() for word in own.words)}
            same_voice = own.voice in (None, base.voice)
            ready = set(clip_paths(shipped.PROMPTS / language)) - changed if same_voice else set()
            ready |= set(clip_paths(data / RECORDED / language))
            texts = {name: text for name, text in texts.items() if name not in ready}
        if texts:
            jobs.append(Job(folder / language, own.voice or base.voice or ESPEAK + language, texts))
    return jobs


def _texts(path: Path | None) -> Texts:
    if not path or not path.exists():
        return Texts()
    texts = read_config(path, Texts)
    prompts = {name.lower(): text for name, text in texts.prompts.items()}
    known = sentence_names()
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


def load_speaker(voice: str) -> Speaker:
    """A voice is "espeak:NAME", the name of a published Piper voice, or the path of a Piper model."""
    if voice.startswith(ESPEAK):
        return lambda text: espeak(text, voice.removeprefix(ESPEAK), "-s", "150")
    try:
        from piper import PiperVoice, SynthesisConfig
    except ImportError as error:
        raise InputError(f'the voice {voice} needs Piper: install the "prompts" extra, or use "espeak:en"') from error

    model = Path(voice) if voice.endswith(".onnx") else _published_model(voice)
    try:
        piper = PiperVoice.load(model)
    except (OSError, json.JSONDecodeError) as error:
        raise InputError(f"the Piper voice {model} cannot be loaded: {error}") from error
    # Without noise, so that a rebuild gives the same sound.
    steady = SynthesisConfig(length_scale=_PIPER_PACE, noise_scale=0.0, noise_w_scale=0.0)

    def speak(text: str) -> Samples:
        file = io.BytesIO()
        with wave.open(file, "wb") as sound:
            sound.setparams((1, 2, piper.config.sample_rate, 0, "NONE", ""))
            for chunk in piper.synthesize(text, steady):
                sound.writeframes(chunk.audio_int16_bytes + bytes(piper.config.sample_rate // 4 * 2))
        return decode_audio(file.getvalue(), "Piper's output")

    return speak


def espeak(text: str, voice: str, *options: str, program: tuple[str, ...] = ("espeak-ng",)) -> Samples:
    if not shutil.which(program[0]):
        raise InputError("espeak-ng is not installed. On Debian and Ubuntu: sudo apt-get install espeak-ng")
    command = [*program, "--stdout", "--stdin", "-v", voice, *options]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode:
        raise InputError(f'espeak-ng has no voice "{voice}". `espeak-ng --voices` lists those that it has.')
    return decode_audio(done.stdout, "espeak-ng's output") if done.stdout else np.zeros(0, np.float32)


def _published_model(voice: str) -> Path:
    from huggingface_hub import hf_hub_download

    form = re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", voice)
    if not form:
        raise InputError(f'"{voice}" is not a voice. Examples: "en_US-ljspeech-medium", "espeak:fr", "my-voice.onnx"')
    locale, language, name, quality = form.groups()
    path = f"{language}/{locale}/{name}/{quality}/{voice}.onnx"
    try:
        hf_hub_download(_PIPER_VOICES, f"{path}.json")
        return Path(hf_hub_download(_PIPER_VOICES, path))
    except OSError as error:
        raise InputError(f"the Piper voice {voice} cannot be downloaded: {error}") from error
