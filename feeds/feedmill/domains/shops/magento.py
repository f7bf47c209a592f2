"""Magento's files of products, of tier prices (advanced pricing) and of stock sources."""

import html
import re
from dataclasses import replace

import iso4217
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.shops import prices, variants
from feedmill.domains.shops.variants import ALIASES, declare, stock
from feedmill.engine.headers import fold
from feedmill.engine.mapping import implied
from feedmill.engine.mapping.catalogue import Format
from feedmill.engine.mapping.rows import Rows
from feedmill.engine.mapping.values import Values
from feedmill.engine.parse import MISSING
from feedmill.model.cells import Column, Mask, filled, join, mask
from feedmill.model.columns import differ, firsts, locate, pick, text
from feedmill.model.entity import KEY
from feedmill.model.strings import each_distinct, only, rewritten
from feedmill.model.types import locale_tag

PRICES = ["price", "special_price", "special_price_from_date", "special_price_to_date"]
IMAGES = ["base_image", "small_image", "thumbnail_image", "swatch_image"]
STATUS = {"column": "product_online", "values": {"true": "ACTIVE", "false": "INACTIVE", "2": "INACTIVE"}}
# Store views are often named after countries, and `uk` or `ca` would be read as Ukrainian or Catalan.
LANGUAGES = "cs|da|de|en|es|fi|fr|hu|it|ja|nl|pl|pt|ro|ru|zh"
ENTITY = r"&#?\w+;"
BOOKKEEPING = "^(has_options|required_options|quantity_and_stock_status)$"


def _part(values: Values, pattern: str) -> Values:
    return values.holding(pc.struct_field(pc.extract_regex(values.text, pattern), [0])).replacing(
        r"^\s+|\s+$", ""
    )


def _unescaped(text: str) -> str:
    """Only whole HTML entities, since `html.unescape` would also read the `&copy` in `Cut&copy`."""
    return re.sub(ENTITY, lambda entity: html.unescape(entity[0]), text)


def _store_views(rows: Rows) -> None:
    """A row for a store view gives translations, if the view's code is a locale."""
    rows["sku"] = sku = variants.unguarded(rows["sku"])
    name = rows["name"]
    rows["name"] = name.holding(rewritten(name.text, name.matches(ENTITY), _unescaped))
    view = rows["store_view_code"]
    general = ~view.stated | view.matches("^admin$")
    general |= view.matches("^default$") & (locate(sku.text, sku.text.filter(general)) < 0)
    rows["@general"] = rows.fixed("yes").only(general)
    if general.all():
        return
    translated = general.copy()
    for code in pc.unique(view.text.filter(~general)).drop_null().to_pylist():
        if (locale := locale_tag(code)) and re.fullmatch(f"{LANGUAGES}|.+-.+", locale):
            translated |= (here := mask(pc.equal(view.text, code)))
            for entity, field in (("products", "name"), ("products", "description"), ("skus", "name")):
                values = rows[field].only(here & rows[field].stated).using(view)
                rows.found[entity][f"{field}.{locale}"] = values.carried(sku.text)
    rows["@translated"] = rows.fixed("yes").only(translated)
    rows.warn(translated & ~general, "Of a store view's rows, only names and descriptions were taken")
    rows.warn(
        ~translated, "Rows of store views whose code is no locale were left out; a profile can map the codes"
    )
    for column in set(rows.names):
        if fold(column) not in ("sku", "storeviewcode", ""):
            rows[column] = rows[column].only(general)


