"""The PIN when in doubt: what, other than the voice itself, makes a call doubtful."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from ivr.access.flows.call import Call
from ivr.outcomes import Kind, Origin
from ivr.phones import plain_phone
from ivr.settings import KnownPhones
from ivr.store.database import Session
from ivr.store.queries.watch.alerts import is_under_attack
from ivr.store.queries.watch.phones import known_phones
from ivr.store.tables import User
from ivr.text import printable


def phone_of(call: Call) -> str | None:
    """The telephone that the call comes from, if that cannot be forged or the site says that it is not."""
    return _phone(call.record.origin, call.service.settings.known_phones)


def _phone(origin: Origin, rules: KnownPhones) -> str | None:
    if origin.trial:
        return origin.via
    if origin.authenticated and not _among(origin.peer, rules.trunks):
        return printable(origin.peer)
    number = printable(plain_phone(origin.caller_id))
    # A withheld number arrives as a word, which is the same for every caller.
    if any(sign.isdigit() for sign in number) and _among(origin.peer, rules.trust_caller_id):
        return f"{printable(origin.peer)} {number}"
    return None


def _among(peer: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(peer.lower(), pattern.lower()) for pattern in patterns)


@dataclass(frozen=True)
class Circumstances:
    pin_settles_doubt: bool
    known_phone: bool
    under_attack: bool

    @classmethod
    def of(cls, session: Session, call: Call, owner: User | None) -> Self:
        """`owner` is the stand-in where the claim is nobody's, so that the two cannot be told apart."""
        has_pin = owner is not None and owner.pin is not None
        settles = has_pin and call.point.pin_when_in_doubt and call.record.kind is Kind.VERIFICATION
        known = owner is not None and settles and phone_of(call) in known_phones(session, owner.id)
        return cls(settles, known, not call.record.origin.trial and is_under_attack(session))
