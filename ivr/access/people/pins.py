"""PINs: hashed with Argon2id, and the hash sealed, since a few digits would not stand up to a stolen database."""

from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from ivr.access.steps import PIN_DIGITS
from ivr.store.database import Session
from ivr.store.tables import User
from ivr.store.vault import Vault

PIN_RULE = f"{PIN_DIGITS[0]} to {PIN_DIGITS[-1]} digits, neither all the same nor counting up or down"

# OWASP's lightest profile: many callers may key a PIN at once on a small machine.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def acceptable(pin: str) -> bool:
    counting = "0123456789" * 3
    well_formed = pin.isascii() and pin.isdigit() and len(pin) in PIN_DIGITS
    return well_formed and len(set(pin)) > 1 and pin not in counting and pin[::-1] not in counting


def hash_pin(pin: str) -> str:
    return _hasher.hash(pin)


def store_pin(session: Session, vault: Vault, user: User, hashed: str) -> None:
    user.pin = vault.seal(session, User.pin, user.id, hashed.encode())


def is_pin_of(vault: Vault, user: User | None, pin: str) -> bool:
    """Takes as long where there is no such user, or no PIN."""
    hashed = vault.open(User.pin, user.id, user.pin).decode() if user and user.pin else None
    try:
        return _hasher.verify(hashed or _stand_in(), pin) and hashed is not None
    except VerifyMismatchError:
        return False


@cache
def _stand_in() -> str:
    return hash_pin("nobody's")
