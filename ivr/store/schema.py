"""Bringing a database to this release's schema."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, inspect, select, text
from sqlalchemy.orm import Session

from ivr import shipped
from ivr.errors import InputError
from ivr.store import desk_tables as desk_tables  # these complete Base.metadata
from ivr.store import erasures as erasures
from ivr.store import staff_tables as staff_tables
from ivr.store import watch_tables as watch_tables
from ivr.store import web_tables as web_tables
from ivr.store.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

_MIGRATION_LOCK = 0x766C6174
_ENCODINGS = ("UTF8", "SQL_ASCII")
"""Those of PostgreSQL's that hold any name. SQL_ASCII stores the bytes that it is given."""


def revisions() -> list[str]:
    """Oldest first, from the files' names: Alembic is slow to import, and most starts have nothing to migrate."""
    return sorted(path.name[:4] for path in (shipped.MIGRATIONS / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def alembic_config(connection: Connection) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped.MIGRATIONS).replace("%", "%%"))
    return config


def is_blank(database: Database) -> bool:
    # SQLite deletes the journal of an empty file on opening it, and that may be all that is left of the site.
    if database.file and not database.file.stat().st_size:
        return True
    with database.reading() as session:
        return revision_of(session.connection()) is None


def migrate(database: Database) -> None:
    with database.reading() as session:
        if revision_of(session.connection()) == revisions()[-1]:
            return
    with database.writing() as session:
        upgrade(database, session)


def upgrade(database: Database, session: Session) -> None:
    """Within the session's transaction, which nodes that start together take in turn."""
    from alembic import command

    if not database.file:
        session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    found, known = revision_of(session.connection()), revisions()
    if found is not None and found not in known:
        raise InputError(
            f"The database {database} has schema {found}, from a newer release; this one knows up to {known[-1]}. "
            "Upgrade Voicelatch, or restore a backup that this release made."
        )
    encoding = None if database.file or found else session.scalar(text("SHOW server_encoding"))
    if encoding and encoding not in _ENCODINGS:
        raise InputError(
            f"The database {database} has the encoding {encoding}, which cannot hold every name. "
            "Make one with `createdb --encoding=UTF8 --locale=C --template=template0`."
        )
    command.upgrade(alembic_config(session.connection()), "head")
