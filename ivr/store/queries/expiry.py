"""Deleting what has outlived its time."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, inspect, select, true, update
from sqlalchemy.orm import Session

from ivr.store.database import Database
from ivr.store.tables import (
    Attempt,
    AuditEntry,
    Base,
    EnrolmentCode,
    KeptAnswer,
    Lockout,
    OpenChallenge,
    Throttle,
    User,
)
from ivr.store.watch_tables import RefusedVoice, StoredAlert, WatchedVoice

_ROWS_A_TRANSACTION = 2000


def delete_spent(database: Database, now: datetime, failures_kept: timedelta, audio_kept: timedelta) -> None:
    _delete(database, EnrolmentCode, EnrolmentCode.expires_at < now)
    _delete(database, OpenChallenge, OpenChallenge.expires_at < now)
    _delete(database, Throttle, Throttle.clear_at < now)
    _delete(database, Lockout, Lockout.until < now - failures_kept)
    _delete(database, KeptAnswer, KeptAnswer.recorded_at <= now - audio_kept if audio_kept else true())


def delete_logs(database: Database, now: datetime, kept: timedelta, own: Mapping[str, timedelta]) -> None:
    """`own` has the access points whose calls are kept for another time."""
    for condition, time in _log_parts(kept, own):
        _delete(database, Attempt, condition & (Attempt.started_at < now - time))
    _delete(database, AuditEntry, AuditEntry.at < now - kept)
    _delete(database, StoredAlert, StoredAlert.at < now - kept)


def _log_parts(kept: timedelta, own: Mapping[str, timedelta]) -> list[tuple[ColumnElement[bool], timedelta]]:
    # The empty string keeps SQLite to the index of times.
    point = Attempt.access_point + ""
    return [(point.not_in(own) if own else true(), kept), *((point == name, time) for name, time in own.items())]


def users_on_notice(session: Session) -> tuple[int, datetime | None]:
    """How many, and when the first one goes."""
    count, first = session.execute(
        select(func.count(), func.min(User.expires_at)).where(User.expires_at.is_not(None))
    ).one()
    return count, first


def calls_expiring(
    session: Session, by: datetime, kept: timedelta, own: Mapping[str, timedelta]
) -> tuple[int, datetime | None]:
    """How many, and when the first one goes."""
    counts, ends = 0, list[datetime]()
    for condition, time in _log_parts(kept, own):
        query = select(func.count(), func.min(Attempt.started_at)).where(condition, Attempt.started_at < by - time)
        count, oldest = session.execute(query).one()
        counts, ends = counts + count, [*ends, oldest + time] if count else ends
    return counts, min(ends, default=None)


def give_notice(session: Session, idle_since: datetime, expires_at: datetime, latest: datetime) -> None:
    """A notice that ends after `latest` was given by a fast clock, and is given again."""
    idle, unwarned = User.active_at < idle_since, User.expires_at.is_(None) | (User.expires_at > latest)
    session.execute(update(User).where(~idle, User.expires_at.is_not(None)).values(expires_at=None))
    session.execute(update(User).where(idle, unwarned).values(expires_at=expires_at))


def next_expired_user(session: Session, now: datetime, trial_life: timedelta) -> User | None:
    expired = (User.expires_at <= now) | (User.trial & (User.active_at < now - trial_life))
    return session.scalar(select(User).where(expired).limit(1).with_for_update())


def _delete(database: Database, table: type[Base], condition: ColumnElement[bool]) -> None:
    """In short transactions, between which calls get their turn."""
    (key,) = inspect(table).primary_key
    batch = delete(table).where(condition, key.in_(select(key).where(condition).limit(_ROWS_A_TRANSACTION)))
    while True:
        with database.writing() as session:
            if session.connection().execute(batch).rowcount < _ROWS_A_TRANSACTION:
                return


def delete_watched_voices(session: Session, now: datetime, vectors_kept: timedelta, counted_for: timedelta) -> None:
    """A refusal outlasts its vector only while it counts as a sign of attack."""
    session.execute(delete(RefusedVoice).where(RefusedVoice.heard_at < now - max(vectors_kept, counted_for)))
    session.execute(update(RefusedVoice).where(RefusedVoice.heard_at < now - vectors_kept).values(vector=None))
    session.execute(delete(WatchedVoice).where(WatchedVoice.until < now))
