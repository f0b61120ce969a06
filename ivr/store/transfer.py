"""Copying a whole site from one database to another, of either kind."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import tomlkit
from sqlalchemy import Integer, func, insert, select

from ivr.errors import InputError
from ivr.settings import SETTINGS_FILE
from ivr.store.database import Database, postgres_url
from ivr.store.files import private_file
from ivr.store.folder import SQLITE_FILE, Store
from ivr.store.schema import migrate
from ivr.store.tables import SEALED_TO, Base, Fact

_ROWS_AT_ONCE, _SEALED_ROWS_AT_ONCE = 5000, 100


def copy_site(source: Database, target: Database) -> int:
    """One moment of the source, in one transaction of the target, which must hold no site. Returns the rows copied."""
    migrate(target)
    copied = 0
    with source.reading() as reader, target.writing() as writer:
        if writer.scalar(select(Fact.name).limit(1)):
            raise InputError(f"The database {target} holds a site already. Name an empty one.")
        for table in Base.metadata.sorted_tables:
            large = any(SEALED_TO in column.info for column in table.columns)
            query = select(table).execution_options(yield_per=_SEALED_ROWS_AT_ONCE if large else _ROWS_AT_ONCE)
            for rows in reader.execute(query).mappings().partitions():
                writer.execute(insert(table), [dict(row) for row in rows])
                copied += len(rows)
            counter = table.autoincrement_column
            if not target.file and counter is not None and isinstance(counter.type, Integer):
                sequence = func.pg_get_serial_sequence(table.name, counter.name)
                writer.execute(select(func.setval(sequence, func.max(counter))))
    return copied


def move_to_postgres(data: Path, url: str) -> tuple[int, Path]:
    """Copies the site and points its settings there. Returns the rows copied, and where the SQLite file now is."""
    file, old = data / SQLITE_FILE, data / f"{SQLITE_FILE}.moved"
    with closing(Database(postgres_url(url))) as target, closing(Store.open(data).database) as source:
        if not source.file:
            raise InputError(f"This site is on PostgreSQL already: {source}.")
        source.close()
        _require_unused(file)
        with _settings_naming(data, url):
            copied = copy_site(source, target)
    file.rename(old)
    return copied, old


def _require_unused(file: Path) -> None:
    """SQLite leaves its write-ahead mode only when nothing else has the file open."""
    with closing(sqlite3.connect(file, timeout=0)) as connection:
        try:
            connection.execute("PRAGMA journal_mode=DELETE")
        except sqlite3.OperationalError:
            raise InputError("The service is running, and would go on writing to SQLite. Stop it first.") from None


@contextmanager
def _settings_naming(data: Path, url: str) -> Iterator[None]:
    """The new settings are written first and put in place last, so that a full disk cannot strand the copy."""
    path = data / SETTINGS_FILE
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    storage = next((key for key in document if key.lower() == "storage"), "storage")
    document.setdefault(storage, tomlkit.table())["database"] = url
    with private_file(path) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")
        yield
