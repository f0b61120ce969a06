"""Finds the caller's speech in what a line has delivered since a prompt began, and tells it from the prompt's echo."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from ivr.audio import RATE, Floats, Samples
from ivr.audio.frames import FRAME, FRAME_SECONDS, NOTHING_DB, frame_levels

__all__ = ["FRAME", "FRAME_SECONDS", "Speech", "Turn", "frame_levels"]

LONGEST_TURN_FRAMES = 90 * 50

_QUIETEST_SPEECH_DB = -60.0
_OVER_NOISE_DB = 9.0
_UNDER_PEAK_DB = 30.0  # anything fainter beside the caller is breath, reverberation or somebody else
_RECENT_FRAMES = 75  # noise that has lasted this long is background, even if it began after the prompt
_SHORTEST_SOUND = 3  # frames; anything shorter is a click
_SHORTEST_SPEECH = 6
_LONGEST_CLOSURE = 8
_MARGIN_FRAMES = 12  # kept on either side, for faint consonants and for measuring the noise

_LONGEST_ECHO_FRAMES = 35
_ECHO_PROBE_FRAMES = 50
# In standard deviations. Past half a second, a caller who repeats a word at the prompt's pitch can reach the first.
_ECHO_PEAK, _LATE_ECHO_PEAK, _LATE_ECHO_FRAMES = 9.0, 14.0, 24
_ECHO_JITTER_FRAMES = 2
_ECHO_DECAY_DB = 0.55  # a frame: a corridor that rings for two seconds
_OVER_ECHO_DB = 8.0


@dataclass(frozen=True)
class Speech:
    """In frames since the prompt began."""

    start: int
    end: int
    voiced: int


class Turn:
    """One prompt and what came back, on one time axis.

    Each look at the turn judges all of it afresh, so what is learnt late (the noise, the caller's loudness, the echo)
    also corrects what came early.
    """

    def __init__(self, prompt: Samples, deaf_until: int = 0) -> None:
        self._prompt = prompt
        self._deaf_frames = deaf_until // FRAME
        self._buffer = np.zeros(len(prompt) + 8 * RATE, np.float32)
        self._length = 0
        self._levels = np.zeros(0, np.float32)
        self._echo_delay: int | None = None
        self._echo_sought_until = 0

    @property
    def frames(self) -> int:
        return self._length // FRAME

    def add(self, samples: Samples) -> None:
        samples = samples[: LONGEST_TURN_FRAMES * FRAME - self._length]
        end = self._length + len(samples)
        if end > len(self._buffer):
            self._buffer = np.pad(self._buffer, (0, end))
        self._buffer[self._length : end] = samples
        self._length = end

    def skip_to(self, frames: int) -> None:
        """The line has sent nothing up to here, as phones with silence suppression do."""
        self.add(np.zeros(max(0, frames - self.frames) * FRAME, np.float32))

    def cut_prompt(self) -> None:
        """The prompt has been stopped, so the rest of it cannot come back."""
        self._prompt = self._prompt[: self._length]

    def speech(self) -> Speech | None:
        fresh = frame_levels(self._buffer[len(self._levels) * FRAME : self._length])
        levels = self._levels = np.concatenate([self._levels, fresh])
        loud = levels > max(_QUIETEST_SPEECH_DB, _noise_level(levels) + _OVER_NOISE_DB)
        if np.count_nonzero(loud) < _SHORTEST_SPEECH:
            return None
        loud &= levels > self._echo_levels(loud) + _OVER_ECHO_DB
        loud[: self._deaf_frames] = False
        if np.count_nonzero(loud) < _SHORTEST_SPEECH:
            return None
        peak = np.sort(levels[loud])[-_SHORTEST_SOUND]
        sounds = np.flatnonzero(np.diff(loud & (levels > peak - _UNDER_PEAK_DB), prepend=False, append=False))
        starts, ends = sounds[0::2], sounds[1::2]
        lasting = ends - starts >= _SHORTEST_SOUND
        voiced = int((ends - starts)[lasting].sum())
        if voiced < _SHORTEST_SPEECH:
            return None
        # A brief sound counts if it may be the next word beginning, or the last consonant of "six" or "eight".
        counting = lasting | (ends == len(levels)) | (starts <= ends[lasting][-1] + _LONGEST_CLOSURE)
        return Speech(int(starts[lasting][0]), int(ends[counting][-1]), voiced)

    def answer(self, speech: Speech) -> Samples:
        """The speech with a margin. Gaps inside it are closed up: a late packet must not put a hole in a word."""
        first, last = max(0, speech.start - _MARGIN_FRAMES), min(len(self._levels), speech.end + _MARGIN_FRAMES)
        index = np.arange(first, last)
        kept = (self._levels[first:last] > NOTHING_DB + 1) | (index < speech.start) | (index >= speech.end)
        return self._buffer[first * FRAME : last * FRAME].reshape(-1, FRAME)[kept].ravel()

    def _echo_levels(self, loud: NDArray[np.bool_]) -> Floats | float:
        """How loud the prompt's echo is expected to be in each frame."""
        suspect = np.flatnonzero(loud[: len(self._prompt) // FRAME + _LONGEST_ECHO_FRAMES])
        if self._echo_delay is None and len(suspect) and suspect[-1] >= self._echo_sought_until:
            self._echo_sought_until = int(suspect[-1]) + 1
            self._echo_delay = _echo_delay(self._prompt, self._buffer, self._echo_sought_until)
        if self._echo_delay is None:
            return NOTHING_DB

        count, reach = len(loud), _ECHO_JITTER_FRAMES
        sent = np.pad(frame_levels(self._prompt), (self._echo_delay + reach, count + reach), constant_values=NOTHING_DB)
        strong = sent[reach : reach + count] > sent[: reach + count].max() - 10
        if not strong.any():
            return NOTHING_DB
        # The lower quartile, because the caller may be speaking over the rest.
        gain = np.percentile((self._levels - sent[reach : reach + count])[strong], 25)
        smeared = np.lib.stride_tricks.sliding_window_view(sent, 2 * reach + 1)[:count].max(axis=1)
        slope = _ECHO_DECAY_DB * np.arange(count)
        return np.asarray(np.maximum.accumulate(smeared + slope) - slope + gain, np.float32)


def _noise_level(levels: Floats) -> float:
    sent = levels[levels > NOTHING_DB + 1]
    if not len(sent):
        return NOTHING_DB
    tenth = len(sent) // 10
    return float(max(np.partition(sent, tenth)[tenth], levels[-_RECENT_FRAMES:].min()))


def _echo_delay(prompt: Samples, heard: Samples, until_frame: int) -> int | None:
    """In frames, if the second before `until_frame` holds the prompt. Cross-correlation with the phase transform."""
    end, longest = until_frame * FRAME, _LONGEST_ECHO_FRAMES * FRAME
    start = max(0, end - _ECHO_PROBE_FRAMES * FRAME)
    sent = np.concatenate([np.zeros(max(longest - start, 0), np.float32), prompt[max(start - longest, 0) : end]])
    if not sent.any():
        return None
    size = 2**14
    cross = scipy.fft.rfft(sent, size) * scipy.fft.rfft(heard[start:end] * _taper(end - start), size).conj()
    magnitude = np.abs(cross)
    # The floor keeps empty bands, which hold only rounding noise, from being raised to full weight.
    whitened = scipy.fft.irfft(cross * (1 / (magnitude + (0.01 * magnitude.mean() + 1e-12))), size)
    by_delay = np.abs(whitened[longest::-1])
    best = int(by_delay.argmax())
    around = by_delay[max(0, best - 8 * FRAME) : best + 8 * FRAME]
    needed = _LATE_ECHO_PEAK if best > _LATE_ECHO_FRAMES * FRAME else _ECHO_PEAK
    return round(best / FRAME) if by_delay[best] > needed * np.sqrt(np.mean(around**2)) else None


@cache
def _taper(length: int) -> Floats:
    return (np.hanning(length) ** 0.2).astype(np.float32)
