import pytest
import sqlalchemy as sa

from feedmill.local.databases import MySQL
from tests.conftest import own_server
from tests.remote_servers import self_signed, tls

__all__ = ["tls"]


@pytest.fixture(scope="session")
def server_tls(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="session")
def managed_mysql(tmp_path_factory, server_tls):
    """MySQL or MariaDB, as FEEDMILL_SQL_SERVER chooses. Each ignores the other's `--loose` option."""
    options = [f"--ssl-cert={server_tls.ca_file}", f"--ssl-key={server_tls.ca_file}"]
    options += ["--require-secure-transport=ON"]
    options += ["--loose-sql-require-primary-key=ON", "--loose-innodb-force-primary-key=ON"]
    with own_server(MySQL, tmp_path_factory.mktemp("managed"), *options) as url:
        with (
            sa.create_engine(url, poolclass=sa.NullPool).connect() as sql,
            pytest.raises(sa.exc.DBAPIError, match="primary key"),
        ):
            sql.exec_driver_sql("CREATE TEMPORARY TABLE mysql.keyless (n INT)")
        yield url
