"""Reading the access log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypedDict, Unpack

from sqlalchemy import ColumnElement, Row, func, select
from sqlalchemy.orm import Session, aliased, joinedload

from ivr import clock
from ivr.outcomes import Doubt, Identity, Kind, Reason, Result
from ivr.store.folder import Store
from ivr.store.queries.audit import identity
from ivr.store.queries.log_filters import Purpose, by_rarest, concerning, equal, having, unusual
from ivr.store.tables import Attempt, User
from ivr.text import printable

SETTLED_AFTER = timedelta(minutes=11)
"""Longer than any call. One that has not ended by then was on a node that died."""
CHALLENGE_LIFE = timedelta(minutes=2)
_LATEST_ROWS = 20_000
_INDEXED = ("user_id", "reason", "caller_id", "access_point", "result")
NOT_JUDGED = "not_judged"
_BY_COMPARISON = ("match", "unsure", "mismatch", "wrong_words", "replay")


@dataclass(frozen=True)
class LoggedAnswer:
    words: str
    verdict: str
    """A scoring verdict; in an enrolment, `kept` or `retaken`; `not_judged` where the claim had no voice."""
    score: float | None = None
    flaw: str | None = None


@dataclass(frozen=True)
class Entry:
    id: int
    started_at: datetime
    seconds: float | None
    """None while the call goes on, and for ever if its node died."""
    kind: Kind
    via: str
    access_point: str
    caller_id: str
    channel: str
    user: Identity | None
    """Who the caller claimed to be. Only the result says whether they were."""
    vocabulary: str | None
    result: Result
    reason: Reason
    pilot: bool
    doubt: Doubt | None
    score: float | None
    answers: tuple[LoggedAnswer, ...]


class Summary(NamedTuple):
    """A call without its answers, which is several times quicker to read than an `Entry`."""

    id: int
    started_at: datetime
    kind: str
    via: str
    access_point: str
    caller_id: str
    result: str
    reason: str
    pilot: bool
    answer_count: int
    seconds: float | None
    score: float | None
    doubt: str | None
    number: str | None
    name: str | None
    external_id: str | None


class Wanted(TypedDict, total=False):
    text: str
    """A caller ID in any spelling, or any part of a user's name, number, external ID or phone."""
    user_id: int | None
    result: Result | None
    reason: Reason | None
    kind: Kind | None
    purpose: Purpose | None
    access_point: str | None
    caller_id: str | None
    since: datetime | None
    until: datetime | None
    answers: tuple[int, int] | None
    """The fewest and the most."""
    seconds: tuple[int, int] | None


def entry(row: Attempt) -> Entry:
    return Entry(
        id=row.id,
        started_at=row.started_at,
        seconds=row.seconds,
        kind=Kind(row.kind),
        via=row.via,
        access_point=row.access_point,
        caller_id=row.caller_id,
        channel=row.channel,
        user=identity(row.user) if row.user else None,
        vocabulary=row.vocabulary,
        result=Result(row.result),
        reason=Reason(row.reason),
        pilot=row.pilot,
        doubt=Doubt(row.doubt) if row.doubt else None,
        score=row.score,
        answers=tuple(_as_shown(LoggedAnswer(**answer)) for answer in row.answers),
    )


def _as_shown(answer: LoggedAnswer) -> LoggedAnswer:
    """An answer with no score was compared with a stand-in's voice, if any, and that says nothing of the caller."""
    if answer.score is None and answer.verdict in _BY_COMPARISON:
        return LoggedAnswer(answer.words, NOT_JUDGED)
    return answer


def is_in_progress(call: Entry | Summary) -> bool:
    longest = CHALLENGE_LIFE if call.via == "api" else SETTLED_AFTER
    return call.seconds is None and abs(clock.now() - call.started_at) < longest


