import pytest

from feedmill.model.errors import BadInput

FILE = (
    "sku,store_view_code,product_type,categories,name,product_online,price,base_image,"
    "additional_attributes,configurable_variations\n"
    'T-S,,simple,Root/Men/Tops,Tee&trade; S,1,19.99,/t.jpg,"has_options=0,size=S,care=Wash, then dry",\n'
    "T-M,,simple,Root/Men/Tops,Tee M,2,21,/t.jpg,,\n"
    'T,,configurable,Root/Men/Tops,Tee,1,,/t.jpg,,"sku=T-S,size=S,color=Red|sku=T-M,size=M,color=Red"\n'
    "T,fr,configurable,,Maillot,,,,,\n"
    "T,outlet,configurable,,Cheap tee,,5,,,\n"
)
TIERS = (
    "sku,tier_price_website,tier_price_customer_group,tier_price_qty,tier_price,tier_price_value_type\n"
    "T-S,All Websites [USD],ALL GROUPS,3,15,Discount\nT-S,base,General,2,18,Fixed\nT-M,,,,,\n"
)


def test_variants_are_tied_to_the_product_that_lists_them(shop):
    done = shop.send(FILE, currency="USD")
    stored = shop.everything()
    assert (done["profile"], done["successRecords"]) == ("magento-products", 5)
    assert stored["products"] == {
        "T": {"name": "Tee", "name.fr": "Maillot", "status": "ACTIVE", "categoryCode": "root/men/tops"}
    }
    assert stored["skus"] == {
        "T-S": {"productId": "T", "name": "Tee™ S", "status": "ACTIVE", "options": "size=S|color=Red"},
        "T-M": {"productId": "T", "name": "Tee M", "status": "INACTIVE", "options": "size=M|color=Red"},
    }
    assert stored["productAttributes"]["T/care/T-S/"] == {"value": "Wash, then dry"}
    assert stored["media"] == {"T//t.jpg": {"position": "1"}}
    assert any("no locale were left out" in each and "row 6" in each for each in done["warnings"])
    assert set(shop.send(FILE, currency="USD").counts) == {"unchanged"}


def test_a_rejected_variant_is_still_a_variant_in_the_error_file(shop):
    done = shop.send(FILE.replace("Tee M", "#N/A"), currency="USD")
    assert [row for row, _ in done.errors] == [3] and "T-M" not in shop.stored("skus")
    assert shop.send(done.file().decode().replace("#N/A", "Tee M", 1), currency="USD").errors == []
    assert shop.stored("skus")["T-M"]["productId"] == "T" and set(shop.stored("products")) == {"T"}


def test_a_second_import_doubles_no_tier_and_sync_spares_base_prices(shop):
    shop.send(FILE, currency="USD")
    assert shop.send(TIERS, feed="PRICE_IMPORT").counts == {"created": 2}
    assert shop.send(TIERS, feed="PRICE_IMPORT", mode="sync").counts == {"unchanged": 2}
    assert {key: price["amount"] for key, price in shop.stored("prices").items()} == {
        "T-S/USD//1/": "19.99",
        "T-M/USD//1/": "21",
        "T-S/USD//3/": "16.99",
        "T-S/USD/base/General/2/": "18",
    }


def test_stock_sources_go_to_the_inventory_feed(shop, depot):
    text = "source_code,sku,status,quantity\neu-1,A,1,5.5000\neu-2,A,0,10\n"
    with pytest.raises(BadInput, match="Send it to the inventory feed"):
        shop.send(text)
    assert depot.send(text).counts == {"created": 5}
    assert depot.stored("inventoryPositions")["A/eu-1/"] == {"onHand": "5.5"}


def test_headers_may_be_in_any_case(shop):
    shop.send(FILE, currency="USD")
    header, _, rows = FILE.partition("\n")
    again = shop.send(f"{header.title()}\n{rows}", currency="USD")
    assert (set(again.counts), again.errors) == ({"unchanged"}, [])


def test_a_special_price_has_its_dates_and_the_empty_value_clears(shop):
    header = "sku,name,description,price,special_price,special_price_from_date,special_price_to_date\n"
    assert (
        shop.send(header + 'A,Hat,Felt,10.000000,8,11/16/26,"12/21/26, 11:40 AM"', currency="USD").errors
        == []
    )
    assert shop.stored("prices")["A/USD//1/2026-11-16T00:00:00Z"]["endDate"] == "2026-12-21T11:40:00Z"
    shop.send(header + "A,,__EMPTY__VALUE__,,,,", currency="USD")
    assert shop.stored("products")["A"] == {"name": "Hat", "status": "DRAFT"}


def test_a_new_base_image_takes_the_first_place_from_the_old_one(shop):
    for base in ("a.jpg", "b.jpg"):
        shop.send(f'sku,product_online,name,base_image,additional_images\nA,1,Hat,{base},"a.jpg,b.jpg"')
    assert shop.stored("media") == {"A/a.jpg": {"position": "2"}, "A/b.jpg": {"position": "1"}}


def test_a_weight_that_a_spreadsheet_has_rewritten_is_the_same(shop):
    for weight in ("1.500000", "1,5"):
        shop.send(f"sku;product_online;name;weight\nA;1;Hat;{weight}")
        assert shop.stored("productAttributes") == {"A/weight//": {"value": "1.5"}}
