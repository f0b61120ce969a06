"""Copying a whole site from one database to another, of either kind."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import tomlkit
from sqlalchemy import Integer, Table, func, insert, select, text
from sqlalchemy.orm import Session

from ivr.config_file import fold
from ivr.errors import InputError
from ivr.settings import SETTINGS_FILE
from ivr.store.database import Database, postgres_url
from ivr.store.files import private_file
from ivr.store.folder import MOVED_FILE, MOVING_FACT, Store, finish_move
from ivr.store.maintenance.rotation import count_damaged
from ivr.store.rules import settings_document
from ivr.store.schema import upgrade
from ivr.store.tables import SEALED_TO, Base, Fact
from ivr.store.vault import KEY_FACT

_ROWS_AT_ONCE, _SEALED_ROWS_AT_ONCE = 5000, 100


@contextmanager
def copying(source: Database, target: Database) -> Iterator[tuple[Session, int]]:
    """One moment of the source, in a transaction of the target that is committed only if the block ends well.

    Gives that transaction and the number of rows copied. The target must hold no site.
    """
    with source.reading() as reader, target.writing() as writer:
        upgrade(target, writer)
        if writer.scalar(select(Fact.name).limit(1)):
            mark = writer.scalar(select(Fact.value).filter_by(name=MOVING_FACT))
            if mark != _current_key(reader):
                raise InputError(f"The database {target} holds a site already. Name an empty one.")
            for table in reversed(Base.metadata.sorted_tables):  # An interrupted move's copy, which nothing has used.
                writer.execute(table.delete())
        yield writer, sum(_copy_table(reader, writer, table) for table in Base.metadata.sorted_tables)


def move_to_postgres(data: Path, url: str) -> tuple[int, Path]:
    """Copies the site and points its settings there. Returns the rows copied, and where the SQLite file now is."""
    with closing(Database(postgres_url(url))) as target:
        store = Store.open(data, alone=True)
        with closing(store.database) as source:
            if not source.file:
                raise InputError(f"This site is on PostgreSQL already: {source}.")
            with source.reading() as reader:
                damaged = count_damaged(reader, store.vault)
            source.engine.dispose()
            _require_unused(source.file)
            with _settings_naming(data, url), copying(source, target) as (writer, copied):
                if count_damaged(writer, store.vault) != damaged:
                    raise InputError(f"{target} does not give back what was written to it. Nothing was moved.")
                writer.add(Fact(name=MOVING_FACT, value=_current_key(writer)))
            source.engine.dispose()
            finish_move(data, target)
    return copied, data / MOVED_FILE


def _current_key(session: Session) -> str:
    return session.get_one(Fact, KEY_FACT).value


def _copy_table(reader: Session, writer: Session, table: Table) -> int:
    large, copied = any(SEALED_TO in column.info for column in table.columns), 0
    query = select(table).execution_options(yield_per=_SEALED_ROWS_AT_ONCE if large else _ROWS_AT_ONCE)
    with reader.execute(query) as result:
        for rows in result.mappings().partitions():
            writer.execute(insert(table), [dict(row) for row in rows])
            copied += len(rows)
    if (arrived := writer.scalar(select(func.count()).select_from(table))) != copied:
        raise InputError(f"Of {copied} rows of the table {table.name}, {arrived} arrived. Nothing was copied.")
    _copy_counter(reader, writer, table)
    return copied


def _copy_counter(reader: Session, writer: Session, table: Table) -> None:
    """So that the id of a row that was deleted is not given out again."""
    counter = table.autoincrement_column
    if counter is None or not isinstance(counter.type, Integer):
        return
    sequence, name = func.pg_get_serial_sequence(table.name, counter.name), {"name": table.name}
    if reader.get_bind().dialect.name == "sqlite":
        given = reader.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), name)
    else:
        given = reader.scalar(select(func.pg_sequence_last_value(sequence)))
    if not (last := max(given or 0, writer.scalar(select(func.max(counter))) or 0)):
        return
    if writer.get_bind().dialect.name == "sqlite":
        writer.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), name)
        writer.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), name | {"last": last})
    else:
        writer.execute(select(func.setval(sequence, last)))


def _require_unused(file: Path) -> None:
    """For programs that take no lock on the folder. SQLite leaves its write-ahead mode only when it is alone."""
    with closing(sqlite3.connect(file, timeout=0)) as connection:
        try:
            connection.execute("PRAGMA journal_mode=DELETE")
        except sqlite3.OperationalError:
            raise InputError(f"Another program has {file} open, and could go on writing. Stop it first.") from None


@contextmanager
def _settings_naming(data: Path, url: str) -> Iterator[None]:
    """The new settings are written first and put in place last, so that a full disk cannot strand the copy."""
    document = settings_document(data)
    storage = next((key for key in document if fold(key) == "storage"), "storage")
    document.setdefault(storage, tomlkit.table())["database"] = url
    with private_file(data / SETTINGS_FILE) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")
        yield
