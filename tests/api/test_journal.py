"""The change feed, trace and rollback, on real imports."""

import pytest

from feedmill.control.actor import Actor
from feedmill.control.operations.housekeeping import sweep
from feedmill.control.runs.state import journal
from feedmill.control.runs.state.record import HISTORY, get_run
from feedmill.control.storage import now
from feedmill.control.worker import tasks
from feedmill.engine.importing import ImportFeed
from feedmill.model.errors import Transient
from feedmill.stores.documents import Documents
from feedmill.stores.mongo.connection import database
from feedmill.stores.sql.connection import connected
from tests.api.site import bearer, ok, refusal
from tests.control.importer import CATALOG, STOCK
from tests.control.rig import Killed

NO_RETRY = {"retryPolicy": {"maxRetries": 0}}
DEPOT = {"locations": "locationCode,name\nW,Depot", "skus": "skuId\nS1\nS2\nS3"}
COUNT, MOVE = "skuId,locationCode,onHand\n", "transactionId,skuId,locationCode,quantity\n"


def products(name, count=6):
    return "productId,name\n" + "".join(f"P{number},{name}\n" for number in range(count))


def brief(item):
    key, field = next(iter(item["key"].values())), item["fields"][0]
    return f"{item['action']} {key} {field['before']}>{field['after']}"


class Reader:
    """Keeps its cursor, and reads two changes at a time."""

    def __init__(self, api, **query):
        self.api, self.query = api, query | {"pageSize": 2}

    def news(self):
        page = ok(self.api.get("/changes", params=self.query))
        self.query["after"] = page["next"]
        return [*map(brief, page["items"]), *self.news()] if page["items"] else []


@pytest.fixture
def roll_back(api, importer):
    def roll_back(to, **body):
        started = ok(api.post("/rollbacks", json={"to": to.isoformat()} | body), 202)
        return importer.finish(get_run(importer.tenant, started["runRequestId"]))

    return roll_back


