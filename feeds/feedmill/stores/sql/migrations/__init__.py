"""The SQL schema, as Alembic revisions. A new column needs one here beside its line in the entity."""

from pathlib import Path

from feedmill.stores.sql.connection import address, connected


def migrate() -> None:
    from alembic import command
    from alembic.config import Config

    url = address()
    with connected(url._replace(database=None)) as server:
        # Looked for first, since an operator's account may be allowed to use it but not to create it.
        if url.database not in server.exec_driver_sql("SHOW DATABASES").scalars().all():
            name = server.dialect.identifier_preparer.quote_identifier(str(url.database))
            server.exec_driver_sql(f"CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8mb4")
    with connected() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")
        connection.commit()
