"""What each security level would do on this site, measured on its own users' references.

Each user's first call enrols them. Each later call is then tried against them, and against all the others.
"""

from collections import defaultdict
from datetime import datetime

from pydantic import BaseModel

from ivr import clock
from ivr.access.resources import Resources
from ivr.scoring.verification import Calibrated
from ivr.store.queries.facts import fact, locked_fact
from ivr.store.queries.references import read_takes
from ivr.store.queries.voices import heard_in_several_calls
from ivr.training.evaluation import enrol_all, evaluate
from ivr.training.manifest import Clip
from ivr.training.progress import Progress, silent

USUAL_LEVELS = (0.01, 0.001, 0.0001)
FEWEST_USERS, FEWEST_CALLS = 10, 30
_MOST_USERS, _MOST_CALLS_A_USER = 40, 4


class Level(BaseModel):
    false_acceptance: float
    owners_stopped: int
    """Refused, or not yet accepted when their call's recorded answers ran out."""
    impostors_accepted: int


class TradeOff(BaseModel):
    measured_at: datetime
    users: int
    calls: int
    levels: list[Level] = []
    """Empty where there is too little data."""

    @property
    def impostor_calls(self) -> int:
        return self.calls * (self.users - 1)


def last_measured(service: Resources, vocabulary: str) -> TradeOff | None:
    with service.database.reading() as session:
        stored = fact(session, _fact(vocabulary))
    return TradeOff.model_validate_json(stored) if stored else None


def measure(service: Resources, vocabulary: str, progress: Progress = silent) -> TradeOff:
    enrolments, tests = _recordings(service, vocabulary)
    users, calls = len({clip.speaker for clip in tests}), len({clip.session for clip in tests})
    measured = TradeOff(measured_at=clock.now(), users=users, calls=calls)
    if users >= FEWEST_USERS and calls >= FEWEST_CALLS:
        engine = service.engines.of(service.vocabularies[vocabulary])
        enrolled = enrol_all(engine, enrolments, progress)
        answers = [engine.hear(clip.samples, clip.words) for clip in tests]
        in_use = (point.false_acceptance for point in service.settings.access_points.values())
        for level in sorted({round(level, 9) for level in (*USUAL_LEVELS, *in_use)}, reverse=True):
            trials = evaluate(engine, enrolled, tests, Calibrated(level), progress=progress, answers=answers)
            owner = {clip.session: clip.speaker for clip in tests}
            accepted = [owner[call.session] == call.claimed for call in trials.calls if call.accepted]
            stopped, impostors = calls - accepted.count(True), accepted.count(False)
            measured.levels.append(Level(false_acceptance=level, owners_stopped=stopped, impostors_accepted=impostors))
    with service.database.writing() as session:
        locked_fact(session, _fact(vocabulary)).value = measured.model_dump_json()
    return measured


def _fact(vocabulary: str) -> str:
    return f"trade-off {vocabulary}"


def _recordings(service: Resources, vocabulary: str) -> tuple[list[Clip], list[Clip]]:
    """From the first calls and from the latest others, of a random sample of the users who have both."""
    first: list[Clip] = []
    later: list[Clip] = []
    with service.database.reading() as session:
        for voice in heard_in_several_calls(session, vocabulary, _MOST_USERS):
            calls = defaultdict(list)
            for take in read_takes(session, service.vault, voice):
                said = take.reference
                calls[said.call].append(Clip(said.samples, str(voice.id), said.words, "", f"{voice.id} {said.call}"))
            enrolment, *others = calls.values()
            first += enrolment
            later += [clip for call in others[-_MOST_CALLS_A_USER:] for clip in call]
    return first, later
