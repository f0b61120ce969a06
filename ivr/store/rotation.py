"""Changing the key. Calls go on meanwhile, and a rotation that is interrupted is finished by the next."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import Column, func, select, update

from ivr.store.database import Database
from ivr.store.keys import key_id, new_key, read_keys, write_keys
from ivr.store.tables import SEALED_TO, Base, Fact
from ivr.store.vault import FORMAT, HEADER_BYTES, KEY_FACT, DamagedValue, Vault

_ROWS_A_TRANSACTION = 100


def add_key(vault: Vault) -> str:
    """The id of the key that the next rotation will change to, which is added to the file unless it is there."""
    keys = list(read_keys(vault.key_file).values())
    if len(keys) == 1:
        keys.append(new_key())
        write_keys(vault.key_file, keys)
    return key_id(keys[-1]).hex()


def rotate_key(database: Database, vault: Vault) -> tuple[int, list[Path]]:
    """How many values were encrypted anew, and where the old keys now are. Older backups still need them."""
    target = add_key(vault)
    with database.writing() as session:
        session.execute(update(Fact).where(Fact.name == KEY_FACT).values(value=target))
    count = sum(_reseal(database, vault, column, bytes.fromhex(target)) for column in sealed_columns())
    *old, current = read_keys(vault.key_file).values()
    retired = [vault.key_file.with_name(f"{vault.key_file.name}.retired-{key_id(key).hex()}") for key in old]
    for path, key in zip(retired, old, strict=True):
        write_keys(path, [key])
    write_keys(vault.key_file, [current])
    database.scrub(rewrite=False)
    return count, retired


def sealed_columns() -> Iterator[Column[Any]]:
    return (column for table in Base.metadata.sorted_tables for column in table.columns if SEALED_TO in column.info)


def _reseal(database: Database, vault: Vault, column: Column[Any], key: bytes) -> int:
    table = column.table
    (row_id,), owner_column = table.primary_key, table.c[column.info[SEALED_TO]]
    with database.reading() as session:
        stale = session.scalars(select(row_id).where(func.substr(column, 1, HEADER_BYTES) != FORMAT + key)).all()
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
