"""The part of the schema that tells a doubtful call from an ordinary one."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ivr.store.tables import Base, User, sealed


def _user() -> Mapped[int | None]:
    return mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)


class KnownPhone(Base):
    """A telephone at which a user's voice is enough."""

    __tablename__ = "known_phones"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    phone: Mapped[str] = mapped_column(primary_key=True)
    used_at: Mapped[datetime]


class RefusedVoice(Base):
    """A call that spoke and did not prove its claim."""

    __tablename__ = "refused_voices"

    attempt_id: Mapped[int] = mapped_column(
        ForeignKey("attempts.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )
    heard_at: Mapped[datetime] = mapped_column(index=True)
    claim: Mapped[str]
    """A digest, since the number may be nobody's."""
    user_id: Mapped[int | None] = _user()
    grouped: Mapped[bool]
    """Whether it is already part of a watched voice."""
    claimed_likeness: Mapped[float]
    stamp: Mapped[str]
    """Of the network that made the vector. Another network's vectors cannot be compared with it."""
    vector: Mapped[bytes | None] = sealed("attempt_id")


class WatchedVoice(Base):
    """On the watchlist, or barred for a day."""

    __tablename__ = "watched_voices"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[datetime]
    until: Mapped[datetime | None]
    """None on the watchlist."""
    attempt_id: Mapped[int | None] = mapped_column(ForeignKey("attempts.id", ondelete="SET NULL"), index=True)
    note: Mapped[str]
    hits: Mapped[int] = mapped_column(default=0)
    hit_at: Mapped[datetime | None]
    stamp: Mapped[str]
    vector: Mapped[bytes] = sealed("stamp")
    """The sum of its calls' vectors."""


class VoiceVector(Base):
    """Derived from a voiceprint, and small enough to compare a new enrolment with every user's."""

    __tablename__ = "voice_vectors"

    voice_id: Mapped[int] = mapped_column(
        ForeignKey("voices.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )
    stamp: Mapped[str]
    vector: Mapped[bytes] = sealed("voice_id")


class StoredAlert(Base):
    __tablename__ = "alerts"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(index=True)
    kind: Mapped[str]
    attempt_id: Mapped[int | None] = mapped_column(ForeignKey("attempts.id", ondelete="SET NULL"), index=True)
    user_id: Mapped[int | None] = _user()
    other_user_id: Mapped[int | None] = _user()
    dismissed: Mapped[bool] = mapped_column(default=False)

    user: Mapped[User | None] = relationship(viewonly=True, foreign_keys=user_id)
    other_user: Mapped[User | None] = relationship(viewonly=True, foreign_keys=other_user_id)


class AlertDelivery(Base):
    """As `Delivery`, for an alert."""

    __tablename__ = "alert_deliveries"
    __table_args__ = (Index(None, "alert_id", "webhook", unique=True),)

    id: Mapped[int] = mapped_column(primary_key=True)
    alert_id: Mapped[int] = mapped_column(ForeignKey("alerts.id", ondelete="CASCADE"))
    webhook: Mapped[str]
    tries: Mapped[int]
    due_at: Mapped[datetime | None]
