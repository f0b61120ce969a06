"""What the API takes and gives. These shapes are a promise: fields may be added, but none changes or goes."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ivr.access.steps import NUMBER_DIGITS
from ivr.outcomes import Doubt, Identity, Kind, Reason, Result
from ivr.store.queries.log import Entry
from ivr.store.queries.watch.alerts import AlertKind
from ivr.text import MOST_LETTERS

LARGEST_ID = 2**31 - 1

Number = Annotated[str, Field(pattern=f"^[1-9][0-9]{{{NUMBER_DIGITS - 1}}}$", examples=["482913"])]
Text = Annotated[str, Field(max_length=MOST_LETTERS)]
Name = Annotated[Text, Field(min_length=1, examples=["Ada Lovelace"])]
PointName = Annotated[Text | None, Field(description="The default one, unless given.", examples=["default"])]


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class Shown(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Problem(Shown):
    detail: str


class _Details(Given):
    external_id: Text | None = None
    """The site's own customer or staff number."""
    phone: Text | None = None
    email: Text | None = None
    language: Text | None = None
    """Of their calls and invitations, such as "de". Without one, the access point's."""
    groups: list[Text] = []
    admin: bool = False
    """May enrol others by telephone."""
    suspended: bool = False
    expert: bool = False
    pin_instead: bool = False
    """May pass by PIN alone, where an access point offers that."""


class NewUser(_Details):
    name: Name
    number: Number | None = None
    """Drawn at random, unless given."""


class UserChanges(_Details):
    """What is left out stays as it is."""

    name: Name = Field(default_factory=str)


class Word(Shown):
    state: Literal["good", "suspect", "failing"]
    score: float | None


class Enrolment(Shown):
    vocabulary: str
    enrolled_at: datetime
    goat: bool
    """The takes suggest that this voice will often be rejected."""
    words: dict[str, Word]


class User(Shown):
    number: str
    name: str
    external_id: str | None
    phone: str | None
    email: str | None
    language: str | None
    groups: list[str]
    status: str
    admin: bool
    suspended: bool
    expert: bool
    pin_instead: bool
    trial: bool
    has_pin: bool
    has_id_word: bool
    enrolments: list[Enrolment]
    locked_until: datetime | None
    consent_at: datetime | None
    consent_wording: str | None
    may_listen: bool
    """Whether their consent covers comparing their voice while they talk to an agent."""
    declined_at: datetime | None
    """Set while they refuse to have their voice used."""
    left_at: datetime | None
    """Set while they are suspended because the directory, or a complete list, lacks them."""
    created_at: datetime
    active_at: datetime
    expires_at: datetime | None


class Users(Shown):
    users: list[User]
    total: int


class NewCode(Given):
    vocabulary: Text | None = None
    """That of the extension dialled, unless given."""
    top_up: bool = False


class Code(Shown):
    code: str
    expires_at: datetime


class NewEnrolmentCall(Given):
    phone: Text | None = None
    """The user's own, unless given."""
    access_point: PointName = None
    top_up: bool = False


class Answer(Shown):
    words: str
    verdict: str
    """`not_judged` where the claim was nobody's, or a user's who is not enrolled."""
    score: float | None
    flaw: str | None


class _Call(Shown):
    id: int
    started_at: datetime
    seconds: float | None
    kind: Kind
    via: str
    access_point: str
    caller_id: str
    channel: str


class LoggedCall(_Call):
    """For reading, not for acting on: in pilot mode the log says `accepted` where nothing was opened."""

    user: Identity | None
    """Who the caller claimed to be. Only the result says whether they were."""
    result: Result
    reason: Reason
    doubt: Doubt | None
    pilot: bool
    score: float | None
    answers: list[Answer]


class LoggedCalls(Shown):
    calls: list[LoggedCall]
    before: int | None
    """Pass this as `before` for the next page. Null on the last."""


class Outcome(Shown):
    """What a dialplan would get. Let the caller in on `accepted`, and on nothing else."""

    result: Result
    reason: Reason
    user: Identity | None
    """Only with `accepted` and `enrolled`."""
    doubt: Doubt | None = None
    """Why the PIN was asked for, where it is asked for when in doubt."""

    @classmethod
    def from_log(cls, call: Entry) -> Outcome:
        if call.result is Result.ACCEPTED and call.pilot:
            return Outcome(result=Result.DENIED, reason=Reason.PILOT, user=None, doubt=call.doubt)
        if call.result in (Result.ACCEPTED, Result.ENROLLED):
            return Outcome(result=call.result, reason=call.reason, user=call.user, doubt=call.doubt)
        only_logged = call.reason in (Reason.UNKNOWN_USER, Reason.NOT_ENROLLED)
        told = Reason.WRONG_PIN if call.doubt else Reason.WRONG_VOICE
        return Outcome(result=call.result, reason=told if only_logged else call.reason, user=None, doubt=call.doubt)


class ResultMessage(Outcome, _Call):
    type: Literal["result"] = "result"

    @classmethod
    def of(cls, call: Entry) -> Self:
        return cls(**dict(_Call.model_validate(call)), **dict(Outcome.from_log(call)))


class AlertMessage(Shown):
    type: Literal["alert"] = "alert"
    id: int
    at: datetime
    kind: AlertKind
    call: int | None
    user: Identity | None
    """Who has enrolled, if the alert is about an enrolment."""
    other_user: Identity | None
    """Whom they sound like."""


class NewChallenge(Given):
    user: Number
    access_point: PointName = None
    caller_id: Text = ""
    """For the log, and so that one caller's failures do not slow down the others."""


class Phrase(Shown):
    text: str
    words: list[str]


class Challenge(Shown):
    id: str
    """Secret, and good for one upload."""
    call: int
    """Its id in the log."""
    phrases: list[Phrase]
    language: str
    needs_pin: bool
    """If false, an unsure voice can still need it: send the PIN whenever you have it."""
    expires_at: datetime


class NoChallenge(Outcome, Problem):
    """The user is locked, the access point is shut, or the source has failed too often."""


class NewVerification(Given):
    user: Number
    access_point: PointName = None
    phone: Text | None = None
    """The user's own, unless given. Only an `admin` token may give another."""


class Verification(Shown):
    id: str
    status: Literal["ringing", "in_progress", "ended", "not_reached"]
    problem: str | None = None
    """Why the user was not reached."""
    call: int | None = None
    """Its id in the log, once it is answered."""
    outcome: Outcome | None = None
    """Once it has ended."""