def test_a_reader_gets_each_write_once_through_outages_and_crashes_until_retention_passes_it(
    api, importer, rig
):
    def down(*_, **__):
        raise Transient("The store is not available")

    reader = Reader(api)
    assert reader.news() == []
    behind = dict(reader.query)
    with importer.interrupted(after=1, how="unconfirmed"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(journal, "written_part", down)
        first = importer.send(CATALOG, products("a"), **NO_RETRY)
        assert api.get("/changes").status_code == 503
    # The next writer settles the unconfirmed write before it changes the record.
    importer.send(CATALOG, "productId,name\nP2,b")
    assert reader.news() == [*(f"create P{number} None>a" for number in range(4)), "update P2 a>b"]
    importer.retry(first)
    assert reader.news() == ["create P4 None>a", "create P5 None>a"]

    def dies(feed, run, part, failed, apply=ImportFeed.apply):
        apply(feed, run, part, failed)
        raise Killed

    crashed = importer.start(CATALOG, "productId\nP0\nP1\nP3", mode="delete")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(ImportFeed, "apply", dies)
        rig.airflow.drain()
    assert reader.news() == []
    expired = {"$set": {"lease": None}}
    database()["batch_slices"].update_many({"run": crashed.run_request_id}, expired)
    tasks.finalize(crashed.run_request_id, crashed.dag_run_id)
    assert importer.finish(rig.wake(crashed)).status == "COMPLETED"
    assert reader.news() == ["delete P0 a>None", "delete P1 a>None", "delete P3 a>None"]
    assert ok(api.get("/changes", headers=bearer(["another"])))["items"] == []
    assert api.get("/changes?entity=product").status_code == api.get("/changes?after=99-0").status_code == 422

    HISTORY().delete_one({"runRequestId": first.run_request_id})
    sweep()
    assert refusal(api.get("/changes", params=behind)) == (409, "CURSOR_EXPIRED")
    assert (reader.news(), len(Reader(api).news())) == ([], 3)
    assert ok(api.get("/changes?after=latest")) == {"items": [], "next": reader.query["after"]}


def test_a_trace_takes_part_of_a_key_and_is_in_the_order_of_writing(api, importer, monkeypatch):
    def trace(query):
        return ok(api.get(f"/trace?entity=prices&{query}"))

    prices = "skuId,currency,amount,priceListId\n"
    importer.send(CATALOG, {"products": products("a", 1), "skus": "skuId,productId\nS1,P0\nS2,P0"})
    early = importer.send(CATALOG, {"prices": prices + "S1,EUR,8,trade"}, dryRun=True)
    with monkeypatch.context() as patch:
        patch.setattr(journal, "INDEXED_RECORDS", 1)
        importer.send(CATALOG, prices + "S1,EUR,10,\nS1,USD,11,\nS2,EUR,12,")
    importer.approve(early, Actor("bob", importer.tenant))

    found = trace("skuId=S1")
    assert list(map(brief, found["items"])) == ["create S1 None>8", "create S1 None>10", "create S1 None>11"]
    about = [found["items"][0][name] for name in ("uploadedBy", "approvedBy", "fileName", "sheet", "row")]
    assert about == ["ann", "bob", "file.zip", "prices", 2]
    totals = {"currency=eur": 3, "skuId=S1&currency=USD": 1, "skuId=S3": 0, "skuId=S1&catalogId=other": 0}
    assert {query: trace(query)["total"] for query in totals} == totals
    assert trace("skuId=S1&pageSize=2&page=2")["items"] == found["items"][2:]
    assert api.get("/trace?entity=prices").status_code == 422


def test_a_catalog_is_rolled_back_except_for_what_another_application_changed(api, importer, roll_back):
    tree = "categoryCode,name,parentCode\n"
    importer.send(CATALOG, {"products": products("a", 4), "categories": tree + "A,a,\nB,b,\nC,c,B"})
    then, to = importer.catalog.everything(), now()
    importer.send(CATALOG, "productId\nP0\nP1", mode="delete")
    importer.send(
        CATALOG,
        {"products": "productId,name,brand\nP1,b,X\nP2,b,\nP3,b,\nP9,b,", "categories": tree + "B,b,A"},
    )
    importer.send(CATALOG, "productId,name,brand\nP2,c,Y")
    importer.send(CATALOG, products("other", 1), catalogId="outlet")
    theirs = {"_id": Documents("pim", importer.tenant, "master").prefix + "P3"}
    database("pim")["products"].update_one(theirs, {"$set": {"name": "theirs"}})
    before, then["products"]["P3"]["name"] = importer.catalog.everything(), "theirs"

    preview = roll_back(to, dryRun=True)
    assert importer.catalog.everything() == before
    applied = importer.approve(preview)
    assert (applied.status, applied.result["conflicts"]) == ("COMPLETED", 1)
    assert importer.catalog.everything() == then
    assert list(importer.catalog.stored("products", catalogId="outlet")) == ["P0"]
    assert importer.undo(applied).result["conflicts"] == 0
    assert importer.catalog.everything() == before

    assert "reaches back only to" in roll_back(now(-100 * 86400)).error_message
    assert api.post("/rollbacks", json={"to": now(60).isoformat()}).status_code == 422


def test_moved_stock_is_in_the_feed_and_is_rolled_back_with_its_movements(api, importer, roll_back):
    def stock():
        stored = importer.inventory.stored
        return stored("inventoryPositions"), [
            key for key in stored("inventoryTransactions") if "~" not in key
        ]

    reader = Reader(api, entity="inventoryPositions")
    importer.send(STOCK, DEPOT | {"inventoryPositions": COUNT + "S1,W,10\nS3,W,1"})
    earlier = importer.send(STOCK, MOVE + "T0,S1,W,1")
    then, to = stock(), now()
    importer.send(STOCK, MOVE + "T1,S1,W,5\nT2,S1,W,-1.5\nT3,S2,W,2")
    importer.send(STOCK, COUNT + "S1,W,20")
    importer.send(STOCK, MOVE + "T4,S1,W,3")
    assert reader.news()[2:] == [
        *("update S1 10>11", "create S2 None>2", "update S1 11>14.5", "update S1 14.5>20", "update S1 20>23")
    ]
    before = stock()

    rollback = roll_back(to, store="inventory")
    assert (rollback.result["conflicts"], stock()) == (0, then)
    assert reader.news() == ["update S1 23>11", "delete S2 2>None"]
    assert (importer.undo(rollback).result["conflicts"], stock()) == (0, before)

    importer.send(STOCK, MOVE + "T5,S3,W,4")
    with connected() as connection:
        sale = "UPDATE inventory_positions SET on_hand = 3 WHERE instance_id = %s AND sku_id = 'S3'"
        connection.exec_driver_sql(sale, (importer.tenant,))
        connection.commit()
    assert roll_back(to, store="inventory").result["conflicts"] == 2
    assert (stock()[0]["S3/W/"], stock()[1]) == ({"onHand": "3", "moved": "4"}, ["T0", "T5"])
    # The count that it was added to is back, so an older movement can be undone again.
    assert importer.undo(earlier).result["conflicts"] == 0
    assert reader.news()[-1] == "update S1 11>10"


def test_a_rollback_that_deletes_much_waits_for_approval(importer, roll_back):
    start = now()
    importer.send(CATALOG, products("a", 12))
    to = now()
    importer.send(CATALOG, products("b", 15))
    assert roll_back(to).status == "COMPLETED"
    held = roll_back(start)
    assert (held.status, [hold["reason"] for hold in held.holds]) == ("AWAITING_APPROVAL", ["deletes"])
    assert len(importer.catalog.stored("products")) == 12
    assert (importer.approve(held).status, importer.catalog.everything()) == ("COMPLETED", {})
