"""Every test recording against every enrolled speaker, through the code that judges calls."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ivr.audio.conditioning import conditioned
from ivr.errors import InputError
from ivr.scoring.answer import Answer
from ivr.scoring.checks.health import Health
from ivr.scoring.engine import SITE_SAMPLE, Claimant, Engine, Site
from ivr.scoring.fingerprint import History, fingerprint
from ivr.scoring.speaker.fusion import FusedFeatures, FusedModel
from ivr.scoring.speaker.published import PublishedModel
from ivr.scoring.speaker.second_opinion import PublishedCohort, PublishedVoice, SecondOpinion
from ivr.scoring.utterance import Utterance
from ivr.scoring.verdicts import Decision, Judgement
from ivr.scoring.verification import Calibrated, Rule, Verification
from ivr.scoring.voiceprint import Reference, Voiceprint, retained
from ivr.tables import write_table
from ivr.training.manifest import Clip
from ivr.training.parallel import CORES, Map
from ivr.training.progress import Progress, silent, tracked
from ivr.training.rates import Trials
from ivr.training.site_trials import TrialResult, TriedUser, published_voice, try_on_site

_DECIMALS = 4
_SESSIONS_AT_ONCE = 32
"""Going speaker by speaker through a batch of sessions keeps each voiceprint in the processor's cache."""


@dataclass(frozen=True)
class EnrolledSpeaker:
    references: Sequence[Reference]
    voiceprint: Voiceprint
    history: History
    gender: str = ""
    health: Mapping[str, Any] = field(default_factory=dict)
    published: PublishedVoice | None = None


@dataclass(frozen=True)
class CallResult:
    session: str
    claimed: str
    accepted: bool
    answers: int
    score: float
    with_pin: bool
    """Whether the call would pass given the right PIN."""
    undecided: bool = False
    """Whether a caller would have been asked for more answers than the session has."""


@dataclass(frozen=True)
class Results:
    tests: Sequence[Clip]
    genders: Mapping[str, str]
    """Of the enrolled speakers, in the order of the columns below."""
    scores: NDArray[np.float64]
    """(tests, speakers); minus infinity where there was no speech."""
    verdicts: NDArray[np.object_]
    calls: list[CallResult] = field(default_factory=list)

    def _trials(self, tests: Sequence[Clip], scores: NDArray[np.float64]) -> Trials:
        """Only impostors of the claimed speaker's gender count: the others are too easy to refuse."""
        speakers = np.array([test.speaker for test in tests], str)
        genders = np.array([test.gender for test in tests], str)
        row, column = np.nonzero(genders[:, None] == np.array(list(self.genders.values()), str))
        return Trials(scores[row, column], speakers[row], np.array(list(self.genders), str)[column], row)

    def trials(self) -> Trials:
        """One for each answer and claim. Their `rows` index `tests`."""
        return self._trials(self.tests, self.scores)

    def call_trials(self, fewest_answers: int = 1) -> Trials:
        """One for each session that is so long, and claim. The score is 1 if the call was accepted, else 0."""
        sessions = {name: rows for name, rows in by_session(self.tests).items() if len(rows) >= fewest_answers}
        accepted = {(call.session, call.claimed): call.accepted for call in self.calls}
        scores = np.array([[accepted[name, claimed] for claimed in self.genders] for name in sessions], float)
        return self._trials([self.tests[rows[0]] for rows in sessions.values()], scores.reshape(-1, len(self.genders)))

    def write_scores(self, path: Path) -> None:
        rows = (
            (test, claimed, f"{score:.{_DECIMALS}f}" if np.isfinite(score) else "", verdict.value)
            for test, (scores, verdicts) in enumerate(zip(self.scores.tolist(), self.verdicts, strict=True), 1)
            for claimed, score, verdict in zip(self.genders, scores, verdicts, strict=True)
        )
        write_table(path, ("test", "claimed", "score", "verdict"), rows)

    def write_calls(self, path: Path) -> None:
        rows = (
            (call.session, call.claimed, int(call.accepted), call.answers, int(call.with_pin)) for call in self.calls
        )
        write_table(path, ("session", "claimed", "accepted", "answers", "with_pin"), rows)


def by_session(clips: Sequence[Clip]) -> dict[str, list[int]]:
    sessions = defaultdict(list)
    for row, clip in enumerate(clips):
        sessions[clip.session].append(row)
    return dict(sessions)


def enrol_all(
    engine: Engine, clips: Sequence[Clip], progress: Progress = silent, mapping: Map = map
) -> dict[str, EnrolledSpeaker]:
    if not clips:
        raise InputError("the enrolment has no rows")
    speakers = defaultdict(list)
    for clip in clips:
        speakers[clip.speaker].append(clip)

    def enrol(own: Sequence[Clip]) -> EnrolledSpeaker:
        heard = [(clip, conditioned(clip.samples)) for clip in own]
        # A call would have asked again for a take with no speech in it.
        spoken = [clip for clip, samples in heard if Utterance.of(samples, ()).quality.has_speech] or own
        references = [Reference(clip.samples, clip.words, clip.session) for clip in spoken]
        history = History([fingerprint(samples) for _, samples in heard])
        return EnrolledSpeaker(references, engine.enrol(references), history, own[-1].gender)

    names = tracked(list(speakers), "Enrolling", progress)
    return dict(zip(names, mapping(enrol, list(speakers.values())), strict=True))


