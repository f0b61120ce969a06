"""The phones that are known for a user, and why a call was asked for the PIN."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("attempts", sa.Column("doubt", sa.Text()))
    op.create_table(
        "known_phones",
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("phone", sa.Text(), nullable=False),
        sa.Column("used_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_known_phones_user_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_id", "phone", name="pk_known_phones"),
    )
