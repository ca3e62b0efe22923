"""Alembic runs this file, on the connection that `store.py` gives it."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
with context.begin_transaction():
    context.run_migrations()
