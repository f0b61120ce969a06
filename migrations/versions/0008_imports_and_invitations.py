"""Imports that can be undone, invitations, one-time codes for accounts, and a text by which users are searched."""

import sqlalchemy as sa
from alembic import op

from ivr.text import searchable

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("accounts", sa.Column("totp_secret", sa.LargeBinary(), nullable=True))
    op.add_column("accounts", sa.Column("totp_step", sa.Integer(), nullable=True))
    op.add_column("users", sa.Column("search_text", sa.Text(), nullable=False, server_default=""))
    users = sa.table("users", *map(sa.column, ("id", "name", "external_id", "phone", "email", "search_text")))
    texts = [{"user": row.id, "text": searchable(*row[1:5])} for row in op.get_bind().execute(sa.select(users))]
    if texts:
        each = users.update().where(users.c.id == sa.bindparam("user")).values(search_text=sa.bindparam("text"))
        op.get_bind().execute(each, texts)

    op.create_table(
        "imports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("undone_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_imports"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "imported_changes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("before", sa.JSON(), nullable=True),
        sa.Column("after", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["import_id"], ["imports.id"], name="fk_imported_changes_import_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_imported_changes_user_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_imported_changes"),
    )
    op.create_index("ix_imported_changes_import_id", "imported_changes", ["import_id"])
    op.create_index("ix_imported_changes_user_id", "imported_changes", ["user_id"])
    op.create_table(
        "invitations",
        sa.Column("user_id", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("batch", sa.Text(), nullable=False),
        sa.Column("way", sa.Text(), nullable=False),
        sa.Column("dial", sa.Text(), nullable=False),
        sa.Column("invited_at", sa.DateTime(), nullable=False),
        sa.Column("code_digest", sa.Text(), nullable=False),
        sa.Column("code", sa.LargeBinary(), nullable=True),
        sa.Column("mails", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_invitations_user_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_id", name="pk_invitations"),
    )
    op.create_index("ix_invitations_batch", "invitations", ["batch"])
    op.create_index("ix_invitations_due_at", "invitations", ["due_at"])
