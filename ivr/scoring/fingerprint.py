"""Recognising a copy of audio that was heard before, whole or spliced, even through a room and a codec.

A speaker can repeat a word's sounds and timing closely, but not the pitch of every harmonic to within a few hertz.
A fingerprint keeps how far the phase of each strong harmonic turns in 96 ms. A room or a handset shifts the phase at
both ends of that stretch alike, so a copy keeps the turns, and a fresh utterance does not.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.fft
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ivr.audio import Floats, Indices, Samples
from ivr.audio.compiled import kernel
from ivr.audio.features import power_of, tapered_frames
from ivr.errors import InputError
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.alteration import Contours, Weights
from ivr.scoring.checks.contour import NO_CONTOUR, Contour, FreshContour, contour

type Bits = NDArray[np.uint64]


# Stored fingerprints depend on this group: a change to any of it needs a new format number.
_FORMAT, _WITHOUT_CONTOUR = b"VLF\x02", b"VLF\x01"
_LENGTH_BYTES = 4
_WINDOW = 1024  # Longer than most of a room's echo, which then acts as a plain gain and shift in each bin.
_HOP = 256
_TURN_FRAMES = 3
_FIRST_BIN, _BINS = 42, 256  # 330 to 2,330 Hz, where every line and codec keeps the harmonics.
_TAPER = (np.hanning(_WINDOW) ** 0.7).astype(np.float32)
_NOISE_MARGIN = 3.0
_DYNAMIC_RANGE = 1.2e-4
_ECHO = 0.3  # A bin that was louder a moment ago may now hold only the room's echo of that.
_STEADY_FRAMES = 3  # A turn that stays the same this far to each side is a hum or a level pitch: anybody's.
_LEAST_TURN = 0.15
_WORDS = 2 * _BINS // 64

_FEW_BITS = 30  # Added to each frame's count, so that a chance agreement of a few bits counts for little.
_FRAME_COST = 0.045  # The likeness of two frames, at most 1, must pass this to add to a stretch.
_SPLICE_COST = 0.22
_TRIPLET_FRAMES = 45  # In a longer answer a splice costs more in proportion, or chance agreements would add up.
_ENROLMENT_FRAMES = 600
_CHANCE_A_DOUBLING = 0.15  # The more was heard beyond an enrolment, the closer a fresh answer comes to some of it.
_SCALE = 10.0
_LOW_WORDS, _LOW_FEW_BITS = 2, 20  # Up to 830 Hz, where speech is strongest.
_IN_DOUBT = (6.0, 36.0)  # Likenesses that both a poor copy and a close repetition reach.
_LEAST_ROWS = 40  # A shorter contour says too little to clear an answer.
_MOST_ALTERATION = (-15.0, 10.0)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """It has no loudness, spectral envelope or absolute phase, so it is not audio.

    `bits` is (frames, 2, words): which parts of each bin's turn are clear, then which of those are positive.
    """

    bits: Bits
    contour: Contour
    """For copies whose speed, pitch or tempo was changed."""

    def to_bytes(self) -> bytes:
        bits, columns = self.bits.astype("<u8").tobytes(), self.contour.to_bytes()
        return _FORMAT + zlib.compress(len(bits).to_bytes(_LENGTH_BYTES, "little") + bits + columns, 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Fingerprint:
        if not data.startswith((_FORMAT, _WITHOUT_CONTOUR)):
            raise InputError("a stored fingerprint is damaged, or comes from a newer release")
        try:
            body, rest = zlib.decompress(data[len(_FORMAT) :]), NO_CONTOUR
            if data.startswith(_FORMAT):
                end = _LENGTH_BYTES + int.from_bytes(body[:_LENGTH_BYTES], "little")
                body, rest = body[_LENGTH_BYTES:end], Contour.from_bytes(body[end:])
            return cls(np.frombuffer(body, "<u8").reshape(-1, 2, _WORDS).astype(np.uint64), rest)
        except (zlib.error, ValueError) as error:
            raise InputError("a stored fingerprint is damaged") from error


@dataclass(frozen=True)
class Splice:
    """The best way to explain an answer as a few stretches of earlier audio, each at its original speed."""

    likeness: float
    low_agreement: float
    """A line hides some of a copy's harmonics, but the low ones that remain agree almost wholly."""
    coverage: float
    """The share of the answer that the stretches explain."""


