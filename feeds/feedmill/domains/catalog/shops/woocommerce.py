"""The CSV of WooCommerce's own product exporter."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from feedmill.domains.catalog.header_synonyms import KILOGRAMS
from feedmill.domains.catalog.implied_records import shortened, slug
from feedmill.domains.catalog.shops import prices, variants
from feedmill.domains.catalog.shops import woocommerce_cells as cells
from feedmill.domains.catalog.shops.variants import built_in, record, stock
from feedmill.domains.catalog.shops.woocommerce_columns import (
    BARCODE,
    PUBLISHED,
    SALE_DATES,
    WEIGHT,
    as_written,
    keep_columns,
)
from feedmill.domains.catalog.shops.woocommerce_ids import known_by_id, stored_by_id
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.mapping.translated_headers import HeaderTranslations
from feedmill.model.arrow.cells import Mask, filled, join
from feedmill.model.arrow.columns import differ, locate, pick, text
from feedmill.model.arrow.strings import map_distinct, matching
from feedmill.model.entity import KEY

PRICES = ["Regular price", "Sale price", *SALE_DATES]
STATUS = {"column": "Published", "values": PUBLISHED}
# Plain text, unlike the descriptions, which are HTML.
PLAIN = ["SKU", "Parent", "Name", "Categories", "Tags", "Brands", "Images"]
# A spreadsheet error in one of these does not reject the product.
OPTIONAL = ["Description", "Short description", "Categories", "Tags", "Brands", "Images"]


def _identify(rows: SheetRows) -> None:
    written = as_written(rows)
    for name in PLAIN:
        rows[name] = variants.unescape_html(rows[name])
    file, kind, sku = rows.file, rows["Type"], variants.without_apostrophe(rows["SKU"])
    numbered = rows["ID"].holding(join("id:", rows["ID"].text))
    rows["@id"] = rows["ID"].only(rows["ID"].matches(r"^[1-9]\d{0,19}$"))
    sku = sku.otherwise(known_by_id(rows, sku))
    own = sku.otherwise(numbered).otherwise(rows.fixed(shortened(slug(rows["Name"].text))))
    variation = kind.matches(r"(?i)variation") | (rows["Parent"].stated & ~kind.stated)
    parent = _parents(rows, own, numbered, variation)
    # Without a Type or Parent, look up in the store whether the row is a variation.
    unsure = ~parent.stated & (variation | ~kind.stated)
    stored = rows.fixed(file.stored("skus", "productId", pc.if_else(unsure, own.text, None)))
    variation |= stored.stated & differ(stored.text, own.text)
    product = own.only(~variation).otherwise(parent).otherwise(stored)
    holder = kind.matches(r"(?i)variable|grouped") | (locate(own.text, product.text.filter(variation)) >= 0)
    holder |= ~stored.stated & filled(file.stored("products", KEY, pc.if_else(unsure, own.text, None)))
    # An unknown type comes from a plugin, and may have its variations in another file.
    holder |= kind.stated & ~kind.matches(r"(?i)simple|external|virtual|downloadable")
    sold = variation | ~holder | rows["Regular price"].stated | rows["Sale price"].stated

    # By number, since the order of the options is a part of a made-up id.
    named = sorted(rows.named(r"attribute\W*(\d+)\W*name"), key=lambda match: int(match[1]))
    columns = [
        (rows[each[0]], rows[f"Attribute {each[1]} value(s)"].replacing(r"\\,", ",")) for each in named
    ]
    pairs = [(variants.unescape_html(names), variants.unescape_html(values)) for names, values in columns]
    variants.options(rows, [(names, values.only(variation)) for names, values in pairs])
    made_up = variants.generated_ids(rows, product, sku, variation & rows["@choices"].stated)
    # Two variations may have the same options, and then only their IDs tell them apart.
    twin = pick(numbered.text, locate(made_up.text, made_up.text))
    made_up = made_up.only(~(filled(twin) & numbered.stated & differ(twin, numbered.text)))
    rows["Stock"] = cells.unlocalised(rows["Stock"].only(~rows["Stock"].matches("(?i)^parent$")))
    rows.consulted.update(kind.headers, rows["Parent"].headers)
    variants.set_ids(rows, product, sku.otherwise(made_up).otherwise(own), sold, "Stock")
    rows["@listed"] = own.faulted(~own.stated, "The row has no SKU, ID or name").only(~variation)
    _details(rows, variation)
    if file.wants("products"):
        for names, values in pairs:
            values = values.only(variation).otherwise(cells.without_errors(rows, values.only(~variation)))
            variants.attribute(rows, names, values, variation)
        keep_columns(rows, written, variation, has_sku=sku.stated)


def _parents(rows: SheetRows, own: FieldValues, numbered: FieldValues, variation: Mask) -> FieldValues:
    """A parent is given by its SKU, or as `id:100`."""
    parent = variants.without_apostrophe(rows["Parent"]).replacing(r"(?i)^id:\s*", "id:").only(variation)
    if not parent.matches("^id:").any():
        return parent
    in_file = pick(own.text, locate(parent.text, numbered.text))
    ids = parent.only(parent.matches("^id:") & ~filled(in_file)).replacing("^id:", "")
    stored, _, _ = stored_by_id(rows, ids, rows.nothing)
    # A product may have its ID among its aliases instead.
    known = variants.aliases(rows)
    aliased = parent.holding(map_distinct(parent.text, lambda name: known.get(name, name)))
    return parent.only(filled(in_file)).holding(in_file).otherwise(stored).otherwise(aliased)


def _require_sale_dates(rows: SheetRows) -> None:
    """A sale must not become permanent because its dates are under a translation that we do not know."""
    sale = rows["Sale price"]
    translated = sale.stated.any() and fold(sale.label) != fold("Sale price")
    if not translated or all(rows[name].headers for name in PRICES[2:]):
        return
    # The exporter writes the dates before the prices, and plugins add their columns after them.
    for at, name in enumerate(rows.names[: rows.sheet.headers.index(sale.label)]):
        if not PRODUCTS.knows(name):
            dated = matching(rows.sheet.columns[at].text, r"^\d{4}-\d\d-\d\d \d\d?:\d\d:\d\d$", sale.stated)
            why = f"'{name}' seems to date this sale. Name that column '{PRICES[2]}' or '{PRICES[3]}'"
            sale = sale.faulted(dated, why)
    rows["Sale price"] = sale


def _details(rows: SheetRows, variation: Mask) -> None:
    _require_sale_dates(rows)
    prices.sales(rows, *(rows[name] for name in PRICES))
    if rows.file.wants("products"):
        for name in OPTIONAL:
            rows[name] = cells.without_errors(rows, rows[name])
    variants.category_paths(rows, rows["Categories"].items(","), ">")
    if not rows.file.wants("products"):
        return
    for name in ("Description", "Short description"):
        rows[name] = cells.description(rows[name])
    variants.attribute(rows, "description", rows["Description"].only(variation), variation)
    variants.barcodes(rows, rows[BARCODE])
    for match in rows.named(WEIGHT):
        weights = cells.unlocalised(rows[match[0]]).scaled(KILOGRAMS[match[1].lower()], rows.conventions)
        # A variation without a weight has its product's.
        inherited = weights.only(~variation).carried(rows["@product"].text)
        rows["@kilograms"] = weights.otherwise(inherited)
    urls = cells.image_urls(rows["Images"])
    order = np.argsort(variation[urls.at], kind="stable")
    positions = urls.holding(text(urls.places() + 1), canonical=True).only(~variation[urls.at])
    variants.images(rows, (urls.take(order), variation), position=[positions.take(order)])


PRODUCTS = built_in(
    "woocommerce",
    "WooCommerce products",
    record(
        "products",
        "@listed",
        productId="@listed",
        shopId="@id",
        name="Name",
        status=STATUS,
        description="Description",
        brand={"column": "Brands", "split": ","},
        tags={"column": "Tags", "split": ","},
        categoryCode="@category",
        shopColumns="@productColumns",
        **{"attr.short_description": "Short description"},
    ),
    variants.skus(shopId="@id", name="Name", status=STATUS, shopColumns="@skuColumns"),
    *prices.WITH_SALES,
    *stock("@stock", "Name"),
    signs=[
        ["sku|id|name", "regularprice"],
        ["sku|id", "visibilityincatalog(ue)?|isfeatured|backordersallowed|datesalepricestarts"],
        ["sku", "type", "published|parent", "name|stock"],
    ],
    reads=[*PRICES, BARCODE, "ID", "Type", "SKU", "Parent", "Stock", "Categories", "Images"],
    steps=[_identify],
    languages=HeaderTranslations.load(Path(__file__).with_name("woocommerce_headers.toml")),
)
LAYOUTS = [PRODUCTS]
