"""The part of the schema for bringing people in: imports and invitations."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ivr.store.tables import Base, sealed


class Import(Base):
    """One list, or one turn of the directory sync, that changed something."""

    __tablename__ = "imports"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    actor: Mapped[str]
    source: Mapped[str]
    summary: Mapped[str]
    undone_at: Mapped[datetime | None]


class ImportedChange(Base):
    """What an import did to one user, so that it can be undone. Both values are None for a user whom it added."""

    __tablename__ = "imported_changes"

    id: Mapped[int] = mapped_column(primary_key=True)
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id", ondelete="CASCADE"), index=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    before: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    after: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))


class Invitation(Base):
    """A user's latest invitation to enrol. It is open while its code is good."""

    __tablename__ = "invitations"

    user_id: Mapped[int] = mapped_column(
        ForeignKey("users.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )
    batch: Mapped[str] = mapped_column(index=True)
    """Shared by those who were invited together."""
    way: Mapped[str]
    dial: Mapped[str]
    invited_at: Mapped[datetime]
    code_digest: Mapped[str]
    code: Mapped[bytes | None] = sealed("user_id")
    """Kept while it is good, so that a reminder or a second print has the same one."""
    mails: Mapped[int]
    """How many the mail server has taken."""
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    """When the next mail is to go."""
    tries: Mapped[int]
    problem: Mapped[str | None]
    """Why the last mail did not go."""
