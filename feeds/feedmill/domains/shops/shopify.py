"""Shopify's product CSV, with its current and its older headers."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from feedmill.domains.shops import prices, variants
from feedmill.domains.shops.variants import KILOGRAMS, declare, stock
from feedmill.engine.drafts import CLEAR
from feedmill.engine.mapping import implied
from feedmill.engine.mapping.catalogue import Format
from feedmill.engine.mapping.rows import Rows
from feedmill.engine.mapping.values import Values, fitted, slug
from feedmill.engine.parse import MISSING
from feedmill.model.cells import filled, join, mask
from feedmill.model.columns import locate, pick

OPTIONS = [(f"Option{number} Name", f"Option{number} Value") for number in (1, 2, 3)]
OF_VARIANT = [
    "Variant SKU",
    "Variant Price",
    "Variant Compare At Price",
    "Variant Inventory Qty",
    "Option1 Value",
]
NAME = {"column": "@name", "defaultColumn": "@title"}
STATUS = {"archived": "INACTIVE", "unlisted": "INACTIVE", "true": "ACTIVE", "false": "DRAFT"}


def _identify(rows: Rows) -> None:
    sku, title = variants.unguarded(rows["Variant SKU"]), rows["Title"]
    product = rows["Handle"].otherwise(rows.fixed(fitted(slug(title.text))))
    if not product.stated.all():
        product = product.otherwise(rows.fixed(rows.file.stored("skus", "productId", sku.text)))
    pairs = _options(rows, product)
    variants.options(rows, pairs)
    sold = np.any([rows[name].stated for name in (*OF_VARIANT, "Variant Barcode", "Variant Grams")], axis=0)
    # A product with only a title has one default variant, unless the file is not about variants.
    if any(rows[name].headers for name in OF_VARIANT):
        sold |= title.stated & (locate(product.text, product.text.filter(sold)) < 0)
    variants.settle(
        rows,
        product,
        sku.otherwise(variants.made_up(rows, product, sku, sold)),
        sold,
        "Variant Inventory Qty",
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


def _options(rows: Rows, product: Values) -> list[tuple[Values, Values]]:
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


def _details(rows: Rows) -> None:
    product, everywhere = rows["@product"], rows.all
    price, compared = variants.of_sku(rows, rows["Variant Price"], rows["Variant Compare At Price"])
    # Beside a price, a blank is how the shop says that a sale is over.
    rows["@price"] = price
    rows["@compareAt"] = compared.otherwise(rows.fixed(CLEAR).only(compared.said & price.stated))
    variants.categories(
        rows, implied.categories(rows, rows["Product Category"].filter(rows["Product Category"].stated), ">")
    )
    if not rows.file.wants("products"):
        return
    variants.barcodes(rows, rows["Variant Barcode"])
    rows["@kilograms"] = rows["Variant Grams"].scaled(KILOGRAMS["g"], rows.spelling)
    variants.images(
        rows,
        (rows["Image Src"], None),
        (rows["Variant Image"], everywhere),
        position=[rows["Image Position"], rows.nothing],
        altText=[rows["Image Alt Text"], rows.nothing],
    )
    rows.found["products"]["attr.product_type"] = replace(
        rows["Type"], said=rows["Type"].said & rows["Title"].stated
    )
    for match in rows.named(r"(?:.*\()?product\.metafields\.[^.]+\.([^.)]+)\)?"):
        rows.found["products"][f"attr.{match[1]}"] = rows[match[0]].only(
            rows[match[0]].stated & product.stated
        )


PRODUCTS = Format(
    declare(
        "shopify",
        {
            "entity": "products",
            "when": "@listed",
            "merge": True,
            "fields": {
                "productId": "@listed",
                "name": "Title",
                "description": "Body (HTML)",
                "brand": "Vendor",
                "tags": {"column": "Tags", "split": ","},
                "status": {"column": ["Status", "Published"], "values": STATUS},
                "categoryCode": "@category",
            },
        },
        variants.skus(name=NAME),
        prices.base("@price", "@compareAt"),
        *stock("@stock", NAME),
        headers={
            "URL handle": "Handle",
            "Description": "Body (HTML)",
            "Body HTML": "Body (HTML)",
            "Standardized Product Type": "Product Category",
            "Standard Product Type": "Product Category",
            "Custom Product Type": "Type",
            "Published on online store": "Published",
            "SKU": "Variant SKU",
            "Barcode": "Variant Barcode",
            "Barcodes": "Variant Barcode",
            "Variant Barcodes": "Variant Barcode",
            "Price": "Variant Price",
            "Compare-at price": "Variant Compare At Price",
            "Inventory quantity": "Variant Inventory Qty",
            "Weight value (grams)": "Variant Grams",
            "Product image URL": "Image Src",
            "Variant image URL": "Variant Image",
        },
    ),
    "Shopify products",
    signs=[
        ["(url)?handle", "title|(variant)?(sku|price)|option1value|imagesrc|productimageurl"],
        ["variantsku", "variant(price|compareatprice|inventoryqty|barcode|grams)"],
        ["title", "bodyhtml|variantprice|option1name|publishedononlinestore"],
    ],
    reads=[
        *OF_VARIANT,
        *(name for pair in OPTIONS for name in pair),
        *("Handle", "Product Category", "Type", "Variant Barcode", "Variant Grams"),
        *("Image Src", "Image Position", "Image Alt Text", "Variant Image"),
    ],
    steps=[_identify, _details],
)
FORMATS = [PRODUCTS]
