"""The record of what administrators did."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import or_, select
from sqlalchemy.orm import Session, joinedload

from ivr import clock
from ivr.outcomes import Identity
from ivr.store.folder import Store
from ivr.store.queries.users import matching
from ivr.store.tables import AuditEntry, User
from ivr.text import printable


@dataclass(frozen=True)
class Action:
    id: int
    at: datetime
    actor: str
    action: str
    user: Identity | None
    detail: str


def identity(user: User) -> Identity:
    return Identity(user.number, user.name, user.external_id)


def voice_actor(number: str) -> str:
    """How an administrator who acted by telephone appears."""
    return f"user:{number}"


def note(session: Session, actor: str, action: str, user_id: int | None = None, detail: str = "") -> None:
    """In the action's own transaction. `detail` must name nobody, for it outlives an erasure."""
    session.add(AuditEntry(at=clock.now(), actor=actor, action=action, user_id=user_id, detail=detail))


class Audit:
    def __init__(self, store: Store) -> None:
        self._database = store.database

    def note(self, actor: str, action: str, user_id: int | None = None, detail: str = "") -> None:
        with self._database.writing() as session:
            note(session, actor, action, user_id, detail)

    def search(
        self,
        *,
        text: str = "",
        action: str = "",
        user_id: int | None = None,
        before: int | None = None,
        limit: int | None = 50,
    ) -> list[Action]:
        """Newest first. For the next page, give the last one's id as `before`.

        `text` is looked for in the entry and in its user's details. Entries of that `action` are found with it.
        """
        query = select(AuditEntry).options(joinedload(AuditEntry.user)).order_by(AuditEntry.id.desc()).limit(limit)
        if user_id is not None:
            query = query.where(AuditEntry.user_id == user_id)
        if text := printable(text):
            said = (AuditEntry.actor + " " + AuditEntry.action + " " + AuditEntry.detail).icontains(
                text, autoescape=True
            )
            query = query.where(
                or_(
                    said,
                    AuditEntry.action == printable(action),
                    AuditEntry.user_id.in_(select(User.id).where(matching(text))),
                )
            )
        if before is not None:
            query = query.where(AuditEntry.id < before)
        with self._database.reading() as session:
            return [
                Action(row.id, row.at, row.actor, row.action, identity(row.user) if row.user else None, row.detail)
                for row in session.scalars(query)
            ]
