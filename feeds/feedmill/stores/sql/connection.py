"""The MySQL connection, its transactions, and the two bulk paths: LOAD DATA in and ConnectorX out."""

import os
import random
import ssl
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pymysql
import sqlalchemy as sa
from pymysql.constants import CLIENT, ER
from sqlalchemy.dialects.mysql.base import MySQLDialect
from sqlalchemy.exc import DBAPIError, OperationalError

from feedmill.model.arrow.cells import AnyArray
from feedmill.model.arrow.columns import Columns
from feedmill.model.errors import FeedmillError, Refused, Transient
from feedmill.settings import settings

# LOAD DATA LOCAL is switched off: by an older server, by MySQL 8, by MariaDB.
NO_BULK_LOAD = (ER.NOT_ALLOWED_COMMAND, 3948, 4166)
CONSTRAINT_FAILED = (3819, 4025, 1644)
NO_GRANT = (
    "Feedmill's MySQL account lacks a privilege. On its database it needs SELECT, INSERT, UPDATE, DELETE and "
    "CREATE TEMPORARY TABLES, and to migrate also CREATE, ALTER and INDEX"
)
# Errors that only an operator can fix. MySQL's messages name the account, so tenants see these instead.
SETUP_FAULTS = {
    ER.ACCESS_DENIED_ERROR: "MySQL refused the login. Check FEEDMILL_MYSQL_URL's account and TLS options",
    ER.DBACCESS_DENIED_ERROR: NO_GRANT,
    ER.TABLEACCESS_DENIED_ERROR: NO_GRANT,
    ER.COLUMNACCESS_DENIED_ERROR: NO_GRANT,
    ER.BAD_DB_ERROR: "The MySQL database does not exist. Run `feedmill migrate`",
    ER.BAD_FIELD_ERROR: "A MySQL table lacks a column. Run `feedmill migrate`",
    3159: "MySQL requires TLS, which FEEDMILL_MYSQL_URL switches off",
}
# For fewer rows than this, INSERT is as quick as LOAD DATA.
BULK_ROWS = 200
# A server that says nothing for this long is frozen: our statements take seconds, and a lock waits for 20.
SILENCE_SECONDS = 60


class DuplicateKey(Exception):
    """A row with one of these keys is stored already."""


def address() -> sa.URL:
    if not (configured := settings().mysql_url.get_secret_value()):
        raise FeedmillError("FEEDMILL_MYSQL_URL is not set")
    url = sa.make_url(configured)
    return url.set(drivername="mysql+pymysql", database=url.database or f"inventorydb_{settings().stage}")


class _Connection(pymysql.Connection):  # type: ignore[misc]
    def _create_ssl_ctx(self, sslp: Any) -> Any:
        """With no TLS options PyMySQL checks no certificate, yet takes 25 ms to load all the authorities."""
        if sslp:
            return super()._create_ssl_ctx(sslp)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


@cache
def _engine(url: sa.URL, timeout: float | None, pid: int) -> sa.Engine:
    # Cached by process id, since Airflow forks. The strict mode stops the server from truncating values.
    session = "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', innodb_lock_wait_timeout = 20"
    options = {"charset": "utf8mb4", "local_infile": True, "connect_timeout": 3, "init_command": session}
    options |= {"read_timeout": timeout, "write_timeout": timeout}
    # Without gap locks, lanes that write neighbouring keys do not wait for each other.
    engine = sa.create_engine(
        url, connect_args=options, isolation_level="READ COMMITTED", pool_pre_ping=True, hide_parameters=True
    )
    sa.event.listen(engine, "do_connect", lambda _dialect, _record, _args, given: _Connection(**given))
    return engine


def _code(error: DBAPIError) -> Any:
    return next(iter(getattr(error.orig, "args", ())), None)


@contextmanager
def connected(url: sa.URL | None = None, *, patient: bool = False) -> Iterator[sa.Connection]:
    """A connection whose errors become Feedmill's. A `patient` one has no timeout, as migrations need."""
    try:
        engine = _engine(url or address(), None if patient else SILENCE_SECONDS, os.getpid())
        with engine.connect() as connection:
            yield connection
    except DBAPIError as error:
        if isinstance(error, sa.exc.DataError | sa.exc.IntegrityError) or _code(error) in CONSTRAINT_FAILED:
            raise Refused(f"MySQL refused the write: {error.orig}") from error
        if _code(error) in SETUP_FAULTS:
            raise FeedmillError(f"{SETUP_FAULTS[_code(error)]} (error {_code(error)})") from error
        if "CERTIFICATE_VERIFY_FAILED" in str(error.orig):
            raise FeedmillError("MySQL's certificate is not trusted") from error
        if isinstance(error, sa.exc.ProgrammingError):
            raise
        raise Transient(f"MySQL is not available (error {_code(error)})") from error


def encrypted(connection: sa.Connection) -> bool:
    """Whether PyMySQL uses TLS. It does wherever the server offers it, unless the URL switches it off."""
    driver: Any = connection.connection.driver_connection
    return bool(driver.ssl and driver.server_capabilities & CLIENT.SSL)


