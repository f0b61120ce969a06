"""Accounts, their sessions, and tokens."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ivr.store.web_tables import Account, SignIn, Token


def listed[Credentials: (Account, Token)](session: Session, table: type[Credentials]) -> Sequence[Credentials]:
    return session.scalars(select(table).order_by(table.name)).all()


def named[Credentials: (Account, Token)](session: Session, table: type[Credentials], name: str) -> Credentials | None:
    return session.get(table, name, with_for_update=True)


def remove(session: Session, table: type[Account | Token | SignIn], **columns: str) -> None:
    session.execute(delete(table).filter_by(**columns))


def drop_sessions_outside(session: Session, earliest: datetime, latest: datetime) -> None:
    session.execute(delete(SignIn).where(~SignIn.expires_at.between(earliest, latest)))


def signed_in(session: Session, digest: str, earliest: datetime, latest: datetime) -> Account | None:
    """Whose session this is, if it expires between those times."""
    live = (SignIn.digest == digest) & (SignIn.expires_at > earliest) & (SignIn.expires_at <= latest)
    return session.scalar(select(Account).join(SignIn).where(live))


def token_with(session: Session, digest: str) -> Token | None:
    return session.scalar(select(Token).filter_by(digest=digest))
