"""Small work examines no more of a store that is ten times the size. The servers do the counting."""

from functools import partial

import pyarrow as pa
import sqlalchemy as sa

from feedmill.domains.catalog.entities import PIM, PRICES, catalog_store
from feedmill.domains.inventory.entities import INVENTORY
from feedmill.model.entity import KEY
from feedmill.stores.contract import Changes
from feedmill.stores.sql import tables
from feedmill.stores.sql.connection import connected
from feedmill.stores.sql.ledger import LedgerStore
from tests.examined import documents_examined


def fill(store, entity, keys, **values):
    """Key parts are joined by `/`."""
    keys = pa.array([key.replace("/", "\x1f") for key in keys])
    after = {name: pa.repeat(value, len(keys)) for name, value in values.items()}
    store.write(Changes(entity, "create", keys, {}, after, with_effects=False))


def table(header, row, numbers):
    return "\n".join([header, *map(row.format, numbers)])


def test_small_changes_to_a_catalog(stocked, stores, monkeypatch):
    monkeypatch.setattr("feedmill.stores.documents.LOOKUPS", 3)
    PIM.migrate()
    store, few = catalog_store(stocked.tenant, "master"), range(1000, 2000, 200)
    stocked.send(
        sheets={
            "attributes": "attributeCode,name,type,options\nsize,Size,SELECT,S|M|L\ntone,Tone,SELECT,red",
            "productAttributes": "productId,attributeCode,skuId,value\nP1,size,S1,M",
            "skus": table("skuId,productId", "K{},P2", few),
            "prices": table("skuId,currency,amount,priceListId", "K{},EUR,5,vip", few),
        }
    )
    sales = table("skuId,currency,amount,startDate", "K{},EUR,4,2099-01-01", few)
    work = {
        "dated prices": (sales, {}, {"created": 5}),
        "delete a SKU": ("skuId\nS1", {"mode": "delete", "entity": "skus"}, {"deleted": 2}),
        "move a SKU": ("skuId,productId\nS1,P2", {}, {"updated": 1, "created": 1, "deleted": 1}),
        "drop an option": ("attributeCode,options\nsize,S|M", {}, {"updated": 1}),
        "add a common option": ("attributeCode,options\ntone,red|blue", {}, {"updated": 1}),
        "sync a price list": (
            "skuId,currency,amount,priceListId\nK1000,EUR,5,vip",
            {"mode": "sync", "holdMinimum": 2},
            {"unchanged": 1, "deleted": 4},
        ),
    }

    def preview(file, params, counts):
        done = stocked.send(file, dryRun=True, approval="auto", **params)
        assert done.counts == counts
        if "holdMinimum" in params:
            assert "4 of 5 stored prices" in done["holds"][0]["message"]

    def examined(numbers):
        fill(store, PIM["skus"], [f"K{n}x" for n in numbers], productId="X")
        fill(store, PRICES, [f"K{n}x/EUR//1/" for n in numbers], amount="5")
        fill(store, PIM["media"], [f"X/https:{n}" for n in numbers], skuId="X")
        fill(store, PIM["productAttributes"], [f"X{n}/tone/X/" for n in numbers], value="red")
        return {name: documents_examined(partial(preview, *each)) for name, each in work.items()}

    small, large = examined(range(1000, 1900, 18)), examined(range(1001, 1900, 2))
    assert {name: count for name, count in large.items() if count > small[name] + 20} == {}


def test_deletes_in_a_small_list_pass_when_the_other_prices_are_counted(stocked):
    """Neither list loses enough to be judged by itself, so only the size of the whole decides."""
    stocked.send(table("skuId,currency,amount,priceListId", "S1,EUR,5,L{}", range(2)))
    file = table("skuId,currency,priceListId", "S1,EUR,L{}", range(2))
    options = {"mode": "delete", "entity": "prices", "approval": "auto", "holdMinimum": 2, "dryRun": True}
    stocked.send("skuId,currency,amount\nS2,EUR,5")
    assert "2 of 3 stored prices" in stocked.send(file, **options)["holds"][0]["message"]
    stocked.send(table("skuId,currency,amount,priceListId", "S2,EUR,5,M{}", range(60)))
    assert "holds" not in stocked.send(file, **options).report.result.to_json()


def test_many_keys_far_apart_are_each_read_once(stores, tenant, monkeypatch):
    INVENTORY.migrate()
    monkeypatch.setattr("feedmill.stores.documents.LOOKUPS", 3)
    monkeypatch.setattr(tables, "FEW", 3)
    monkeypatch.setattr(tables, "LOOKUP_COST", 1)
    lots, keys = INVENTORY["lots"], [f"K{n:03}/{lot}" for n in range(200) for lot in "abc"]
    for store in (catalog_store(tenant, "master"), LedgerStore(tenant)):
        fill(store, lots, keys)
        for dense in (1, 2, 3, 9):
            skus = [f"K{n:03}" for n in (199, *range(dense), 120, 77, 500)]
            for by, wanted in (("skuId", skus), (KEY, [f"{sku}\x1f{lot}" for sku in skus for lot in "cab"])):
                found = store.find(lots, [], by, pa.array(wanted))[KEY].to_pylist()
                assert len(set(found)) == len(found) < 200
                assert sum(key[:4] in skus for key in found) == 3 * (dense + 3)


def test_small_changes_to_an_inventory(depot, monkeypatch):
    monkeypatch.setattr(tables, "FEW", 3)
    store, queries, real = LedgerStore(depot.tenant), [], tables.select
    monkeypatch.setattr(tables, "select", lambda query, many: queries.append(query) or real(query, many=many))
    monkeypatch.setattr(tables, "MOST_VALUES", 2)
    monkeypatch.setattr(tables, "LOOKUP_COST", 1)
    movements = table("transactionId,skuId,locationCode,quantity", "{}x,S1,W1,1", range(100, 900, 200))
    work = {
        "movements": (movements, {}, {"created": 4}),
        "delete a SKU": ("skuId\nS2", {"mode": "delete", "entity": "skus"}, {"deleted": 1}),
    }

    def rows_read(connection):
        return sum(int(row[1]) for row in connection.execute(sa.text("SHOW STATUS LIKE 'Handler_read%'")))

    def examined(numbers):
        for name, values in (
            ("inventoryTransactions", {"locationCode": "W1", "effect": "1"}),
            ("reservations", {"locationCode": "W1"}),
            ("transfers", {"fromLocationCode": "W1", "toLocationCode": "W2"}),
        ):
            fill(store, INVENTORY[name], map(str, numbers), skuId="X", quantity="1", **values)
        found = {}
        for name, (file, params, counts) in work.items():
            queries.clear()
            assert depot.send(file, dryRun=True, **params).counts == counts
            with connected() as connection:
                before = rows_read(connection)
                for query in queries:
                    connection.execute(query).all()
                found[name] = rows_read(connection) - before
        return found

    small, large = examined(range(100, 1000, 3)), examined(range(1000, 4000))
    assert {name: count for name, count in large.items() if count > small[name] + 20} == {}
