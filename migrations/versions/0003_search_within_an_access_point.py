"""Searching one access point's calls from its index alone."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.drop_index("ix_attempts_access_point_id", "attempts")
    op.create_index("ix_attempts_access_point", "attempts", ["access_point", "id", "result", "caller_id", "user_id"])
