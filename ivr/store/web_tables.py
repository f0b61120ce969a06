"""The part of the schema that the console and the API keep, so that any node can serve any request."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from ivr.store.tables import Base, sealed


class Account(Base):
    """Somebody who signs in to the console. Not a user: those are the people who call."""

    __tablename__ = "accounts"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    password_hash: Mapped[str]
    """Empty for somebody whose password the directory checks."""
    totp_secret: Mapped[bytes | None] = sealed("name")
    totp_step: Mapped[int | None]
    """Of the last one-time code used, which cannot be used again."""
    extension: Mapped[str | None]
    """The telephone that the help desk's page follows."""
    created_at: Mapped[datetime]
    used_at: Mapped[datetime | None]


class SignIn(Base):
    __tablename__ = "sign_ins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str] = mapped_column(ForeignKey("accounts.name", ondelete="CASCADE"))
    expires_at: Mapped[datetime]


class Token(Base):
    __tablename__ = "tokens"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    access_points: Mapped[str] = mapped_column(default="", server_default="")
    """With spaces between them. A verifier that has any may do nothing but verify at those."""
    created_at: Mapped[datetime]
    used_at: Mapped[datetime | None]


class Delivery(Base):
    """One result for one webhook. The message is made from the log when it is sent, so it follows an erasure."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "attempt_id", "webhook", unique=True), Index(None, "webhook", "due_at"))

    id: Mapped[int] = mapped_column(primary_key=True)
    attempt_id: Mapped[int] = mapped_column(ForeignKey("attempts.id", ondelete="CASCADE"))
    webhook: Mapped[str]
    """A digest of its URL, which may hold a secret."""
    tries: Mapped[int]
    due_at: Mapped[datetime | None]
    """None once it is delivered or given up."""


class CallBack(Base):
    """A user who is being rung in order to be verified."""

    __tablename__ = "call_backs"

    id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    created_at: Mapped[datetime]
    attempt_id: Mapped[int | None] = mapped_column(ForeignKey("attempts.id", ondelete="CASCADE"), index=True)
    problem: Mapped[str | None]
    """Why there was no call."""
