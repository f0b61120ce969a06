"""Changing the key. Calls go on meanwhile, and a rotation that is interrupted is finished by the next."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import Column, ColumnElement, LargeBinary, func, select, update
from sqlalchemy.orm import Session

from ivr.errors import InputError
from ivr.store.database import Database
from ivr.store.keys import key_id, new_key, read_keys, write_keys
from ivr.store.tables import SEALED_TO, Base, Fact
from ivr.store.vault import FORMAT, HEADER_BYTES, KEY_FACT, DamagedValue, Vault

_ROWS_A_TRANSACTION = 100


def add_key(database: Database, vault: Vault) -> str:
    """The id of the key that the next rotation will change to, which is added to the file unless it is there."""
    with database.writing() as session:
        _hold_key(session)
        return _next_key(vault).hex()


def rotate_key(database: Database, vault: Vault) -> tuple[int, list[Path]]:
    """How many values were encrypted anew, and where the old keys now are. Older backups still need them."""
    with database.writing() as session:
        fact = _hold_key(session)
        fact.value = (target := _next_key(vault)).hex()
    count = sum(_reseal(database, vault, column, target) for column in sealed_columns())
    with database.reading() as session:
        left = any(opens for column in sealed_columns() for opens in _opening(session, vault, column, besides=target))
    with database.writing() as session:
        fact, keys = _hold_key(session), read_keys(vault.key_file)
        if left or fact.value != target.hex() or list(keys)[-1] != target:
            raise InputError(
                "Another rotation got in the way, so no key was retired. Run `voicelatch key rotate` again."
            )
        home = Path(os.path.realpath(vault.key_file)) if vault.key_file.is_symlink() else vault.key_file
        retired = {home.with_name(f"{home.name}.retired-{old.hex()}"): keys[old] for old in keys if old != target}
        for path, key in retired.items():
            write_keys(path, [key])
        write_keys(vault.key_file, [keys[target]])
    database.scrub(rewrite=False)
    return count, list(retired)


def sealed_columns() -> Iterator[Column[Any]]:
    return (column for table in Base.metadata.sorted_tables for column in table.columns if SEALED_TO in column.info)


def keys_in_use(session: Session) -> list[bytes]:
    """The ids of the keys that the database needs. The last is the one that it seals with."""
    current = bytes.fromhex(session.scalars(select(Fact.value).filter_by(name=KEY_FACT)).one())
    headers = {header for column in sealed_columns() for header in session.scalars(select(_header(column)).distinct())}
    ids = {header[len(FORMAT) :] for header in headers if header and header.startswith(FORMAT)}
    return [*sorted(ids - {current}), current]


def count_damaged(session: Session, vault: Vault) -> int:
    """Opens every encrypted value. One whose key is missing is an `InputError`."""
    return sum(not opens for column in sealed_columns() for opens in _opening(session, vault, column))


def key_problems(database: Database, vault: Vault) -> list[str]:
    with database.reading() as session:
        needed = keys_in_use(session)
    if missing := ", ".join(key.hex() for key in needed if key not in read_keys(vault.key_file)):
        return [f"Some values need key {missing}, which {vault.key_file} lacks. Add it back, before the last line."]
    if len(needed) > 1:
        return ["A key rotation is half done, so a backup needs both keys. Run `voicelatch key rotate` to finish it."]
    return []


def _hold_key(session: Session) -> Fact:
    """The key file changes only under this lock, or two commands at once could each write a key over the other's."""
    return session.get_one(Fact, KEY_FACT, with_for_update=True)


def _next_key(vault: Vault) -> bytes:
    keys = list(read_keys(vault.key_file).values())
    if len(keys) == 1:
        keys.append(new_key())
        write_keys(vault.key_file, keys)
    return key_id(keys[-1])


def _header(column: Column[Any]) -> ColumnElement[bytes]:
    return func.substr(column, 1, HEADER_BYTES, type_=LargeBinary)


def _opening(session: Session, vault: Vault, column: Column[Any], besides: bytes = b"") -> Iterator[bool]:
    """Whether each value opens, but for those under the key `besides`."""
    query = select(column.table.c[column.info[SEALED_TO]], column).where(_header(column) != FORMAT + besides)
    with session.execute(query.execution_options(yield_per=_ROWS_A_TRANSACTION)) as rows:
        for owner, sealed in rows:
            try:
                vault.open(column, owner, sealed)
            except DamagedValue:
                yield False
            else:
                yield True


def _reseal(database: Database, vault: Vault, column: Column[Any], key: bytes) -> int:
    table = column.table
    (row_id,), owner_column = table.primary_key, table.c[column.info[SEALED_TO]]
    with database.reading() as session:
        stale = session.scalars(select(row_id).where(_header(column) != FORMAT + key)).all()
    count = 0
    for start in range(0, len(stale), _ROWS_A_TRANSACTION):
        batch = row_id.in_(stale[start : start + _ROWS_A_TRANSACTION]) & column.is_not(None)
        with database.writing() as session:
            for row, owner, sealed in session.execute(
                select(row_id, owner_column, column).where(batch).with_for_update()
            ).all():
                try:
                    value = vault.open(column, owner, sealed)
                except DamagedValue:
                    continue  # No key opens it, so it must not keep the old one in use.
                session.execute(
                    update(table).where(row_id == row).values({column: vault.seal(session, column, owner, value)})
                )
                count += 1
    return count