class History:
    """All that one user was heard to say, laid out once for any number of comparisons."""

    def __init__(self, fingerprints: Sequence[Fingerprint]) -> None:
        bits = np.concatenate([np.empty((0, 2, _WORDS), np.uint64), *(each.bits for each in fingerprints)])
        self._bits = np.ascontiguousarray(bits.transpose(1, 2, 0))
        self._weights = _weights(bits)
        self._chance = 1 + _CHANCE_A_DOUBLING * math.log2(max(len(bits) / _ENROLMENT_FRAMES, 1))
        self._contours = [Contour(each.contour.rows) for each in fingerprints]

    @cached_property
    def contours(self) -> Contours:
        return Contours(self._contours)

    def splice(self, answer: Fingerprint) -> Splice:
        length = max(int(answer.bits.any(axis=(1, 2)).sum()) / _TRIPLET_FRAMES, 1)
        cost, weights = _SPLICE_COST * length * self._chance, _weights(answer.bits)
        total, places = _best_splice(answer.bits, weights, self._bits, self._weights, cost)
        laid, fullness = places >= 0, 1 - _FEW_BITS * weights**2
        new, old = answer.bits[laid, :, :_LOW_WORDS].T, self._bits[:, :_LOW_WORDS, places[laid]]
        both = new[:, 0] & old[0]
        clear, opposed = (int(np.bitwise_count(each).sum()) for each in (both, both & (new[:, 1] ^ old[1])))
        agreement = (clear - 2 * opposed) / (clear + _LOW_FEW_BITS)
        coverage = float(fullness[laid].sum()) / max(float(fullness.sum()), 1)
        return Splice(_SCALE / self._chance * total, agreement, coverage)

    def signs_in_doubt(self, answer: Fingerprint, splice: Splice) -> tuple[float, ...] | None:
        """What tells a poor copy from a close repetition, or from the same machine in the background.

        None where the likeness has to decide alone: it is clear, or the contours are missing or too short.
        """
        in_doubt = _IN_DOUBT[0] < splice.likeness < _IN_DOUBT[1] and all(len(each.rows) for each in self._contours)
        if not (in_doubt and isinstance(answer.contour, FreshContour) and len(answer.contour.rows) >= _LEAST_ROWS):
            return None
        if (overlay := self.contours.best_overlay(answer.contour)) is None:
            return None
        alteration = float(np.clip(overlay.likeness, *_MOST_ALTERATION))
        of_phases = math.log(splice.likeness), splice.low_agreement, splice.coverage
        return 1, *of_phases, alteration, overlay.pitch_agreement, overlay.pitch_shift


