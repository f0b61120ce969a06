"""Callers for tests of what a call does. How often each voice is refused is for the benchmarks, which use them all."""

import os

from ivr.sandbox import voices


def digit_voices(words, count):
    """The first passes with room to spare, so that no test hangs on a score near a threshold."""
    found = voices.digit_voices(words, 6 if os.environ.get(voices.SPEECH_VARIABLE) else count)
    return sorted(found, key=lambda voice: voice.name != "jackson")[:count]
