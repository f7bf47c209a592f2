"""Shopify's inventory CSV: a row for each variant and location."""

from feedmill.domains.catalog.shops.shopify_columns import OPTIONS
from feedmill.domains.channels.channel import Channel
from feedmill.domains.channels.items import Items
from feedmill.domains.channels.shops.shop_file import Row, as_columns, identified
from feedmill.domains.channels.shops.shopify import (
    MAX_BYTES,
    check_handles,
    listed_products,
    variant_identities,
)
from feedmill.domains.channels.shops.stock import Stock, total
from feedmill.domains.inventory.entities import LOCATIONS
from feedmill.engine.lookup import Item
from feedmill.model.arrow.columns import Columns
from feedmill.model.entity import KEY

# `On hand (current)` is left out: Shopify skips a row in which that differs from its own figure.
COLUMNS = (
    *("Handle", "Title", *(name for pair in OPTIONS for name in pair), "SKU", "HS Code", "COO"),
    *("Location", "Bin name", "Committed (not editable)", "On hand (new)"),
)


def _arrange(items: Items, values: Columns) -> Columns:
    reader = items.columns.reader
    stock = Stock(items)
    found = reader.view.inventory.find(LOCATIONS, ["name"])
    names = dict(zip(found[KEY].to_pylist(), found["name"].to_pylist(), strict=True))
    rows = []
    for product in listed_products(items, values):
        for variant, cells in zip(product.variants, variant_identities(product), strict=True):
            sku, positions = stock.skus.get(variant.id, {}), stock.positions(variant.id)
            cells["SKU"] = cells.pop("Variant SKU")
            cells |= {"Title": product.name, "HS Code": sku.get("hsCode"), "COO": sku.get("countryOfOrigin")}
            for code in dict.fromkeys(each["locationCode"] for each in positions):
                lots = [each for each in positions if each["locationCode"] == code]
                row = cells | {"Location": names.get(code) or code} | _quantities(lots) | variant.overrides
                rows.append(identified(row, product.id, variant.id, code))
    return as_columns(rows, ("Handle", "Location", "On hand (new)"))


def _quantities(lots: list[Item]) -> Row:
    reserves = any(each["reserved"] for each in lots)
    return {
        "Bin name": next(filter(None, (each["bin"] for each in lots)), None),
        "Committed (not editable)": str(int(total(lots, "reserved"))) if reserves else None,
        "On hand (new)": str(int(total(lots, "onHand"))),
    }


SHOPIFY_INVENTORY = Channel(
    name="shopify-inventory",
    title="Shopify inventory",
    formats=("csv",),
    active_only="within active products",
    check=check_handles,
    arrange=_arrange,
    order=lambda names: sorted(
        names, key=lambda name: COLUMNS.index(name) if name in COLUMNS else len(COLUMNS)
    ),
    empty_columns=False,
    max_bytes=MAX_BYTES,
    price_fields=(),
    stock_fields=("On hand (new)",),
)
