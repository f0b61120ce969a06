"""What expires. Any node may ask at any time; one of them does the work, about once an hour."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, inspect, select, update

from ivr import clock
from ivr.access.erasure import erase_user, scrub
from ivr.access.limits import FORGET_FAILURES_AFTER
from ivr.store.database import Database, locked_row
from ivr.store.folder import Store
from ivr.store.tables import (
    Attempt,
    AuditEntry,
    Base,
    EnrolmentCode,
    Fact,
    KeptAnswer,
    Lockout,
    OpenChallenge,
    Throttle,
    User,
)

EVERY = timedelta(hours=1)
TRIAL_LIFE = timedelta(days=1)
_ROWS_A_TRANSACTION = 2000
_LOG_RULE_FACT = "log expiry"


@dataclass(frozen=True)
class Notice:
    """What will be deleted within `privacy.notice_days`."""

    users: int
    first_user_at: datetime | None
    log_rows: int
    first_log_row_at: datetime | None


def take_turn(database: Database, job: str, every: timedelta) -> bool:
    """True for one caller in each period, across all nodes."""
    with database.writing() as session:
        last = locked_row(session, Fact, name=f"last {job}")
        if last.value and timedelta() <= clock.now() - datetime.fromisoformat(last.value) < every:
            return False
        last.value = clock.now().isoformat()
        return True


def expire(store: Store) -> None:
    now, privacy, database = clock.now(), store.settings.privacy, store.database
    _delete(database, EnrolmentCode, EnrolmentCode.expires_at < now)
    _delete(database, OpenChallenge, OpenChallenge.expires_at < now)
    _delete(database, Throttle, Throttle.clear_at < now)
    _delete(database, Lockout, Lockout.until < now - FORGET_FAILURES_AFTER)
    _delete(database, KeptAnswer, KeptAnswer.recorded_at <= now - timedelta(days=privacy.keep_audio_days))
    if now >= _log_expires_from(store):
        oldest = now - timedelta(days=privacy.keep_log_days)
        _delete(database, Attempt, Attempt.started_at < oldest)
        _delete(database, AuditEntry, AuditEntry.at < oldest)
    if _expire_users(store):
        scrub(database)


def notice(store: Store) -> Notice:
    privacy = store.settings.privacy
    kept = timedelta(days=privacy.keep_log_days)
    soon = Attempt.started_at < clock.now() - kept + timedelta(days=privacy.notice_days)
    with store.database.reading() as session:
        users, first_user = session.execute(
            select(func.count(), func.min(User.expires_at)).where(User.expires_at.is_not(None))
        ).one()
        rows, oldest = session.execute(select(func.count(), func.min(Attempt.started_at)).where(soon)).one()
    return Notice(users, first_user, rows, max(oldest + kept, _log_expires_from(store)) if rows else None)


def _log_expires_from(store: Store) -> datetime:
    """A new `keep_log_days` waits out the notice, so that a slip of the finger can be mended."""
    privacy = store.settings.privacy
    with store.database.writing() as session:
        rule = locked_row(session, Fact, name=_LOG_RULE_FACT)
        if not rule.value.startswith(f"{privacy.keep_log_days} "):
            rule.value = f"{privacy.keep_log_days} {clock.now().isoformat()}"
        return datetime.fromisoformat(rule.value.split()[1]) + timedelta(days=privacy.notice_days)


def _expire_users(store: Store) -> int:
    """No real user goes without the full notice, however long they have been idle."""
    now, privacy = clock.now(), store.settings.privacy
    warning = timedelta(days=privacy.notice_days)
    idle = User.active_at < now - max(timedelta(days=privacy.keep_idle_user_days) - warning, timedelta(days=1))
    with store.database.writing() as session:
        session.execute(update(User).where(~idle, User.expires_at.is_not(None)).values(expires_at=None))
        session.execute(update(User).where(idle, User.expires_at.is_(None)).values(expires_at=now + warning))
    expired, erased = (User.expires_at <= now) | (User.trial & (User.active_at < now - TRIAL_LIFE)), 0
    while True:
        with store.database.writing() as session:
            user = session.scalar(select(User).where(expired).limit(1).with_for_update())
            if user is None:
                return erased
            erase_user(session, user, "housekeeping", "idle", country=store.settings.country)
            erased += 1


def _delete(database: Database, table: type[Base], condition: ColumnElement[bool]) -> None:
    """In short transactions, between which calls get their turn."""
    (key,) = inspect(table).primary_key
    batch = delete(table).where(condition, key.in_(select(key).where(condition).limit(_ROWS_A_TRANSACTION)))
    while True:
        with database.writing() as session:
            if session.connection().execute(batch).rowcount < _ROWS_A_TRANSACTION:
                return
