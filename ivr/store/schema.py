"""Bringing a database to this release's schema."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, inspect, select, text

from ivr import shipped
from ivr.errors import InputError
from ivr.store import web_tables as web_tables  # completes Base.metadata
from ivr.store.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

_MIGRATION_LOCK = 0x766C6174


def revisions() -> list[str]:
    """Oldest first, from the files' names: Alembic is slow to import, and most starts have nothing to migrate."""
    return sorted(path.name[:4] for path in (shipped.MIGRATIONS / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped.MIGRATIONS).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """In one transaction, which nodes that start together take in turn."""
    with database.reading() as session:
        found = revision_of(session.connection())
    known = revisions()
    if found == known[-1]:
        return
    if found is not None and found not in known:
        raise InputError(
            f"The database {database} has schema {found}, from a newer release; this one knows up to {known[-1]}. "
            "Upgrade Voicelatch, or restore a backup that this release made."
        )
    from alembic.command import upgrade

    with database.writing() as session:
        if not database.file:
            session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        upgrade(alembic_config(session.connection()), "head")
