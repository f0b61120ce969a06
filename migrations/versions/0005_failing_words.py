"""Whether a voice has a failing word, as a column that can be searched."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("voices", sa.Column("failing", sa.Boolean(), nullable=False, server_default=sa.false()))
    voices = sa.table("voices", sa.column("id"), sa.column("health", sa.JSON), sa.column("failing", sa.Boolean))
    for voice, health in op.get_bind().execute(sa.select(voices.c.id, voices.c.health)).all():
        if any(word["strikes"] >= 2 for word in health.values()):
            op.execute(voices.update().where(voices.c.id == voice).values(failing=True))
