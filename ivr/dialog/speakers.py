"""The synthesisers. One that is not installed is fetched."""

import io
import json
import re
import subprocess
import sys
import wave
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ivr.audio import Samples
from ivr.audio.files import decode_audio
from ivr.dialog.pico import Pico
from ivr.errors import InputError
from ivr.hub import hub
from ivr.packages import find_espeak, python_packages

ESPEAK, PICO = "espeak:", "pico:"
_PIPER_PACKAGES = ("piper-tts>=1.9,<2",)
"""The `prompts` extra. Piper is under the GPL, so it is not installed with Voicelatch."""
_PIPER_VOICES = "rhasspy/piper-voices"
_PIPER_PACE = 0.85  # its voices come from audiobooks, and callers hear these prompts every day

Speaker = Callable[[str], Samples]


def load_speaker(voice: str) -> Speaker:
    """A voice is "espeak:NAME", "pico:LOCALE", the name of a published Piper voice, or the path of a Piper model."""
    if voice.startswith(ESPEAK):
        return lambda text: espeak(text, voice.removeprefix(ESPEAK), "-s", "150")
    if voice.startswith(PICO):
        return Pico(voice.removeprefix(PICO)).speak
    if not find_spec("piper"):
        sys.path.append(str(python_packages(*_PIPER_PACKAGES)))
    from piper import PiperVoice, SynthesisConfig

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


def espeak(text: str, voice: str, *options: str) -> Samples:
    command = [*find_espeak(), "--stdout", "--stdin", "-v", voice, *options]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode:
        raise InputError(f'espeak-ng has no voice "{voice}". `espeak-ng --voices` lists those that it has.')
    return decode_audio(done.stdout, "espeak-ng's output") if done.stdout else np.zeros(0, np.float32)


def _published_model(voice: str) -> Path:
    form = re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", voice)
    if not form:
        raise InputError(
            f'"{voice}" is not a voice. Examples: "en_US-ljspeech-medium", "pico:it-IT", "espeak:nl", "my-voice.onnx"'
        )
    locale, language, name, quality = form.groups()
    path = f"{language}/{locale}/{name}/{quality}/{voice}.onnx"
    try:
        hub().hf_hub_download(_PIPER_VOICES, f"{path}.json")
        return Path(hub().hf_hub_download(_PIPER_VOICES, path))
    except OSError as error:
        raise InputError(f"the Piper voice {voice} cannot be downloaded: {error}") from error
