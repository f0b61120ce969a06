"""The help desk's calls, consent to listening, agents' extensions, and tokens for certain access points."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("users", sa.Column("may_listen", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("accounts", sa.Column("extension", sa.Text()))
    op.add_column("tokens", sa.Column("access_points", sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "desk_calls",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("access_point", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("caller_id", sa.Text(), nullable=False),
        sa.Column("agent_channel", sa.Text(), nullable=False),
        sa.Column("began", sa.DateTime(), nullable=False),
        sa.Column("connected", sa.Boolean(), nullable=False),
        sa.Column("connected_at", sa.DateTime(), nullable=False),
        sa.Column("user_id", sa.Integer()),
        sa.Column("named_by", sa.Text()),
        sa.Column("state", sa.Text()),
        sa.Column("state_at", sa.DateTime()),
        sa.Column("reason", sa.Text()),
        sa.Column("attempt_id", sa.Integer()),
        sa.Column("call_back", sa.Text()),
        sa.Column("listened_at", sa.DateTime()),
        sa.Column("advice", sa.Text()),
        sa.Column("seconds_heard", sa.Integer(), nullable=False),
        sa.Column("voice_changed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_desk_calls_user_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_desk_calls"),
    )
