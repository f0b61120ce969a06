"""The help desk's conversations, which every node must see alike."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ivr.store.tables import Base, User


class StoredDeskCall(Base):
    """A caller who is talking to an agent, or was a short while ago.

    The times that end in `_at` are renewed while what they stand for goes on, so that nothing outlives a dead node.
    """

    __tablename__ = "desk_calls"

    id: Mapped[str] = mapped_column(primary_key=True)
    """Asterisk's unique ID of the caller's channel."""
    access_point: Mapped[str]
    channel: Mapped[str]
    caller_id: Mapped[str]
    agent_channel: Mapped[str]
    began: Mapped[datetime]
    connected: Mapped[bool]
    connected_at: Mapped[datetime]
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    named_by: Mapped[str | None]
    state: Mapped[str | None]
    """None until a verification is asked for."""
    state_at: Mapped[datetime | None]
    reason: Mapped[str | None]
    attempt_id: Mapped[int | None]
    call_back: Mapped[str | None]
    listened_at: Mapped[datetime | None]
    advice: Mapped[str | None]
    seconds_heard: Mapped[int] = mapped_column(default=0)
    voice_changed: Mapped[bool] = mapped_column(default=False)

    user: Mapped[User | None] = relationship(viewonly=True)
