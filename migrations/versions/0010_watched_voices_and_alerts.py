"""Refused and watched voices, each user's vector, and alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def _link(table: str, column: str, target: str, ondelete: str = "CASCADE") -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=f"fk_{table}_{column}", ondelete=ondelete)


def _index(table: str, *columns: str) -> None:
    for column in columns:
        op.create_index(f"ix_{table}_{column}", table, [column])


def upgrade() -> None:
    op.create_table(
        "refused_voices",
        sa.Column("attempt_id", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("heard_at", sa.DateTime(), nullable=False),
        sa.Column("claim", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Integer()),
        sa.Column("grouped", sa.Boolean(), nullable=False),
        sa.Column("claimed_likeness", sa.Double(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary()),
        _link("refused_voices", "attempt_id", "attempts"),
        _link("refused_voices", "user_id", "users"),
        sa.PrimaryKeyConstraint("attempt_id", name="pk_refused_voices"),
    )
    _index("refused_voices", "heard_at", "user_id")
    op.create_table(
        "watched_voices",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("until", sa.DateTime()),
        sa.Column("attempt_id", sa.Integer()),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("hits", sa.Integer(), nullable=False),
        sa.Column("hit_at", sa.DateTime()),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        _link("watched_voices", "attempt_id", "attempts", "SET NULL"),
        sa.PrimaryKeyConstraint("id", name="pk_watched_voices"),
        sqlite_autoincrement=True,
    )
    _index("watched_voices", "attempt_id")
    op.create_table(
        "voice_vectors",
        sa.Column("voice_id", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        _link("voice_vectors", "voice_id", "voices"),
        sa.PrimaryKeyConstraint("voice_id", name="pk_voice_vectors"),
    )
    op.create_table(
        "alerts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("attempt_id", sa.Integer()),
        sa.Column("user_id", sa.Integer()),
        sa.Column("other_user_id", sa.Integer()),
        sa.Column("dismissed", sa.Boolean(), nullable=False),
        _link("alerts", "attempt_id", "attempts", "SET NULL"),
        _link("alerts", "user_id", "users"),
        _link("alerts", "other_user_id", "users"),
        sa.PrimaryKeyConstraint("id", name="pk_alerts"),
        sqlite_autoincrement=True,
    )
    _index("alerts", "at", "attempt_id", "user_id", "other_user_id")
    op.create_table(
        "alert_deliveries",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("alert_id", sa.Integer(), nullable=False),
        sa.Column("webhook", sa.Text(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime()),
        _link("alert_deliveries", "alert_id", "alerts"),
        sa.PrimaryKeyConstraint("id", name="pk_alert_deliveries"),
    )
    op.create_index("ix_alert_deliveries_alert_id_webhook", "alert_deliveries", ["alert_id", "webhook"], unique=True)
