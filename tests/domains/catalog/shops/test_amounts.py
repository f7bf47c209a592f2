import pytest

from feedmill.model.errors import BadInput


@pytest.mark.parametrize(
    "text",
    [
        "Handle,Title,Variant SKU,Variant Price,Menge\nmug,Mug,M1,5,12",
        "SKU,Name,Regular price,Menge\nM1,Mug,5,12",
        "sku,source_code,Menge\nM1,default,12",
    ],
)
def test_a_shop_file_with_no_known_quantity_column_gives_no_stock_and_is_refused(depot, text):
    with pytest.raises(BadInput, match="'Menge'"):
        depot.send(text, locationCode="MAIN")


def test_a_blank_quantity_column_is_no_plain_success(depot):
    text = "Handle,Title,Variant SKU,Variant Price,Variant Inventory Qty,Stock today\nmug,Mug,M1,5,,"
    assert "The file gave no stock" in depot.send(text)["warnings"][-1]
    with pytest.raises(BadInput, match="If 'Stock today' holds"):
        depot.send(text + "12")


def test_the_skus_alone_can_still_be_asked_for(depot):
    assert depot.send("Handle,Title,Variant SKU\nmug,Mug,M1", entity="skus").counts == {"created": 1}


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("Handle,Title,Variant SKU,Variant Price,Price / France\nmug,Mug,M1,,5.00", "Price / France"),
        ('SKU,Type,Published,Name,Preis\nM1,simple,1,Mug,"5,00 €"', "Preis"),
        ("sku,attribute_set_code,name,final_price\nM1,Default,Mug,5", "final_price"),
    ],
)
def test_a_shop_file_whose_prices_are_all_left_out_is_refused(shop, text, column):
    with pytest.raises(BadInput, match=f"no prices, because its profile does not read '{column}'"):
        shop.send(text, currency="EUR")


def test_the_catalog_refuses_a_file_of_stock_but_takes_products_without_prices(shop):
    assert shop.send("Handle,Title,Vendor,Variant SKU,Variant Inventory Qty\nmug,Mug,Acme,M1,3").errors == []
    with pytest.raises(BadInput, match=r"'Variant Inventory Qty'.* Send it to the inventory feed"):
        shop.send("Handle,Variant SKU,Variant Inventory Qty\nmug,M1,4")
