"""The schema. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    Text,
    TypeDecorator,
    event,
    false,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from ivr.text import searchable


class UtcTime(TypeDecorator[datetime]):
    """Stored without a zone, since SQLite has none, and always handed back with one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        datetime: UtcTime,
        list[str]: JSON,
        list[Any]: JSON,
        dict[str, Any]: JSON,
    }


SEALED_TO = "sealed_to"
_NEVER_REUSE_IDS = {"sqlite_autoincrement": True}


def sealed(owner: str) -> Mapped[Any]:
    """A column that the vault encrypts, bound to its row's value of `owner`. Rotation finds it by this mark."""
    return mapped_column(LargeBinary, info={SEALED_TO: owner})


def _belongs_to(table: str, **options: Any) -> Mapped[int]:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def _may_outlive_user() -> Mapped[int | None]:
    return mapped_column(ForeignKey("users.id", ondelete="SET NULL"))


class Fact(Base):
    """The few things that are true of the whole site, by name."""

    __tablename__ = "facts"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str] = mapped_column(default="")
    secret: Mapped[bytes | None] = sealed("name")


class User(Base):
    __tablename__ = "users"
    __table_args__ = _NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(index=True)
    """For finding and sorting, since SQLite knows the letter case of ASCII alone."""
    search_text: Mapped[str] = mapped_column(server_default="")
    """Their details without accents. It is kept up to date as the row is saved."""
    external_id: Mapped[str | None] = mapped_column(unique=True)
    phone: Mapped[str | None] = mapped_column(index=True)
    email: Mapped[str | None]
    language: Mapped[str | None]
    """An ISO 639 code, such as "de". None is the access point's."""
    directory_id: Mapped[str | None] = mapped_column(index=True, unique=True)
    """The lasting ID of the directory entry that this user follows."""
    groups: Mapped[list[str]] = mapped_column(default=list)
    admin: Mapped[bool] = mapped_column(default=False)
    suspended: Mapped[bool] = mapped_column(default=False)
    left_at: Mapped[datetime | None]
    """Set while they are suspended only because a complete list, or the directory, lacks them."""
    pin_instead: Mapped[bool] = mapped_column(default=False)
    trial: Mapped[bool] = mapped_column(default=False)
    expert: Mapped[bool] = mapped_column(default=False)
    successes: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime]
    active_at: Mapped[datetime] = mapped_column(index=True)
    expires_at: Mapped[datetime | None] = mapped_column(index=True)
    """Set when notice is given that an idle user will be erased."""
    consent_at: Mapped[datetime | None]
    consent: Mapped[str | None]
    """How it was given, and to what."""
    consent_wording: Mapped[str | None]
    """The words that they heard and agreed to."""
    may_listen: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Whether their consent covers comparing their voice while they talk to an agent."""
    declined_at: Mapped[datetime | None]
    """Set while they refuse to have their voice used."""
    pin: Mapped[bytes | None] = sealed("id")

    voices: Mapped[list[Voice]] = relationship(viewonly=True, order_by="Voice.vocabulary")


@event.listens_for(User, "before_insert")
@event.listens_for(User, "before_update")
def _index_for_search(_mapper: object, _connection: object, user: User) -> None:
    user.search_text = searchable(user.name, user.external_id, user.phone, user.email)


class EnrolmentCode(Base):
    __tablename__ = "codes"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _belongs_to("users", index=True)
    vocabulary: Mapped[str | None]
    top_up: Mapped[bool]
    expires_at: Mapped[datetime]


ID_WORD = "(id word)"
"""Stands in a voice's vocabulary, where no real one can have that name."""