def _identify(rows: Rows) -> None:
    """Only a configurable product's row says which rows are its variants. They may be anywhere, or stored."""
    file, sku, kind, general = rows.file, rows["sku"], rows["product_type"], rows["@general"].stated
    # A translation is a part of its SKU's general row, and stands alone only in a file without that.
    active = general | (rows["@translated"].stated & (locate(sku.text, sku.text.filter(general)) < 0))
    listed = rows["configurable_variations"].items("|")
    children = variants.unguarded(_part(listed, r"(?:^|,)\s*sku=(?P<sku>[^,]+)"))
    options = (
        listed.replacing(r"(^|,)\s*(sku|default|price|image)=[^,]*", "")
        .replacing("^,", "")
        .replacing(r",(\w+=)", r"|\1")
    )
    at = locate(sku.text, children.text)
    parent = rows.fixed(pick(sku.text.take(children.at), at), listed)
    stored = rows.fixed(file.stored("skus", "productId", pc.if_else(at < 0, sku.text, None)))
    if (strays := (at < 0) & ~stored.stated).any():
        known = variants.aliases(rows)
        stored = stored.otherwise(
            rows.fixed(
                each_distinct(pc.if_else(strays, sku.text, None), lambda name: known.get(name.lower()))
            )
        )
    product = parent.otherwise(stored).otherwise(sku)
    variant = product.stated & differ(product.text, sku.text)
    holder = kind.matches("(?i)configurable|grouped|bundle") | rows["configurable_variations"].stated
    holder |= ~stored.stated & filled(file.stored("products", KEY, pc.if_else(kind.stated, None, sku.text)))
    rows["@options"] = rows.fixed(pick(options.text, at), listed)
    sold = active & (variant | ~holder | rows["price"].stated)
    variants.settle(rows, replace(product, label=sku.label), sku, sold, "qty")
    rows["@listed"] = sku.faulted(~sku.stated, MISSING).only(active & ~variant)
    owners, once = sku.take(children.at), firsts(children.text)
    shared = children.stated & differ(owners.text, pick(owners.text, locate(children.text, children.text)))
    rows.warn(
        np.isin(rows.nothing.at, children.at[shared]), "A variant of several products belongs to the first"
    )
    if file.wants("products"):
        # A variant whose row comes in a later file could not say there whose it is.
        absent = children.stated & once & (locate(children.text, sku.text.filter(active)) < 0)
        fields = {"skuId": children, "productId": owners, "options": options}
        rows.add("skus", {name: each.filter(absent) for name, each in fields.items()})
        # The same holds for a row that is rejected, which will come again in the error file.
        rows.found["products"][f"attr.{ALIASES}"] = rows.nothing.gathered(children, "|")
    _details(rows, variant)


def _details(rows: Rows, variant: Mask) -> None:
    regular, sale, start, end = (rows[name] for name in PRICES)
    percent = rows["product_type"].matches("(?i)bundle") & sale.stated
    rows.warn(percent, "special_price of a bundle is a percentage of its parts, and was left out")
    prices.sales(rows, regular, sale.only(~percent), start, end)
    variants.categories(rows, implied.categories(rows, rows["categories"].items(","), "/"))
    if not rows.file.wants("products"):
        return
    pairs = rows["additional_attributes"].replacing(r",\s*(\w+=)", "\x1d\\1").items("\x1d")
    names, values = _part(pairs, r"^(?P<name>\w+)="), _part(pairs, r"(?s)^\w+=(?P<value>.+)")
    values = values.replacing(r'(?s)^"(.*)"$', r"\1").replacing(r'"\|"', "|")
    variants.attribute(rows, names, values.only(~names.matches(BOOKKEEPING)), variant)
    # The file does not say whether the shop weighs in pounds or kilograms.
    weight = rows["weight"].number(rows.spelling)
    variants.attribute(rows, "weight", weight.only(~filled(weight.faults)).otherwise(rows["weight"]), variant)
    for name in ("short_description", "color", "size"):
        variants.attribute(rows, name, rows[name], variant)

    def listed(pattern: str) -> Values:
        return rows.nothing.first(values.filter(names.matches(pattern)))

    rows["@brand"] = rows.any_of("brand", "manufacturer").otherwise(listed("^(brand|manufacturer)$"))
    variants.barcodes(
        rows, rows.any_of("gtin", "ean", "upc", "barcode").otherwise(listed("^(gtin|ean|upc)$"))
    )
    more = rows["additional_images"].items(",")
    urls = [*(rows[name].only(~rows[name].matches("^no_selection$")) for name in IMAGES), more]
    labels = [*(rows[f"{name}_label"] for name in IMAGES), rows.nothing.take(more.at)]
    # The base image leads the gallery. Without that column, a file does not say which one does.
    first = rows.nothing.holding("1", canonical=True).only(~variant)
    later = more.holding(text(more.places() + 2), canonical=True)
    later = later.only((~variant & rows["base_image"].said)[more.at])
    positions = [first, *(rows.nothing for _ in IMAGES[1:]), later]
    variants.images(rows, *((each, variant) for each in urls), altText=labels, position=positions)


