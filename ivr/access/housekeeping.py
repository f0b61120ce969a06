"""What expires. Any node may ask at any time; one of them does the work, about once an hour."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from ivr import clock
from ivr.access.limits import FORGET_FAILURES_AFTER, shorten_locks
from ivr.store import erasures
from ivr.store.database import Session
from ivr.store.files import sweep
from ivr.store.folder import LOG_NOTICE_FACT, Store
from ivr.store.queries import expiry, imports, invitations
from ivr.store.queries.audit import note
from ivr.store.queries.consent import withdraw_voice
from ivr.store.queries.desk.calls import KEPT_FOR, drop_desk_calls
from ivr.store.queries.erasure import erase_user
from ivr.store.queries.facts import fact, locked_fact, take_turn
from ivr.store.queries.watch.alerts import ATTACK_LASTS
from ivr.store.tables import User
from ivr.store.uptime import trusted_time

EVERY = timedelta(hours=1)
TRIAL_LIFE = timedelta(days=1)


@dataclass(frozen=True)
class Notice:
    """What will be deleted within `privacy.notice_days`."""

    users: int
    first_user_at: datetime | None
    log_rows: int
    first_log_row_at: datetime | None


def keep(store: Store) -> None:
    """For every node to call about once a minute."""
    database, trusted = store.database, _trusted_time(store)
    with database.writing() as session:
        shorten_locks(session, store.settings.lockout)
        drop_desk_calls(session, clock.now() - KEPT_FOR)
    if take_turn(database, "expiry", EVERY):
        _expire(store, trusted)
    erase_again(store)
    erasures.save_record(database, store.data)
    erasures.scrub(database)
    sweep(store.data)


def _trusted_time(store: Store) -> datetime:
    with store.database.reading() as session:
        last = fact(session, "last expiry")
    warning = timedelta(days=store.settings.privacy.notice_days)
    return trusted_time(store.database, warning, datetime.fromisoformat(last) if last else None)


def erase_again(store: Store) -> int:
    """Those whom the data folder's record has as erased, and an older database has brought back. Returns how many."""
    if not (digests := erasures.unapplied(store.database, store.data)):
        return 0
    with store.database.writing() as session:
        users, withdrawn = erasures.adopt(session, store.vault, digests)
        for user in withdrawn:
            withdraw_voice(session, user)
            note(session, "housekeeping", "withdraw voice", user.id, "again, after a restore")
            erasures.owe_scrub(session)
        for user in users:
            _erase(session, store, user, "again, after a restore")
    erasures.scrub(store.database)
    return len(users)


def _expire(store: Store, trusted: datetime) -> None:
    """By the trusted time, which a jump of the clock reaches only after a full notice."""
    privacy, database = store.settings.privacy, store.database
    expiry.delete_spent(database, trusted, FORGET_FAILURES_AFTER, timedelta(days=privacy.keep_audio_days))
    with database.writing() as session:
        imports.forget_old(session, trusted)
        invitations.forget_dead_codes(session)
        expiry.delete_watched_voices(session, trusted, timedelta(days=privacy.keep_refused_voice_days), ATTACK_LASTS)
    if trusted >= _log_expires_from(store):
        expiry.delete_logs(database, trusted, timedelta(days=privacy.keep_log_days), _own_retention(store))
    _expire_users(store, trusted)


def notice(store: Store) -> Notice:
    privacy = store.settings.privacy
    kept, soon = timedelta(days=privacy.keep_log_days), clock.now() + timedelta(days=privacy.notice_days)
    with store.database.reading() as session:
        users, first_user = expiry.users_on_notice(session)
        rows, first_row = expiry.calls_expiring(session, soon, kept, _own_retention(store))
    return Notice(users, first_user, rows, first_row and max(first_row, _log_expires_from(store)))


def _own_retention(store: Store) -> dict[str, timedelta]:
    points = sorted(store.settings.access_points.items())
    return {name: timedelta(days=point.keep_log_days) for name, point in points if point.keep_log_days}


def _log_expires_from(store: Store) -> datetime:
    """A new `keep_log_days` waits out the notice, so that a slip of the finger can be mended."""
    privacy = store.settings.privacy
    own = "".join(f",{name}={time.days}" for name, time in _own_retention(store).items())
    in_force = f"{privacy.keep_log_days}{own}"
    with store.database.writing() as session:
        rule = locked_fact(session, LOG_NOTICE_FACT)
        days, _, since = rule.value.partition(" ")
        if days != in_force or datetime.fromisoformat(since) > clock.now() + EVERY:
            rule.value = f"{in_force} {clock.now().isoformat()}"
        return datetime.fromisoformat(rule.value.split()[1]) + timedelta(days=privacy.notice_days)


def _expire_users(store: Store, trusted: datetime) -> None:
    """No real user goes without the full notice, however long they have been idle."""
    now, privacy = clock.now(), store.settings.privacy
    warning = timedelta(days=privacy.notice_days)
    idle_since = now - max(timedelta(days=privacy.keep_idle_user_days) - warning, timedelta(days=1))
    with store.database.writing() as session:
        expiry.give_notice(session, idle_since, now + warning, now + warning + EVERY)
    while True:
        with store.database.writing() as session:
            user = expiry.next_expired_user(session, trusted, TRIAL_LIFE)
            if user is None:
                return
            _erase(session, store, user, "idle")


def _erase(session: Session, store: Store, user: User, why: str) -> None:
    erase_user(session, user, "housekeeping", why, country=store.settings.country)
    erasures.owe_scrub(session)
