"""Shopify's product CSV and inventory CSV, with their current and their older headers."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog import implied_records
from feedmill.domains.catalog.header_synonyms import KILOGRAMS
from feedmill.domains.catalog.implied_records import shortened, slug
from feedmill.domains.catalog.shops import matrixify, prices, shopify_stock, variants
from feedmill.domains.catalog.shops.shopify_columns import (
    ALIASES,
    METAFIELD,
    OPTIONS,
    STATUS,
    keep_columns,
    metafield_code,
)
from feedmill.domains.catalog.shops.variants import built_in, record, stock
from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import MISSING
from feedmill.model.arrow.cells import Mask, filled, join, mask
from feedmill.model.arrow.columns import differ, locate, pick
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY, SEPARATOR, join_key

OF_VARIANT = [f"Variant {name}" for name in ("SKU", "Price", "Compare At Price", "Inventory Qty")]
OF_VARIANT += ["Option1 Value"]
NAME = {"column": "@name", "defaultColumn": "@title"}
# The attribute that keeps a SKU which several variants have in the shop.
SHARED_SKU = "shared_sku"


def _identify(rows: SheetRows) -> None:
    sku, title = variants.without_apostrophe(rows["Variant SKU"]), rows["Title"]
    product = rows["Handle"].otherwise(rows.fixed(shortened(slug(title.text))))
    if not product.stated.all():
        product = product.otherwise(rows.fixed(rows.file.stored("skus", "productId", sku.text)))
    pairs = _options(rows, product)
    variants.options(rows, pairs)
    sold = np.any([rows[name].stated for name in (*OF_VARIANT, "Variant Barcode", "Variant Grams")], axis=0)
    # A product with only a title has one default variant, unless the file is not about variants.
    if any(rows[name].headers for name in OF_VARIANT):
        sold |= title.stated & (locate(product.text, product.text.filter(sold)) < 0)
    shared = _shared(rows, product, sku)
    unique = sku.only(~shared)
    ids = unique.otherwise(variants.generated_ids(rows, product, unique, sold))
    ids = ids.faulted(shared & ~product.stated, "Several variants have this SKU. Give the handle and options")
    variants.set_ids(rows, product, ids, sold, "Variant Inventory Qty")
    if shared.any():
        variants.attribute(rows, SHARED_SKU, sku.only(shared), rows.all)
        rows.warn(
            shared,
            f"{sku.label}: variants that share a SKU are identified by their handle and options. "
            f"The catalog keeps the SKU as the attribute '{SHARED_SKU}'",
        )
    rows["@listed"] = product.faulted(~product.stated & ~sold, MISSING)
    for names, values in pairs:
        variants.attribute(rows, names, values, rows.all)
    title = title.carried(product.text)
    if (untitled := sold & ~title.stated).any() and rows["Option1 Value"].headers:
        stored = rows.file.stored("products", "name", pc.if_else(untitled, product.text, None))
        title = title.otherwise(rows.fixed(stored))
    choices = variants.joined([values.text for _, values in pairs], " / ", len(sold))
    rows["@title"] = title.holding(pc.coalesce(join(title.text, " - ", choices), title.text))
    # Without its options, the name of a stored variant would be cut short.
    rows["@name"] = rows["@title"].only(title.stated & bool(rows["Option1 Value"].headers))


def _shared(rows: SheetRows, product: FieldValues, sku: FieldValues) -> Mask:
    """The rows whose SKU several variants have, in this file or in an earlier one."""
    variant = join_key([product.text, rows["@choices"].text.fill_null("")])
    first = pick(variant, locate(sku.text, only(filled(variant), sku.text)))
    codes = sku.text.filter(filled(variant) & differ(variant, first))
    if code := implied_records.attribute_codes(rows.file).get(fold(SHARED_SKU)):
        found = rows.file.find("productAttributes", ["value"], "attributeCode", pa.array([code]))
        ours = pc.match_substring(found[KEY], f"{SEPARATOR}{code}{SEPARATOR}")
        codes = pa.concat_arrays([codes, found["value"].filter(ours)])
    return locate(sku.text, codes) >= 0


def _options(rows: SheetRows, product: FieldValues) -> list[tuple[FieldValues, FieldValues]]:
    """Only a product's first row names its options. Without that row, its stored SKUs do."""
    pairs, stored = [], None
    for at, (name, value) in enumerate(OPTIONS):
        names = rows[name].carried(product.text)
        values = rows[value].only(~mask(pc.equal(pc.utf8_lower(rows[value].text), "default title")))
        if (values.stated & ~names.stated).any():
            if stored is None:
                found = rows.file.find("skus", ["productId", "options"], "productId", product.text)
                known = pc.if_else(filled(found["options"]), found["productId"], None)
                stored = pick(found["options"], locate(product.text, known))
            pattern = rf"^(?:[^|]*\|){{{at}}}(?P<name>[^=|]+)="
            names = names.otherwise(rows.fixed(pc.struct_field(pc.extract_regex(stored, pattern), "name")))
        pairs.append((names, values))
    return pairs


