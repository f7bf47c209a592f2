"""XML and JSON from upload to store."""

import json
from dataclasses import replace

import pyarrow as pa
import pytest

from feedmill.engine.inspection import inspect
from feedmill.model.errors import BadInput
from tests import profiles

XML = """<catalog><items>
<item id="P1"><title>Tee</title><tag>a, b</tag><tag>c|d</tag><image src="https://x.test/1,2.jpg"/>
  <image src="https://x.test/3.jpg"/>
  <colour code="P1-R"><price type="net">1.50</price><price type="list">19.90</price></colour>
  <colour code="P1-B"><price type="list">cheap</price></colour></item>
<item id="P2"><title>Cap</title><tag>e; f</tag>
  <colour code="P2-R"><price type="list">5</price></colour></item>
</items></catalog>"""
SKU = "colour/@code"
PROFILE = {
    "recordPath": "catalog/items/item",
    "currency": "EUR",
    "records": [
        {
            "entity": "products",
            "fields": {"productId": "@id", "name": "title", "tags": {"column": "tag", "split": ","}},
        },
        {"entity": "skus", "fields": {"skuId": SKU, "productId": "@id"}},
        {
            "entity": "prices",
            "fields": {
                "skuId": SKU,
                "amount": "colour/price(@type=list)",
                "currency": {"parameter": "currency"},
            },
        },
        {"entity": "media", "fields": {"productId": "@id", "url": {"column": "image/@src", "split": ","}}},
    ],
}
LISTS = {"current": [{"productId": "P1", "name": "New"}], "archived": [{"productId": "P0", "name": "Old"}]}


def send(shop, document, **params):
    return shop.send(json.dumps(document, indent=1), name="shop.json", **params)


def test_a_profile_reads_attributes_variants_and_lists_and_its_error_file_imports(shop):
    profile = profiles.save(shop.tenant, **PROFILE)
    done = shop.send(XML, name="shop.xml", profile=profile)
    ((row, message),) = done.errors
    assert row == 2 and "'cheap'" in message and message.endswith("(record 1, line 2)")
    done = shop.send(done.file().replace(b'"cheap"', b'"7"'), name="shop_errors.json", profile=profile)
    assert (done.errors, done.counts["created"]) == ([], 1)
    stored = shop.everything()
    assert [each["tags"] for each in stored["products"].values()] == [r"a, b|c\|d", "e; f|"]
    assert {key[:4]: float(each["amount"]) for key, each in stored["prices"].items()} == {
        "P1-R": 19.9,
        "P1-B": 7,
        "P2-R": 5,
    }
    assert sorted(stored["media"]) == ["P1/https://x.test/1,2.jpg", "P1/https://x.test/3.jpg"]


def test_list_items_keep_their_separators_and_other_fields_take_one_value(shop):
    tags = [["a, b"], ["x|y", "z\\", "w"], ["up, down\\"], []]
    products = [{"productId": f"P{n}", "name": ["A|B"], "tags": each} for n, each in enumerate(tags)]
    done = send(shop, [*products, {"productId": "P9", "name": ["One", "Two"]}])
    assert [(row, "several values" in message) for row, message in done.errors] == [(5, True)]
    stored = shop.stored("products").values()
    kind = shop.feed.schema["products"].field("tags").type
    assert kind.items(pa.array([each.get("tags") for each in stored])).to_pylist() == [*tags[:3], None]
    assert {each["name"] for each in stored} == {"A|B"}
    assert send(shop, products).counts == {"unchanged": 4}


def test_a_json_number_is_exact_in_any_locale(shop):
    text = '{"products": [{"productId": 12345678901234567890, "name": "A"}], "skus": '
    text += '[{"skuId": 7, "productId": 12345678901234567890, "weight": 1.250}]}'
    assert shop.send(text, name="shop.json", locale="de-DE").errors == []
    sku = shop.stored("skus")["7"]
    assert (sku["productId"], float(sku["weight"])) == ("12345678901234567890", 1.25)


def test_two_like_lists_need_a_record_path_which_an_inspection_offers(shop):
    with pytest.raises(BadInput, match=r"'current', 'archived'\. Set recordPath"):
        send(shop, LISTS)
    done = send(shop, LISTS, recordPath="current")
    assert list(shop.stored("products")) == ["P1"]
    chosen = inspect(done.feed, done.run)
    unchosen = inspect(
        done.feed, replace(done.run, params=done.run.params.model_copy(update={"record_path": None}))
    )
    assert chosen.record_paths == unchosen.record_paths == ["current", "archived"]
    assert (chosen.recognised, [each.record_path for each in chosen.sheets]) == (True, ["current"])
    assert not unchosen.recognised and "Set recordPath" in unchosen.problem


@pytest.mark.parametrize("mapped", [False, True])
def test_attribute_lists_keep_their_separators(shop, mapped):
    shop.send("attributeCode,name,type\nuse,Use,MULTISELECT\nnote,Note,TEXT\n", name="attributes.csv")
    products = [
        {"productId": "P1", "name": "A", "attr.use": ["in|out", "sea"], "attr.note": ["a|b"]},
        {"productId": "P2", "name": "B", "attr.use": ["sun, rain"]},
    ]
    records = [{"entity": "products", "fields": {name: name for name in products[0]}}]
    assert (
        send(shop, products, profile=profiles.save(shop.tenant, records=records) if mapped else None).errors
        == []
    )
    values = {each["value"] for each in shop.stored("productAttributes").values()}
    assert values == {r"in\|out|sea", "a|b", "sun, rain|"}


def test_a_formula_can_search_repeated_values(shop):
    fields = {"productId": "id", "name": {"formula": 'IF(CONTAINS([tags], "sale"), "On sale", [tags])'}}
    profile = profiles.save(shop.tenant, records=[{"entity": "products", "fields": fields}])
    done = send(shop, [{"id": 1, "tags": ["new", "sale"]}, {"id": 2, "tags": ["a|b"]}], profile=profile)
    assert (done.errors, [each["name"] for each in shop.stored("products").values()]) == (
        [],
        ["On sale", "a|b"],
    )
