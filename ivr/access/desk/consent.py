"""Consent to listening, for users who enrolled before the site listened, or who change their mind."""

from ivr.access.records import Records
from ivr.errors import InputError
from ivr.store.queries.audit import note
from ivr.store.queries.users import user_row


def set_listening(records: Records, number: str, *, agreed: bool, actor: str) -> None:
    """Whoever calls this answers for the user's word. A call that is being listened to is let go at once."""
    with records.database.writing() as session:
        user = user_row(session, number, for_update=True)
        if agreed and not user.consent_at:
            raise InputError(f"{user.name} has not agreed to have their voice used at all.")
        if user.may_listen != agreed:
            user.may_listen = agreed
            note(session, actor, "allow listening" if agreed else "forbid listening", user.id)
