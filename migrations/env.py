"""Run by `ivr.store.schema.migrate`, inside its transaction.

A migration is `versions/NNNN_what_it_does.py`, whose revision is NNNN. There are no downgrades: restore a backup.
"""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
