"""Encryption of single values, each bound to its column and its owner.

A sealed value is a format byte, the key's id, a random nonce, then AES-256-GCM of the value. The database names the
key to seal with, so that all nodes change keys at the same moment.
"""

import hmac
import secrets
from functools import cache
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Column, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from ivr.errors import InputError
from ivr.store.database import Database, locked_row
from ivr.store.keys import KEY_ID_BYTES, new_key, read_keys, write_keys
from ivr.store.tables import Fact

KEY_FACT = "key"
FORMAT = b"\x01"
HEADER_BYTES = len(FORMAT) + KEY_ID_BYTES
_NONCE_BYTES = 12

Sealed = InstrumentedAttribute[Any] | Column[Any]


class Vault:
    def __init__(self, database: Database, key_file: Path) -> None:
        """Gives a new database its key, and refuses any key but the database's own."""
        self.key_file = key_file
        with database.reading() as session:
            fact = session.get(Fact, KEY_FACT)
        fact = fact or self._begin(database)
        self._keys = read_keys(key_file)
        self._pepper = self.open(Fact.secret, KEY_FACT, fact.secret or b"")

    def _begin(self, database: Database) -> Fact:
        with database.writing() as session:
            fact = locked_row(session, Fact, name=KEY_FACT)
            if fact.secret is None:
                if not self.key_file.exists():
                    write_keys(self.key_file, [new_key()], replace=False)
                self._keys = read_keys(self.key_file)
                fact.value = list(self._keys)[-1].hex()
                fact.secret = self.seal(session, Fact.secret, KEY_FACT, secrets.token_bytes(32))
            return fact

    def seal(self, session: Session, column: Sealed, owner: object, value: bytes) -> bytes:
        if KEY_FACT not in session.info:
            # The shared lock makes a rotation wait for this transaction, and so not miss what it writes.
            current = select(Fact.value).where(Fact.name == KEY_FACT).with_for_update(read=True)
            session.info[KEY_FACT] = bytes.fromhex(session.scalars(current).one())
        key, nonce = session.info[KEY_FACT], secrets.token_bytes(_NONCE_BYTES)
        return FORMAT + bytes(key) + nonce + self._cipher(key).encrypt(nonce, value, _binding(column, owner))

    def open(self, column: Sealed, owner: object, sealed: bytes) -> bytes:
        key, body = sealed[len(FORMAT) : HEADER_BYTES], memoryview(sealed)[HEADER_BYTES:]
        try:
            if sealed.startswith(FORMAT) and len(body) > _NONCE_BYTES:
                return self._cipher(key).decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], _binding(column, owner))
        except InvalidTag:
            pass
        raise DamagedValue(f"A value in {_place(column)} is damaged, or was moved there from another row.")

    def digest(self, *parts: str) -> str:
        """Stands for a code or an address in the database. Without the key, guesses at it cannot be tested."""
        return hmac.digest(self._pepper, repr(parts).encode(), "sha256")[:16].hex()

    def _cipher(self, key: bytes) -> AESGCM:
        keys = self._keys
        if key not in keys:
            keys = self._keys = read_keys(self.key_file)
        if key not in keys:
            raise InputError(
                f"{self.key_file} is the wrong key for this database, which needs key {key.hex()}. "
                f"The file holds {', '.join(held.hex() for held in keys)}."
            )
        return AESGCM(keys[key])


class DamagedValue(InputError):
    pass


@cache
def _place(column: Sealed) -> str:
    return f"{column.table.name}.{column.name}"


def _binding(column: Sealed, owner: object) -> bytes:
    return f"{_place(column)}:{owner}".encode()
