"""Imports a shop's file, exports it, and compares the export with it."""

import csv
import html
import io
import re
from decimal import Decimal

from feedmill.domains.catalog.shops import shopify, woocommerce
from tests.domains.channels.shop_importers import shopify_products, woocommerce_products
from tests.shop import Shop

INVENTORY = "INVENTORY_MULTI_SHEET_IMPORT"
LAYOUTS = {"shopify": shopify.PRODUCTS, "woocommerce": woocommerce.PRODUCTS}
QUANTITIES = ("Variant Inventory Qty", "Stock")


def export(shop, channel, **params):
    return shop.send(feed="CHANNEL_EXPORT", channel=channel, publish=False, **params)


def exported(shop, channel, **params):
    done = export(shop, channel, **params)
    assert done.errors == []
    return done.file("downloadUrl")


def send(shop, data, **params):
    return shop.send(data, name="shop.csv", **{"currency": "USD"} | params)


def round_trip(shop, data, **params):
    """Returns the export, and the filled cells of `data` that it lacks."""
    channel = send(shop, data, **params)["profile"]
    stock = any(row.get(name) for row in _rows(data, LAYOUTS[channel]) for name in QUANTITIES)
    if stock:
        shop.send(data, name="shop.csv", feed=INVENTORY, locationCode="Depot")
    result = exported(shop, channel)
    again = send(shop, result, dryRun=True, **params)
    assert (again["profile"], _changes(again), again.errors) == (channel, [], [])
    if stock:
        again = shop.send(result, name="shop.csv", feed=INVENTORY, locationCode="Depot", dryRun=True)
        assert (_changes(again), again.errors) == ([], [])
    empty = Shop(f"{shop.tenant}-empty")
    assert send(empty, result, **params).errors == []
    assert _records(empty) == _records(shop)
    pairs = _shopify_pairs(data, result) if channel == "shopify" else _woocommerce_pairs(data, result)
    lost = [
        (name, cell, new.get(name))
        for old, new in pairs
        for name, cell in old.items()
        if cell != new.get(name) and cell.strip() and _value(name, cell) != _value(name, new.get(name, ""))
    ]
    return result, lost


def _changes(done):
    assert done["unchanged"]
    return done.feed.changes(done.run, 1, 5).items


def _records(shop):
    """An attribute is named by the first row that has it, which may spell it in any case."""
    stored = shop.everything()
    return stored | {"attributes": sorted(stored.get("attributes", []))}


def _value(name, cell):
    """Without what means nothing to the shop: an apostrophe, trailing zeros, the kind of line end."""
    text = re.sub(r"^'(?=[-=+@\d])", "", cell.strip())
    if re.search("Price$|Grams| price$", name) and re.fullmatch(r"\d*\.?\d+", text):
        return Decimal(text)
    if name.lower().endswith("value(s)"):
        return text.replace("\\,", ",")
    if name in ("Tags", "Categories", "Images"):
        return [html.unescape(item.strip()) for item in text.split(",")]
    return re.sub(r"(\r\n?|\n)?\\n|\r\n", "\n", text).strip() if "escription" in name else text


def _rows(data, layout):
    """With the headers that an export has."""
    header, *lines = csv.reader(io.StringIO(data.decode().lstrip("\ufeff \t\r\n"), newline=""))
    english = layout.languages.translate(header)
    names = [english.get(name) or layout.rename(name) for name in header]
    return [dict(zip(names, line, strict=False)) for line in lines]


def _spelled_as(row, other):
    spellings = {name.lower(): name for name in other}
    return {spellings.get(name.lower(), name): cell for name, cell in row.items()}


def _shopify_pairs(data, result):
    products = shopify_products(result)
    for row in _rows(data, shopify.PRODUCTS):
        product = products[row["Handle"]]
        row = _spelled_as(row, product)
        options = tuple(
            filter(None, (_value("", row.get(f"Option{number} Value", "")) for number in (1, 2, 3)))
        )
        variant = product["variants"][options] if options else {}
        image = product["images"][row["Image Src"]] if row.get("Image Src") else {}
        own = {name: cell for name, cell in variant.items() if cell and not name.startswith("Image")}
        yield row, product | own | {name: cell for name, cell in image.items() if name.startswith("Image")}


def _woocommerce_pairs(data, result):
    def identity(row):
        return row.get("ID") or row.get("SKU") or row["Name"] or (row["Parent"], row["Position"])

    products = list(woocommerce_products(result).values())
    by_identity = {identity(row): row for row in products}
    by_identity |= {(row.get("Parent"), row.get("Position")): row for row in products}
    for row in _rows(data, woocommerce.PRODUCTS):
        row = _spelled_as(row, products[0])
        yield row, by_identity[identity(row)]
