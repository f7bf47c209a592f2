"""Faults that users of other importers have reported, through our own columns and through a shop's."""

import pytest

from feedmill.model.errors import BadInput

SHOP = "Handle;Title;Vendor;Variant SKU;Variant Price;Image Src\ntee;Tee;Acme;0017;4,20;a.jpg\n"


def test_a_partial_file_wipes_no_other_field(stocked):
    stocked.send("productId,name\nP1,Blouse")
    assert stocked.stored("products")["P1"] == {
        "name": "Blouse",
        "brand": "Acme",
        "categoryCode": "TOPS",
        "status": "DRAFT",
    }


def test_a_blank_can_clear_a_value(shop):
    shop.send(SHOP, currency="EUR")
    shop.send(SHOP.replace("Acme", ""), currency="EUR", blankCells="clear")
    assert "brand" not in shop.stored("products")["tee"]


def test_a_child_may_come_before_its_parent(shop):
    assert shop.send("categoryCode,name,parentCode\nB,Child,A\nA,Parent,").counts == {"created": 2}


def test_a_bom_a_decimal_comma_and_leading_zeros_change_nothing(shop):
    shop.send("\ufeff" + SHOP, currency="EUR")
    assert shop.stored("prices") == {"0017/EUR//1/": {"amount": "4.2"}}


def test_badly_encoded_rows_do_not_vanish(shop):
    with pytest.raises(BadInput, match="line 3"):
        shop.send((SHOP + "cafe;Café;;C;1;").encode("latin-1"), name="shop.csv", currency="EUR")


def test_a_second_import_doubles_no_image(shop):
    for _ in range(2):
        shop.send(SHOP, currency="EUR")
    assert list(shop.stored("media")) == ["tee/a.jpg"]


def test_a_few_bad_rows_do_not_block_the_good_ones(shop):
    rows = "".join(f"p{n};Name;;S{n};{'free' if n == 7 else n};\n" for n in range(19))
    done = shop.send(SHOP + rows, currency="EUR", threshold=10)
    assert (done["successRecords"], done["failedRecords"], len(shop.stored("prices"))) == (19, 1, 19)
