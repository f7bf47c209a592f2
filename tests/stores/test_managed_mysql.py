"""A server set up as managed hosts are: it takes only TLS, and only tables with a primary key."""

import pytest
import sqlalchemy as sa

from feedmill.control.operations import diagnosis
from feedmill.model.errors import FeedmillError, Transient
from feedmill.settings import settings
from feedmill.stores.sql import connection
from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop

SHEETS = {
    "locations": "locationCode,name\nW1,North",
    "skus": "skuId\nS1\nS2",
    "positions": "skuId,locationCode,onHand\nS1,W1,10\nS2,W1,3",
}


@pytest.fixture
def use(stores, monkeypatch):
    def point_at(url):
        monkeypatch.setenv("FEEDMILL_MYSQL_URL", sa.make_url(url).render_as_string(hide_password=False))
        settings.cache_clear()

    return point_at


@pytest.fixture
def depot(use, managed_mysql, tenant):
    use(managed_mysql)
    migrate()
    return Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")


def test_records_are_updated_moved_and_deleted(depot):
    assert depot.send(sheets=SHEETS).counts == {"created": 5}
    assert depot.send("skuId,locationCode,onHand\nS1,W1,7").counts == {"updated": 1}
    depot.send("transactionId,skuId,locationCode,quantity\nT1,S1,W1,5")
    assert depot.send("skuId,locationCode\nS2,W1", mode="delete", entity="positions").counts == {"deleted": 1}
    assert {key: one["onHand"] for key, one in depot.stored("inventoryPositions").items()} == {"S1/W1/": "12"}


def test_large_reads_are_encrypted_where_the_server_only_offers_tls(depot):
    def require_tls(switch):
        with connection.connected() as sql:
            sql.exec_driver_sql(f"SET GLOBAL require_secure_transport = {switch}")

    with connection.connected() as sql:
        schema = "information_schema" if sql.dialect.is_mariadb else "performance_schema"
    query = f"SELECT variable_value FROM {schema}.session_status WHERE variable_name = 'Ssl_version'"
    require_tls("OFF")
    try:
        assert connection.select(sa.text(query), many=True)[0][0].as_py().startswith("TLS")
    finally:
        require_tls("ON")


def test_a_certificate_is_checked_when_the_url_names_its_authority(
    depot, use, managed_mysql, server_tls, tls
):
    use(f"{managed_mysql}?ssl_ca={server_tls.ca_file}")
    assert connection.select(sa.select(1), many=True)[0][0].as_py() == 1
    use(f"{managed_mysql}?ssl_ca={tls.ca_file}")
    with pytest.raises(FeedmillError, match="certificate is not trusted"):
        connection.select(sa.select(1), many=True)


def test_a_missing_grant_is_named_and_is_no_outage(depot, use, managed_mysql):
    with connection.connected() as sql:
        sql.exec_driver_sql("CREATE USER IF NOT EXISTS narrow IDENTIFIED BY 'narrow'")
        sql.exec_driver_sql(
            f"GRANT SELECT, INSERT, UPDATE, DELETE ON {connection.address().database}.* TO narrow"
        )
    depot.send(sheets=SHEETS)
    use(sa.make_url(managed_mysql).set(username="narrow", password="narrow"))
    with pytest.raises(FeedmillError, match="CREATE TEMPORARY TABLES") as refused:
        depot.send("skuId,locationCode,onHand\nS1,W1,7")
    assert not isinstance(refused.value, Transient)
    assert "narrow" not in refused.value.message
    [finding] = diagnosis.mysql_temporary_table()
    assert (finding.level, finding.advice) == ("error", refused.value.message)


def test_the_doctor_finds_tls_and_a_temporary_table_in_order(depot):
    findings = [*diagnosis.mysql_tls(), *diagnosis.mysql_temporary_table()]
    assert [finding.level for finding in findings] == ["ok"] * 3
    with connection.connected() as sql:
        assert connection.encrypted(sql)
