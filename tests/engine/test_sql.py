import socket
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa
from pydantic.alias_generators import to_snake

from feedmill.domains.inventory.entities import INVENTORY
from feedmill.model.errors import Refused, Transient
from feedmill.settings import settings
from feedmill.stores.sql import connection
from feedmill.stores.sql.connection import connected
from feedmill.stores.sql.packed_rows import pack, unpack
from tests.shop import Shop

ODD = ["abc", "ABC", "ábc", "NULL", "\\N", 'a"b', "a,b", "%s", "x'); --", "😀", "back\\"]


def test_the_migrations_give_every_declared_field_its_column(sql_server):
    with connected() as sql:
        tables = sa.inspect(sql)
        for entity in INVENTORY.entities:
            name = to_snake(entity.name)
            columns = {each["name"]: each["type"] for each in tables.get_columns(name)}
            assert tables.get_pk_constraint(name)["constrained_columns"] == [
                "instance_id",
                *map(to_snake, entity.key),
            ]
            for field in entity.fields:
                kind = columns[to_snake(field.name)]
                assert getattr(field.type, "max_length", 0) <= getattr(kind, "length", 0), field
                assert getattr(field.type, "places", None) == getattr(kind, "scale", None), field


@pytest.mark.parametrize("bulk", [0, 1], ids=["refused", "allowed"])
@pytest.mark.parametrize("server", ["own_mysql", "other_sql"])
def test_text_is_stored_exactly_with_or_without_the_bulk_path(
    stores, tenant, server, bulk, request, monkeypatch
):
    monkeypatch.setenv("FEEDMILL_MYSQL_URL", request.getfixturevalue(server))
    settings.cache_clear()
    INVENTORY.migrate()
    shop, codes = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT"), [*ODD, *(f"N{n}" for n in range(2100))]

    def allow(bulk):
        with connected() as sql:
            sql.exec_driver_sql(f"SET GLOBAL local_infile = {bulk}")
        sql.engine.dispose()

    allow(bulk)
    request.addfinalizer(lambda: allow(1))
    for name in ("first\nline", "NULL"):
        rows = [["skuId", "name", "unit"], *([code, name, code if code in ODD else ""] for code in codes)]
        assert shop.send(sheets={"skus": rows})["successRecords"] == len(codes)
        stored = shop.stored("skus")
        assert [stored[code] for code in ODD] == [{"name": name, "unit": code} for code in ODD]
        assert stored["N7"] == {"name": name}
    assert shop.send(sheets={"skus": rows[: len(ODD) + 1]}).counts == {"unchanged": len(ODD)}


def test_two_runs_at_once_write_only_their_own_cells(depot):
    first = depot.plan("skuId,locationCode,onHand,bin\nS1,W1,,A1\nS2,W1,1,B1")
    second = depot.plan("skuId,locationCode,onHand,reserved\nS1,W1,7,\nS2,W1,1,1")
    for planned in (second, first):
        depot.apply(*planned)
    assert depot.stored("inventoryPositions") == {
        "S1/W1/": {"onHand": "7", "bin": "A1"},
        "S2/W1/": {"onHand": "1", "reserved": "1", "bin": "B1"},
    }


def test_tenants_with_the_same_ids_are_apart(depot):
    before, other = depot.everything(), Shop(depot.tenant.upper(), depot.feed.job_type)
    sheets = {
        "locations": "locationCode,name\nW1,x",
        "skus": "skuId\nS1",
        "stock": "skuId,locationCode,onHand\nS1,W1,1",
    }
    assert other.send(sheets=sheets, mode="sync").counts == {"created": 3}
    other.send("transactionId,skuId,locationCode,quantity\nT1,S1,W1,5")
    other.send("skuId,locationCode\nS1,W1", mode="delete", entity="positions")
    assert depot.everything() == before


def test_a_balance_that_would_overflow_is_refused_whole(depot):
    with pytest.raises(Refused, match="Out of range"):
        depot.send("transactionId,skuId,locationCode,quantity\nT1,S1,W1,99999999999999")
    assert depot.stored("inventoryTransactions") == {}


def test_a_server_that_is_down_is_worth_another_try(depot, monkeypatch, unused_port):
    monkeypatch.setenv("FEEDMILL_MYSQL_URL", f"mysql+pymysql://nobody@127.0.0.1:{unused_port}/")
    settings.cache_clear()
    with pytest.raises(Transient):
        depot.send("skuId\nS1")


@pytest.mark.parametrize("many", [False, True])
def test_a_frozen_server_is_worth_another_try(stores, own_mysql, monkeypatch, many):
    monkeypatch.setenv("FEEDMILL_MYSQL_URL", own_mysql)
    settings.cache_clear()
    INVENTORY.migrate()
    pid_file = Path(connection.select(sa.text("SELECT @@pid_file"), many=False)[0][0].as_py())
    server = psutil.Process(int(pid_file.read_text()))
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.5)
    server.suspend()
    try:
        with pytest.raises(Transient):
            connection.select(sa.text("SELECT sku_id FROM skus"), many=many)
    finally:
        server.resume()


@pytest.fixture
def unused_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_records_are_read_in_pages_without_gap_or_repeat(depot, monkeypatch):
    monkeypatch.setattr("feedmill.stores.sql.tables.PAGE", 2)
    depot.send("skuId,lotCode\nS1,L1\nS1,L2\nS2,L1")
    rows = [f"{sku},{place},{lot}" for sku in ("S1", "S2") for place in ("W1", "W2") for lot in ("", "L1")]
    header = "skuId,locationCode,lotCode,onHand\n"
    depot.send(header + "".join(f"{row},{n}\n" for n, row in enumerate(rows)))
    kept = [f"{row},{n}\n" for n, row in enumerate(rows) if n not in (2, 7)]
    done = depot.send(header + "".join(reversed(kept)) + "S1,W1,L2,9", mode="sync")
    assert done.counts == {"created": 1, "unchanged": 6, "deleted": 2}
    assert [each["onHand"] for each in depot.stored("inventoryPositions").values()] == list("0193456")


@pytest.mark.parametrize("many", [False, True])
def test_packed_rows_come_apart_as_the_server_has_them(sql_server, many):
    values = ["", None, "ÿþ\x00\x1f\n", *ODD]
    cells = [sa.literal_column("NULL" if each is None else connection.literal(each)) for each in values]
    query = pack(cells[:1], [*cells[1:], sa.literal_column("-1.50")])
    (rows,) = connection.select(sa.union_all(query, query), many=many)
    assert [each.to_pylist() for each in unpack(rows, len(values) + 1)] == [
        [each, each] for each in (*values, "-1.50")
    ]
