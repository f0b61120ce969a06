"""The users whom an administrator may want to look at, as conditions for `People.search`."""

from enum import StrEnum

from sqlalchemy import ColumnElement, Text, cast, select

from ivr import clock
from ivr.access.health import WordHealth
from ivr.store.tables import Lockout, User, Voice


class Concern(StrEnum):
    NOT_ENROLLED = "not_enrolled"
    LOCKED = "locked"
    SUSPENDED = "suspended"
    FAILING_WORDS = "failing_words"
    GOAT = "goat"
    EXPIRING = "expiring"
    TRIAL = "trial"

    @property
    def condition(self) -> ColumnElement[bool]:
        owners = select(Voice.user_id).correlate(None)
        locked = select(Lockout.claim).where(Lockout.until > clock.now()).correlate(None)
        return {
            Concern.NOT_ENROLLED: User.id.not_in(owners),
            Concern.LOCKED: User.number.in_(locked),
            Concern.SUSPENDED: User.suspended.is_(True),
            Concern.FAILING_WORDS: User.id.in_(owners.where(cast(Voice.health, Text).regexp_match(_FAILING))),
            Concern.GOAT: User.id.in_(owners.where(Voice.goat)),
            Concern.EXPIRING: User.expires_at.is_not(None),
            Concern.TRIAL: User.trial.is_(True),
        }[self]


# A pattern over the JSON's text, since SQLite and PostgreSQL have no way in common to look into each of its values.
_HARMLESS_STRIKES = "".join(str(strikes) for strikes in range(10) if WordHealth(strikes).state != "failing")
_FAILING = f'"strikes": (?![{_HARMLESS_STRIKES}],)'
