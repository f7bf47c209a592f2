import pytest

from feedmill.model.errors import BadInput
from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop


@pytest.fixture
def depot(stores, tenant):
    """An empty inventory, beside a catalog with one SKU."""
    migrate()
    Shop(tenant).send(
        sheets={"products": "productId,name\nP1,Mug", "skus": "skuId,productId,name\nS1,P1,Red"}
    )
    return Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")


@pytest.mark.parametrize(
    "text", ["skuId,onHand\nS1,4", "skuId,locationCode,onHand\nS1,MAIN,4", "skuId,locationCode,onHand\nS1,,4"]
)
def test_stock_of_a_catalog_sku_imports_at_the_jobs_location(depot, text):
    done = depot.send(text, locationCode="MAIN")
    assert depot.everything() == {
        "locations": {"MAIN": {"name": "MAIN"}},
        "skus": {"S1": {"name": "Red"}},
        "inventoryPositions": {"S1/MAIN/": {"onHand": "4"}},
    }
    assert depot.send(text, locationCode="MAIN").counts == {"unchanged": 1}
    depot.undo(done)
    assert depot.everything() == {}


def test_what_still_does_not_exist_is_named(depot):
    done = depot.send("skuId,locationCode,onHand\nS9,MAIN,1\nS1,MIAN,2\nS1,MAIN,3", locationCode="MAIN")
    sku, location = (message for _, message in done.errors)
    assert sku.startswith("skuId: SKU 'S9' does not exist. The inventory keeps its own SKUs")
    assert location.startswith("locationCode: Location 'MIAN' does not exist. Add it in a locations sheet")
    assert depot.stored("inventoryPositions") == {"S1/MAIN/": {"onHand": "3"}}


def test_the_error_file_has_the_jobs_location(depot):
    done = depot.send("skuId,onHand\nS1,few", locationCode="MAIN")
    assert depot.send(done.file().decode().replace("few", "2", 1)).errors == []
    assert depot.stored("inventoryPositions") == {"S1/MAIN/": {"onHand": "2"}}


def test_a_location_that_looks_like_a_typo_is_created_only_by_a_sheet(depot):
    stock = "skuId,onHand\nS1,4"
    shopify = (
        "Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Inventory Qty\nP1,Mug,Title,Red,S1,4"
    )
    depot.send("locationCode,name\nMAIN,a\nW1,b\nSHOP-DE,c\nNORTH,d\nSTOREA,e\nW1-12,f", entity="locations")
    for code in ("MIAN", "main", "MAINN", "w1", "W-1", "SHOPDE", "SHPO-DE", "NOTH", "NIRTH"):
        with pytest.raises(BadInput, match=f"'{code}' does not exist, but '[A-Z]"):
            depot.send(stock, locationCode=code)
    with pytest.raises(BadInput, match="'MIAN' does not exist, but 'MAIN' does"):
        depot.send(shopify, locationCode="MIAN")
    assert depot.stored("inventoryPositions") == {}
    for code in ("W2", "W11", "W11-2", "MAIN2", "SHOP-DK", "SOUTH", "STOREB", "NORTH-B"):
        assert depot.send(stock, locationCode=code).errors == []
    assert depot.send("locationCode,name\nMIAN,Miami North", entity="locations").counts == {"created": 1}
    assert depot.send(stock, locationCode="MIAN").counts == {"created": 1}
