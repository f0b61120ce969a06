"""A published model's vectors, the phone that each reference was learnt on, and learning that is put off."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("voice_references", sa.Column("phone", sa.Text(), nullable=False, server_default=""))
    op.add_column("voices", sa.Column("model_behind", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "published_vectors",
        sa.Column("voice_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("vectors", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["voice_id"], ["voices.id"], name="fk_published_vectors_voice_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("voice_id", name="pk_published_vectors"),
    )