def _tiers(rows: Rows) -> None:
    """A website and a customer group make a price list. A discount is off the stored base price."""
    rows["sku"] = sku = variants.unguarded(rows["sku"])
    site, group, amount = rows["tier_price_website"], rows["tier_price_customer_group"], rows["tier_price"]
    tiered = amount.stated | rows["tier_price_qty"].stated
    rows["@tier"] = rows.fixed("yes").only(tiered)
    rows.warn(~tiered, "Rows that hold only a SKU change nothing")
    currency = _part(site, r"\[(?P<code>[A-Za-z]{3})\]$")
    named = pc.unique(currency.text).drop_null()
    if len(named) == 1 and not rows.given("currency"):
        rows.warn(
            tiered & ~currency.stated,
            f"Prices are taken to be in {named[0]}, the one currency that the file names",
        )
        currency = currency.otherwise(rows.fixed(named[0].as_py()))
    rows["@currency"] = currency = rows.parameter(
        "currency", currency.otherwise(rows.fixed("XXX").only(~tiered))
    )
    parts = [
        site.replacing(r"(?i)^all websites|\[\w+\]$", "").text,
        group.replacing("(?i)^all groups$", "").text,
    ]
    lists = variants.joined(parts, "/", len(tiered))
    # In the default list, a tier from one piece would replace the base price.
    single = rows["tier_price_qty"].number(rows.spelling).matches("^1$") | ~rows["tier_price_qty"].stated
    rows["@priceList"] = rows.fixed(pc.coalesce(lists, pc.if_else(single, "ALL GROUPS", None)), site, group)

    kind = rows["tier_price_value_type"]
    discount = kind.matches("(?i)^(discount|percent)") & amount.stated
    amount = amount.faulted(
        kind.stated & ~discount & ~kind.matches("(?i)^fixed$"), f"{kind.label} must be Fixed or Discount"
    )
    if discount.any():
        base = prices.stored_base(rows, "amount", only(discount, sku.text), currency.text).text
        percent = amount.only(discount).number(rows.spelling)
        reduced = percent.holding(_less(base, percent.text, currency.text), canonical=True)
        why = join(
            "SKU '", sku.text, "' has no stored price to take the discount from. Import its product first"
        )
        amount = reduced.faulted(discount & ~filled(base), why).otherwise(amount)
    rows["@amount"] = amount.using(kind)


def _less(amounts: Column, percents: Column, currencies: Column) -> Column:
    exact = pa.decimal256(30, 12)
    kept = pc.subtract(pa.scalar("100").cast(exact), percents.cast(exact))
    reduced = pc.multiply(pc.multiply(amounts.cast(exact), kept), pa.scalar("0.01").cast(pa.decimal256(3, 2)))
    for code in pc.unique(currencies).drop_null().to_pylist():
        places = next((each.exponent for each in iso4217.Currency if each.code == code.upper()), None)
        rounded = pc.round(reduced, 2 if places is None else places, round_mode="half_up")
        reduced = pc.if_else(pc.equal(currencies, code), rounded, reduced)
    return reduced.cast(pa.string())


def _sources(rows: Rows) -> None:
    rows["@item"] = variants.unguarded(rows["sku"]).faulted(~rows["sku"].stated, MISSING)


PRODUCTS = Format(
    declare(
        "magento-products",
        {
            "entity": "products",
            "when": "@listed",
            "fields": {
                "productId": "@listed",
                "name": "name",
                "status": STATUS,
                "description": "description",
                "brand": "@brand",
                "categoryCode": "@category",
            },
        },
        variants.skus(name="name", status=STATUS),
        *prices.WITH_SALES,
        *stock("@stock", "name"),
    ),
    "Magento products",
    signs=[
        [
            "sku",
            "attributesetcode|storeviewcode|productwebsites|productonline|configurablevariations|specialprice",
        ]
    ],
    reads=[*PRICES, *IMAGES, "sku", "store_view_code", "product_type", "categories", "qty", "weight"],
    steps=[_store_views, _identify],
    clear="__EMPTY__VALUE__",
)
TIER_PRICES = Format(
    declare(
        "magento-tier-prices",
        {
            "entity": "prices",
            "when": "@tier",
            "fields": {
                "skuId": "sku",
                "currency": "@currency",
                "priceListId": "@priceList",
                "minQuantity": "tier_price_qty",
                "amount": "@amount",
            },
        },
    ),
    "Magento advanced pricing",
    signs=[["sku", "tierprice"]],
    reads=["tier_price", "tier_price_website", "tier_price_customer_group", "tier_price_value_type"],
    steps=[_tiers],
    partial=True,
    feed="prices",
)
STOCK_SOURCES = Format(
    declare("magento-stock-sources", *stock("quantity", "@name", "source_code")),
    "Magento stock sources",
    signs=[["sku", "sourcecode"]],
    reads=["sku"],
    steps=[_sources],
    feed="inventory",
)
FORMATS = [PRODUCTS, TIER_PRICES, STOCK_SOURCES]
