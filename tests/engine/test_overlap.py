from dataclasses import replace

import pytest

from feedmill.control.runs.history import get_run
from feedmill.model.errors import Refused, Transient
from feedmill.stores.documents import Documents
from tests.api.site import anyone, api, app, ok, upload
from tests.control.rig import rig

__all__ = ["anyone", "api", "app", "rig"]


def overlapped(shop, planned):
    feed, run, work = planned
    return shop.apply(feed, replace(run, overlapped=True), work)


def test_a_record_that_another_run_has_come_to_need_is_not_deleted(stocked):
    planned = stocked.plan("skuId\nS3", mode="delete")
    stocked.send("skuId,currency,amount\nS3,EUR,1")
    with pytest.raises(Refused, match="Another run has just given SKU 'S3' new prices"):
        overlapped(stocked, planned)
    assert "S3" in stocked.stored("skus")


def test_a_record_is_not_moved_to_what_another_run_has_deleted(stocked):
    stocked.send("categoryCode,name\nNEW,New")
    planned = stocked.plan("productId,categoryCode\nP2,NEW", entity="products")
    stocked.send("categoryCode\nNEW", mode="delete")
    with pytest.raises(Refused, match="Another run has just deleted Category 'NEW'"):
        overlapped(stocked, planned)


def test_a_plan_is_never_in_its_own_way(stocked):
    before = stocked.everything()
    sheets = {
        "categories": "categoryCode,name,parentCode\nLOW,Low,TOP\nTOP,Top,",
        "products": "productId,name,categoryCode\nP1,Shirt,LOW",
        "skus": "skuId,productId\nS1,P1\nS4,P1",
    }
    done = overlapped(stocked, stocked.plan(sheets=sheets, mode="sync"))
    assert done.counts == {"created": 3, "updated": 1, "unchanged": 1, "deleted": 5}
    run = stocked.new_run(done.feed, {})
    overlapped(stocked, (done.feed, run, done.feed.undo(run, done.run, done.slices)))
    assert stocked.everything() == before


def test_a_retry_writes_no_price_for_a_sku_that_was_deleted_while_it_waited(stocked, api, rig, monkeypatch):
    def send(job, text, **parameters):
        parameters["fileUrl"] = upload(api, text.encode())["fileUrl"]
        started = ok(api.post(f"/batches/{job}/jobs/{job}/execute", json={"parameters": parameters}), 202)
        return rig.finish(get_run(stocked.tenant, started["runRequestId"]))

    def down(*_):
        raise Transient("MongoDB is not available")

    with monkeypatch.context() as patch:
        patch.setattr(Documents, "write", down)
        waiting = send("pim-price-import", "skuId,currency,amount\nS3,EUR,1")
    assert send("pim-catalog-import", "skuId\nS3", mode="delete").result["deleted"] == 1
    ended = rig.finish(rig.wake(waiting))
    assert (ended.result["failedRecords"], stocked.stored("prices")) == (1, {})
    assert "Another run has just deleted SKU 'S3'" in ended.result["errorCauses"][0]["example"]
