"""Several senders and a person share one store."""

import pytest

from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop

PRODUCTS = "productId,name,status\n"


def values(shop, name, entity="products"):
    return {key: each.get(name) for key, each in shop.stored(entity).items()}


def test_fields_are_kept_against_other_senders_and_shown_in_the_preview(shop):
    shop.send("productId,name\nP1,Old")
    first = shop.send("productId,name\nP1,Old\nP2,Mug", sender="acme")
    assert first.counts == {"created": 1, "unchanged": 1}
    assert [each["action"] for each in first.feed.changes(first.run, 1, 9).items] == ["create"]
    assert not shop.send("productId,name\nP1,Old\nP2,Mug", sender="acme").work.slices

    rival = "productId,name,brand\nP1,New,B\nP2,Cup,"
    done = shop.approve(shop.send(rival, sender="beta", dryRun=True))
    assert (done["protected"], done["updated"]) == (2, 1)
    kept = {"name": "name", "before": "Old", "after": "New", "sender": "acme", "pinned": False}
    assert done.feed.changes(done.run, 1, 9, action="protected").items[0]["fields"] == [kept]
    assert done.feed.changes_file(done.run)
    assert not shop.send(rival, sender="beta").work.slices

    higher = shop.send(rival, sender="erp", priority=1)
    assert values(shop, "name") == {"P1": "New", "P2": "Cup"}
    shop.undo(higher)
    pin = shop.send("productId,name\nP1,Mine")
    assert shop.send("productId,name\nP1,Next\nP2,Next", sender="acme")["protected"] == 1
    assert values(shop, "name") == {"P1": "Mine", "P2": "Next"}
    shop.undo(pin)
    assert shop.send("productId,name\nP1,Next", sender="acme").counts == {"updated": 1}


def test_a_missing_record_is_deactivated_by_its_last_sender_and_returns(shop):
    acme = {"sender": "acme", "onMissing": "deactivate"}
    shop.send(PRODUCTS + "P1,a,ACTIVE\nP2,a,ACTIVE\nP3,a,ACTIVE\nP4,a,ACTIVE", **acme)
    shop.send(PRODUCTS + "P3,a,ACTIVE\nP5,b,ACTIVE", sender="beta")
    assert shop.send(PRODUCTS + "P1,a,ACTIVE\nP4,a,nonsense", **acme)["updated"] == 1
    assert [key for key, status in values(shop, "status").items() if status != "ACTIVE"] == ["P2"]
    assert not shop.send(PRODUCTS + "P1,a,ACTIVE\nP4,a,ACTIVE", **acme).work.slices
    shop.send("productId,name\nP1,a\nP2,a\nP4,a", **acme)
    assert set(values(shop, "status").values()) == {"ACTIVE"}
    assert shop.send(PRODUCTS + "P9,c,DRAFT", mode="sync").counts == {"created": 1}

    waiting = shop.send(PRODUCTS + "P5,b,ACTIVE", sender="beta", mode="sync", dryRun=True)
    assert waiting["deleted"] == 1
    shop.send(PRODUCTS + "P3,a,ACTIVE", sender="gamma")
    assert shop.approve(waiting).counts == {"unchanged": 1, "conflicts": 1}
    with pytest.raises(ValueError, match="Needs a sender"):
        shop.send(PRODUCTS + "P1,a,ACTIVE", onMissing="delete")
    with pytest.raises(ValueError, match="'Garden & Co' is not an id such as acme-tools"):
        shop.send(PRODUCTS + "P1,a,ACTIVE", sender="Garden & Co")


def test_holds_judge_a_senders_records_by_themselves(shop):
    def rows(prefix, count):
        return PRODUCTS + "\n".join(f"{prefix}{n},a,ACTIVE" for n in range(count))

    shop.send(rows("B", 100), sender="big")
    shop.send(rows("S", 12), sender="small")
    for action, reason in (("deactivate", "deactivates"), ("delete", "deletes")):
        [hold] = shop.send(rows("S", 1), sender="small", onMissing=action, approval="auto").work.holds
        assert hold["reason"] == reason and "11 of 12" in hold["message"]
    assert not shop.send(rows("B", 89), sender="big", onMissing="delete", approval="auto").work.holds


def test_missing_stock_is_zeroed_and_a_count_pins_nothing(stores, tenant):
    migrate()
    depot, stock = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT"), "skuId,locationCode,onHand\n"
    depot.send(sheets={"locations": "locationCode,name\nW,Depot", "skus": "skuId\nS1\nS2"})
    depot.send(stock + "S1,W,5\nS2,W,6", sender="acme")
    depot.send(stock + "S1,W,4")
    assert depot.send(stock + "S1,W,9", sender="beta")["protected"] == 1
    zeroed = depot.send(stock + "S1,W,7", sender="acme", onMissing="zero")
    assert values(depot, "onHand", "inventoryPositions") == {"S1/W/": "7", "S2/W/": "0"}
    depot.undo(zeroed)
    assert depot.send(stock + "S2,W,1", sender="beta")["protected"] == 1


def test_senders_add_and_remove_tags_beside_each_other(shop):
    shop.send("productId,name,addTags\nP1,a,new|red", sender="acme")
    edit = 'productId,addTags,removeTags\nP1,"sale, red",new'
    assert shop.send(edit, sender="beta").counts == {"updated": 1}
    assert not shop.send(edit, sender="beta").work.slices
    assert values(shop, "tags") == {"P1": "red|sale"}
    shop.send("productId,removeTags\nP1,red|sale")
    assert values(shop, "tags") == {"P1": None}


def test_runs_warn_of_values_that_they_drop_and_of_a_senders_fields_that_they_pin(shop):
    supplied = "productId,name\nP1,Mug\nP2,Cup"
    assert not shop.send(supplied, sender="acme")["warnings"]
    # No sender has written the brand.
    assert not shop.send("productId,name,brand\nP1,Mug,Mine")["warnings"]
    [pinned] = shop.send("productId,name\nP1,Mine\nP2,Cup")["warnings"]
    assert "no sender" in pinned and pinned.endswith("products (1): P1")
    assert not shop.send("productId,name\nP1,Mine again")["warnings"]
    [dropped] = shop.send(supplied, sender="acme")["warnings"]
    assert "not written" in dropped and dropped.endswith("products (1): P1")
    assert shop.send("productId,name\nP1,Pot\nP2,Pot", sender="beta")["warnings"][0].endswith("(2): P1; P2")


def test_a_tag_with_a_bar_is_one_item_to_add_or_remove(shop):
    shop.send("productId,name,tags\nP1,a,Men\\|Sale|red")
    assert shop.send("productId,removeTags\nP1,Sale").counts == {"unchanged": 1}
    shop.send("productId,addTags,removeTags\nP1,Men\\|New,red")
    assert values(shop, "tags") == {"P1": "Men\\|Sale|Men\\|New"}
    shop.send("productId,removeTags\nP1,Men\\|Sale")
    assert values(shop, "tags") == {"P1": "Men\\|New"}
