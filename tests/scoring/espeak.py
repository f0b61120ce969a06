"""Synthesised takes that differ from one another as a person's do, for tests that need no corpus."""

import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
import soxr

from ivr.audio import RATE
from ivr.audio.files import decode_audio


@cache
def _synthesised(text, voice):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")
    wav = subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "--stdout", text], capture_output=True, check=True)
    return np.trim_zeros(decode_audio(wav.stdout, "espeak.wav").round(4)) * np.float32(0.5)


def say(text, take=0, voice="en-us"):
    """`text` with 200 ms of a quiet line on each side. Takes 0 to 4 differ in pitch and pace."""
    speech = soxr.resample(_synthesised(text, voice), RATE, RATE * (1, 0.965, 1.035, 0.982, 1.018)[take])
    samples = np.pad(speech, RATE // 5)
    return samples + np.random.default_rng([take, *text.encode()]).standard_normal(len(samples), np.float32) / 2000
