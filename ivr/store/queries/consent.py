"""A user's refusal to have their voice used."""

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from ivr import clock
from ivr.store.queries.codes import end_codes
from ivr.store.queries.voices import id_words_changed
from ivr.store.tables import Attempt, HeardAnswer, KeptAnswer, User, Voice
from ivr.store.watch_tables import RefusedVoice


def mark_declined(user: User) -> None:
    user.declined_at = user.declined_at or clock.now()
    user.pin_instead = True


def withdraw_voice(session: Session, user: User) -> None:
    """Deletes all that was recorded of them or measured from it. They stay a user, who has declined."""
    for table in (Voice, HeardAnswer, KeptAnswer, RefusedVoice):
        session.execute(delete(table).filter_by(user_id=user.id))
    session.execute(update(Attempt).filter_by(user_id=user.id).values(score=None, answers=[]))
    id_words_changed(session)
    end_codes(session, user.id)
    user.consent_at = user.consent = user.consent_wording = None
    user.may_listen = False
    mark_declined(user)
