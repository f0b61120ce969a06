"""Finds the caller's speech in what a line has delivered since a prompt began, among echo, tones and far talk."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft

from ivr.audio import RATE, Floats, Samples
from ivr.audio.conditioning import without_offset
from ivr.audio.frames import FRAME, FRAME_SECONDS, NOTHING_DB, Mask, frame_levels, frame_spectra, levels_of, stretches
from ivr.audio.quality import widened
from ivr.audio.talk import CLEAR_DB, FAR_DB, UNDER_PEAK_DB, ducked, faint_sounds, loud_frames, peak_level, words_above
from ivr.audio.tones import tone_frames

__all__ = ["FRAME", "FRAME_SECONDS", "Levels", "Speech", "Turn", "frame_levels"]

LONGEST_TURN_FRAMES = 90 * 50

_SHORTEST_SOUND = 3  # frames; anything shorter is a click
_SHORTEST_SPEECH = 6
_LONGEST_CLOSURE = 8
_MARGIN_FRAMES = 12  # kept on either side, for faint consonants and for measuring the noise
_TONE_FRAMES, _RINGING_FRAMES = 12, 75  # looked at again with each new frame
_FAINTEST_TONE_DB = -60.0

_NEAR_DB = -32.0  # until the caller has been heard: the peak of a quiet one, and more than that of most far talk
_TOO_EARLY = 10  # frames; a sound that begins this soon was not waiting for the prompt
_OPENING = 25  # frames
_LEAST_TALK, _LONGER_THAN_TWO_WORDS = 10, 70  # frames
_TALK_SWELLS_DB = 4.0
_UNDER_TALK_FRAMES = 2  # for which a word may go on unheard

_LONGEST_ECHO_FRAMES = 35
_ECHO_PROBE_FRAMES = 50
# In standard deviations. Past half a second, a caller who repeats a word at the prompt's pitch can reach the first.
_ECHO_PEAK, _LATE_ECHO_PEAK, _LATE_ECHO_FRAMES = 9.0, 14.0, 24
_ECHO_JITTER_FRAMES = 2
_ECHO_DECAY_DB = 0.55  # a frame: a corridor that rings for two seconds
_OVER_ECHO_DB = 8.0


@dataclass(frozen=True)
class Levels:
    """Peaks in dB, where they are known. What one turn shows of them helps with the next."""

    caller: float | None = None
    talk: float | None = None


@dataclass(frozen=True)
class Speech:
    """In frames since the prompt began."""

    start: int
    end: int
    voiced: int
    levels: Levels
    faint: bool
    """Far talk could be as loud."""
    prompted: bool
    """It began after the prompt."""

    @property
    def under_way(self) -> bool:
        """It was going on when the prompt began."""
        return self.start < _TOO_EARLY


class Turn:
    """One prompt and what came back, on one time axis.

    Each look at the turn judges all of it afresh, so what is learnt late (the noise, the caller's loudness, the echo)
    also corrects what came early.
    """

    def __init__(self, prompt: Samples, deaf_until: int = 0, earlier: Levels | None = None) -> None:
        self._prompt = prompt
        self._earlier = earlier or Levels()
        self._deaf_frames = deaf_until // FRAME
        self._buffer = np.zeros(len(prompt) + 8 * RATE, np.float32)
        self._length = 0
        self._levels = np.zeros(0, np.float32)
        self._tones = np.zeros(0, np.bool_)
        self._words: Mask | None = None
        """Where there is far talk, the frames that stand out from it."""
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
        levels = self._measure()
        loud = loud_frames(levels)
        if np.count_nonzero(loud) < _SHORTEST_SPEECH:
            return None
        loud &= (levels > self._echo_levels(loud) + _OVER_ECHO_DB) & ~self._tones
        if np.count_nonzero(loud[self._deaf_frames :]) < _SHORTEST_SPEECH:
            return None
        peak = peak_level(levels[self._deaf_frames :][loud[self._deaf_frames :]])
        talk = self._talk_level(loud, peak)
        known = max((level for level in (talk, self._earlier.talk) if level is not None), default=None)
        faint = peak <= self._near_level(loud, known)
        self._words = None if known is None or peak < known + CLEAR_DB else words_above(levels, known, peak)
        if self._words is not None:
            loud &= widened(self._words, _UNDER_TALK_FRAMES)
        loud[: self._deaf_frames] = False
        starts, ends = stretches(loud & (levels > peak - UNDER_PEAK_DB))
        lasting = ends - starts >= _SHORTEST_SOUND
        voiced = int((ends - starts)[lasting].sum())
        if voiced < _SHORTEST_SPEECH:
            return None
        # A brief sound counts if it may be the next word beginning, or the last consonant of "six" or "eight".
        counting = lasting | (ends == len(levels)) | (starts <= ends[lasting][-1] + _LONGEST_CLOSURE)
        start, end = int(starts[lasting][0]), int(ends[counting][-1])
        return Speech(start, end, voiced, Levels(peak, talk), faint, prompted=start * FRAME >= len(self._prompt))

    def answer(self, speech: Speech) -> Samples:
        """The speech with a margin. Gaps inside it are closed up: a late packet must not put a hole in a word."""
        first, last = max(0, speech.start - _MARGIN_FRAMES), min(len(self._levels), speech.end + _MARGIN_FRAMES)
        index = np.arange(first, last)
        kept = (self._levels[first:last] > NOTHING_DB + 1) | (index < speech.start) | (index >= speech.end)
        # The margin may hold too little of a tone for it to be known again.
        kept &= ~self._tones[first:last]
        samples = self._buffer[first * FRAME : last * FRAME].reshape(-1, FRAME)[kept].ravel()
        return samples if self._words is None else ducked(without_offset(samples), self._words[first:last][kept])

    def _measure(self) -> Floats:
        """Takes in the frames that have come since the last look."""
        known = len(self._levels)
        if self.frames > known:
            # Back to the start of a recent tone, since its dying away is only known by that.
            first = max(known - _TONE_FRAMES, 0)
            if self._tones[first:].any():
                first = max(known - _RINGING_FRAMES, 0)
            spectra = frame_spectra(self._buffer[first * FRAME : self._length])
            self._levels = np.concatenate([self._levels, levels_of(spectra[known - first :])])
            self._tones = np.concatenate([self._tones, np.zeros(self.frames - known, np.bool_)])
            if self._levels[max(known - 2, 0) :].max() > _FAINTEST_TONE_DB:
                self._tones[first:] |= tone_frames(spectra)
        return self._levels

    def _talk_level(self, loud: Mask, peak: float) -> float | None:
        """Of far talk in this turn. The less a sound could be the caller's by its time, the louder it may be."""
        levels, prompt, caller = self._levels, len(self._prompt) // FRAME, self._earlier.caller
        if caller is not None:
            peak = min(peak, caller + CLEAR_DB)  # A door that slams does not make the caller far.
        if np.count_nonzero(loud[:prompt]) >= _LEAST_TALK:
            talk = np.flatnonzero(faint_sounds(levels, loud, peak, CLEAR_DB)[:prompt])
            # Where there is a phrase to repeat, the caller may be speaking along, and begin with a weak word.
            if len(talk) and self._deaf_frames and (talk[0] >= self._deaf_frames or np.ptp(talk) < _OPENING):
                talk = np.flatnonzero(faint_sounds(levels, loud, peak)[:prompt])
            if len(talk) >= _LEAST_TALK:
                return peak_level(levels[talk])
        # A panel may mute its microphone while it plays the prompt.
        if caller is not None and np.count_nonzero(loud) >= _LONGER_THAN_TWO_WORDS:
            later = levels[faint_sounds(levels, loud, peak)]
            return peak_level(later) if len(later) >= _LONGER_THAN_TWO_WORDS else None
        return None

    def _near_level(self, loud: Mask, talk: float | None) -> float:
        """What a sound must reach to be surely the caller's."""
        levels, prompt, caller = self._levels, len(self._prompt) // FRAME, self._earlier.caller
        near = _NEAR_DB if caller is None else caller - FAR_DB
        if caller is None and np.count_nonzero(loud[:_TOO_EARLY]) >= _SHORTEST_SOUND:
            opening = peak_level(levels[:_OPENING][loud[:_OPENING]])
            near = max(near, opening + (FAR_DB if len(levels) <= prompt else CLEAR_DB))
        if len(during := levels[:prompt][loud[:prompt]]) >= _LEAST_TALK and (heard := peak_level(during)) <= near:
            near = max(near, heard + _TALK_SWELLS_DB)
        return near if talk is None else max(near, talk + CLEAR_DB)

    def _echo_levels(self, loud: Mask) -> Floats | float:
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
