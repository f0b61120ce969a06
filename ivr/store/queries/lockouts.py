"""The rows of lock-outs and throttles."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from ivr import clock
from ivr.store.tables import Lockout, Throttle

PIN_CLAIM = " pin"
"""Ends the claim that counts a user's wrong PINs. Were they counted with the rest, whoever could pass by voice at one
access point could clear the count there, and guess the PIN at another without end."""
_CLEAR_AT = select(Throttle.source, Throttle.clear_at).where(Throttle.source.in_(bindparam("sources")))
_FORGIVE = delete(Lockout).where(Lockout.claim.in_(bindparam("claims"))).execution_options(synchronize_session=False)


def running_locks(session: Session) -> Iterable[Lockout]:
    return session.scalars(select(Lockout).where(Lockout.until > clock.now()).with_for_update(skip_locked=True))


def forgive(session: Session, *claims: str) -> None:
    session.execute(_FORGIVE, {"claims": claims})


def clear_times(session: Session, sources: list[str]) -> dict[str, datetime]:
    return dict(session.execute(_CLEAR_AT, {"sources": sources}).all())