def _details(rows: SheetRows) -> None:
    price, compared = variants.of_sku(rows, rows["Variant Price"], rows["Variant Compare At Price"])
    # Beside a price, a blank is how the shop says that a sale is over.
    rows["@price"] = price
    rows["@compareAt"] = compared.otherwise(rows.fixed(CLEAR).only(compared.said & price.stated))
    variants.category_paths(rows, rows["Product Category"].filter(rows["Product Category"].stated), ">")
    if not rows.file.wants("products"):
        return
    matrixify.delete_whole_products(rows)
    matrixify.apply_tags_command(rows)
    variants.barcodes(rows, rows["Variant Barcode"])
    rows["@kilograms"] = rows["Variant Grams"].scaled(KILOGRAMS["g"], rows.conventions)
    # Matrixify adds images unless it is told to replace them.
    command = rows["Image Command"]
    replaces = command.matches("(?i)^replace$") | (not command.headers and not rows["Command"].headers)
    # Older exports have no positions, and list a product's images in their order.
    described = locate(rows["@product"].text, rows["@product"].text.filter(rows["Title"].stated)) >= 0
    numbers = variants.image_numbers(rows, rows["Image Src"].only(described & replaces))
    variants.images(
        rows,
        (rows["Image Src"], None),
        (rows["Variant Image"], rows.all),
        whole=rows["Title"].stated & rows["Image Src"].given & replaces,
        position=[rows["Image Position"].otherwise(numbers), rows.nothing],
        altText=[rows["Image Alt Text"], rows.nothing],
    )
    kind = rows["Type"]
    rows.found["products"]["attr.product_type"] = replace(kind, said=kind.said & rows["Title"].stated)
    _metafields(rows)


def _metafields(rows: SheetRows) -> None:
    for match in rows.named(METAFIELD):
        values = rows[match[0]]
        values = values.only(values.stated & rows["@product"].stated)
        rows.found["products"][f"attr.{metafield_code(match)}"] = values


PRODUCTS = built_in(
    "shopify",
    "Shopify products",
    record(
        "products",
        "@listed",
        productId="@listed",
        name="Title",
        description="Body (HTML)",
        brand="Vendor",
        tags={"column": "Tags", "split": ",", "lenient": True},
        status={"column": ["Status", "Published"], "values": STATUS},
        categoryCode="@category",
        shopColumns="@productColumns",
    )
    | {"merge": True},
    variants.skus(name=NAME, shopColumns="@skuColumns"),
    prices.base("@price", "@compareAt"),
    *stock("@stock", NAME),
    headers=ALIASES,
    signs=[
        ["(url)?handle", "title|(variant)?(sku|price)|option1value|imagesrc|productimageurl"],
        ["variantsku", "variant(price|compareatprice|inventoryqty|barcode|grams)"],
        ["title", "bodyhtml|variantprice|option1name|publishedononlinestore"],
    ],
    reads=[
        *OF_VARIANT,
        *(name for pair in OPTIONS for name in pair),
        *("Handle", "Product Category", "Type", "Variant Barcode", "Variant Grams"),
        "Variant Inventory Tracker",
        *("Image Src", "Image Position", "Image Alt Text", "Variant Image"),
    ],
    steps=[
        matrixify.refuse_unsupported_commands,
        _identify,
        _details,
        keep_columns,
        shopify_stock.from_product_file,
    ],
)

STATES = ("Available", "Committed")
INVENTORY = built_in(
    "shopify-inventory",
    "Shopify inventory",
    *stock(
        "@stock",
        NAME,
        sku={
            "hsCode": {"column": "@HS Code", "lenient": True},
            "countryOfOrigin": {"column": "@COO", "lenient": True},
        },
        reserved={"column": "@committed", "lenient": True},
        bin={"column": "Bin name", "lenient": True},
    ),
    headers={
        "URL handle": "Handle",
        "SKU": "Variant SKU",
        "On hand (current)": "On hand",
        **{f"{state} (not editable)": state for state in STATES},
    },
    signs=[
        ["(url)?handle", "hscode|coo|onhand|available(noteditable)?"],
        ["(url)?handle|sku", "onhand(current|new)"],
    ],
    # A file of products may have some of these columns too.
    header=r"(?i)(?!\W*(variant (price|inventory)|price|body|description|vendor)\b).*",
    reads=[
        *("Handle", "Title", "Variant SKU", "Location"),
        *(*shopify_stock.CUSTOMS, *STATES, *shopify_stock.ON_HAND),
        *(name for pair in OPTIONS for name in pair),
    ],
    steps=[_identify, shopify_stock.from_inventory_export],
    feed="inventory",
)
# The inventory export comes first, since it also has the signs of a product file.
LAYOUTS = [INVENTORY, PRODUCTS]
