"""The record of imports, by which they are undone."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, exists, insert, select, text
from sqlalchemy.orm import Session

from ivr import clock
from ivr.store.staff_tables import Import, ImportedChange
from ivr.store.tables import Attempt, User, Voice

KEPT_FOR = timedelta(days=30)


def lock_users(session: Session) -> None:
    """No user is added or changed until the transaction ends. SQLite has only one writer anyway."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(text("LOCK TABLE users IN EXCLUSIVE MODE"))


def record_changes(session: Session, import_id: int, changes: Sequence[Mapping[str, Any]]) -> None:
    session.connection().execute(insert(ImportedChange), [{"import_id": import_id, **change} for change in changes])


def latest(session: Session, limit: int) -> Sequence[Import]:
    return session.scalars(select(Import).order_by(Import.id.desc()).limit(limit)).all()


def undoable(session: Session, import_id: int | None) -> Import | None:
    query = select(Import).where(Import.undone_at.is_(None)).order_by(Import.id.desc()).limit(1)
    return session.scalar(query if import_id is None else query.filter_by(id=import_id))


def changes_of(session: Session, import_id: int) -> list[tuple[ImportedChange, User]]:
    query = select(ImportedChange, User).join(User).where(ImportedChange.import_id == import_id)
    return [(change, user) for change, user in session.execute(query)]


def changes_to(session: Session, user_id: int) -> list[dict[str, Any]]:
    query = select(Import.at, Import.source, ImportedChange.before, ImportedChange.after).join(ImportedChange)
    rows = session.execute(query.where(ImportedChange.user_id == user_id).order_by(Import.id))
    return [dict(row) for row in rows.mappings()]


def remove_unused(session: Session, import_id: int) -> int:
    """Those whom the import added, and who have left no trace of their own. Returns how many."""
    added = select(ImportedChange.user_id).where(ImportedChange.import_id == import_id, ImportedChange.before.is_(None))
    traces = [~exists().where(table.user_id == User.id) for table in (Voice, Attempt)]
    unused = delete(User).where(User.id.in_(added), User.pin.is_(None), User.declined_at.is_(None), *traces)
    return session.connection().execute(unused).rowcount


def mark_undone(session: Session, row: Import) -> None:
    row.undone_at = clock.now()
    session.execute(delete(ImportedChange).filter_by(import_id=row.id))


def forget_old(session: Session, now: datetime) -> None:
    session.execute(delete(Import).where(Import.at < now - KEPT_FOR))
