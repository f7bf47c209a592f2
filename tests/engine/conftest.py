import pytest

from tests.shop import Shop


@pytest.fixture
def shop(stores, tenant):
    return Shop(tenant)


@pytest.fixture
def stocked(shop):
    """A shop with two categories, two products and three SKUs."""
    sheets = {
        "categories": "categoryCode,name,parentCode\nALL,All,\nTOPS,Tops,ALL",
        "products": "productId,name,brand,categoryCode\nP1,Shirt,Acme,TOPS\nP2,Jeans,Acme,",
        "skus": "skuId,productId\nS1,P1\nS2,P1\nS3,P2",
    }
    assert shop.send(sheets=sheets).counts == {"created": 7}
    return shop


@pytest.fixture
def depot(stores, tenant):
    """An inventory with two locations, two SKUs, and ten of S1 at W1."""
    depot = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
    depot.feed.schema.migrate()
    sheets = {
        "locations": "locationCode,name\nW1,North\nW2,South",
        "skus": "skuId\nS1\nS2",
        "positions": "skuId,locationCode,onHand\nS1,W1,10",
    }
    assert depot.send(sheets=sheets).counts == {"created": 5}
    return depot
