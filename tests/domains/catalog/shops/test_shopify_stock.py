from pathlib import Path

import pytest

from feedmill.model.errors import BadInput

INPUTS = Path(__file__).parent / "inputs"
CURRENT = (INPUTS / "shopify-inventory-export-current.csv").read_text()
BY_COLUMN = (
    'Handle,Title,Option1 Name,Option1 Value,SKU,HS Code,COO,Depot,"1 High St, Bath"\n'
    "tee,Tee,Size,S,'007,610910,PT,3,not stocked\n"
    "tee,Tee,Size,M,,610910,PT,0,-1\n"
)


def positions(depot, text, **options):
    """What the file leaves in stock, having checked that a second import changes nothing."""
    assert depot.send(text, **options).errors == []
    assert set(depot.send(text, **options).counts) == {"unchanged"}
    return depot.stored("inventoryPositions")


def test_an_export_of_all_states_gives_on_hand_where_stocked(depot):
    text = (INPUTS / "shopify-inventory-export.csv").read_text()
    assert positions(depot, text) == {"MUG-1/Depot/": {"onHand": "12", "reserved": "2"}}
    assert (depot.stored("skus"), set(depot.stored("locations"))) == ({"MUG-1": {"name": "Mug"}}, {"Depot"})


def test_a_new_count_wins_over_the_current_one(depot):
    assert positions(depot, CURRENT) == {"MUG-1/Depot/": {"onHand": "12", "reserved": "2", "bin": "A1"}}
    assert positions(depot, CURRENT.replace(",12,", ",12,0"))["MUG-1/Depot/"]["onHand"] == "0"
    assert positions(depot, CURRENT.replace(",12,", ",,"))["MUG-1/Depot/"]["onHand"] == "10"


def test_an_export_of_available_stock_has_a_column_for_each_location(depot):
    assert positions(depot, BY_COLUMN, mode="sync") == {
        "007/Depot/": {"onHand": "3"},
        "tee:M/Depot/": {"onHand": "0"},
        "tee:M/1 High St, Bath/": {"onHand": "-1"},
    }
    done = depot.send(BY_COLUMN.replace(",3,", ",few,"))
    assert done.errors == [(2, "Depot: 'few' is not a number")]
    assert "only available quantities" in done["warnings"][0]
    assert depot.send(done.file().decode().replace("few", "4", 1)).counts["updated"] == 1


def test_a_variant_that_is_no_longer_stocked_loses_its_position_under_the_hold(depot):
    depot.send(BY_COLUMN)
    ended = BY_COLUMN.replace(",3,", ",Not stocked,")
    assert [hold["reason"] for hold in depot.send(ended, approval="auto", holdMinimum=1).work.holds] == [
        "deletes"
    ]
    assert set(positions(depot, ended)) == {"tee:M/Depot/", "tee:M/1 High St, Bath/"}


def test_the_catalog_feed_sends_an_inventory_export_on(shop):
    with pytest.raises(BadInput, match="Send it to the inventory feed"):
        shop.send(CURRENT, currency="EUR")


def test_a_variant_that_is_not_tracked_has_no_position(depot):
    text = "Handle,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty\na,A1,shopify,0\nb,B1,,0"
    assert positions(depot, text, locationCode="MAIN") == {"A1/MAIN/": {"onHand": "0"}}


def test_matrixify_gives_stock_by_location_and_not_its_total(depot):
    text = (
        "Handle,Variant SKU,Variant Inventory Qty,Inventory Available: Depot,Inventory On Hand: Depot,"
        "Inventory Available: Shop\nmug,MUG-1,11,10,12,1"
    )
    assert positions(depot, text) == {"MUG-1/Depot/": {"onHand": "12"}, "MUG-1/Shop/": {"onHand": "1"}}


def test_stock_goes_to_the_ids_that_the_catalog_gave_to_variants_that_share_a_sku(shop, depot):
    header = "Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Price\n"
    shop.send(header + "tee,Tee,Size,S,TEE,10", currency="EUR")
    shop.send((INPUTS / "shopify-shared-sku.csv").read_text(), currency="EUR")
    text = "Handle,Title,Option1 Name,Option1 Value,SKU,Location,On hand\ntee,Tee,Size,{},TEE,Depot,1"
    depot.send(text.format("S"))
    assert set(positions(depot, text.format("L"))) == {"TEE/Depot/", "tee:L/Depot/"}
