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
