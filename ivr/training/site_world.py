"""A world trained on a site's own references, and whether it is any better than the one in use."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ivr.errors import InputError
from ivr.scoring.bundle import bundle
from ivr.scoring.engine import Engine
from ivr.scoring.systems import DEFAULT
from ivr.scoring.voiceprint import Reference
from ivr.training.evaluation import enrol_all, evaluate
from ivr.training.hmm.worlds import train_world
from ivr.training.manifest import Clip
from ivr.training.progress import Progress, silent
from ivr.training.rates import Curve, Trials

FEWEST_SPEAKERS = 12
_FOLDS = 3
_MOST_HELD_OUT = 16
_MOST_TO_TRAIN_ON = 48
"""Speakers, in the worlds that are only tried. The one that is kept has everybody."""
_MOST_TESTS = 12
_CONFIDENCE = 0.9
_MATCH_ALLOWANCE = 0.002
"""Of impostors' answers: how many more may be called a `match`. Ranking better is no use if scores have crept up."""


@dataclass(frozen=True)
class Comparison:
    before: float | None
    """EER in percent. None where there was too little to measure."""
    after: float | None
    speakers: int
    trials: int
    better: bool
    reason: str


def adapt_world(
    current: Engine, references: Mapping[str, Sequence[Reference]], out: Path, progress: Progress = silent
) -> Comparison:
    """Each speaker is measured under a world trained without them. `out` is written, from everybody, only if better."""
    if current.world.system != DEFAULT:
        raise InputError(f"a world can be adapted only for the system {DEFAULT!r}, not {current.world.system!r}")
    clips = {
        speaker: [Clip(each.samples, speaker, each.words, "", f"{speaker} {index}") for index, each in enumerate(own)]
        for speaker, own in references.items()
    }
    splits = {speaker: split for speaker, own in clips.items() if (split := _enrolment_and_tests(own))[1]}
    if len(splits) < FEWEST_SPEAKERS:
        reason = f"it takes {FEWEST_SPEAKERS} fully enrolled speakers to tell, and there are {len(splits)}"
        return Comparison(None, None, len(splits), 0, False, reason)

    old: list[Trials] = []
    new: list[Trials] = []
    for fold in range(_FOLDS):
        progress("Trying on held-out speakers", fold, _FOLDS)
        held_out = list(splits)[fold::_FOLDS][:_MOST_HELD_OUT]
        others = [own for speaker, own in clips.items() if speaker not in held_out][:_MOST_TO_TRAIN_ON]
        world = train_world([clip for own in others for clip in own])
        enrolment, tests = ([clip for speaker in held_out for clip in splits[speaker][part]] for part in (0, 1))
        for engine, trials in ((Engine(current.world), old), (Engine(world), new)):
            trials.append(evaluate(engine, enrol_all(engine, enrolment), tests).trials())
    progress("Trying on held-out speakers", _FOLDS, _FOLDS)

    before, after = Trials.joined(old), Trials.joined(new)
    objection = objection_to(before, after)
    if not objection:
        train_world([clip for own in clips.values() for clip in own], None, progress).save(out)
    rates = (100 * trials.curve().equal_error_rate() for trials in (before, after))
    reason = objection or f"it made fewer errors in at least {_CONFIDENCE:.0%} of resamplings of the speakers"
    return Comparison(
        next(rates), next(rates), len(set(before.claimed.tolist())), len(before.scores), not objection, reason
    )


def _enrolment_and_tests(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """The newest are the tests, as long as two takes of each of their words remain."""
    takes = Counter(word for clip in clips for word in clip.words)
    enrolment: list[Clip] = []
    tests: list[Clip] = []
    for clip in reversed(clips):
        spare = len(tests) < _MOST_TESTS and bool(clip.words) and all(takes[word] > 2 for word in clip.words)
        (tests if spare else enrolment).append(clip)
        takes.subtract(clip.words if spare else ())
    return enrolment, tests


def objection_to(before: Trials, after: Trials) -> str | None:
    if after.curve().equal_error_rate() >= before.curve().equal_error_rate():
        return "it made no fewer errors"
    gains = before.resampled(Curve.equal_error_rate) - after.resampled(Curve.equal_error_rate)
    if np.mean(gains > 0) < _CONFIDENCE:
        return "with so few speakers and takes, a difference of this size could be chance"
    matched = [np.mean(trials.scores[~trials.genuine] >= -bundle().decision.mismatch) for trials in (before, after)]
    return "it gave impostors high scores more often" if matched[1] > matched[0] + _MATCH_ALLOWANCE else None
