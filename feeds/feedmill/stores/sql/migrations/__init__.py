"""The SQL schema, as Alembic revisions. A new column needs one here beside its line in the entity."""

from pathlib import Path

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
        # Looked for first, since an operator's account may be allowed to use it but not to create it.
        if url.database not in server.exec_driver_sql("SHOW DATABASES").scalars().all():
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
