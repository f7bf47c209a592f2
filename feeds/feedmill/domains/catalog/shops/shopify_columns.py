"""The columns of Shopify's product CSV, for import and export, and what an import keeps of them."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from feedmill.domains.catalog.shops.kept_columns import distinct_names, keep, kept_if, noted, warn_of_stock
from feedmill.domains.catalog.shops.variants import made_up_ids
from feedmill.engine.mapping.field_values import FieldValues, places_in_groups
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.arrow.cells import Mask, filled, mask
from feedmill.model.arrow.columns import differ, locate, pick, text
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY

SHOP = "shopify"
PRODUCT, VARIANT = "product", "variant"


@dataclass(frozen=True)
class ShopifyColumn:
    # As Shopify's export writes it.
    name: str
    # Other headers for it, such as that of Shopify's current template.
    aliases: tuple[str, ...] = ()
    # Whether it tells of the PRODUCT, in its first row, or of a VARIANT.
    level: str | None = None
    # Whether an import keeps its cells in `shopColumns`.
    kept: bool = False


def _read(level: str | None, name: str, *aliases: str) -> ShopifyColumn:
    return ShopifyColumn(name, aliases, level)


def _kept(level: str, name: str, *aliases: str) -> ShopifyColumn:
    return ShopifyColumn(name, aliases, level, kept=True)


OPTIONS = [(f"Option{number} Name", f"Option{number} Value") for number in (1, 2, 3)]
# In the order of Shopify's export.
COLUMNS = (
    _read(None, "Handle", "URL handle"),
    _read(PRODUCT, "Title"),
    _read(PRODUCT, "Body (HTML)", "Description", "Body HTML"),
    _read(PRODUCT, "Vendor"),
    _read(PRODUCT, "Product Category", "Standardized Product Type", "Standard Product Type"),
    _read(PRODUCT, "Type", "Custom Product Type"),
    _read(PRODUCT, "Tags"),
    _kept(PRODUCT, "Published", "Published on online store"),
    *(
        column
        for name, value in OPTIONS
        for column in (
            _read(PRODUCT, name),
            _read(VARIANT, value),
            _kept(PRODUCT, name.replace("Name", "Linked To")),
        )
    ),
    _read(VARIANT, "Variant SKU", "SKU"),
    _read(VARIANT, "Variant Grams", "Weight value (grams)"),
    _kept(VARIANT, "Variant Inventory Tracker", "Inventory tracker"),
    _kept(VARIANT, "Variant Inventory Qty", "Inventory quantity"),
    _kept(VARIANT, "Variant Inventory Policy", "Continue selling when out of stock", "Inventory policy"),
    _kept(VARIANT, "Variant Fulfillment Service", "Fulfillment service"),
    _read(VARIANT, "Variant Price", "Price"),
    _read(VARIANT, "Variant Compare At Price", "Compare-at price"),
    _kept(VARIANT, "Variant Requires Shipping", "Requires shipping"),
    _kept(VARIANT, "Variant Taxable", "Charge tax"),
    *(
        _kept(VARIANT, f"Unit Price {part} Measure{unit}")
        for part in ("Total", "Base")
        for unit in ("", " Unit")
    ),
    _read(VARIANT, "Variant Barcode", "Barcode", "Barcodes", "Variant Barcodes"),
    _read(None, "Image Src", "Product image URL"),
    _read(None, "Image Position"),
    _read(None, "Image Alt Text"),
    _kept(PRODUCT, "Gift Card"),
    _kept(PRODUCT, "SEO Title"),
    _kept(PRODUCT, "SEO Description"),
    _kept(VARIANT, "Google Shopping / MPN", "Google Shopping / Manufacturer part number (MPN)"),
    # A media record names a SKU only if no other variant has the same image.
    _kept(VARIANT, "Variant Image", "Variant image URL"),
    _kept(VARIANT, "Variant Weight Unit", "Weight unit for display"),
    _kept(VARIANT, "Variant Tax Code", "Tax code"),
    _kept(VARIANT, "Cost per item", "Variant Cost"),
    *(
        _kept(VARIANT, f"Variant Packed {part}", f"Packed product {part}")
        for part in ("Length", "Width", "Height", "Dimension Unit")
    ),
    _kept(VARIANT, "Variant HS Code", "HS Code"),
    _kept(VARIANT, "Variant Country of Origin", "COO"),
    _kept(PRODUCT, "Collection"),
    _read(PRODUCT, "Status"),
)
ALIASES = {alias: column.name for column in COLUMNS for alias in column.aliases}
# Columns whose headers name a market or one of Google's attributes.
FAMILIES = {PRODUCT: r"(google shopping|included) /.+", VARIANT: r"(price|compare.at price) /.+"}
METAFIELD = (
    r"(?:.*\()?product\.metafields\.([^.]+)\.([^.)]+)\)?|metafield:\s*([^.\s]+)\.([^.\s]+)(?:\s*\[.*)?"
)
STATUS = {"archived": "INACTIVE", "unlisted": "INACTIVE", "true": "ACTIVE", "false": "DRAFT"}
# Kept with a variant: its place among its product's rows. Shopify has no such column.
POSITION = "Variant Position"


def metafield_code(header: re.Match[str]) -> str:
    """An attribute's code is the metafield's key, after its namespace unless that is the merchant's own."""
    namespace, key = filter(None, header.groups())
    return key if namespace == "custom" and fold(key) != fold("product_type") else f"{namespace}_{key}"


