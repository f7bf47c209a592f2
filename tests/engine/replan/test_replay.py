from dataclasses import replace

import pytest

from feedmill.model.errors import Conflict


def test_undo_returns_every_kind_of_change_and_can_be_undone(stocked):
    stocked.send("skuId,name,name.de,weight\nS3,Old,Alt,1.5")
    before = stocked.everything()
    sheets = {
        "products": "productId,name,brand\nP1,Tee,__CLEAR__\nP9,Hat,",
        "skus": "skuId,productId\nS1,P1\nS9,P9",
    }
    done = stocked.send(sheets=sheets, mode="sync")
    after = stocked.everything()
    assert done.counts == {"created": 2, "updated": 1, "unchanged": 1, "deleted": 3}

    assert stocked.undo(done, dryRun=True).counts == {"created": 3, "updated": 1, "deleted": 2}
    assert stocked.everything() == after
    undone = stocked.undo(done)
    assert stocked.everything() == before
    stocked.undo(undone)
    assert stocked.everything() == after


def test_undo_keeps_what_later_runs_changed(stocked):
    first = stocked.send("productId,name,brand\nP1,Tee,Zed\nP8,Cap,\nP9,Hat,")
    stocked.send("productId,brand,description\nP1,Later,Soft\nP8,,Wool")
    stocked.send("skuId,productId\nS9,P9")
    undone = stocked.undo(first)
    assert undone.counts == {"updated": 1, "conflicts": 3}
    assert [message for _, message in undone.errors] == [
        "productId: Product 'P8' has been changed since, so it stays",
        "productId: Product 'P9' is still referenced by skus 'S9'",
        "brand: Has been changed since in 'P1', and stays 'Later'",
    ]
    assert stocked.stored("products")["P1"] == {
        "name": "Shirt",
        "brand": "Later",
        "description": "Soft",
        "status": "DRAFT",
        "categoryCode": "TOPS",
    }


def test_undo_does_not_bring_back_a_child_without_its_parent(stocked):
    done = stocked.send("skuId\nS3", mode="delete")
    stocked.send("productId\nP2", mode="delete")
    assert stocked.undo(done).errors == [(None, "productId: Product 'P2' does not exist")]


def test_undo_of_a_stopped_run_touches_only_what_it_wrote(stocked):
    feed, run, work = stocked.plan("productId,name\nP1,Tee\nP9,Hat")
    stopped = stocked.apply(feed, run, replace(work, slices=work.slices[:1]))
    assert (stopped.counts, stopped["successRecords"], stopped["skippedRecords"]) == ({"created": 1}, 1, 1)
    assert "Retry the run" in stopped["message"]
    stocked.send("productId,name\nP1,Tee")
    assert stocked.undo(stopped).counts == {"deleted": 1}


@pytest.mark.parametrize("wait", [{"dryRun": True}, {"approval": "always"}])
def test_approval_applies_the_shown_plan_but_not_to_what_has_changed(stocked, wait):
    before = stocked.everything()
    shown = stocked.send(
        "productId,name,categoryCode\nP1,Tee,\nP2,Denim,\nP7,,\nP8,Cap,\nP9,Hat,TOPS", **wait
    )
    assert (stocked.everything(), shown["planned"]) == (before, {"created": 2, "updated": 2, "deleted": 0})
    stocked.send("productId,brand,categoryCode\nP1,Zed,__CLEAR__", entity="products")
    stocked.send("categoryCode\nTOPS", mode="delete")

    done = stocked.approve(shown)
    assert done.counts == {"created": 1, "updated": 1, "conflicts": 2}
    assert [row for row, _ in done.errors] == [2, 4, 6]
    assert done.file().count(b"\n") == 4
    assert {key: each["name"] for key, each in stocked.stored("products").items()} == {
        "P1": "Shirt",
        "P2": "Denim",
        "P8": "Cap",
    }


def test_a_refused_plan_cannot_be_approved(shop):
    with pytest.raises(Conflict, match="cannot be approved"):
        shop.approve(shop.send("productId,name\nP1,", dryRun=True, threshold=0))
