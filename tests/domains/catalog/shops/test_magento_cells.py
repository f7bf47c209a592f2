from pathlib import Path

import pytest

from feedmill.domains.catalog.shops.magento_cells import store_locale

INPUTS = Path(__file__).parent / "inputs"
HEADER = "sku,attribute_set_code,name,"


def imported(shop, file):
    """Imports a file of `inputs`, or CSV text, and checks that a second import changes nothing."""
    text = file if "\n" in file else (INPUTS / f"{file}.csv").read_text()
    first, second = (shop.send(text, currency="EUR") for _ in range(2))
    assert (first.errors, second.errors, set(second.counts)) == ([], [], {"unchanged"})
    return first


def values(shop, entity, field):
    return {key: record.get(field) for key, record in shop.stored(entity).items()}


def test_a_variants_sku_may_hold_a_comma_and_be_in_any_case(shop):
    imported(shop, "magento-variant-sku-comma")
    assert values(shop, "skus", "options") == {"CAN-1,5L": "size=Small", "CAN-1,75L": "size=Large"}
    imported(
        shop, HEADER + 'configurable_variations\ncan,Default,Can,"sku=can-1,5l,size=S|sku=Can-1,75L,size=L"'
    )
    assert values(shop, "skus", "options") == {"CAN-1,5L": "size=S", "CAN-1,75L": "size=L"}
    assert set(shop.stored("products")) == {"CAN"}


def test_quoted_attributes_keep_their_commas_and_quotes(shop):
    imported(shop, "magento-quoted-attributes")
    imported(
        shop, HEADER + 'additional_attributes\nA,D,A,"spec=U=9V, I=2A, color=Red"\nB,D,B,size=M;color=Red'
    )
    assert values(shop, "productAttributes", "value") == {
        "CABLE/spec//": "U=230V, I=2A",
        "CABLE/color//": "Red",
        "SHELF/depth//": '12" deep',
        "PILL/color//": "White",
        "PILL/iron_µg//": "5",
        "A/spec//": "U=9V, I=2A",
        "A/color//": "Red",
        "B/size//": "M",
        "B/color//": "Red",
    }


def test_the_empty_value_removes_an_attribute(shop):
    imported(shop, "magento-empty-value-1")
    assert values(shop, "productAttributes", "value") == {"MUG/color//": "Red"}
    imported(shop, "magento-empty-value-2")
    assert shop.stored("productAttributes") == {}


def test_a_store_view_may_name_its_country_first(shop):
    imported(shop, "magento-store-view-country-first")
    names = {"name": "Mug", "name.fr-CA": "Chope", "name.nl-BE": "Mok"}
    assert shop.stored("products")["MUG"] == names | {"status": "DRAFT"}


@pytest.mark.parametrize(
    ("code", "locale"),
    [("fr_ca", "fr-CA"), ("ca_es", "ca-ES"), ("uk_en", "en-GB"), ("de_de", "de-DE"), ("ca-FR", "ca-FR")]
    + [(code, None) for code in ("uk", "de_fr", "main_de", "b2b")],
)
def test_a_store_view_in_doubt_is_no_locale(code, locale):
    assert store_locale(code) == locale


def test_lists_are_split_at_any_mark_but_not_inside_an_item(shop):
    imported(shop, "magento-other-list-separator")
    assert set(shop.stored("categories")) == {"root", "root/gear", "root/bags"}
    images = "https://x.example/w_9,h_9/a.jpg,/b.jpg"
    imported(
        shop, HEADER + f'categories,additional_images\nA,D,A,"Root/Caps, Hats,Root/Men | Women","{images}"'
    )
    assert set(values(shop, "categories", "name").values()) == {
        *("Root", "Gear", "Bags", "Caps, Hats", "Men | Women")
    }
    assert set(shop.stored("media")) == {
        *("BAG//a.jpg", "BAG//b.jpg", "A/https://x.example/w_9,h_9/a.jpg", "A//b.jpg")
    }


def test_a_variant_that_its_product_drops_stands_alone(shop):
    header = HEADER + "price,configurable_variations\n"
    variants = "".join(f"{size},Default,Tee {size},5,\n" for size in "SML")
    imported(shop, header + variants + 'T,Default,Tee,,"sku=S,size=S|sku=M,size=M|sku=L,size=L"')
    done = imported(shop, header + 'M,Default,Tee M,5,\nT,Default,Tee,,"sku=S,size=S"')
    assert values(shop, "skus", "productId") == {"S": "T", "M": "M", "L": "L"}
    assert values(shop, "skus", "options") == {"S": "size=S", "M": None, "L": None}
    assert values(shop, "products", "name") == {"T": "Tee", "M": "Tee M", "L": "Tee L"}
    assert len(shop.stored("prices")) == 3 and "no longer lists" in done["warnings"][0]


def test_a_hidden_image_is_left_out_or_removed(shop):
    row = HEADER + 'additional_images,hide_from_product_page\nA,Default,Hat,"/a.jpg,/b.jpg",'
    assert imported(shop, row + "/b.jpg")["warnings"] == [
        "These columns were not carried over: 'attribute_set_code'"
    ]
    assert set(shop.stored("media")) == {"A//a.jpg"}
    imported(shop, row + "/a.jpg")
    assert set(shop.stored("media")) == {"A//b.jpg"}
