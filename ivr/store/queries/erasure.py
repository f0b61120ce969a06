"""Erasing a user: their rows go, and the logs keep only that a call or an action took place."""

from sqlalchemy import ColumnElement, and_, case, delete, false, or_, select, update
from sqlalchemy.orm import Session

from ivr.outcomes import Result
from ivr.store.queries.audit import note, voice_actor
from ivr.store.queries.lockouts import PIN_CLAIM, forgive
from ivr.store.queries.users import is_phone
from ivr.store.queries.voices import id_words_changed
from ivr.store.tables import Attempt, AuditEntry, OpenChallenge, User


def erase_user(session: Session, user: User, actor: str, detail: str = "", *, country: str | None = None) -> None:
    theirs = Attempt.user_id == user.id
    session.execute(delete(OpenChallenge).where(OpenChallenge.attempt_id.in_(select(Attempt.id).where(theirs))))
    from_them = or_(theirs, _from_own_phone(session, user, country))
    session.execute(update(Attempt).where(from_them).values(caller_id="", channel=""))
    session.execute(update(Attempt).where(theirs).values(user_id=None, score=None, answers=[]))
    session.execute(update(AuditEntry).filter_by(actor=voice_actor(user.number)).values(actor=voice_actor("erased")))
    # With nothing left of the person, this still tells one erased user's entries from another's.
    mark = f"erased user {user.id}"
    marked = case((AuditEntry.detail == "", mark), else_=f"{mark}: " + AuditEntry.detail)
    session.execute(update(AuditEntry).filter_by(user_id=user.id).values(detail=marked))
    forgive(session, user.number, user.number + PIN_CLAIM)
    session.execute(delete(User).where(User.id == user.id))
    id_words_changed(session)
    note(session, actor, "erase", detail=f"{mark}: {detail}" if detail else mark)


def _from_own_phone(session: Session, user: User, country: str | None) -> ColumnElement[bool]:
    """Calls from a phone that is theirs alone, whoever was claimed, less those of others who are known to use it."""
    if not user.phone:
        return false()
    if session.scalar(select(User.id).where(is_phone(session, User.phone, user.phone, country), User.id != user.id)):
        return false()
    from_it = is_phone(session, Attempt.caller_id, user.phone, country)
    proven = Attempt.result.in_([Result.ACCEPTED, Result.ENROLLED])
    others = session.scalars(select(Attempt.user_id).distinct().where(from_it, proven, Attempt.user_id != user.id))
    return and_(from_it, or_(Attempt.user_id.is_(None), Attempt.user_id.not_in(others.all())))
