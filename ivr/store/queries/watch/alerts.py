"""Alerts, and whether the site is under attack."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from ivr import clock
from ivr.outcomes import Identity
from ivr.store.folder import Store
from ivr.store.queries.audit import identity, note
from ivr.store.queries.facts import fact, locked_fact
from ivr.store.watch_tables import StoredAlert

ATTACK_LASTS = timedelta(hours=1)
"""After its last sign."""
_ATTACK_FACT = "last sign of attack"


class AlertKind(StrEnum):
    ATTACK = "attack"
    MANY_USERS = "many_users"
    WATCHLIST = "watchlist"
    SAME_VOICE = "same_voice"
    SUSPENDED_VOICE = "suspended_voice"
    WATCHED_ENROLMENT = "watched_enrolment"


@dataclass(frozen=True)
class Alert:
    id: int
    at: datetime
    kind: AlertKind
    call: int | None
    user: Identity | None
    """Who has enrolled."""
    other_user: Identity | None
    """Whom they sound like."""
    dismissed: bool


def alert(row: StoredAlert) -> Alert:
    user, other = (identity(each) if each else None for each in (row.user, row.other_user))
    return Alert(row.id, row.at, AlertKind(row.kind), row.attempt_id, user, other, row.dismissed)


def raise_alert(
    session: Session, kind: AlertKind, attempt: int | None, user_id: int | None = None, other_id: int | None = None
) -> None:
    session.add(StoredAlert(at=clock.now(), kind=kind, attempt_id=attempt, user_id=user_id, other_user_id=other_id))


def is_under_attack(session: Session) -> bool:
    return _is_recent(fact(session, _ATTACK_FACT))


def hold_watch(session: Session) -> None:
    """Until the transaction ends, so that calls which fail together on several nodes see each other."""
    locked_fact(session, _ATTACK_FACT)


def note_sign_of_attack(session: Session, attempt: int | None) -> None:
    last = locked_fact(session, _ATTACK_FACT)
    if not _is_recent(last.value):
        raise_alert(session, AlertKind.ATTACK, attempt)
    last.value = clock.now().isoformat()


def _is_recent(sign: str | None) -> bool:
    return abs(clock.now() - datetime.fromisoformat(sign)) < ATTACK_LASTS if sign else False


class Alerts:
    def __init__(self, store: Store) -> None:
        self._database = store.database

    def latest(self, most: int) -> list[Alert]:
        """The open ones first."""
        query = select(StoredAlert).order_by(StoredAlert.dismissed, StoredAlert.id.desc()).limit(most)
        with self._database.reading() as session:
            return [alert(row) for row in session.scalars(query)]

    def open_by_kind(self) -> Counter[str]:
        query = select(StoredAlert.kind, func.count()).where(~StoredAlert.dismissed).group_by(StoredAlert.kind)
        with self._database.reading() as session:
            return Counter(dict(session.execute(query).all()))

    def under_attack(self) -> bool:
        with self._database.reading() as session:
            return is_under_attack(session)

    def dismiss(self, first: int, last: int, *, actor: str) -> None:
        with self._database.writing() as session:
            session.execute(update(StoredAlert).where(StoredAlert.id.between(first, last)).values(dismissed=True))
            note(session, actor, "dismiss alerts", detail=f"{first} to {last}" if first != last else str(first))
