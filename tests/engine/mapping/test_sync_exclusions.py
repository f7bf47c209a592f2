"""What `sync` leaves alone in a file that follows a profile."""

import pytest

from feedmill.stores.sql.migrations import migrate
from tests.profiles import save
from tests.shop import Shop

RECORDS = [
    {"entity": "products", "fields": {"productId": "No", "name": "Title"}},
    {"entity": "skus", "fields": {"skuId": "No", "productId": "No", "gtin": "EAN"}},
    {"entity": "prices", "fields": {"skuId": "No", "currency": {"parameter": "currency"}, "amount": "Cost"}},
    {"entity": "media", "fields": {"productId": "No", "url": {"column": "Photos", "split": ","}}},
    {
        "entity": "categoryAssociations",
        "fields": {"productId": "No", "categoryCode": {"column": "In", "path": ">"}},
    },
]
# A header, and a row for an id with its price, image and category.
FILES = {
    "shopify": ("Handle,Title,Variant SKU,Variant Price,Image Src,Product Category", "{0},Hat,{0},{1}"),
    "woocommerce": ("Type,SKU,Name,Sale price,Regular price,Images,Categories", "simple,{0},Hat,,{1}"),
    "magento": ("sku,product_type,name,special_price,price,base_image,categories", "{0},simple,Hat,,{1}"),
    "akeneo": ("sku,family,name,price-USD,image,categories", "{0},f,Hat,{1}"),
    "own": ("No,Title,EAN,Cost,Photos,In", "{0},Hat,,{1}"),
}


@pytest.fixture(params=FILES)
def send(request, shop):
    """Sends rows to a shop that has the products A, B and C."""
    header, row = FILES[request.param]
    save(shop.tenant, records=RECORDS)

    def send(rows, **options):
        text = "\n".join([header, *(row.format(*each) for each in rows.items())])
        done = shop.send(text, profile=request.param, currency="USD", **options)
        assert done.errors == []
        return done

    send({"A": "1,a.jpg,hats", "B": "2,b.jpg,hats", "C": "3,c.jpg,hats"})
    return send


def keys(shop):
    return [sorted(shop.stored(name)) for name in ("skus", "prices", "media", "categoryAssociations")]


def test_blanks_keep_their_records_unless_they_clear(shop, send):
    rows = {"A": ",,", "B": "2,new.jpg,caps"}
    send(rows, mode="sync")
    assert keys(shop) == [
        ["A", "B"],
        ["A/USD//1/", "B/USD//1/"],
        ["A/a.jpg", "B/new.jpg"],
        ["A/hats", "B/caps"],
    ]
    assert shop.stored("prices")["A/USD//1/"] == {"amount": "1"}
    send(rows, mode="sync", blankCells="clear")
    assert keys(shop) == [["A", "B"], ["B/USD//1/"], ["B/new.jpg"], ["B/caps"]]


def test_prices_for_which_the_file_has_no_place_stay_while_their_sku_does(shop, send):
    shop.send("skuId,currency,minQuantity,amount\nA,EUR,,1\nA,USD,10,1\nC,EUR,,1")
    send({"A": "1,a.jpg,hats", "B": "2,b.jpg,hats"}, mode="sync")
    assert sorted(shop.stored("prices")) == ["A/EUR//1/", "A/USD//1/", "A/USD//10/", "B/USD//1/"]


def test_a_spared_price_does_not_bring_its_price_list_into_the_sync(stocked):
    stocked.send("skuId,currency,priceListId,amount\nS1,USD,B2B,1\nS2,USD,B2B,1\nS2,USD,,2")
    text, options = (
        "Variant SKU,Variant Price\nS1,5",
        {"feed": "PRICE_IMPORT", "currency": "USD", "mode": "sync"},
    )
    stocked.send(text, **options)
    assert sorted(stocked.stored("prices")) == ["S1/USD//1/", "S1/USD/B2B/1/", "S2/USD/B2B/1/"]
    stocked.send(text, syncScope="all", **options)
    assert sorted(stocked.stored("prices")) == ["S1/USD//1/", "S1/USD/B2B/1/"]


@pytest.mark.parametrize(
    ("header", "row"),
    [("Variant SKU,Variant Inventory Qty", "{},{}"), ("sku,quantity,source_code", "{},{},W")],
)
def test_a_blank_quantity_keeps_the_stock(stores, tenant, header, row):
    migrate()
    depot = Shop(tenant, "INVENTORY_MULTI_SHEET_IMPORT")
    for stock in ({"A": 1, "B": 2, "C": 3}, {"A": "", "B": 5}):
        text = "\n".join([header, *(row.format(*each) for each in stock.items())])
        assert depot.send(text, locationCode="W", mode="sync").errors == []
    assert depot.stored("inventoryPositions") == {"A/W/": {"onHand": "1"}, "B/W/": {"onHand": "5"}}


def test_a_record_whose_when_column_is_blank_stays(shop):
    save(shop.tenant, records=[RECORDS[0] | {"when": "Title"}])
    shop.send("No,Title\nA,Hat\nB,Cap\nC,Tee", profile="own")
    shop.send("No,Title\nA,\nB,Cap", profile="own", mode="sync")
    assert sorted(shop.stored("products")) == ["A", "B"]


def test_a_price_with_only_an_end_is_synced_once(stocked):
    fields = RECORDS[2]["fields"] | {"endDate": "Until"}
    save(stocked.tenant, records=[{"entity": "prices", "fields": fields}], currency="USD")
    for counts in ({"created": 1}, {"unchanged": 1}):
        done = stocked.send("No,Cost,Until\nS1,5,2030-01-31", profile="own", mode="sync")
        assert (done.counts, done.errors) == (counts, [])
