"""Shopify's product CSV: a product's first row describes it, and further rows add variants and images."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.entities import PRODUCTS
from feedmill.domains.catalog.header_synonyms import KILOGRAMS
from feedmill.domains.catalog.shops.kept_columns import FIELD, kept_for
from feedmill.domains.catalog.shops.shopify import SHARED_SKU
from feedmill.domains.catalog.shops.shopify_columns import (
    COLUMNS,
    FAMILIES,
    METAFIELD,
    OPTIONS,
    POSITION,
    PRODUCT,
    SHOP,
    STATUS,
    metafield_code,
)
from feedmill.domains.channels.channel import Channel, Problem
from feedmill.domains.channels.items import Items
from feedmill.domains.channels.shops.products import (
    Product,
    Variant,
    attribute,
    distinct_options,
    is_web_address,
    read_products,
    stands_for,
)
from feedmill.domains.channels.shops.shop_file import (
    NO_PRICE,
    Row,
    as_columns,
    defaults_in_use,
    identified,
    kept_headers,
    unwanted,
)
from feedmill.domains.channels.shops.stock import Stock, check_quantities, withheld_columns
from feedmill.engine.holds.limits import floats
from feedmill.engine.mapping.headers import fold
from feedmill.model.arrow.cells import filled, mask
from feedmill.model.arrow.columns import Columns
from feedmill.model.entity import KEY

MAX_BYTES = 15_000_000
MAX_VARIANTS, MAX_IMAGES, MAX_TAGS, MAX_LENGTH = 2048, 250, 250, 255
DEFAULTS = {"Variant Inventory Policy": "deny", "Variant Fulfillment Service": "manual"}
STATUS_WORDS = {"ACTIVE": "active", "DRAFT": "draft", "INACTIVE": "archived"}
_NAMES = {fold(header): column.name for column in COLUMNS for header in (column.name, *column.aliases)}
_PLACES = {column.name: at for at, column in enumerate(COLUMNS)}
_OF_PRODUCT = {column.name for column in COLUMNS if column.level == PRODUCT}
_IMAGE = ("Image Src", "Image Position", "Image Alt Text")


def _handle(product_id: str, *, from_shopify: bool) -> str:
    """A handle has no capitals, spaces or punctuation."""
    if from_shopify and " " not in product_id:
        return product_id
    return re.sub(r"[^0-9a-z\x80-\U0010ffff]+|\s+", "-", product_id.lower()).strip("-")


def _standard_name(header: str) -> str:
    return _NAMES.get(fold(header), header)


def _overrides(variant: Variant) -> Row:
    return {_standard_name(name): value for name, value in variant.overrides.items()}


def _formula(values: Columns, name: str) -> pa.Array | None:
    return next((cells for header, cells in values.items() if _standard_name(header) == name), None)


def check_handles(items: Items, values: Columns) -> Iterator[Problem]:
    """Shopify would take two products with one handle for the same."""
    reader, ids, records = items.columns.reader, items["productId"].to_pylist(), items.batch.products
    stored = zip(records[KEY].to_pylist(), records[FIELD].to_pylist(), strict=True)
    own = {id: _handle(id, from_shopify=bool(kept_for(SHOP, kept))) for id, kept in stored}
    given = _formula(values, "Handle")
    handles = pa.array([own[id] for id in ids], pa.string()) if given is None else given.fill_null("")
    pairs = list(zip(handles.to_pylist(), ids, strict=True))
    # A product whose id is its handle keeps it, so only the other handles need to be remembered.
    made = [handle for handle, id in pairs if handle != id]
    owners = reader.memo.setdefault("handles", {})
    if made and given is None:
        owners |= {
            id: id for id in reader.view.catalog.find(PRODUCTS, [], among=pa.array(made))[KEY].to_pylist()
        }
    taken = [not handle or (handle != id and owners.setdefault(handle, id) != id) for handle, id in pairs]
    why = "The handle is blank, or another product has it. Give a formula for Handle"
    yield Problem("Handle", np.array(taken, np.bool_), why, handles)


def _check(items: Items, values: Columns) -> Iterator[Problem]:
    yield from check_handles(items, values)
    yield from check_quantities(items, SHOP, map(_standard_name, values))
    # Shopify sells a variant with a blank price for nothing.
    price = _formula(values, "Variant Price")
    price = items["price"] if price is None else price
    yield Problem("Variant Price", ~filled(price), NO_PRICE, price)
    # A price that is no number makes Shopify refuse the whole file.
    odd = filled(price) & ~mask(pc.match_substring_regex(price, r"^\d+(\.\d+)?$"))
    yield Problem("Variant Price", odd, "Give a number, such as 15.00", price)
    for name, source in {"Title": "productName", "Vendor": "brand"}.items():
        text = _formula(values, name)
        text = items[source] if text is None else text
        long = mask(pc.greater(pc.utf8_length(text), MAX_LENGTH))
        yield Problem(name, long, f"Shorten it to {MAX_LENGTH} characters", text)
    many = floats(items["variants"]) > MAX_VARIANTS
    yield Problem(
        "Handle", many, f"Split the product: Shopify takes {MAX_VARIANTS:,} variants", items["variants"]
    )


def listed_products(items: Items, values: Columns) -> list[Product]:
    """With their variants in the shop's order, and new ones last."""
    products = [each for each in read_products(items, values, SHOP) if each.variants]
    for each in products:
        each.variants.sort(
            key=lambda one: int(place) if (place := one.kept.get(POSITION, "")).isdecimal() else MAX_VARIANTS
        )
    return products


