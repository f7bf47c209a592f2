"""The SQL schema, as Alembic revisions. A new column needs one here beside its line in the entity."""

from pathlib import Path

import sqlalchemy as sa

from feedmill.stores.format_versions import NewerFormat
from feedmill.stores.sql.connection import address, connected

VERSION_TABLE = "feedmill_version"


def migrate() -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory

    url = address()
    with connected(url._replace(database=None)) as server:
        # Check first: the account may be allowed to use the database but not to create it.
        if url.database not in sa.inspect(server).get_schema_names():
            name = server.dialect.identifier_preparer.quote_identifier(str(url.database))
            server.exec_driver_sql(f"CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8mb4")
    with connected(patient=True) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        known = [each.revision for each in ScriptDirectory.from_config(config).walk_revisions()]
        found = MigrationContext.configure(
            connection, opts={"version_table": VERSION_TABLE}
        ).get_current_revision()
        if found and found not in known:
            raise NewerFormat(f"The MySQL database {url.database}", found, known[0])
        command.upgrade(config, "head")
        connection.commit()
