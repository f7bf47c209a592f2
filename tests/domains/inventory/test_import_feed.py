import pytest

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