def variant_identities(product: Product) -> list[Row]:
    """The cells by which both of Shopify's files name each variant."""
    options = distinct_options(product, product.variants, "Title")
    names = list(dict.fromkeys(name for each in options for name in each))
    # Shopify has three options, so the last takes all further ones.
    groups = [group for group in (names[:1], names[1:2], names[2:]) if group]
    handle = _overrides(product.variants[0]).get("Handle") or _handle(
        product.id, from_shopify=bool(product.kept)
    )
    rows = []
    for variant, own in zip(product.variants, options, strict=True):
        row: Row = {"Handle": handle, "Option1 Name": "Title", "Option1 Value": "Default Title"}
        for (name, value), group in zip(OPTIONS, groups, strict=False):
            row[name] = " / ".join(group)
            # A WooCommerce variation may stand for any value of an option.
            row[value] = " / ".join(own.get(each, "Any") for each in group)
        made_up = "Variant SKU" in variant.kept
        row["Variant SKU"] = attribute(variant.attributes, SHARED_SKU) or (None if made_up else variant.id)
        rows.append(row)
    return rows


def _arrange(items: Items, values: Columns) -> Columns:
    reader = items.columns.reader
    headers, stock = kept_headers(reader, SHOP), Stock(items)
    defaults = defaults_in_use(DEFAULTS, headers)
    metafields = {
        match[0]: metafield_code(match) for each in headers if (match := re.fullmatch(METAFIELD, each, re.I))
    }
    rows: list[Row] = []
    for product in listed_products(items, values):
        variants = [
            defaults | _variant_cells(product, each, stock) | identity | _overrides(each)
            for each, identity in zip(product.variants, variant_identities(product), strict=True)
        ]
        described = _product_cells(product, metafields, "Published" in headers)
        rows += _product_rows(product, described, variants)
    without = list(map(_standard_name, unwanted(reader)))
    without += withheld_columns(reader, SHOP, map(_standard_name, values))
    return as_columns(rows, ("Handle", "Title"), without)


def _product_rows(product: Product, described: Row, variants: list[Row]) -> Iterator[Row]:
    handle, given = variants[0]["Handle"], _overrides(product.variants[0])
    images = _images(product)
    if "Image Src" in given:
        urls = dict.fromkeys(filter(None, (each["Image Src"] for each in variants)))
        images = [{"Image Src": url, "Image Position": str(at)} for at, url in enumerate(urls, 1)]
    for at, (variant, cells, image) in enumerate(zip_longest(product.variants, variants, images)):
        own = {name: text for name, text in (cells or {}).items() if name not in _IMAGE}
        if at:
            own = {name: text for name, text in own.items() if not _of_product(name)}
        row = (own if at else described | own) | {"Handle": handle} | (image or {})
        if image and "Image Alt Text" in given:
            row["Image Alt Text"] = given["Image Alt Text"]
        if variant:
            yield identified(row, product.id, variant.id)
        else:
            yield identified(row, product.id, None, str(image["Image Src"]))


