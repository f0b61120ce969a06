"""What each security level would do on this site, measured on its own users' references.

Each user's first call enrols them. Each later call is then tried against them, and against all the others.
"""

from collections import defaultdict
from datetime import datetime

from pydantic import BaseModel

from ivr import clock
from ivr.access.resources import Resources
from ivr.scoring.verification import DEFAULT_FALSE_ACCEPTANCE, Calibrated
from ivr.store.queries.facts import fact, locked_fact
from ivr.store.queries.references import read_takes
from ivr.store.queries.voices import heard_in_several_calls
from ivr.training.evaluation import enrol_all, evaluate
from ivr.training.manifest import Clip
from ivr.training.progress import Progress, silent

USUAL_LEVELS = (0.01, 0.001, 0.0001)
FEWEST_USERS, FEWEST_CALLS = 10, 30
BEARABLE_SHARE = 0.05
"""Of owners' calls that are refused or need more answers."""
_MOST_USERS, _MOST_CALLS_A_USER = 40, 4


class Level(BaseModel):
    false_acceptance: float
    owners_refused: int
    owners_asked_more: int
    """Not yet decided when their call's recorded answers ran out."""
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

    def is_exceeded(self, level: Level) -> bool:
        """Whether clearly more impostors got in than the level allows."""
        return level.impostors_accepted >= max(3, 2 * level.false_acceptance * self.impostor_calls)

    def is_bearable(self, level: Level) -> bool:
        return level.owners_refused + level.owners_asked_more <= BEARABLE_SHARE * self.calls

    @property
    def recommended(self) -> Level:
        """The strictest that owners can bear, or else the loosest that is safe. None looser than the default is."""
        allowed = [each for each in self.levels if each.false_acceptance <= DEFAULT_FALSE_ACCEPTANCE]
        safe = [each for each in allowed if not self.is_exceeded(each)] or allowed[-1:]
        return next(filter(self.is_bearable, reversed(safe)), safe[0])


def levels_wanted(service: Resources) -> list[float]:
    """The loosest first."""
    in_use = (point.false_acceptance for point in service.settings.access_points.values())
    return sorted({round(level, 9) for level in (*USUAL_LEVELS, *in_use)}, reverse=True)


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
        owner = {clip.session: clip.speaker for clip in tests}
        for level in levels_wanted(service):
            trials = evaluate(engine, enrolled, tests, Calibrated(level), progress=progress, answers=answers).calls
            stopped = [call.undecided for call in trials if owner[call.session] == call.claimed and not call.accepted]
            measured.levels.append(
                Level(
                    false_acceptance=level,
                    owners_refused=stopped.count(False),
                    owners_asked_more=stopped.count(True),
                    impostors_accepted=sum(call.accepted and owner[call.session] != call.claimed for call in trials),
                )
            )
    with service.database.writing() as session:
        locked_fact(session, _fact(vocabulary)).value = measured.model_dump_json()
    return measured


def _fact(vocabulary: str) -> str:
    """Not the name under which release 0.1 kept figures of another form."""
    return f"levels of {vocabulary}"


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
