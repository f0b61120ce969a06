"""Fitting the fused system's few fusion and calibration numbers, on sites of several sizes.

Impostors are mostly strangers. Enrolled colleagues are easier to refuse, since the site knows their voices, so numbers
fitted on them alone would promise too much.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ivr.audio import Floats
from ivr.errors import InputError
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import World
from ivr.scoring.speaker.calibration import OFFSETS, Calibration, TrialKind, term_names, terms
from ivr.scoring.speaker.fusion import Fused, FusedFeatures
from ivr.scoring.systems import DEFAULT, shipped_ubm
from ivr.training.evaluation import EnrolledSpeaker, by_session, enrol_all
from ivr.training.manifest import Clip
from ivr.training.rates import Doubles

FEWEST_SPEAKERS = 6
_PRIOR_ODDS = -3.0
"""In logs. The fit cares most about scores near minus this, between a clear answer and an accepted call."""
_MOST_ANSWERS = 8
_SPEAKERS_FOR_ALL_TERMS = 30
_PULL = 2e-6
"""Of the weights towards zero: keeps them finite where the trials can be told apart without error."""
_ROUNDS = 30


@dataclass(frozen=True)
class CalibrationTrials:
    """Single answers and the beginnings of calls, each against one claim."""

    terms: Floats
    speakers: NDArray[np.str_]
    claimed: NDArray[np.str_]

    @classmethod
    def joined(cls, sets: Sequence[CalibrationTrials]) -> CalibrationTrials:
        return cls(*(np.concatenate([getattr(trials, field.name) for trials in sets]) for field in fields(cls)))

    @property
    def genuine(self) -> NDArray[np.bool_]:
        same: NDArray[np.bool_] = self.speakers == self.claimed
        return same

    def __getitem__(self, chosen: NDArray[np.bool_]) -> CalibrationTrials:
        return CalibrationTrials(self.terms[chosen], self.speakers[chosen], self.claimed[chosen])


def sites_of(speakers: Sequence[str], size: int) -> list[Sequence[str]]:
    """Every speaker on one site of about that size."""
    count = max(len(speakers) // size, 1)
    return [speakers[first::count] for first in range(count)]


def all_but_a_quarter(speakers: Sequence[str]) -> list[Sequence[str]]:
    return [[speaker for index, speaker in enumerate(speakers) if index % 4 != absent] for absent in range(4)]


def gather_set(
    enrolment: Sequence[Clip], tests: Sequence[Clip], worlds: Sequence[World], system_of: Callable[[World], Fused]
) -> list[CalibrationTrials]:
    """With the first world that has the set's words, and again as if none had."""
    words = {word for clip in tests for word in clip.words}
    covering = [world for world in worlds if words and world.words and words <= set(world.words.names)]
    sets: list[CalibrationTrials] = []
    for world in (*covering[:1], shipped_ubm()):
        if world.system != DEFAULT:
            raise InputError(f"only the system {DEFAULT!r} is calibrated this way, not {world.system!r}")
        system = system_of(world)
        engine = Engine(world, system)
        answers = [(test, engine.hear(test.samples, test.words)) for test in tests]
        spoken = [(test, cast(FusedFeatures, answer.features)) for test, answer in answers if answer.quality.has_speech]
        sets += gather(system, enrol_all(engine, enrolment), [test for test, _ in spoken], [each for _, each in spoken])
    return sets