def with_published(
    model: PublishedModel, enrolled: Mapping[str, EnrolledSpeaker], progress: Progress = silent, mapping: Map = map
) -> dict[str, EnrolledSpeaker]:
    voices = mapping(partial(published_voice, model), [user.references for user in enrolled.values()])
    names = tracked(list(enrolled), "The published model", progress)
    return {name: replace(enrolled[name], published=voice) for name, voice in zip(names, voices, strict=True)}


def self_calibrated(
    engine: Engine, model: PublishedModel, enrolled: Mapping[str, EnrolledSpeaker]
) -> tuple[PublishedCohort | None, TrialResult]:
    """As a site does it. There is no cohort if the trials object to the model."""
    sample = {
        name: TriedUser(user.references, user.voiceprint, user.published)
        for name, user in list(enrolled.items())[:SITE_SAMPLE]
        if user.published
    }
    result = try_on_site(engine, model, list(sample.values()))
    voices: dict[Hashable, PublishedVoice] = {name: user.published for name, user in sample.items()}
    return None if result.objection else PublishedCohort(model, voices), result


def evaluate(
    engine: Engine,
    enrolled: Mapping[str, EnrolledSpeaker],
    tests: Sequence[Clip],
    rule: Rule = Calibrated(),  # noqa: B008 - immutable
    adapt: bool = False,
    progress: Progress = silent,
    answers: Sequence[Answer] | None = None,
    site: Site | None = None,
    mapping: Map = map,
    cohort: PublishedCohort | None = None,
    pin: bool = False,
) -> Results:
    """With `adapt`, each accepted claim is learnt from before the next session; with `pin`, each likely one too.

    `answers` are the tests, if they have been heard already. The site is that of `enrolled` unless one is given.
    """
    enrolled = dict(enrolled)
    site = site or engine.site([each.voiceprint for each in enrolled.values()])
    sessions = list(by_session(tests).items())

    def claimant_of(name: str) -> Claimant:
        user = enrolled[name]
        second = SecondOpinion(cohort, user.published, {name}) if cohort and user.published else None
        return replace(engine.claimant(user.voiceprint, site), second_opinion=second)

    def judge(batch: Sequence[tuple[str, list[int]]]) -> list[tuple[CallResult, list[Judgement]]]:
        rows = [row for _, own in batch for row in own]
        heard = {row: answers[row] if answers else engine.hear(tests[row].samples, tests[row].words) for row in rows}
        judged = []
        for claimed in list(enrolled):
            claimant = claimant_of(claimed)
            if isinstance(claimant.model, FusedModel) and not adapt:
                claimant.model.expect([cast(FusedFeatures, answer.features) for answer in heard.values()])
            for session, own in batch:
                call = Verification(engine, claimant, rule, enrolled[claimed].history)
                judgements = [call.judge(heard[row]) for row in own]
                accepted = call.decision is Decision.ACCEPT
                with_pin = accepted or call.likely
                ending = call.answers, call.score, with_pin, call.decision is Decision.UNDECIDED
                judged.append((CallResult(session, claimed, accepted, *ending), judgements))
                if adapt and (with_pin if pin else accepted):
                    enrolled[claimed] = learn(engine, enrolled[claimed], call, session, cohort, pin=pin)
                    claimant = claimant_of(claimed)
        return judged

    rounds = math.ceil(len(sessions) / (CORES * _SESSIONS_AT_ONCE)) or 1
    size = math.ceil(len(sessions) / (CORES * rounds)) or 1  # so that no core idles through the last round
    batches = [sessions[first : first + size] for first in range(0, len(sessions), size)]
    judged = (map if adapt else mapping)(judge, batches)  # What is learnt must reach the next batch.
    calls = [call for _, batch in zip(tracked(batches, "Scoring", progress), judged, strict=True) for call in batch]
    return _tabulated(tests, {speaker: each.gender for speaker, each in enrolled.items()}, calls)


def _tabulated(
    tests: Sequence[Clip], genders: Mapping[str, str], calls: Iterable[tuple[CallResult, Sequence[Judgement]]]
) -> Results:
    shape, sessions = (len(tests), len(genders)), by_session(tests)
    results = Results(tests, genders, np.full(shape, -np.inf), np.empty(shape, object))
    columns = {speaker: column for column, speaker in enumerate(genders)}
    for call, judgements in calls:
        results.calls.append(call)
        for row, judgement in zip(sessions[call.session], judgements, strict=True):
            results.verdicts[row, columns[call.claimed]] = judgement.verdict
            if judgement.score is not None:
                results.scores[row, columns[call.claimed]] = round(judgement.score, _DECIMALS)
    results.calls.sort(key=lambda call: (sessions[call.session][0], columns[call.claimed]))
    return results


def learn(
    engine: Engine,
    user: EnrolledSpeaker,
    call: Verification,
    session: str,
    cohort: PublishedCohort | None,
    *,
    pin: bool,
) -> EnrolledSpeaker:
    health = Health(
        [*user.voiceprint.words, *(word for answer, _ in call.judged for word in answer.words)], user.health
    )
    health.observe([(answer.words, judgement) for answer, judgement in call.judged])
    learnt = [
        Reference(answer.samples, answer.words, session, learnt=True) for answer in call.to_learn(health, with_pin=pin)
    ]
    offered = [*user.references, *learnt]
    references = [offered[index] for index in retained(offered)]
    voiceprint = engine.enrol(references, user.voiceprint) if learnt else user.voiceprint
    published = published_voice(cohort.model, references) if cohort and learnt else user.published
    return replace(user, references=references, voiceprint=voiceprint, health=health.stored(), published=published)