class Voice(Base):
    """One user's enrolment in one vocabulary. Enrolling anew makes a new row."""

    __tablename__ = "voices"
    __table_args__ = (
        Index(None, "user_id", "vocabulary", unique=True),
        Index(None, "vocabulary", "stamp", "id"),
        _NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _belongs_to("users")
    vocabulary: Mapped[str]
    version: Mapped[int] = mapped_column(default=1)
    """Rises whenever the references change."""
    stamp: Mapped[str]
    """Of the engine that made the model."""
    model_behind: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Whether the references have changed since the model was made. It serves until there is time for a new one."""
    enrolled_at: Mapped[datetime]
    goat: Mapped[bool] = mapped_column(default=False)
    health: Mapped[dict[str, Any]] = mapped_column(default=dict)
    failing: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Whether `health` has a failing word, for searching."""


class VoiceModel(Base):
    """Derived from the references. Apart from `voices`, whose rows change at every call and so must stay small."""

    __tablename__ = "voice_models"

    voice_id: Mapped[int] = _belongs_to("voices", primary_key=True, autoincrement=False)
    user_id: Mapped[int]
    model: Mapped[bytes] = sealed("user_id")


class PublishedVectors(Base):
    """A published model's vector for each of a voice's references."""

    __tablename__ = "published_vectors"

    voice_id: Mapped[int] = _belongs_to("voices", primary_key=True, autoincrement=False)
    user_id: Mapped[int]
    model: Mapped[str]
    version: Mapped[int]
    """The voice's, when they were made."""
    vectors: Mapped[bytes] = sealed("user_id")


class StoredReference(Base):
    __tablename__ = "voice_references"
    __table_args__ = _NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    voice_id: Mapped[int] = _belongs_to("voices", index=True)
    user_id: Mapped[int] = mapped_column(index=True)
    words: Mapped[str]
    call: Mapped[str]
    source: Mapped[str]
    phone: Mapped[str] = mapped_column(default="", server_default="")
    """For one that was learnt: a digest of where the call came from."""
    recorded_at: Mapped[datetime]
    fingerprint: Mapped[bytes] = sealed("user_id")
    audio: Mapped[bytes] = sealed("user_id")


class HeardAnswer(Base):
    __tablename__ = "heard_answers"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _belongs_to("users", index=True)
    proven: Mapped[bool]
    fingerprint: Mapped[bytes] = sealed("user_id")


class Lockout(Base):
    """By the number claimed, not by user, so that a number which belongs to nobody locks like any other."""

    __tablename__ = "lockouts"

    claim: Mapped[str] = mapped_column(primary_key=True)
    failures: Mapped[int]
    until: Mapped[datetime] = mapped_column(index=True)


class Throttle(Base):
    __tablename__ = "throttles"

    source: Mapped[str] = mapped_column(primary_key=True)
    clear_at: Mapped[datetime]
    """When the source's past failures will all have been forgiven."""


UNUSUAL_CALL = text("(kind <> 'verification' OR via = 'browser' OR pilot)")
"""A query must repeat this word for word, or SQLite does not see that the index of these calls serves it."""


class Attempt(Base):
    """The access log. A row begins as an interrupted call, so that it is true even if the node dies."""

    __tablename__ = "attempts"
    __table_args__ = (
        Index(None, "user_id", "id"),
        Index(None, "result", "id"),
        Index(None, "reason", "id"),
        # A busy access point has much of the log, which is searched far sooner without a visit to each row.
        Index("ix_attempts_access_point", "access_point", "id", "result", "caller_id", "user_id"),
        # Its migration makes it partial on PostgreSQL too. Saying so here would load that dialect for every command.
        Index(None, "id", "kind", "via", "pilot", sqlite_where=UNUSUAL_CALL),
        _NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    started_at: Mapped[datetime] = mapped_column(index=True)
    seconds: Mapped[float | None]
    """None until the call ends."""
    kind: Mapped[str]
    via: Mapped[str]
    access_point: Mapped[str]
    caller_id: Mapped[str] = mapped_column(index=True)
    channel: Mapped[str]
    user_id: Mapped[int | None] = _may_outlive_user()
    vocabulary: Mapped[str | None]
    result: Mapped[str]
    reason: Mapped[str]
    pilot: Mapped[bool] = mapped_column(default=False)
    doubt: Mapped[str | None]
    """Why the PIN was asked for."""
    score: Mapped[float | None]
    answer_count: Mapped[int] = mapped_column(default=0)
    answers: Mapped[list[Any]] = mapped_column(default=list)

    user: Mapped[User | None] = relationship(viewonly=True)


class OpenChallenge(Base):
    """A challenge that went out through the API, and that any node may get the answers to."""

    __tablename__ = "challenges"

    digest: Mapped[str] = mapped_column(primary_key=True)
    attempt_id: Mapped[int] = _belongs_to("attempts", index=True)
    claim: Mapped[str]
    phrases: Mapped[list[Any]]
    expires_at: Mapped[datetime]


class KeptAnswer(Base):
    __tablename__ = "kept_answers"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _belongs_to("users", index=True)
    vocabulary: Mapped[str]
    words: Mapped[str]
    call: Mapped[str]
    recorded_at: Mapped[datetime] = mapped_column(index=True)
    audio: Mapped[bytes] = sealed("user_id")


class AuditEntry(Base):
    __tablename__ = "audit"
    __table_args__ = (Index(None, "user_id", "id"), _NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(index=True)
    actor: Mapped[str] = mapped_column(index=True)
    action: Mapped[str]
    user_id: Mapped[int | None] = _may_outlive_user()
    detail: Mapped[str]

    user: Mapped[User | None] = relationship(viewonly=True)


class SiteWorld(Base):
    """A world adapted to the site. A vocabulary uses its newest; undoing deletes that one."""

    __tablename__ = "worlds"
    __table_args__ = _NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    vocabulary: Mapped[str] = mapped_column(index=True)
    created_at: Mapped[datetime]
    archive: Mapped[bytes] = sealed("vocabulary")
