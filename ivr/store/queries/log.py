"""Reading the access log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, func, select
from sqlalchemy.orm import joinedload

from ivr import clock
from ivr.outcomes import Doubt, Identity, Kind, Reason, Result
from ivr.store.folder import Store
from ivr.store.queries.audit import identity
from ivr.store.queries.log_filters import by_rarest, concerning, equal
from ivr.store.tables import Attempt
from ivr.text import printable

SETTLED_AFTER = timedelta(minutes=11)
"""Longer than any call. One that has not ended by then was on a node that died."""
CHALLENGE_LIFE = timedelta(minutes=2)
_LATEST_ROWS = 20_000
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


def is_in_progress(call: Entry) -> bool:
    longest = CHALLENGE_LIFE if call.via == "api" else SETTLED_AFTER
    return call.seconds is None and abs(clock.now() - call.started_at) < longest


class Log:
    def __init__(self, store: Store) -> None:
        self._database = store.database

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

    def counts(self, start: datetime, end: datetime) -> Sequence[Row[str, str, int, Any, int]]:
        """Of the verifications that have ended: result, reason, answers, whole seconds, and how many had those."""
        ended = Attempt.seconds.is_not(None) | (Attempt.started_at < clock.now() - SETTLED_AFTER)
        facts = Attempt.result, Attempt.reason, Attempt.answer_count, func.round(Attempt.seconds)
        query = select(*facts, func.count()).where(Attempt.started_at >= start, Attempt.started_at < end, ended)
        with self._database.reading() as session:
            return session.execute(query.where(Attempt.kind == Kind.VERIFICATION).group_by(*facts)).all()

    def search(
        self,
        *,
        text: str = "",
        user_id: int | None = None,
        result: Result | None = None,
        reason: Reason | None = None,
        kind: Kind | None = None,
        access_point: str | None = None,
        caller_id: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: int | None = None,
        limit: int | None = 50,
    ) -> list[Entry]:
        """Newest first. For the next page, give the last one's id as `before`.

        `text` is a whole caller ID, or any part of a user's name, number, external ID or phone.
        """
        wanted = {
            "user_id": user_id,
            "reason": reason,
            "caller_id": caller_id,
            "access_point": access_point,
            "result": result,
        }
        filters = [equal(getattr(Attempt, name), value) for name, value in wanted.items() if value is not None]
        if text := printable(text):
            filters.append(concerning(text))
        query = select(Attempt).filter_by(kind=kind) if kind else select(Attempt)
        if before is not None:
            query = query.where(Attempt.id < before)
        # Ids rise with time, so a period is a range of ids, which every index here can serve.
        if since:
            first = select(Attempt.id).where(Attempt.started_at >= since).order_by(Attempt.started_at, Attempt.id)
            query = query.where(Attempt.id >= first.limit(1).scalar_subquery())
        if until:
            last = (
                select(Attempt.id)
                .where(Attempt.started_at < until)
                .order_by(Attempt.started_at.desc(), Attempt.id.desc())
            )
            query = query.where(Attempt.id <= last.limit(1).scalar_subquery())
        with self._database.reading() as session:
            # PostgreSQL keeps statistics, and chooses well by itself.
            choosing = self._database.file and (text or len(filters) > 1)
            query = query.where(*(by_rarest(session, filters) if choosing else (each.indexed for each in filters)))
            rows = session.scalars(query.options(joinedload(Attempt.user)).order_by(Attempt.id.desc()).limit(limit))
            return [entry(row) for row in rows]
