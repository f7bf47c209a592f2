import json

from tests.profiles import save

FULL = "Handle,Title,Variant SKU,Variant Price,SEO Title,Cost per item,Variant Taxable\n"


def kept(shop, entity, key):
    return json.loads(shop.stored(entity)[key].get("shopColumns", "{}"))


def test_a_later_file_changes_only_the_kept_columns_that_it_has(shop):
    def send(text, **options):
        done = shop.send(text, currency="USD", **options)
        assert done.errors == []
        return done

    assert send(FULL + 'mug,Mug,M1,9,"A ""mug""",4.10,true')["warnings"] == []
    assert set(shop.everything()) == {"products", "skus", "prices"}
    send("Type,SKU,Name,Regular price,Meta: _a.b\nsimple,mug,Mug,,x")
    send("URL handle,SKU,Cost per item\nmug,M1,5", blankCells="clear")
    assert kept(shop, "skus", "M1") == {"shopify": {"Cost per item": "5", "Variant Taxable": "true"}}
    woocommerce = {"woocommerce": {"Type": "simple", "Meta: _a.b": "x"}}
    assert kept(shop, "products", "mug") == {"shopify": {"SEO Title": 'A "mug"'}} | woocommerce

    # A blank is how the shop says that the value is gone.
    emptied = send(FULL + "mug,Mug,M1,9,,,")
    assert (kept(shop, "products", "mug"), kept(shop, "skus", "M1")) == (woocommerce, {})
    shop.undo(emptied)
    assert kept(shop, "skus", "M1")["shopify"]["Cost per item"] == "5"


def test_a_profile_can_ignore_a_column_and_a_typed_value_must_be_json(shop):
    save(shop.tenant, profileId="no-cost", extends="shopify", ignore=["Cost per item"])
    shop.send(FULL + "mug,Mug,M1,9,,4.10,true", currency="USD", profile="no-cost")
    assert kept(shop, "skus", "M1") == {"shopify": {"Variant Taxable": "true"}}
    rows = ["{", "[]", '{"a":1}', '{"a":{"b":1}}', '{"a":{"b":"\\ud800"}}']
    done = shop.send("skuId\tshopColumns\n" + "\n".join(f"M{at}\t{row}" for at, row in enumerate(rows)))
    assert sum("is not JSON of the form" in message for _, message in done.errors) == len(rows)
