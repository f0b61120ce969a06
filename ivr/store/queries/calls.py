"""The rows that a call writes as it goes: its place in the log, and a challenge or call-back that it belongs to."""

from sqlalchemy import bindparam, delete, update
from sqlalchemy.orm import Session

from ivr.store.tables import Attempt, Base, OpenChallenge
from ivr.store.web_tables import CallBack

_UPDATE_ATTEMPT = update(Base.metadata.tables[Attempt.__tablename__]).filter_by(id=bindparam("attempt"))


def attempt_row(session: Session, attempt: int | None) -> Attempt:
    return session.get_one(Attempt, attempt)


def update_attempt(session: Session, attempt: int | None, **values: object) -> None:
    session.execute(_UPDATE_ATTEMPT, {"attempt": attempt, **values})


def take_challenge(session: Session, digest: str) -> OpenChallenge | None:
    """Deletes it, so that it is answered once."""
    return session.scalar(delete(OpenChallenge).filter_by(digest=digest).returning(OpenChallenge))


def call_back_row(session: Session, call_back: str, *, for_update: bool = False) -> CallBack | None:
    return session.get(CallBack, call_back, with_for_update=for_update)
