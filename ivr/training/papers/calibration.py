"""Fitting a published system's calibration on world speakers that its models have not heard."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ivr.audio import Floats
from ivr.errors import InputError
from ivr.scoring.arrays import digest
from ivr.scoring.papers.calibration import GaussianCalibration
from ivr.scoring.papers.method import ClientModel, Method, found
from ivr.scoring.papers.system import own_level
from ivr.training.hmm.worlds import AugmentedUtterance
from ivr.training.progress import Progress, silent, tracked

FEWEST_SPEAKERS = 6
_MOST_SPEAKERS = 32
_REFERENCES = 3
_MOST_TEST_WORDS = 30
_FEWEST_CLAIMS = 3
_LEAST_OWNER = 0.1
"""On the speaker's scale. Above zero, so that a higher score is never worse evidence."""


@dataclass(frozen=True)
class _Scores:
    own: float
    owner: Floats
    """(2, words) raw scores: on the enrolment's line, and on others."""
    strangers: Floats
    """(speakers, words), each on their own line."""


def fit_calibration(
    heard: Sequence[AugmentedUtterance],
    names: Sequence[str],
    train: Callable[[Sequence[AugmentedUtterance]], Method],
    least_spread: float,
    progress: Progress = silent,
) -> GaussianCalibration:
    """Two folds of speakers take turns to enrol and to call, with a method that `train` makes from everybody else."""
    speakers = held_out_speakers(((each.speaker, each.versions[0].words) for each in heard), names)
    claims = []
    for fold in tracked([speakers[::2], speakers[1::2]], "Calibrating", progress):
        method = train([each for each in heard if each.speaker not in fold])
        claims += _claims(method, [[each for each in heard if each.speaker == speaker] for speaker in fold], names)
    return _fitted(claims, least_spread)


def held_out_speakers(recordings: Iterable[tuple[str, Sequence[str]]], names: Sequence[str]) -> list[str]:
    """Those with the most words that are in three recordings: two to enrol with, and one to call with."""
    said: dict[str, Counter[str]] = defaultdict(Counter)
    for speaker, words in recordings:
        said[speaker].update(set(words).intersection(names))
    repeated = {speaker: sum(count >= 3 for count in counts.values()) for speaker, counts in said.items()}
    speakers = sorted(filter(repeated.get, repeated), key=lambda speaker: (-repeated[speaker], digest(speaker)))
    if len(speakers) < FEWEST_SPEAKERS:
        raise InputError(
            f"calibration needs {FEWEST_SPEAKERS} speakers who each say a word in three recordings, "
            f"and the corpus has {len(speakers)}"
        )
    return speakers[:_MOST_SPEAKERS]


def _divided(
    recordings: Sequence[AugmentedUtterance], names: Sequence[str]
) -> tuple[list[AugmentedUtterance], list[AugmentedUtterance]]:
    """The first takes of each word enrol, but never its last."""
    words = [set(each.versions[0].words).intersection(names) for each in recordings]
    total = Counter(word for own in words for word in own)
    enrolled: Counter[str] = Counter()
    enrolment, tests = [], []
    for each, own in zip(recordings, words, strict=True):
        if 2 * sum(enrolled[word] < min(_REFERENCES, total[word] - 1) for word in own) >= max(len(own), 1):
            enrolment.append(each)
            enrolled.update(own)
        else:
            tests.append(each)
    return enrolment, tests


def _claims(method: Method, speakers: Sequence[Sequence[AugmentedUtterance]], names: Sequence[str]) -> list[_Scores]:
    divided = [_divided(recordings, names) for recordings in speakers]
    calls = [
        [found(method.segments(each.versions[line]) for each in tests[:_MOST_TEST_WORDS]) for line in (0, 1)]
        for _, tests in divided
    ]
    claims = []
    for index, (enrolment, _) in enumerate(divided):
        takes = [method.segments(each.versions[0]) for each in enrolment]
        if (own := own_level(method, takes)) is None:
            continue
        voice = ClientModel.enrolled(method, found(takes))
        owner = _table([voice.scores(call) for call in calls[index]])
        strangers = _table([voice.scores(call[0]) for other, call in enumerate(calls) if other != index])
        if np.isfinite(owner).any() and np.isfinite(strangers).any(axis=1).sum() > 1:
            claims.append(_Scores(own, owner, strangers))
    return claims


def _table(rows: Sequence[Floats]) -> Floats:
    table = np.full((len(rows), _MOST_TEST_WORDS), np.nan, np.float32)
    for filled, row in zip(table, rows, strict=True):
        filled[: len(row)] = row[:_MOST_TEST_WORDS]
    return table


def _fitted(claims: Sequence[_Scores], least_spread: float) -> GaussianCalibration:
    if len(claims) < _FEWEST_CLAIMS:
        raise InputError("too few of the corpus's speakers say the same words for a calibration")
    level = float(np.mean([np.nanmean(claim.strangers) for claim in claims]))
    gap = float(np.median([claim.own for claim in claims])) - level
    scale = GaussianCalibration(level, max(gap, 1e-9), 0, 0, 0, 0)
    owners = np.hstack([scale.scaled(claim.owner, claim.own) for claim in claims])
    same_line, other_line = np.nanmean(owners, axis=1).tolist()
    if gap <= 0 or not same_line > _LEAST_OWNER:
        raise InputError("with these options the system cannot tell the corpus's speakers apart")
    between, within = spreads(np.concatenate([scale.scaled(claim.strangers, claim.own) for claim in claims]))
    return GaussianCalibration(
        level, gap, same_line, max(_LEAST_OWNER, other_line), max(between, least_spread**2), within
    )


def spreads(calls: Floats) -> tuple[float, float]:
    """The variances between calls and within one, from (calls, words) scores with NaN for words not said.

    Only strangers who score above zero can get in, so it is their side that sets the width.
    """
    calls = calls[np.isfinite(calls).any(axis=1)]
    counts, means = np.isfinite(calls).sum(axis=1), np.nanmean(calls, axis=1)
    within = np.nansum((calls - means[:, None]) ** 2) / max((counts - 1).sum(), 1)
    between = max(np.mean(means**2 - within / counts), 0)
    upper_side = np.mean(means[means >= min(float(means.max()), 0)] ** 2) / (np.mean(means**2) + 1e-12)
    return float(between * upper_side), float(within * upper_side)
