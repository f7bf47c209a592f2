"""Shops with some records in them, and the second kind of SQL server."""

import shutil
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from feedmill.local.databases import MySQL
from feedmill.settings import settings
from feedmill.stores.sql.migrations import migrate
from tests.conftest import own_server
from tests.shop import Shop


def is_mariadb(url):
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        return connection.dialect.is_mariadb


@pytest.fixture(scope="session")
def other_sql(servers, tmp_path_factory):
    """MySQL where the tests otherwise use MariaDB, and the other way round."""
    kind = "mysql" if is_mariadb(servers[MySQL.setting]) else "mariadb"
    if kind == "mariadb" and not shutil.which("apt-get"):
        pytest.skip("MariaDB is installed from Debian")
    with ExitStack() as running:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FEEDMILL_SQL_SERVER", kind)
            url = running.enter_context(own_server(MySQL, tmp_path_factory.mktemp(kind)))
        assert is_mariadb(url) == (kind == "mariadb")
        yield url


@pytest.fixture(params=["usual_sql", "other_sql"])
def sql_server(request, stores, monkeypatch):
    """Runs a test on both MySQL and MariaDB."""
    if request.param == "other_sql":
        monkeypatch.setenv(MySQL.setting, request.getfixturevalue("other_sql"))
        settings.cache_clear()
    migrate()


@pytest.fixture
def shop(catalog_store, tenant):
    return Shop(tenant)


@pytest.fixture
def stocked(shop):
    """A shop with two categories, two products and three SKUs."""
    sheets = {
        "categories": "categoryCode,name,parentCode\nALL,All,\nTOPS,Tops,ALL",
        "products": "productId,name,brand,categoryCode\nP1,Shirt,Acme,TOPS\nP2,Jeans,Acme,",
        "skus": "skuId,productId\nS1,P1\nS2,P1\nS3,P2",
    }
    assert shop.send(sheets=sheets).counts == {"created": 7}
    return shop


@pytest.fixture
def depot(sql_server, tenant):
    """An inventory with two locations, two SKUs, and ten of S1 at W1."""
    depot = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
    sheets = {
        "locations": "locationCode,name\nW1,North\nW2,South",
        "skus": "skuId\nS1\nS2",
        "positions": "skuId,locationCode,onHand\nS1,W1,10",
    }
    assert depot.send(sheets=sheets).counts == {"created": 5}
    return depot
