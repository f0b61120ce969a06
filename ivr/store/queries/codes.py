"""Enrolment codes. Only their digests are stored."""

from datetime import datetime

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ivr import clock
from ivr.store.tables import EnrolmentCode, User


def is_code_taken(session: Session, digest: str) -> bool:
    return session.get(EnrolmentCode, digest) is not None


def live_code(session: Session, digest: str, *, trial: bool) -> EnrolmentCode | None:
    unexpired = select(EnrolmentCode).filter_by(digest=digest).where(EnrolmentCode.expires_at > clock.now())
    return session.scalar(unexpired.join(User).where(User.trial == trial))


def spend_code(session: Session, digest: str | None) -> bool:
    """False if it has ended since it was looked up."""
    return bool(session.scalar(delete(EnrolmentCode).filter_by(digest=digest).returning(EnrolmentCode.user_id)))


def end_codes(session: Session, user_id: int) -> None:
    """A code is leave to replace a voice, so none outlives the next code or enrolment, in whatever vocabulary."""
    session.execute(delete(EnrolmentCode).filter_by(user_id=user_id))


def end_other_codes(session: Session, digest: str) -> None:
    owner = select(EnrolmentCode.user_id).filter_by(digest=digest).scalar_subquery().correlate(None)
    session.execute(delete(EnrolmentCode).where(EnrolmentCode.user_id == owner, EnrolmentCode.digest != digest))


def latest_expiry(session: Session, user_id: int) -> datetime | None:
    live = (EnrolmentCode.user_id == user_id) & (EnrolmentCode.expires_at > clock.now())
    return session.scalar(select(func.max(EnrolmentCode.expires_at)).where(live))