class Log:
    def __init__(self, store: Store) -> None:
        self._database, self._country = store.database, store.settings.country

    def get(self, attempt: int) -> Entry | None:
        with self._database.reading() as session:
            row = session.get(Attempt, attempt)
            return entry(row) if row else None

    def in_progress(self) -> list[Entry]:
        """On all nodes, newest first."""
        query = select(Attempt).where(Attempt.started_at > clock.now() - SETTLED_AFTER, Attempt.seconds.is_(None))
        with self._database.reading() as session:
            rows = session.scalars(query.options(joinedload(Attempt.user)).order_by(Attempt.started_at.desc()))
            return list(filter(is_in_progress, map(entry, rows)))

    def last_call_from_pbx(self) -> datetime | None:
        recent = Attempt.id > select(func.max(Attempt.id) - _LATEST_ROWS).scalar_subquery()
        query = select(Attempt.started_at).where(recent, Attempt.via == "call").order_by(Attempt.id.desc())
        with self._database.reading() as session:
            return session.scalar(query.limit(1))

    def counts(self, start: datetime, end: datetime) -> Sequence[Row[bool, str, str, int, Any, int]]:
        """Of the verifications that have ended, less trials: pilot, result, reason, answers, seconds, and how many."""
        facts = Attempt.pilot, Attempt.result, Attempt.reason, Attempt.answer_count, func.round(Attempt.seconds)
        query = select(*facts, func.count()).where(Attempt.started_at >= start, Attempt.started_at < end, _ended())
        query = query.where(Attempt.kind == Kind.VERIFICATION, ~having(Purpose.TRIAL))
        with self._database.reading() as session:
            return session.execute(query.group_by(*facts)).all()

    def search(
        self, *, before: int | None = None, after: int | None = None, limit: int | None = 50, **wanted: Unpack[Wanted]
    ) -> list[Entry]:
        """Newest first. For the next page, give the last one's id as `before`, or the first one's as `after`."""
        query = select(Attempt).options(joinedload(Attempt.user)).limit(limit)
        if before is not None:
            query = query.where(Attempt.id < before)
        query = (
            query.order_by(Attempt.id.desc()) if after is None else query.where(Attempt.id > after).order_by(Attempt.id)
        )
        with self._database.reading() as session:
            rows = session.scalars(query.where(*self._conditions(session, wanted)))
            return sorted(map(entry, rows), key=lambda call: -call.id)

    def summaries(self, *, before: int | None, limit: int, **wanted: Unpack[Wanted]) -> list[Summary]:
        """The same calls as `search` finds."""
        user = aliased(User)  # A search by text has its own query of the users.
        kept = {"answer_count": func.json_array_length(Attempt.answers)}  # The column outlives an erasure.
        columns = (
            kept[name] if name in kept else getattr(Attempt if hasattr(Attempt, name) else user, name)
            for name in Summary._fields
        )
        query = select(*columns).outerjoin(Attempt.user.of_type(user)).order_by(Attempt.id.desc()).limit(limit)
        if before is not None:
            query = query.where(Attempt.id < before)
        with self._database.reading() as session:
            return list(map(Summary._make, session.execute(query.where(*self._conditions(session, wanted))).all()))

    def count(self, most: int, **wanted: Unpack[Wanted]) -> int:
        """It stops at `most`, as there may be millions."""
        with self._database.reading() as session:
            some = select(Attempt.id).where(*self._conditions(session, wanted)).order_by(Attempt.id.desc()).limit(most)
            return session.scalars(select(func.count()).select_from(some.subquery())).one()

    def _conditions(self, session: Session, wanted: Wanted) -> list[ColumnElement[bool]]:
        values: dict[str, Any] = {name: wanted.get(name) for name in _INDEXED}
        filters = [equal(getattr(Attempt, name), value) for name, value in values.items() if value is not None]
        others = [Attempt.kind == kind] if (kind := wanted.get("kind")) else []
        if text := printable(wanted.get("text", "")):
            filters.append(concerning(session, text, self._country))
        if (purpose := wanted.get("purpose")) is Purpose.LIVE:
            others.append(having(purpose))
        elif purpose:
            filters.append(unusual(purpose))
        sizes = (Attempt.answer_count, wanted.get("answers")), (func.round(Attempt.seconds), wanted.get("seconds"))
        others += [size.between(*span) for size, span in sizes if span]
        # A call is stored as interrupted until it ends.
        if values["result"] == Result.ERROR or values["reason"] == Reason.INTERRUPTED:
            others.append(_ended())
        # Ids rise with time, so a period is a range of ids, which every index here can serve.
        if since := wanted.get("since"):
            first = select(Attempt.id).where(Attempt.started_at >= since).order_by(Attempt.started_at, Attempt.id)
            others.append(Attempt.id >= first.limit(1).scalar_subquery())
        if until := wanted.get("until"):
            last = select(Attempt.id).where(Attempt.started_at < until)
            last = last.order_by(Attempt.started_at.desc(), Attempt.id.desc())
            others.append(Attempt.id <= last.limit(1).scalar_subquery())
        # PostgreSQL keeps statistics, and chooses well by itself.
        choosing = self._database.file and (text or len(filters) > 1)
        return [*others, *(by_rarest(session, filters) if choosing else (each.indexed for each in filters))]


def _ended() -> ColumnElement[bool]:
    return Attempt.seconds.is_not(None) | (Attempt.started_at < clock.now() - SETTLED_AFTER)
