"""The part of the schema that tells a doubtful call from an ordinary one."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ivr.store.tables import Base


class KnownPhone(Base):
    """A telephone at which a user's voice is enough."""

    __tablename__ = "known_phones"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    phone: Mapped[str] = mapped_column(primary_key=True)
    used_at: Mapped[datetime]
