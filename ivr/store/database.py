"""Connections and transactions, alike on SQLite and PostgreSQL."""

import os
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError
from sqlalchemy.orm import Session as Session

from ivr.errors import InputError
from ivr.store.tables import Base

WAIT_SECONDS = 10
"""For a connection or a lock. After it a call fails, and does not hang."""

_OLDEST_SQLITE = (3, 35)  # for RETURNING
_READERS_MS = 500
"""How long emptying the journal waits for readers. Writers wait meanwhile."""
_JOURNAL_BYTES = 2**25  # or it would stay as large as the largest transaction ever made it
_PRAGMAS = (
    "journal_mode=WAL",
    f"journal_size_limit={_JOURNAL_BYTES}",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",
)


class DatabaseError(InputError):
    """The database is away, full or damaged."""


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path.resolve()))


def postgres_url(text: str) -> URL:
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(
            "The database (storage.database) must be a URL of the form postgresql://USER:PASSWORD@HOST/NAME."
        )
    return url.set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.engine = _sqlite_engine(url, self.file) if self.file else _postgres_engine(url)
        # SQLite has one writer, and makes the others poll. Queuing here is quicker and fairer.
        self._writer: AbstractContextManager[Any] = threading.RLock() if self.file else nullcontext()
        self.held = ExitStack()
        """What is closed along with the database."""

    def __str__(self) -> str:
        return str(self.file or self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True))

    def reading(self) -> AbstractContextManager[Session]:
        """A transaction that sees one moment of the database throughout."""
        return self._transaction("BEGIN", {} if self.file else {"isolation_level": "REPEATABLE READ"})

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """All or nothing. Rows that are read in order to be changed need `with_for_update`, for PostgreSQL."""
        with self._writer, self._transaction("BEGIN IMMEDIATE", {}) as session:
            yield session

    @contextmanager
    def _transaction(self, begin: str, options: dict[str, Any]) -> Iterator[Session]:
        with self._naming_faults(), Session(self.engine, expire_on_commit=False) as session, session.begin():
            connection = session.connection(execution_options=options)
            if self.file:
                connection.exec_driver_sql(begin)
            yield session

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
            raise DatabaseError(f"The database {self} cannot be used: {cause}") from error

    def scrub(self, *, rewrite: bool) -> bool:
        """Clear what was deleted out of SQLite's journal and, with `rewrite`, out of the slack in its pages.

        False if a reader still needs the old pages.
        """
        if not self.file:
            return True
        with self._writer, self._naming_faults(), self.engine.connect() as connection:
            if rewrite:
                connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql(f"PRAGMA busy_timeout={_READERS_MS}")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")

    def copy_file(self, path: Path) -> None:
        """One moment of a SQLite database, with nothing in it that was deleted."""
        with self._naming_faults(), self.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path.resolve()),))

    def close(self) -> None:
        self.engine.dispose()
        self.held.close()


def add_rows(session: Session, *rows: Base) -> None:
    """They have their ids afterwards."""
    session.add_all(rows)
    session.flush()


def locked_row[Row: Base](session: Session, table: type[Row], **values: Any) -> Row:
    """The row with this primary key, made from `values` if there is none, and held until the transaction ends."""
    upsert = _upsert(session.get_bind().dialect.name, table)
    row: Row = session.scalars(upsert, values, execution_options={"populate_existing": True}).one()
    return row


@cache
def _upsert(dialect: str, table: type[Base]) -> Any:
    """An update that changes nothing takes the lock in the same statement, so no delete can come between."""
    key = inspect(table).primary_key[0].name
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    return insert.on_conflict_do_update(index_elements=[key], set_={key: insert.excluded[key]}).returning(table)


def _sqlite_engine(url: URL, file: Path) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise InputError(
            f"This Python has SQLite {'.'.join(map(str, sqlite3.sqlite_version_info))}, and Voicelatch needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or later. Use a Python with a newer one, such as conda-forge's."
        )
    if not file.exists():
        os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600))

    def connect() -> sqlite3.Connection:
        # Without mode=rw, a file that has gone would come back empty, and pass for a new site.
        connection = sqlite3.connect(
            f"{file.as_uri()}?mode=rw", uri=True, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    return create_engine(url, creator=connect, hide_parameters=True, pool_size=8, max_overflow=-1)


def _postgres_engine(url: URL) -> Engine:
    limits = {
        "client_encoding": "utf8",  # or a SQL_ASCII database would hand back bytes
        "connect_timeout": WAIT_SECONDS,
        "tcp_user_timeout": WAIT_SECONDS * 1000,
        "options": f"-c lock_timeout={WAIT_SECONDS}s",
    }
    try:
        return create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=True,
            pool_size=8,
            pool_timeout=WAIT_SECONDS,
            connect_args={name: value for name, value in limits.items() if name not in url.query},
        )
    except ImportError as error:
        raise InputError(
            "PostgreSQL needs its driver. In the folder of Voicelatch's source, run: "
            f"{sys.executable} -m pip install '.[postgres]'"
        ) from error