def _of_product(name: str) -> bool:
    return name in _OF_PRODUCT or "metafields." in name


def _product_cells(product: Product, metafields: dict[str, str], with_published: bool) -> Row:
    # If none of an active product's SKUs is, neither is the product.
    kept, status = product.kept, product.variants[0].status
    path = next(iter(product.category_paths), None)
    cells: Row = {
        **kept,
        "Title": product.name,
        "Body (HTML)": product.description,
        "Vendor": product.record["brand"],
        # Shopify takes only the categories of its own taxonomy.
        "Product Category": path if "Product Category" in kept else None,
        "Type": attribute(product.attributes, "product_type")
        or (path.rpartition(" > ")[2] if path and "Product Category" not in kept else None),
        "Tags": ", ".join(re.sub(r"\s*,\s*", " ", tag)[:MAX_LENGTH] for tag in product.tags[:MAX_TAGS])
        or None,
    }
    word = kept.get("Status", "").lower()
    if STATUS.get(word, word.upper()) != status:
        cells["Status"] = STATUS_WORDS[status]
        cells["Published"] = ("TRUE" if status == "ACTIVE" else "FALSE") if with_published else None
    for header, code in metafields.items():
        cells[header] = attribute(product.attributes, code) or kept.get(header)
    return cells


def _variant_cells(product: Product, variant: Variant, stock: Stock) -> Row:
    kept, weight, price = variant.kept, variant.record["weight"], variant.price
    tracker = kept.get("Variant Inventory Tracker")
    quantity = stock.quantity(variant.id, SHOP, kept)
    if tracker is None and quantity and "Variant Inventory Qty" not in kept:
        tracker = "shopify"
    grams, image = kept.get("Variant Grams"), product.image_of(variant, kept.get("Variant Image"))
    if not stands_for(grams, weight, KILOGRAMS["g"]):
        grams = weight and str(round(Decimal(weight) * 1000))
    return {
        **kept,
        POSITION: None,
        "Variant Grams": grams,
        "Variant Inventory Tracker": tracker,
        "Variant Inventory Qty": quantity,
        "Variant Price": _money(price["amount"]) if price else None,
        "Variant Compare At Price": _money(variant.compare_at) or kept.get("Variant Compare At Price"),
        "Variant Barcode": _barcode(variant),
        "Variant Image": image if image and is_web_address(image) else None,
    }


def _money(amount: str | None) -> str | None:
    whole, _, fraction = (amount or "").partition(".")
    return f"{whole}.{fraction:0<2}" if amount else None


def _barcode(variant: Variant) -> str | None:
    """The attribute holds a barcode that is no GTIN, or a list that starts with the GTIN."""
    gtin, other = variant.record["gtin"], attribute(variant.attributes, "barcode")
    return other if other and (not gtin or gtin in other) else gtin


def _images(product: Product) -> list[Row]:
    """An image that only `Variant Image` named stays out of the list, as it was in the shop's file."""
    apart = {each.kept.get("Variant Image") for each in product.variants}
    media = [
        each
        for each in product.media
        if is_web_address(each["url"]) and (each["position"] or each["url"] not in apart)
    ][:MAX_IMAGES]
    places = [int(each["position"] or 0) for each in media]
    if len(set(places)) < len(places) or min(places, default=1) < 1:
        places = list(range(1, len(places) + 1))
    return [
        dict(zip(_IMAGE, (each["url"], str(place), each["altText"]), strict=True))
        for each, place in zip(media, places, strict=True)
    ]


def _order(names: list[str]) -> list[str]:
    """As in Shopify's export, with Google's columns and metafields after the SEO texts, and markets last."""

    def place(name: str) -> tuple[float, str]:
        market = name.startswith("Included") or re.fullmatch(FAMILIES["variant"], name, re.I)
        return _PLACES.get(name, _PLACES["Cost per item" if market else "SEO Description"] + 0.5), name

    return sorted(names, key=place)


SHOPIFY = Channel(
    name="shopify",
    title="Shopify products",
    formats=("csv",),
    active_only="within active products",
    whole_products=True,
    check=_check,
    arrange=_arrange,
    order=_order,
    empty_columns=False,
    lasting_columns=("Variant Compare At Price",),
    max_bytes=MAX_BYTES,
    price_fields=("Variant Price",),
    stock_fields=("Variant Inventory Qty",),
)
