"""An index by which enrolments, trial calls and pilot calls are found among the many ordinary ones."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    unusual = sa.text("(kind <> 'verification' OR via = 'browser' OR pilot)")
    columns = ["id", "kind", "via", "pilot"]
    op.create_index(
        "ix_attempts_id_kind_via_pilot", "attempts", columns, sqlite_where=unusual, postgresql_where=unusual
    )
