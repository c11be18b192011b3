"""Alembic's entry point. `schema.migrate` supplies the connection and owns the transaction."""

from alembic import context

from vigilo.store.engine.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
