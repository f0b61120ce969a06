"""Reading the access log."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import joinedload

from ivr.access.audit import identity
from ivr.access.details import printable
from ivr.access.log_filters import by_rarest, concerning, equal
from ivr.access.steps import Identity, Kind, Reason, Result
from ivr.store.folder import Store
from ivr.store.tables import Attempt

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
        score=row.score,
        answers=tuple(_as_shown(LoggedAnswer(**answer)) for answer in row.answers),
    )


def _as_shown(answer: LoggedAnswer) -> LoggedAnswer:
    """An answer with no score was compared with a stand-in's voice, if any, and that says nothing of the caller."""
    if answer.score is None and answer.verdict in _BY_COMPARISON:
        return LoggedAnswer(answer.words, NOT_JUDGED)
    return answer


class Log:
    def __init__(self, store: Store) -> None:
        self._database = store.database

    def get(self, attempt: int) -> Entry | None:
        with self._database.reading() as session:
            row = session.get(Attempt, attempt)
            return entry(row) if row else None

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
