"""What Alembic runs to apply the revisions."""

from alembic import context

from feedmill.stores.sql.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
