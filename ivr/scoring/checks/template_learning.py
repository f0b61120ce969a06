"""Learning a caller's templates: each word's takes are warped onto one another and averaged."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from ivr.audio import Floats, Indices
from ivr.audio.frames import Mask
from ivr.scoring.checks.templates import (
    FEWEST_STATES,
    FRAMES_A_STATE,
    SILENCE,
    Reading,
    Templates,
    template_frames,
)
from ivr.scoring.hmm.models import state_ranges

_MOST_STATES = 40
_ROUNDS = 2
_LETTERS_IN_ANY_WORD = 6
_EDGES_A_WORD = 12
_PAUSE_GAIN, _CLEAR_PAUSE = 0.2, 15  # Against the squared log of a length's error; frames.
_SHRINKAGE = 0.1
_LEAST_VARIANCE = 1e-3  # Keeps the covariance of a few identical takes invertible.


@dataclass(frozen=True)
class TemplateTake:
    """One reference, as heard over its own line and over simulated ones that keep in step with it."""

    words: tuple[str, ...]
    copies: Sequence[Floats]
    """`coarse_bands` of each, the original first."""
    speech: Mask
    spans: Indices | None = None
    """(words, 2) frames, where a world has aligned it: a better start than a guess."""

    @property
    def usable(self) -> bool:
        return 0 < len(self.words) <= int(self.speech.sum())


def learn_templates(recordings: Sequence[TemplateTake]) -> Templates | None:
    """Needs no times, also for references of several words. None if no reference has words."""
    usable = [each for each in recordings if each.usable]
    return _average(*_align_all(usable)) if usable else None


def read_each_by_the_others(recordings: Sequence[TemplateTake]) -> list[Reading | None]:
    """Two or more usable recordings, each read by templates that it had no part in."""
    words, lengths, frames, paths = _align_all(recordings)
    readings = []
    for index, recording in enumerate(recordings):
        others = _average(words, lengths, frames[:index] + frames[index + 1 :], paths[:index] + paths[index + 1 :])
        readings.append(others.read(recording.copies[0], recording.speech, recording.words))
    return readings


def _align_all(recordings: Sequence[TemplateTake]) -> tuple[tuple[str, ...], Indices, list[Floats], list[Indices]]:
    """The words and their lengths; each recording's (copies, frames, dimensions), and the state of each frame."""
    frames = [np.stack([template_frames(copy, each.speech) for copy in each.copies]) for each in recordings]
    places = [_first_places(each) for each in recordings]
    # The second pass gives each word the length that it turned out to have in the first.
    for _ in range(2):
        words, lengths = _sizes(recordings, places)
        states = state_ranges(words, lengths, SILENCE + 1)
        paths = [_even_path(states, each.words, at) for each, at in zip(recordings, places, strict=True)]
        for _ in range(_ROUNDS):
            templates = _average(words, lengths, frames, paths)
            for index, each in enumerate(recordings):
                if aligned := templates.align(frames[index][0], each.speech, each.words):
                    paths[index], places[index] = aligned
    return words, lengths, frames, paths


def _first_places(recording: TemplateTake) -> Indices:
    places = np.full(len(recording.speech), -1)
    if recording.spans is None:
        shares = _speech_shares(np.flatnonzero(recording.speech), recording.words)
        places[recording.speech] = np.repeat(np.arange(len(shares)), shares)
        return places
    for place, (first, last) in enumerate(recording.spans):
        spoken = recording.speech[first:last]
        places[first:last] = np.where(spoken, place, -1) if spoken.any() else place
    return places


def _speech_shares(speech: Indices, words: Sequence[str]) -> Indices:
    """How many of these frames each word gets: about as many as its spelling suggests, and ending at a pause if it can.

    From equal shares, a long phrase can settle with its words shifted by one, and the owner is then always wrong.
    """
    usual = np.array([len(word) + _LETTERS_IN_ANY_WORD for word in words])
    pauses = np.pad(np.diff(speech) - 1, 1)
    step = max(len(speech) // (_EDGES_A_WORD * len(words)), 1)
    edges = np.union1d(np.flatnonzero(pauses), [*range(0, len(speech), step), len(speech)])
    gains = _PAUSE_GAIN * np.minimum(pauses[edges] / _CLEAR_PAUSE, 1)
    with np.errstate(divide="ignore"):
        lengths = np.log(np.maximum(edges[:, None] - edges, 0))
    costs, origins = np.where(edges, np.inf, 0), []
    for expected in np.log(usual * len(speech) / usual.sum()):
        totals = costs + (lengths - expected) ** 2
        origins.append(totals.argmin(axis=1))
        costs = totals.min(axis=1) - gains
    chosen = [len(edges) - 1]
    for origin in reversed(origins):
        chosen.append(origin[chosen[-1]])
    return np.diff(edges[chosen[::-1]])


def _spread(labels: Indices, chosen: Mask, values: range) -> None:
    """Divide the chosen frames evenly among the values."""
    count = int(chosen.sum())
    labels[chosen] = values.start + np.arange(count) * len(values) // max(count, 1)


def _sizes(recordings: Sequence[TemplateTake], places: Sequence[Indices]) -> tuple[tuple[str, ...], Indices]:
    durations = defaultdict(list)
    for recording, at in zip(recordings, places, strict=True):
        for place, word in enumerate(recording.words):
            durations[word].append(np.count_nonzero(at == place))
    states = np.array([np.median(each) // FRAMES_A_STATE for each in durations.values()], np.intp)
    return tuple(durations), states.clip(FEWEST_STATES, _MOST_STATES)


def _even_path(states: dict[str, range], words: Sequence[str], places: Indices) -> Indices:
    path = np.full(len(places), SILENCE, np.intp)
    for place, word in enumerate(words):
        _spread(path, places == place, states[word])
    return path


def _average(words: tuple[str, ...], lengths: Indices, frames: Sequence[Floats], paths: Sequence[Indices]) -> Templates:
    everything = np.concatenate([copies.reshape(-1, copies.shape[2]) for copies in frames])
    states = np.concatenate([np.tile(path, len(copies)) for copies, path in zip(frames, paths, strict=True)])
    counts = np.bincount(states, minlength=1 + lengths.sum())
    sums = (
        csc_array((np.ones(len(states)), states, np.arange(len(states) + 1)), (len(counts), len(states))) @ everything
    )
    # A state that every take skipped lies between its neighbours.
    seen = np.flatnonzero(counts)
    known, places = sums[seen] / counts[seen, None], np.interp(np.arange(len(counts)), seen, np.arange(len(seen)))
    before, after = known[np.floor(places).astype(np.intp)], known[np.ceil(places).astype(np.intp)]
    means = before + (after - before) * (places % 1)[:, None]
    errors = (everything - means.astype(np.float32)[states])[states != SILENCE]
    covariance = errors.T @ errors / len(errors)
    covariance = (1 - _SHRINKAGE) * covariance + np.diag(_SHRINKAGE * np.diag(covariance) + _LEAST_VARIANCE)
    projection = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return Templates(
        words, lengths, (means @ projection).astype(np.float32), np.array(projection, np.float32, order="C")
    )