def gather(
    system: Fused, enrolled: Mapping[str, EnrolledSpeaker], tests: Sequence[Clip], heard: Sequence[FusedFeatures]
) -> Iterator[CalibrationTrials]:
    """Trials for each size of site, the whole one last. `heard` are the tests' features."""
    speakers = list(enrolled)
    if len(speakers) < FEWEST_SPEAKERS or not any(test.speaker in enrolled for test in tests):
        raise InputError(f"calibration needs {FEWEST_SPEAKERS} enrolled speakers or more, and tests by some of them")
    for sites in (sites_of(speakers, 1), sites_of(speakers, 3), all_but_a_quarter(speakers), [speakers]):
        parts = []
        for members in sites:
            site = system.site([enrolled[member].voiceprint.voice for member in members])
            colleagues = set(members) if len(sites) > 1 else set()
            for claimed in members:
                rows = [
                    row
                    for row, test in enumerate(tests)
                    if test.gender == enrolled[claimed].gender and test.speaker not in colleagues - {claimed}
                ]
                if rows:
                    evidence = system.model(enrolled[claimed].voiceprint.voice, site).compare_all(
                        [heard[row] for row in rows]
                    )
                    firsts = np.cumsum([0, *(len(heard[row].utterance.labels) for row in rows[:-1])])
                    parts.append(
                        _calls(
                            np.add.reduceat(evidence, firsts), [tests[row] for row in rows], claimed, len(system.names)
                        )
                    )
        yield CalibrationTrials.joined(parts)


def _calls(answers: Floats, tests: Sequence[Clip], claimed: str, extractors: int) -> CalibrationTrials:
    sums, rows = [answers], list(range(len(tests)))
    for session in by_session(tests).values():
        for call in (session[:_MOST_ANSWERS], session[: -_MOST_ANSWERS - 1 : -1]):
            sums.append(answers[call].cumsum(axis=0)[1:])
            rows += call[1:]
    return CalibrationTrials(
        terms(np.concatenate(sums), extractors),
        np.array([test.speaker for test in tests])[rows],
        np.full(len(rows), claimed),
    )


def fit(sets: Sequence[CalibrationTrials], start: Calibration) -> Calibration:
    """By logistic regression, in which every set weighs the same. Kinds with no trials keep the weights of `start`."""
    sets = [trials for trials in sets if trials.genuine.any() and not trials.genuine.all()]
    if not sets:
        raise InputError("calibration needs both true and impostor trials among speakers of the same gender")
    pooled, odds = CalibrationTrials.joined(sets), np.exp(_PRIOR_ODDS)
    shares = np.concatenate(
        [np.where(own := trials.genuine, 1 / own.sum(), 1 / odds / (~own).sum()) for trials in sets]
    )
    names = term_names(start.extractors)
    by_kind, genuine = pooled.terms.reshape(len(shares), len(TrialKind), len(names)), pooled.genuine

    weights = start.weights.astype(float)
    for kind in TrialKind:
        chosen = by_kind[:, kind, 0] > 0.5
        inputs, own = by_kind[chosen, kind], genuine[chosen]
        if own.any() and not own.all():
            speakers = len(np.unique(pooled.claimed[chosen][own]))
            basis = np.eye(len(names)) if speakers >= _SPEAKERS_FOR_ALL_TERMS else _few_terms(start.extractors)
            weights[kind] = _regression(inputs @ basis.T, own, shares[chosen] / shares[chosen][own].sum()) @ basis
    return Calibration(start.extractors, weights.astype(np.float32))


def _few_terms(extractors: Sequence[str]) -> Doubles:
    """(fewer, terms), for too few speakers to fit them all: the offsets, and one gain for each cosine."""
    names = term_names(extractors)
    term = dict(zip(names, np.eye(len(names)), strict=True))
    # Times 1 - typical, which is never negative, so that no quality can turn a gain around.
    gains = (term[f"{name}*one"] - term[f"{name}*typical"] for name in extractors)
    return np.array([*(term[name] for name in OFFSETS), *gains])


def _regression(table: Doubles, genuine: NDArray[np.bool_], shares: Doubles) -> Doubles:
    """Newton's method, in steps small enough that no score moves far."""
    weights = np.zeros(table.shape[1])
    for _ in range(_ROUNDS):
        belief = expit(table @ weights + _PRIOR_ODDS)
        gradient = (shares * (belief - genuine)) @ table + _PULL * weights
        curvature = (table.T * (shares * belief * (1 - belief))) @ table + _PULL * np.eye(len(weights))
        step = np.linalg.solve(curvature, gradient)
        moved = np.abs(table[:: 1 + len(table) // 5000] @ step).mean()
        weights -= step / max(moved / 2, 1)
        if moved < 1e-3:
            break
    return weights