def fingerprint(samples: Samples) -> Fingerprint:
    lead = (_WINDOW + _TURN_FRAMES * _HOP) // 2
    padded = np.zeros(len(samples) + 2 * lead, np.float32)
    padded[lead:-lead] = samples
    frames = tapered_frames(padded, _TAPER, _HOP, _WINDOW)
    spectra = np.ascontiguousarray(scipy.fft.rfft(frames, overwrite_x=True)[:, _FIRST_BIN : _FIRST_BIN + _BINS])
    power = power_of(spectra)
    noise = np.sort(power, axis=0)[len(power) // 4]
    floor = _NOISE_MARGIN * noise + (_DYNAMIC_RANGE * power.max() + np.finfo(np.float32).tiny)
    flags = _turn_flags(spectra, power, floor)
    bits = np.packbits(flags, axis=2).view("<u8").astype(np.uint64)
    used = np.flatnonzero(bits.any(axis=(1, 2)))
    return Fingerprint(bits[used[0] : used[-1] + 1] if len(used) else bits[:0], contour(samples))


def is_outdated(stored: bytes) -> bool:
    return stored.startswith(_WITHOUT_CONTOUR)


def is_replay(answer: Fingerprint, heard_before: History | Sequence[Fingerprint]) -> bool:
    history = heard_before if isinstance(heard_before, History) else History(heard_before)
    splice = history.splice(answer)
    if signs := history.signs_in_doubt(answer, splice):
        return bool(np.dot(signs, Weights.shipped().in_doubt) > 0)
    return splice.likeness > bundle().replay_above


def is_altered_replay(answer: Fingerprint, history: History) -> bool:
    overlay = history.contours.best_overlay(answer.contour) if isinstance(answer.contour, FreshContour) else None
    return overlay is not None and overlay.likeness > 0


def _weights(bits: Bits) -> Floats:
    counts = np.bitwise_count(bits[:, 0]).sum(axis=1, dtype=np.float32)
    return np.asarray(1 / np.sqrt(counts + np.float32(_FEW_BITS)), np.float32)


@kernel
def _turn_flags(spectra: NDArray[np.complex64], power: Floats, floor: Floats) -> NDArray[np.bool_]:
    """(frames, 2, 2 * bins): whether the real and imaginary part of each turn is clear, and whether it is positive."""
    # Each bin's phase, with a length near 1 where direct speech rules it and near 0 where noise or echo does.
    real, imaginary = np.empty(power.shape, np.float32), np.empty(power.shape, np.float32)
    for frame in range(len(spectra)):
        echo = np.float32(_ECHO if frame >= _TURN_FRAMES else 0)
        earlier = power[max(frame - _TURN_FRAMES, 0)]
        for at in range(_BINS):
            length = np.sqrt(power[frame, at]) / (power[frame, at] + floor[at] + echo * earlier[at])
            real[frame, at], imaginary[frame, at] = spectra[frame, at].real * length, spectra[frame, at].imag * length
    turns = np.empty((len(spectra) - _TURN_FRAMES, 2 * _BINS), np.float32)
    for frame in range(len(turns)):
        later_real, later_imaginary = real[frame + _TURN_FRAMES], imaginary[frame + _TURN_FRAMES]
        for at in range(_BINS):
            turns[frame, 2 * at] = later_real[at] * real[frame, at] + later_imaginary[at] * imaginary[frame, at]
            turns[frame, 2 * at + 1] = later_imaginary[at] * real[frame, at] - later_real[at] * imaginary[frame, at]

    flags = np.empty((len(turns), 2, 2 * _BINS), np.bool_)
    steady = np.empty(2 * _BINS, np.float32)
    for frame in range(len(turns)):
        first, last = max(frame - _STEADY_FRAMES, 0), min(frame + _STEADY_FRAMES + 1, len(turns))
        steady[:] = 0
        for other in range(first, last):
            beside = turns[other]
            for at in range(2 * _BINS):
                steady[at] += beside[at]
        share = np.float32(1 / (last - first))
        for at in range(2 * _BINS):
            change = turns[frame, at] - share * steady[at]
            flags[frame, 0, at] = abs(change) > np.float32(_LEAST_TURN)
            flags[frame, 1, at] = change > np.float32(_LEAST_TURN)
    return flags


def _popcount_intrinsic(_context: Any, _word: Any) -> Any:
    """numba has no `bitwise_count`; LLVM's compiles to one instruction, and vectorises."""
    return types.int64(types.uint64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


_popcount = intrinsic(_popcount_intrinsic)


@kernel
def _best_splice(
    answer: Bits, answer_weights: Floats, heard: Bits, heard_weights: Floats, splice_cost: float
) -> tuple[float, Indices]:
    """Local alignment without warping: a stretch goes on frame by frame, or ends, and each further one has a cost.

    Returns the best total, and for each frame of the answer the place under it, or -1.
    """
    count = len(heard_weights)
    agreement = np.empty(count, np.int64)
    # Slot `start + place` follows one diagonal as `start` falls, so that no frame has to shift the totals.
    totals = np.zeros(count + len(answer), np.float32)
    goes_on = np.empty((len(answer), count), np.bool_)
    ends = np.full(len(answer), -1, np.int64)  # Where each frame's best stretch ends, if it beats all before it.
    spliced = np.empty(len(answer), np.bool_)
    best = np.float32(0)
    for frame in range(len(answer)):
        agreement[:] = 0
        for word in range(_WORDS):
            clear, positive = answer[frame, 0, word], answer[frame, 1, word]
            if clear:
                heard_clear, heard_positive = heard[0, word], heard[1, word]
                for place in range(count):
                    both = clear & heard_clear[place]
                    agreement[place] += _popcount(both) - 2 * _popcount(both & (positive ^ heard_positive[place]))
        afresh = max(best - np.float32(splice_cost), np.float32(0))
        stretches, weight = totals[len(answer) - 1 - frame :], answer_weights[frame]
        spliced[frame], going_on = afresh > 0, goes_on[frame]
        for place in range(count):
            going_on[place] = stretches[place] > afresh
            likeness = np.float32(agreement[place]) * weight * heard_weights[place]
            stretches[place] = max(stretches[place], afresh) + likeness - np.float32(_FRAME_COST)
        # Floats that are not negative order as their bits do, and only the integer maximum vectorises.
        ordered = stretches.view(np.int32)
        top = np.int32(0)
        for place in range(count):
            top = max(top, ordered[place])
        if np.int32(top).view(np.float32) > best:
            best = np.int32(top).view(np.float32)
            ends[frame] = 0
            while ordered[ends[frame]] != top:
                ends[frame] += 1

    places, place = np.full(len(answer), -1, np.int64), -1
    for frame in range(len(answer) - 1, -1, -1):
        places[frame] = place = place if place >= 0 else ends[frame]
        if place >= 0:
            if not (goes_on[frame, place] or spliced[frame]):
                break
            place = place - 1 if goes_on[frame, place] else -1
    return float(best), places