def transact(work: Callable[[sa.Connection], None]) -> None:
    """Run a transaction, and again if it loses a race with another."""
    with connected() as connection:
        for attempt in range(8):
            try:
                work(connection)
                return connection.commit()
            except DuplicateKey:
                pass
            except OperationalError as error:
                if _code(error) not in (ER.LOCK_DEADLOCK, ER.LOCK_WAIT_TIMEOUT):
                    raise
            connection.rollback()
            time.sleep(random.uniform(0, 0.05 * 2**attempt))
    raise Transient("MySQL is too busy with other writes to the same records")


@contextmanager
def duplicates() -> Iterator[None]:
    try:
        yield
    except sa.exc.IntegrityError as error:
        if _code(error) == ER.DUP_ENTRY:
            raise DuplicateKey from error
        raise


def insert(connection: sa.Connection, table: str, rows: Columns, common: dict[str, Any]) -> None:
    """Add rows that share the `common` values. After DuplicateKey, the transaction must be rolled back."""
    data = pa.table(rows)
    if data.num_rows >= BULK_ROWS and not connection.info.get("no_bulk_load"):
        try:
            return _load(connection, table, data, common)
        except DBAPIError as error:
            if _code(error) not in NO_BULK_LOAD:
                raise
            connection.info["no_bulk_load"] = True
    statement = sa.table(table, *map(sa.column, [*rows, *common])).insert()
    with duplicates():
        connection.execute(statement, [row | common for row in data.to_pylist()])
    return None


def _load(connection: sa.Connection, table: str, data: pa.Table, common: dict[str, Any]) -> None:
    """The measured bulk path for writes. SQLAlchemy Core has no LOAD DATA."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        # Text is always quoted, so only a missing value is the bare word NULL.
        pyarrow.csv.write_csv(data, path, pyarrow.csv.WriteOptions(include_header=False, null_string="NULL"))
        fixed = ", ".join(f"`{name}` = %s" for name in common)
        loaded = connection.exec_driver_sql(
            f"LOAD DATA LOCAL INFILE %s INTO TABLE `{table}` CHARACTER SET utf8mb4 "
            "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' ESCAPED BY '' "
            f"(`{'`, `'.join(data.column_names)}`) {f'SET {fixed}' if fixed else ''}",
            (str(path), *common.values()),
        )
    # A local load turns errors into warnings, even in strict mode.
    warnings = connection.exec_driver_sql("SHOW WARNINGS").all()
    if serious := [message for _, code, message in warnings if code != ER.DUP_ENTRY]:
        raise Refused(f"MySQL refused the write: {serious[0]}")
    if loaded.rowcount != data.num_rows:
        raise DuplicateKey


def select(query: sa.Select[Any] | sa.TextClause, *, many: bool) -> list[AnyArray]:
    """A query's columns as Arrow arrays. Pass `many` if it may return thousands of rows."""
    url = address()
    # ConnectorX is nine times as fast, but does not know the URL's options, which are PyMySQL's.
    if many and not url.query:
        # It takes no parameters, so the values are written into the text: see `HexText`.
        text = query.compile(dialect=MySQLDialect(paramstyle="named"), compile_kwargs={"literal_binds": True})
        return list(_read_arrow(url, str(text)).columns)
    with connected() as connection:
        rows = connection.execute(query)
        width = len(rows.keys())
        return [pa.array(column) for column in list(zip(*rows, strict=True)) or [()] * width]


def _read_arrow(url: sa.URL, query: str) -> pa.Table:
    import connectorx

    # ConnectorX does not negotiate TLS, so it is told what PyMySQL found.
    with connected() as connection:
        ssl_mode = "REQUIRED" if encrypted(connection) else "DISABLED"
    # By default it leaves a loopback address for the local socket, which behind a tunnel is another server.
    url = url.set(drivername="mysql", query={"ssl-mode": ssl_mode, "prefer_socket": "false"})
    found: Future[pa.Table] = Future()

    def read() -> None:
        try:
            found.set_result(connectorx.read_sql(url.render_as_string(False), query, return_type="arrow"))
        except BaseException as error:  # A panic in its Rust is no Exception.
            found.set_exception(error)

    # ConnectorX has no timeout, so it runs in a thread while we check that the server still answers.
    threading.Thread(target=read, daemon=True).start()
    while not wait([found], SILENCE_SECONDS / 10).done:
        select(sa.select(1), many=False)
    try:
        return found.result()
    except RuntimeError as error:
        raise Transient("MySQL is not available for reading") from error


def literal(text: str) -> str:
    """Text as a hexadecimal literal, which needs no escaping and so is safe in every SQL mode."""
    return f"_utf8mb4 X'{text.encode().hex()}'"


class HexText(sa.String):
    """The type of a column that is compared with users' text, which SQLAlchemy then writes as `literal`."""

    def literal_processor(self, dialect: sa.Dialect) -> Callable[[str], str]:
        return literal