def keep_columns(rows: SheetRows) -> None:
    """Set `@productColumns` and `@skuColumns`."""
    if not rows.file.wants("products"):
        return
    of_product, of_variant = _unread(rows, PRODUCT), _unread(rows, VARIANT)
    warn_of_stock(rows, rows["Variant Inventory Qty"])
    rows.consulted.update(*(each.headers for each in (of_product | of_variant).values()))

    # The row with the title speaks for the product. Without one, a blank says nothing of it.
    product, titled = rows["@listed"].text, rows["Title"].stated
    head = locate(product, only(titled, product))
    whole = head >= 0
    head = np.where(whole, head, locate(product, product))
    first = head == rows.nothing.at
    # Google's attributes may differ from one variant to the next.
    of_variant |= {
        name: kept_if(each, ~first & differ(each.text, pick(each.text, head)))
        for name, each in of_product.items()
    }
    of_product |= _product_notes(rows)
    of_product = {name: each.only(first & (titled | each.stated)) for name, each in of_product.items()}
    rows["@productColumns"] = keep(rows, SHOP, "products", rows["@listed"], of_product)
    of_variant |= _variant_notes(rows, whole)
    if not rows.corrected and rows["Option1 Value"].headers:
        places = rows.fixed(text(places_in_groups(only(rows["@sku"].stated, product)) + 1))
        of_variant[POSITION] = kept_if(places, rows["@choices"].stated).only(whole)
    rows["@skuColumns"] = keep(rows, SHOP, "skus", rows["@sku"], of_variant)


def _unread(rows: SheetRows, level: str) -> dict[str, FieldValues]:
    declared = {fold(column.name): column for column in COLUMNS}
    found = {}
    for name in distinct_names(rows):
        if column := declared.get(fold(name)):
            if column.kept and column.level == level:
                found[column.name] = rows[name]
        elif re.fullmatch(FAMILIES[level], name, re.I):
            found[name.strip()] = rows[name]
    return found


def _product_notes(rows: SheetRows) -> dict[str, FieldValues]:
    """What the export needs beside the fields that these columns fill."""
    published = rows["Published"].mapped({"true": "active", "false": "draft"})
    status = rows["Status"].otherwise(published)
    notes = {
        # `status` does not tell whether the online store shows the product, nor unlisted from archived.
        "Status": kept_if(status, published.stated | status.matches("(?i)^unlisted$")),
        "Product Category": noted(rows["Product Category"], rows["Product Category"].given),
    }
    for match in rows.named(METAFIELD):
        namespace, key = filter(None, match.groups())
        # Matrixify's header is not one that Shopify reads.
        header = match[0].strip() if match[1] else f"{key} (product.metafields.{namespace}.{key})"
        notes[header] = noted(rows[match[0]], rows[match[0]].given)
    return notes


def _variant_notes(rows: SheetRows, whole: Mask) -> dict[str, FieldValues]:
    sku, written = rows["@sku"].text, rows["Variant SKU"]
    made_up = mask(pc.equal(sku, made_up_ids(rows, rows["@product"]).text)) & ~written.stated
    if not written.headers and made_up.any():
        # The file does not tell whether a stored SKU with such an id has it in the shop too.
        made_up &= ~filled(rows.file.stored("skus", KEY, only(made_up, sku)))
    compared, tracker = rows["Variant Compare At Price"], rows["Variant Inventory Tracker"]
    grams = rows["Variant Grams"]
    fraction = grams.matches(r"[.,]\d*[1-9]")
    untracked = tracker.said & ~tracker.stated & rows["Variant Inventory Qty"].stated
    return {
        "Variant SKU": noted(written, made_up),
        # `weight` rounds a fraction of a gram.
        "Variant Grams": kept_if(grams.number(rows.conventions) if fraction.any() else grams, fraction),
        # With this column the shop has told of its sales, so the export may end one with a blank.
        "Variant Compare At Price": noted(compared, compared.said).only(whole & rows["@price"].stated),
        "Variant Inventory Tracker": tracker.otherwise(noted(tracker, untracked)),
    }
