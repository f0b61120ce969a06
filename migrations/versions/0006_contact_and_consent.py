"""A user's e-mail address and language, their refusal or the wording of their consent, and where they came from."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("email", "language", "consent_wording", "directory_id"):
        op.add_column("users", sa.Column(name, sa.Text(), nullable=True))
    for name in ("declined_at", "left_at"):
        op.add_column("users", sa.Column(name, sa.DateTime(), nullable=True))
    op.create_index("ix_users_directory_id", "users", ["directory_id"], unique=True)
    # Who chose a PIN in place of an enrolment had declined.
    op.execute(
        "UPDATE users SET declined_at = "
        "(SELECT max(started_at) FROM attempts WHERE user_id = users.id AND reason = 'pin_only') "
        "WHERE consent_at IS NULL AND pin_instead"
    )
