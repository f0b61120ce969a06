"""The rows of the help desk's conversations."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session, joinedload

from ivr import clock
from ivr.store.desk_tables import StoredDeskCall
from ivr.store.tables import Attempt, Lockout, User

KEPT_FOR = timedelta(minutes=10)
"""After the call, so that the agent can still call back."""


def desk_call_row(session: Session, call: str) -> StoredDeskCall | None:
    """Held until the transaction ends."""
    return session.get(StoredDeskCall, call, with_for_update=True)


def desk_call_rows(session: Session, since: datetime) -> Sequence[StoredDeskCall]:
    """Newest first, with their users and those users' voices."""
    query = select(StoredDeskCall).where(StoredDeskCall.connected_at > since).order_by(StoredDeskCall.began.desc())
    loaded = query.options(joinedload(StoredDeskCall.user).joinedload(User.voices))
    return session.scalars(loaded).unique().all()


def agent_channels(session: Session, calls: Collection[str]) -> dict[str, str]:
    """Of those that are connected."""
    query = select(StoredDeskCall.id, StoredDeskCall.agent_channel).where(StoredDeskCall.id.in_(calls))
    return dict(session.execute(query.where(StoredDeskCall.connected)).all())


def update_desk_calls(session: Session, calls: Collection[str], **values: object) -> None:
    if calls:
        session.execute(update(StoredDeskCall).where(StoredDeskCall.id.in_(calls)).values(**values))


def drop_desk_calls(session: Session, before: datetime) -> None:
    session.execute(delete(StoredDeskCall).where(StoredDeskCall.connected_at < before))


def locks(session: Session, claims: Collection[str]) -> dict[str, datetime]:
    """Until when, for those of the claims that are locked."""
    query = select(Lockout.claim, Lockout.until).where(Lockout.claim.in_(claims), Lockout.until > clock.now())
    return dict(session.execute(query).all())


def latest_attempt_on(session: Session, channel: str, user_id: int) -> Attempt | None:
    return session.scalar(select(Attempt).filter_by(user_id=user_id, channel=channel).order_by(Attempt.id.desc()))


def users_with_address(session: Session, text: str) -> Sequence[User]:
    """By a whole e-mail address, or by its part before the @, which is commonly the name in the directory."""
    address, text = func.lower(User.email), text.lower()
    condition = (address == text) | address.startswith(text + "@", autoescape=True)
    return session.scalars(select(User).where(condition, ~User.trial).limit(2)).all()
