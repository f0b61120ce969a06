"""The passwords of console accounts."""

import secrets
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from ivr.errors import InputError

PASSWORD_LENGTHS = range(12, 257)

_hasher = PasswordHasher(parallelism=1)


def hash_password(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(f"A password must have {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    return _hasher.hash(unicodedata.normalize("NFKC", password))


def is_password(hashed: str | None, password: str) -> bool:
    try:
        return _hasher.verify(hashed or _stand_in(), unicodedata.normalize("NFKC", password))
    except VerifyMismatchError:
        return False


@cache
def _stand_in() -> str:
    """So that a name that has no account takes as long to refuse."""
    return hash_password(secrets.token_hex(16))
