"""What Alembic runs to apply the revisions."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="feedmill_version")
context.run_migrations()
