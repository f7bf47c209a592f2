"""Checks a file against Google's or Meta's product data specification, with the standard library alone."""

import csv
import io
import re
from datetime import datetime
from decimal import Decimal
from xml.etree import ElementTree

NAMESPACE = "{http://base.google.com/ns/1.0}"
CORE = {"id", "title", "description", "link", "image_link", "availability", "price"}
AGES = {"newborn", "infant", "toddler", "kids", "adult"}
LABELS = {f"custom_label_{number}": 100 for number in range(5)}
GOOGLE = {
    "required": CORE,
    "lengths": {"id": 50, "title": 150, "description": 5000, "link": 2000, "image_link": 2000, "brand": 70}
    | {"mpn": 70, "item_group_id": 50, "color": 100, "size": 100, "material": 200, "pattern": 100}
    | {"product_type": 750, "sale_price_effective_date": 51}
    | LABELS,
    "values": {
        "availability": {"in_stock", "out_of_stock", "preorder", "backorder"},
        "age_group": AGES,
        "identifier_exists": {"yes", "no"},
    },
    "images": 10,
    "zone": r"(Z|[+-]\d{4})",
}
META = {
    "required": CORE | {"condition", "brand"},
    "lengths": {"id": 100, "title": 200, "description": 9999, "brand": 100, "mpn": 100, "item_group_id": 100}
    | {"color": 200, "size": 200, "material": 200, "pattern": 100, "product_type": 750}
    | LABELS,
    "values": {"availability": {"in stock", "out of stock"}, "age_group": AGES | {"teen", "all ages"}},
    "images": 20,
    "zone": r"[+-]\d\d:\d\d",
}
BOTH = {"condition": {"new", "refurbished", "used"}, "gender": {"male", "female", "unisex"}}
# The characters of RFC 3986.
ADDRESS = re.compile(r"https?://[a-z0-9.-]+(?:[/?#](?:[\w.~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-F]{2})*)?", re.ASCII)


def rss_items(content):
    assert max(map(len, content.split(b"\n"))) <= 5 * 2**20
    root = ElementTree.fromstring(content)
    assert (root.tag, root.get("version"), [child.tag for child in root]) == ("rss", "2.0", ["channel"])
    assert {"title", "link", "description"} <= {child.tag for child in root[0]}
    for element in root[0].findall("item"):
        item = {}
        for child in element:
            name = child.tag.removeprefix(NAMESPACE)
            assert name != child.tag or name in ("title", "link", "description")
            assert child.text
            assert not len(child)
            if name == "additional_image_link":
                item.setdefault(name, []).append(child.text)
            else:
                assert name not in item
                item[name] = child.text
        yield item


def delimited_items(content, delimiter):
    header, *rows = csv.reader(io.StringIO(content.decode(), newline=""), delimiter=delimiter, strict=True)
    assert all(re.fullmatch("[a-z0-9_]+", name) for name in header)
    assert len(rows) + 1 == content.count(b"\n")
    for row in rows:
        item = {name: cell for name, cell in zip(header, row, strict=True) if cell}
        if "additional_image_link" in item:
            item["additional_image_link"] = item["additional_image_link"].split(",")
        yield item


def amount(price):
    number, currency = re.fullmatch(r"(\d+(?:\.\d{1,2})?) ([A-Z]{3})", price).groups()
    assert Decimal(number) > 0
    return currency, Decimal(number)


def check_item(item, rules):
    assert rules["required"] <= item.keys(), item
    for name, length in rules["lengths"].items():
        assert len(item.get(name, "")) <= length, name
    for name, allowed in (rules["values"] | BOTH).items():
        assert name not in item or item[name] in allowed, name
    for value in item.values():
        assert not re.search(r"[\x00-\x1f\x7f]", "".join(value))
    assert not re.search(r"</?[a-z]+[ >/]|&[a-z]+;", item["description"])
    more_images = item.get("additional_image_link", [])
    assert len(more_images) <= rules["images"]
    assert all(map(ADDRESS.fullmatch, [item["link"], item["image_link"], *more_images])), item
    currency, regular = amount(item["price"])
    if "sale_price" in item:
        assert (currency, 0) < amount(item["sale_price"]) < (currency, regular)
    if period := item.get("sale_price_effective_date"):
        start, end = period.split("/")
        assert all(
            re.fullmatch(rf"\d{{4}}-\d\d-\d\dT\d\d:\d\d{rules['zone']}", each) for each in (start, end)
        )
        assert "sale_price" in item
        assert datetime.fromisoformat(start) < datetime.fromisoformat(end)
    if gtin := item.get("gtin"):
        assert len(gtin) in (8, 12, 13, 14)
        assert sum(int(digit) * (1, 3)[at % 2] for at, digit in enumerate(reversed(gtin))) % 10 == 0
    assert re.fullmatch(r"\d+(\.\d+)? (kg|g|lb|oz)", item.get("shipping_weight", "1 kg"))
    assert item.get("quantity_to_sell_on_facebook", "0").isdigit()
    if rules is GOOGLE:
        identified = "gtin" in item or {"brand", "mpn"} <= item.keys()
        assert identified == (item.get("identifier_exists", "yes") == "yes")


def checked_items(channel, format, content):
    """The file's items by id, if all of it meets the channel's specification."""
    delimiter = {"csv": ",", "tsv": "\t"}.get(format)
    items = list(delimited_items(content, delimiter) if delimiter else rss_items(content))
    for item in items:
        check_item(item, {"google": GOOGLE, "meta": META}[channel])
    by_id = {item["id"]: item for item in items}
    assert len(by_id) == len(items)
    return by_id
