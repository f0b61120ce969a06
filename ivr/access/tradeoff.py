"""What each security level would do on this site, measured on its own users' references.

Each user's first call enrols them. Each later call is then tried against them, and against all the others.
"""

import random
from collections import defaultdict
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import distinct, func, select

from ivr import clock
from ivr.access.references import read_takes
from ivr.access.service import Service
from ivr.scoring.verification import Calibrated
from ivr.store.database import locked_row
from ivr.store.tables import Fact, StoredReference, User, Voice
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


def last_measured(service: Service, vocabulary: str) -> TradeOff | None:
    with service.database.reading() as session:
        stored = session.scalar(select(Fact.value).filter_by(name=_fact(vocabulary)))
    return TradeOff.model_validate_json(stored) if stored else None


def measure(service: Service, vocabulary: str, progress: Progress = silent) -> TradeOff:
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
        locked_row(session, Fact, name=_fact(vocabulary)).value = measured.model_dump_json()
    return measured


def _fact(vocabulary: str) -> str:
    return f"trade-off {vocabulary}"


def _recordings(service: Service, vocabulary: str) -> tuple[list[Clip], list[Clip]]:
    """From the first calls and from the latest others, of a random sample of the users who have both."""
    query = select(Voice.id).join(User).join(StoredReference).where(Voice.vocabulary == vocabulary, ~User.trial)
    first: list[Clip] = []
    later: list[Clip] = []
    with service.database.reading() as session:
        voices = session.scalars(query.group_by(Voice.id).having(func.count(distinct(StoredReference.call)) > 1)).all()
        for voice in random.sample(voices, min(len(voices), _MOST_USERS)):
            calls = defaultdict(list)
            for take in read_takes(session, service.vault, session.get_one(Voice, voice)):
                said = take.reference
                calls[said.call].append(Clip(said.samples, str(voice), said.words, "", f"{voice} {said.call}"))
            enrolment, *others = calls.values()
            first += enrolment
            later += [clip for call in others[-_MOST_CALLS_A_USER:] for clip in call]
    return first, later
