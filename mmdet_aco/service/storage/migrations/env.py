"""Alembic runs this, inside the transaction of ``Database``'s connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
