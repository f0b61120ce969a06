"""Measurements that give a spoiled enrolment take away, mostly by setting it beside the caller's other takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ivr.audio import Floats, Samples
from ivr.audio.features import FINE_BANDS, filter_bank
from ivr.scoring.answer import Answer
from ivr.scoring.arrays import unit
from ivr.scoring.checks.template_learning import TemplateTake, read_each_by_the_others
from ivr.scoring.checks.templates import Reading
from ivr.scoring.dtw import frame_distances

_AUDIBLE = 10 ** (-25 / 10)
_BAND_FLOOR = np.float32(0.005)
_EXCESS_MARGIN = 0.7
_STRETCH_FRAMES = 20
_END_FRAMES = 5
_BLOCK = 20  # Samples: a cut is far quicker than a frame.


class Signs(NamedTuple):
    """The higher, the more suspect."""

    other_word: float
    """Another of the caller's words fits better than the prompted one."""
    other_word_by_world: float
    misfit: float
    """Of the worst stretch to its template."""
    excess: float
    """Power in bands where no other take has any at that point of the word."""
    novelty: float
    """How far the worst stretch is from every sound in the other takes."""
    other_voice: float
    longer: float
    shorter: float
    """Of the first or the last word."""
    hurried_end: float
    """The templates' first or last states have had to be squeezed in."""
    misfit_at_end: float
    abrupt_end: float


@dataclass(frozen=True)
class _AlignedTake:
    answer: Answer
    reading: Reading
    bands: Floats
    """Log powers on a scale that the takes share."""

    def length(self, place: int) -> int:
        return 1 + int((self.answer.quality.speech & (self.reading.places == place)).sum())


def measure_signs(answers: Sequence[Answer]) -> list[Signs | None]:
    """For usable takes with words. None for one that is too short to read, or has a word that no other has."""
    recordings = [
        TemplateTake(
            each.words, [each.utterance.bands], each.quality.speech, each.spans if each.utterance.alignment else None
        )
        for each in answers
    ]
    levels = np.array([each.spectra[each.quality.speech].mean() for each in answers])
    # Half of a take's own level: some of a difference is the caller's effort, and some is the stray sound itself.
    scales = 1 / np.sqrt(levels * np.median(levels))
    bank = filter_bank(FINE_BANDS, 60, 3900, knee=1400)
    takes = [
        _AlignedTake(answer, reading, np.log(answer.spectra @ bank * scale + _BAND_FLOOR)) if reading else None
        for answer, reading, scale in zip(answers, read_each_by_the_others(recordings), scales, strict=True)
    ]
    return [_signs(take, [other for other in takes if other and other is not take]) if take else None for take in takes]


def _signs(take: _AlignedTake, others: Sequence[_AlignedTake]) -> Signs | None:
    answer, reading = take.answer, take.reading
    siblings = [other for other in others if not set(other.answer.words).isdisjoint(answer.words)]
    stretches = []
    for place, word in enumerate(answer.words):
        lengths = [each.length(at) for each in siblings for at, said in enumerate(each.answer.words) if said == word]
        if not lengths:
            return None
        stretches.append(float(np.log(take.length(place) * len(lengths) / sum(lengths))))
    power = answer.spectra.sum(axis=1)
    audible = power >= _AUDIBLE * np.quantile(power[answer.quality.speech], 0.9)
    scores, world_fits = reading.scores[reading.places >= 0], answer.word_fits
    first, last = reading.states[reading.places == 0], reading.states[reading.places == len(answer.words) - 1]
    return Signs(
        other_word=float(np.sqrt(max(-float(reading.fits.min()), 0))),
        other_word_by_world=0 if world_fits is None else -float(world_fits.min()),
        misfit=_worst_stretch(-reading.scores * audible),
        excess=float(np.log(_worst_stretch(_excess(take, siblings, others)) + 0.01)),
        novelty=float(np.log(_worst_stretch(_novelty(take, others)) + 0.01)),
        other_voice=-float(answer.voice @ unit(np.sum([each.answer.voice for each in siblings], axis=0))),
        longer=max(stretches),
        shorter=-min(stretches[0], stretches[-1]),
        hurried_end=max(
            float((np.abs(end - end[0]) - 0.75 * np.arange(len(end))).max()) for end in (first, last[::-1])
        ),
        misfit_at_end=-float(min(scores[:_END_FRAMES].mean(), scores[-_END_FRAMES:].mean())),
        abrupt_end=max(_final_fall(answer.samples), _final_fall(answer.samples[::-1])),
    )


def _worst_stretch(values: Floats) -> float:
    return float(np.convolve(values, np.ones(_STRETCH_FRAMES)).max()) / _STRETCH_FRAMES


def _excess(take: _AlignedTake, siblings: Sequence[_AlignedTake], others: Sequence[_AlignedTake]) -> Floats:
    """(frames,): by how much the bands rise above the most that the other takes have in or beside the same state."""
    states = np.concatenate([each.reading.states for each in siblings])
    most = np.full((max(states.max(), take.reading.states.max()) + 2, FINE_BANDS), np.log(_BAND_FLOOR))
    order = states.argsort()
    present, starts = np.unique(states[order], return_index=True)
    most[present] = np.maximum.reduceat(np.concatenate([each.bands for each in siblings])[order], starts)
    pauses = np.concatenate([each.bands[each.reading.places < 0] for each in others])
    most[0] = np.log(np.exp(pauses).mean(axis=0)) if len(pauses) else np.log(_BAND_FLOOR)
    own = take.reading.states
    in_word = own > 0
    ceiling = np.maximum.reduce([most[own], most[own - in_word], most[own + in_word], most[0 * own]])
    excess: Floats = np.maximum(take.bands - ceiling - _EXCESS_MARGIN, 0).mean(axis=1)
    return excess


def _novelty(take: _AlignedTake, others: Sequence[_AlignedTake]) -> Floats:
    """(frames,): the distance to the nearest frame of any other take, by spectral shape more than by level."""
    own, known = (
        bands - 0.7 * bands.mean(axis=1, keepdims=True)
        for bands in (take.bands, np.concatenate([each.bands[::2] for each in others]))
    )
    nearest: Floats = frame_distances(own, known).min(axis=1)
    return nearest


def _final_fall(samples: Samples) -> float:
    """In dB: the steepest lasting drop, within 15 ms, where the speech ends. Past the recording there is silence."""
    power = np.square(samples[: len(samples) // _BLOCK * _BLOCK]).reshape(-1, _BLOCK).mean(axis=1)
    relative = np.pad(power / max(np.quantile(power, 0.95), 1e-12), 20) + 1e-4
    level = 10 * np.log10(np.convolve(relative, np.ones(5) / 5, "valid"))
    fall = level[:-11] - np.maximum(level[6:-5], level[11:])
    end = np.flatnonzero(level >= min(-18, level.max()))[-1]
    return float(fall[max(end - 8, 0) :].max())
