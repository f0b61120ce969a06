"""The telephones that are known for a user."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from ivr import clock
from ivr.outcomes import Origin, Result
from ivr.store.tables import Attempt
from ivr.store.watch_tables import KnownPhone

FORGET_PHONE_AFTER = timedelta(days=90)
"""Without use. Desks change hands."""
_MOST_PHONES = 20
_LATEST_CALLS = 200
_LATELY = (KnownPhone.user_id == bindparam("user")) & (KnownPhone.used_at > bindparam("since"))
_KNOWN = select(KnownPhone.phone).where(_LATELY).order_by(KnownPhone.used_at.desc())


def known_phones(session: Session, user_id: int) -> Sequence[str]:
    """The last used first."""
    return session.scalars(_KNOWN, {"user": user_id, "since": clock.now() - FORGET_PHONE_AFTER}).all()


def remember_phone(session: Session, user_id: int, phone: str) -> None:
    """The user's row must be locked."""
    others = [each for each in known_phones(session, user_id) if each != phone][: _MOST_PHONES - 1]
    session.execute(delete(KnownPhone).where(KnownPhone.user_id == user_id, KnownPhone.phone.not_in(others)))
    session.add(KnownPhone(user_id=user_id, phone=phone, used_at=clock.now()))


def forget_phones(session: Session, user_id: int) -> None:
    session.execute(delete(KnownPhone).filter_by(user_id=user_id))


def has_passed_from(session: Session, user_id: int, origin: Origin) -> bool:
    """By the log, which goes back to before any phone was known."""
    query = select(Attempt.caller_id, Attempt.channel, Attempt.via).order_by(Attempt.id.desc()).limit(_LATEST_CALLS)
    passed = query.where(Attempt.user_id == user_id, Attempt.result.in_([Result.ACCEPTED, Result.ENROLLED]))
    earlier = (Origin(row.caller_id, row.channel, row.via) for row in session.execute(passed))
    return any((each.via, each.peer, each.caller_id) == (origin.via, origin.peer, origin.caller_id) for each in earlier)
