from pathlib import Path

import pytest

from feedmill.model.errors import BadInput
from tests.profiles import save

INPUTS = Path(__file__).parent / "inputs"


def refusal(shop, content, **params):
    with pytest.raises(BadInput) as refused:
        shop.send(content, name="list.csv", **params)
    return refused.value


def imported(shop, file, **params):
    """Imports a file of `inputs`, or CSV text, with its suggested profile. A repeat changes nothing."""
    content = file if "\n" in file else (INPUTS / f"{file}.csv").read_bytes()
    profile = save(shop.tenant, **refusal(shop, content, **params).details["suggestedProfile"])
    first, second = (
        shop.send(content, name="list.csv", profile=profile, currency="EUR", **params) for _ in range(2)
    )
    assert (first.errors, set(second.counts)) == ([], {"unchanged"})
    return first


def amounts(shop):
    return {key.split("/")[0]: price["amount"] for key, price in shop.stored("prices").items()}


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("header-after-a-block", ["12.5", "13.5"]),
        ("header-title-of-two-cells", ["12.5", "1234.5", "9.9"]),
        ("header-title-with-date", ["12.5", "1234.5", "9.9"]),
        ("supplier-windows-1252", ["12.5", "1234.5", "9.9"]),
    ],
)
def test_a_suppliers_list_gives_its_names_and_prices(shop, file, expected):
    imported(shop, file, encoding="windows-1252" if "1252" in file else "utf-8")
    assert amounts(shop) == {f"A-{n}": amount for n, amount in enumerate(expected, 1)}
    assert shop.stored("products")["A-1"]["name"] in ("Hemd", "Chemise écrue S")


def test_a_header_with_several_meanings_is_left_unmapped(shop):
    done = imported(shop, "header-word-in-data")
    names = {key: product["name"] for key, product in shop.stored("products").items()}
    assert names == {"A-1": "Shirt S", "A-2": "Shirt M", "A-3": "Shirt L"}
    assert done["warnings"] == ["These columns were not carried over: 'Net', 'Availability'"]


def test_a_weight_is_converted_from_the_unit_in_its_header(shop):
    imported(shop, "suggested-weight-in-pounds")
    assert shop.stored("skus") == {"KB-10": {"productId": "KB-10", "weight": "4.5359"}}


def test_a_feed_gives_variants_on_sale_until_the_sale_ends(shop):
    imported(shop, "suggested-variants-on-sale")
    sale = {"amount": "15", "compareAtAmount": "20"}
    assert shop.stored("prices") == {"TEE-S/USD//1/": sale, "TEE-M/USD//1/": sale}
    assert shop.stored("skus") == {"TEE-S": {"productId": "TEE"}, "TEE-M": {"productId": "TEE"}}
    shop.send(
        (INPUTS / "suggested-variants-on-sale.csv").read_text().replace("15.00 USD", ""), profile="my-file"
    )
    assert shop.stored("prices")["TEE-S/USD//1/"] == {"amount": "20"}


def test_variants_may_have_their_own_titles_and_others_no_group(shop):
    imported(shop, "id,item_group_id,title,price\nS,T,Tee S,1\nM,T,Tee M,2\nH,,Hat,3")
    assert {key: each["name"] for key, each in shop.stored("products").items()} == {"T": "Tee S", "H": "Hat"}
    assert shop.stored("skus")["M"] == {"productId": "T", "name": "Tee M"}


def test_a_price_list_of_stored_variants_changes_only_prices(shop):
    skus = "skuId,productId,attr.size\nTEE-MOSS-S,TEE,S\nTEE-MOSS-M,TEE,M"
    attributes = "attributeCode,name,type\nsize,Size,TEXT"
    shop.send(sheets={"products": "productId,name\nTEE,Tee", "skus": skus, "attributes": attributes})
    before = shop.everything()
    assert imported(shop, "supplier-prices-of-stored-skus").counts == {"created": 2}
    assert amounts(shop) == {"TEE-MOSS-S": "12.5", "TEE-MOSS-M": "13.5"}
    assert {name: shop.stored(name) for name in before} == before


def test_a_suggested_profile_never_moves_a_sku_of_a_later_file(stocked):
    imported(stocked, "Item no,Title,Price\nN1,Hat,4")
    stocked.send("Item no,Title,Price\nS1,Shirt,4", profile="my-file", currency="EUR")
    assert stocked.stored("skus")["S1"] == {"productId": "P1"}


def test_a_file_that_shares_two_headers_with_ours_is_not_read_as_ours(shop):
    imported(shop, "other-shop-with-our-headers")
    assert (amounts(shop), shop.stored("skus")) == ({"MUG-1": "9.9"}, {"MUG-1": {"productId": "1"}})
    content = (INPUTS / "other-shop-with-our-headers.csv").read_text()
    assert shop.send(content, entity="products").counts == {"unchanged": 1}


def test_columns_whose_cells_do_not_fit_are_left_unmapped(shop):
    header = "SKU,Item no,Parent SKU,Title,Price,EAN,Weight,Image,Category,Sale price,Sale end date"
    rows = [f",A{n},,Hat,{n},n/a,2,yes,17,0.5,2020-01-01" for n in (1, 2)]
    assert refusal(shop, "\n".join([header, *rows])).message.endswith(
        "'Item no' → products.productId, 'Title' → products.name, 'Item no' → skus.skuId, "
        "'Item no' → prices.skuId, 'Price' → prices.amount"
    )
    assert refusal(shop, "Reference,Title,Category\nX,Hat,Wear\nX,Cap,Wear\nX,Mug,Home").details is None
