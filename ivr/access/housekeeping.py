"""What expires. Any node may ask at any time; one of them does the work, about once an hour."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, inspect, select, true, update
from sqlalchemy.orm import Session

from ivr import clock
from ivr.access.erasure import erase_user
from ivr.access.limits import FORGET_FAILURES_AFTER, shorten_locks
from ivr.store import erasures
from ivr.store.database import Database, locked_row
from ivr.store.files import sweep
from ivr.store.folder import LOG_NOTICE_FACT, Store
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
from ivr.store.uptime import trusted_time

EVERY = timedelta(hours=1)
TRIAL_LIFE = timedelta(days=1)
_ROWS_A_TRANSACTION = 2000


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


def keep(store: Store) -> None:
    """For every node to call about once a minute."""
    database, trusted = store.database, _trusted_time(store)
    with database.writing() as session:
        shorten_locks(session, store.settings.lockout)
    if take_turn(database, "expiry", EVERY):
        _expire(store, trusted)
    erase_again(store)
    erasures.save_record(database, store.data)
    erasures.scrub(database)
    sweep(store.data)


def expire(store: Store) -> None:
    _expire(store, _trusted_time(store))
    erasures.scrub(store.database)


def _trusted_time(store: Store) -> datetime:
    with store.database.reading() as session:
        last = session.scalar(select(Fact.value).filter_by(name="last expiry"))
    warning = timedelta(days=store.settings.privacy.notice_days)
    return trusted_time(store.database, warning, datetime.fromisoformat(last) if last else None)


def erase_again(store: Store) -> int:
    """Those whom the data folder's record has as erased, and an older database has brought back. Returns how many."""
    if not (digests := erasures.unapplied(store.database, store.data)):
        return 0
    with store.database.writing() as session:
        users = erasures.adopt(session, store.vault, digests)
        for user in users:
            _erase(session, store, user, "again, after a restore")
    erasures.scrub(store.database)
    return len(users)


def _expire(store: Store, trusted: datetime) -> None:
    """By the trusted time, which a jump of the clock reaches only after a full notice."""
    privacy, database = store.settings.privacy, store.database
    _delete(database, EnrolmentCode, EnrolmentCode.expires_at < trusted)
    _delete(database, OpenChallenge, OpenChallenge.expires_at < trusted)
    _delete(database, Throttle, Throttle.clear_at < trusted)
    _delete(database, Lockout, Lockout.until < trusted - FORGET_FAILURES_AFTER)
    kept = timedelta(days=privacy.keep_audio_days)
    _delete(database, KeptAnswer, KeptAnswer.recorded_at <= trusted - kept if kept else true())
    if trusted >= _log_expires_from(store):
        oldest = trusted - timedelta(days=privacy.keep_log_days)
        _delete(database, Attempt, Attempt.started_at < oldest)
        _delete(database, AuditEntry, AuditEntry.at < oldest)
    _expire_users(store, trusted)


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
        rule = locked_row(session, Fact, name=LOG_NOTICE_FACT)
        days, _, since = rule.value.partition(" ")
        if days != str(privacy.keep_log_days) or datetime.fromisoformat(since) > clock.now() + EVERY:
            rule.value = f"{privacy.keep_log_days} {clock.now().isoformat()}"
        return datetime.fromisoformat(rule.value.split()[1]) + timedelta(days=privacy.notice_days)


def _expire_users(store: Store, trusted: datetime) -> None:
    """No real user goes without the full notice, however long they have been idle."""
    now, privacy = clock.now(), store.settings.privacy
    warning = timedelta(days=privacy.notice_days)
    idle = User.active_at < now - max(timedelta(days=privacy.keep_idle_user_days) - warning, timedelta(days=1))
    with store.database.writing() as session:
        session.execute(update(User).where(~idle, User.expires_at.is_not(None)).values(expires_at=None))
        unwarned = User.expires_at.is_(None) | (User.expires_at > now + warning + EVERY)  # or by a fast clock
        session.execute(update(User).where(idle, unwarned).values(expires_at=now + warning))
    expired = (User.expires_at <= trusted) | (User.trial & (User.active_at < trusted - TRIAL_LIFE))
    while True:
        with store.database.writing() as session:
            user = session.scalar(select(User).where(expired).limit(1).with_for_update())
            if user is None:
                return
            _erase(session, store, user, "idle")


def _erase(session: Session, store: Store, user: User, why: str) -> None:
    erase_user(session, user, "housekeeping", why, country=store.settings.country)
    erasures.owe_scrub(session)


def _delete(database: Database, table: type[Base], condition: ColumnElement[bool]) -> None:
    """In short transactions, between which calls get their turn."""
    (key,) = inspect(table).primary_key
    batch = delete(table).where(condition, key.in_(select(key).where(condition).limit(_ROWS_A_TRANSACTION)))
    while True:
        with database.writing() as session:
            if session.connection().execute(batch).rowcount < _ROWS_A_TRANSACTION:
                return
