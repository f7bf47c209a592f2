"""What Shopify and WooCommerce would make of a file. It shares no code with Feedmill.

Shopify's rules are from its help pages on product and inventory CSV files and their import errors.
WooCommerce's follow the behaviour of its importer, WC_Product_CSV_Importer.
"""

import csv
import html
import io
import re
from datetime import datetime
from decimal import Decimal
from itertools import groupby

csv.field_size_limit(2**30)
MONEY = r"\d+(\.\d+)?"
BOOLEAN = "(?i)true|false"
SHOPIFY_VALUES = {
    "Published": BOOLEAN,
    "Gift Card": BOOLEAN,
    "Variant Requires Shipping": BOOLEAN,
    "Variant Taxable": BOOLEAN,
    "Status": "(?i)active|draft|archived|unlisted",
    "Variant Price": MONEY,
    "Variant Compare At Price": MONEY,
    "Cost per item": MONEY,
    "Variant Grams": MONEY,
    "Variant Inventory Qty": r"-?\d+",
    "Variant Inventory Policy": "(?i)deny|continue",
    "Variant Weight Unit": "g|kg|lb|oz",
    "Image Src": r"https?://.+",
    "Variant Image": r"https?://.+",
    "Image Position": r"[1-9]\d*",
    **dict.fromkeys(("Title", "Vendor", "Type", "Variant SKU", "Variant Barcode"), "(?s).{1,255}"),
}
SHOPIFY_OTHERS = (
    r"Handle|Body \(HTML\)|Product Category|Tags|Option[123] (Name|Value|Linked To)|Image Alt Text"
    r"|Variant (Inventory Tracker|Fulfillment Service|Tax Code|Packed .+)|SEO (Title|Description)|Collection"
    r"|Unit Price .+|(Google Shopping|Included|Price|Compare At Price) / .+|.+ \(product\.metafields\..+\)"
)
WOOCOMMERCE_VALUES = {
    "ID": r"\d+",
    "Published": "-1|0|1|2",
    "Is featured?": "0|1",
    "In stock?": "0|1|backorder",
    "Stock": r"-?\d+|parent",
    "Backorders allowed?": "0|1|notify",
    "Tax status": "taxable|shipping|none",
    "Regular price": MONEY,
    "Sale price": MONEY,
    "GTIN, UPC, EAN, or ISBN": r"[\d-]+X?",
}


def table(data):
    header, *lines = csv.reader(io.StringIO(data.decode(), newline=""), strict=True)
    assert len(set(header)) == len(header) and not header[0].startswith("\ufeff")
    return [dict(zip(header, line, strict=True)) for line in lines]


def _check_values(row, patterns):
    for name, pattern in patterns.items():
        assert not row.get(name) or re.fullmatch(pattern, row[name]), (name, row[name])


def _option_values(row):
    return tuple(filter(None, (row.get(f"Option{number} Value") for number in (1, 2, 3))))


def shopify_products(data):
    """By handle, its first row with its `variants` by their option values, and its `images`."""
    assert len(data) <= 15_000_000
    products = {}
    for handle, rows in groupby(table(data), key=lambda row: row["Handle"]):
        first, *others = rows = list(rows)
        assert re.fullmatch(r"[^\sA-Z!-,./:-@]+", handle) and handle not in products, handle
        assert first["Title"] and first.get("Status", "active")
        assert not any(row.get(name) for row in others for name in ("Title", "Body (HTML)", "Vendor", "Tags"))
        names = [first.get(f"Option{number} Name") for number in (1, 2, 3)]
        names = names[: sum(map(bool, names))]
        assert names and all(names) and len({name.lower() for name in names}) == len(names)
        variants = {}
        for row in rows:
            assert all(name in SHOPIFY_VALUES or re.fullmatch(SHOPIFY_OTHERS, name) for name in row), [*row]
            _check_values(row, SHOPIFY_VALUES)
            if not (options := _option_values(row)):
                assert row["Image Src"] and not any(row[name] for name in row if name.startswith("Variant"))
                continue
            assert len(options) == len(names) and options not in variants, (handle, options)
            for name in ("Variant Price", "Variant Inventory Policy", "Variant Fulfillment Service"):
                assert row.get(name) != "", (handle, name)
            assert not row.get("Variant Inventory Tracker") or row.get("Variant Inventory Qty") != ""
            variants[options] = row
        images = [row for row in rows if row.get("Image Src")]
        assert (
            0 < len(variants) <= 2048 and len({row["Image Position"] for row in images}) == len(images) <= 250
        )
        products[handle] = first | {"variants": variants, "images": {row["Image Src"]: row for row in images}}
    return products


def shopify_inventory(data):
    """The rows by handle, option values and location."""
    assert len(data) <= 15_000_000
    levels = {}
    for row in table(data):
        key = (row["Handle"], *_option_values(row), row["Location"])
        assert all(key) and len(key) > 2 and key not in levels
        assert re.fullmatch(r"-?\d+|not stocked", row["On hand (new)"])
        _check_values(row, {"COO": "[A-Z]{2}"})
        levels[key] = row
    return levels


def _items(cell):
    return [
        html.unescape(item.strip().replace("\0", ","))
        for item in cell.replace("\\,", "\0").split(",")
        if cell
    ]


def woocommerce_products(data):
    """Each row by its SKU, ID or number, with its `attributes`, and the `title` that a shopper would read."""
    products, ids, barcodes = {}, {}, set()
    for number, row in enumerate(table(data)):
        _check_values(row, WOOCOMMERCE_VALUES)
        assert row.get("Visibility in catalog", "visible") in ("visible", "catalog", "search", "hidden")
        for name in ("Date sale price starts", "Date sale price ends"):
            if row.get(name):
                datetime.fromisoformat(re.sub(r" (\d:)", r" 0\1", row[name]))
        if row.get("Sale price") and row["Regular price"]:
            assert Decimal(row["Sale price"]) < Decimal(row["Regular price"])
        if barcode := row.get("GTIN, UPC, EAN, or ISBN"):
            assert barcode not in barcodes
            barcodes.add(barcode)
        slots = [
            match[1] for name in row if (match := re.fullmatch(r"Attribute (\d+) name", name)) and row[name]
        ]
        row["attributes"] = {
            row[f"Attribute {n} name"]: _items(row.get(f"Attribute {n} value(s)", "")) for n in slots
        }
        # The importer leaves a name as it is, even a leading apostrophe, and a theme prints it as HTML.
        row["title"] = html.unescape(re.sub(r"<[A-Za-z/!?][^>]*>", "", row["Name"]))
        row["text"] = "\\n".join(
            part.replace("\\n", "\n") for part in row.get("Description", "").split("\\\\n")
        )
        kinds = set(_items(row["Type"])) - {"virtual", "downloadable"}
        assert len(kinds) == 1
        if kinds == {"variation"}:
            parent = ids.get(row["Parent"]) or products[row["Parent"]]
            assert not re.match("simple|variation|external|grouped", parent["Type"])
            for name, values in row["attributes"].items():
                assert set(values[:1]) <= set(parent["attributes"][name]), (name, values)
        else:
            assert row["Name"] and not row.get("Parent")
        key = row.get("SKU") or row.get("ID") or number
        assert str(key).lower() not in ids, key
        products[key] = ids[str(key).lower()] = ids[f"id:{row.get('ID')}"] = row
    return products
