"""Erasing a user: their rows go, and the logs keep only that a call or an action took place."""

from sqlalchemy import delete, or_, select, update
from sqlalchemy.orm import Session

from ivr.access.audit import note, voice_actor
from ivr.access.limits import PIN_CLAIM, forgive
from ivr.store.database import Database, locked_row
from ivr.store.tables import Attempt, AuditEntry, Fact, OpenChallenge, User

ID_WORDS_FACT = "id words"
REWRITE_UP_TO_BYTES = 256 << 20
"""Rewriting a larger SQLite file would keep calls waiting, so that is left to `voicelatch database compact`."""


def id_words_changed(session: Session) -> None:
    """Tells every node that its directory is out of date."""
    revision = locked_row(session, Fact, name=ID_WORDS_FACT, value="0")
    revision.value = str(int(revision.value) + 1)


def erase_user(session: Session, user: User, actor: str, detail: str = "") -> None:
    theirs = Attempt.user_id == user.id
    session.execute(delete(OpenChallenge).where(OpenChallenge.attempt_id.in_(select(Attempt.id).where(theirs))))
    # Calls from their phone go anonymous too, whoever was claimed.
    from_them = or_(theirs, Attempt.caller_id == user.phone) if user.phone else theirs
    session.execute(update(Attempt).where(from_them).values(caller_id="", channel=""))
    session.execute(update(Attempt).where(theirs).values(user_id=None, score=None, answers=[]))
    session.execute(update(AuditEntry).filter_by(actor=voice_actor(user.number)).values(actor=voice_actor("erased")))
    forgive(session, user.number, user.number + PIN_CLAIM)
    session.execute(delete(User).where(User.id == user.id))
    id_words_changed(session)
    note(session, actor, "erase", detail=detail)


def scrub(database: Database) -> None:
    if database.file:
        database.scrub(rewrite=database.file.stat().st_size <= REWRITE_UP_TO_BYTES)
