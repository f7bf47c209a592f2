"""Akeneo's flat files: categories, attributes and their options, product models and products."""

import re
from dataclasses import replace
from functools import partial

import pyarrow.compute as pc

from feedmill.domains.catalog import implied_records
from feedmill.domains.catalog.header_synonyms import KILOGRAMS
from feedmill.domains.catalog.shops import akeneo_models, variants
from feedmill.domains.catalog.shops.variants import built_in, record
from feedmill.engine.mapping.field_values import FieldValues, filtered
from feedmill.engine.mapping.mapped_file import Fields
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import MISSING
from feedmill.model.arrow.cells import Mask, filled
from feedmill.model.arrow.columns import differ, first_uses
from feedmill.model.arrow.strings import map_distinct
from feedmill.model.entity import KEY
from feedmill.model.fields.currencies import currencies_of
from feedmill.model.types import TextList, locale_tag

TYPES = {
    "TEXT": "identifier text textarea image file table product_link",
    "NUMBER": "number metric price_collection",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "SELECT": "simpleselect",
    "MULTISELECT": "multiselect asset_collection",
}
TYPE_OF = {f"pim_catalog_{name}": kind for kind, names in TYPES.items() for name in names.split()} | {
    "pim_reference_data_simpleselect": "SELECT",
    "pim_reference_data_multiselect": "MULTISELECT",
    "pim_assets_collection": "MULTISELECT",
    "akeneo_reference_entity": "SELECT",
    "akeneo_reference_entity_collection": "MULTISELECT",
}
UNITS = {"kilogram": "kg", "gram": "g", "milligram": "mg", "pound": "lb", "ounce": "oz"}
STATUS = {"column": "enabled", "values": {"true": "ACTIVE", "false": "INACTIVE"}}
LOCALE = r"[a-z]{2,3}(?:_[A-Z][a-z]{3})?_[A-Z]{2}"
NOT_VALUES = (
    r"sku|uuid|code|parent|enabled|categories|groups|created|updated|"
    r".*-(groups|products|product_models|product_uuids)(-quantity)?"
)
DETAILS = {"description": "@description", "brand": "brand", "categoryCode": "@category"}
JOINT_PRICE = r"\d\s*(?P<currency>[A-Z]{3})$"
IMAGE = r"(?i)\.(jpe?g|png|gif|webp|avif|svg|tiff?)(\?.*)?$"


def _translated(rows: SheetRows, code: str, field: str, *entities: str) -> tuple[FieldValues, Fields]:
    """The text in the job's locale, else English, else the first. Translations go to `rows.found`.

    The `ecommerce` channel is preferred. Also returns the unused values, by lower-case column name.
    """
    matches = rows.named(rf"{code}(?:-({LOCALE}))?(?:-(\w+))?")
    by_locale: dict[str, FieldValues] = {}
    rest = {}
    for match in sorted(matches, key=lambda match: match[2] not in (None, "ecommerce")):
        locale, values = locale_tag(match[1] or "") or "", rows[match[0]]
        chosen = by_locale.get(locale, rows.nothing)
        rest[match[0].lower()], by_locale[locale] = values.only(chosen.stated), chosen.otherwise(values)
    asked = rows.conventions.locale or "en-US"
    wishes = ["", asked, f"{asked.partition('-')[0]}(-.*)?", "en-US", "en(-.*)?", ".*"]
    best = replace(rows.nothing, label=code)
    for locale in dict.fromkeys(each for wish in wishes for each in by_locale if re.fullmatch(wish, each)):
        best = best.otherwise(by_locale[locale])
        for entity in entities if locale else ():
            rows.found[entity][f"{field}.{locale}"] = by_locale[locale]
    return best, rest


def _labels(entity: str, rows: SheetRows) -> None:
    rows["@label"], _ = _translated(rows, "label", "name", entity)


def _options(rows: SheetRows) -> None:
    """An attribute's options are one field, so its first row adds all of the file's to those stored."""
    attribute = rows["attribute"].faulted(~rows["attribute"].stated, MISSING)
    stored = TextList().items(rows.file.stored("attributes", "options", attribute.text)).to_pylist()
    listed: dict[str, list[str]] = {}
    names, codes = attribute.text.to_pylist(), rows["code"].text.to_pylist()
    for name, code, before in zip(names, codes, stored, strict=True):
        listed.setdefault(name, before or []).append(code or "")
    rows["@attribute"] = attribute.only(first_uses(attribute.text))
    options = map_distinct(attribute.text, lambda name: "|".join(listed[name]) + "|")
    rows["@options"] = rows["code"].holding(options)


def _models(rows: SheetRows) -> None:
    akeneo_models.identify(rows)
    _values(rows, ~rows.all, ~rows["parent"].stated)


def _products(rows: SheetRows) -> None:
    file, sku = rows.file, variants.without_apostrophe(rows["sku"]).otherwise(rows["uuid"])
    parent = rows["parent"].holding(akeneo_models.roots(rows, rows["parent"].text))
    stored = file.stored("skus", "productId", pc.if_else(parent.stated, None, sku.text))
    product = parent.otherwise(rows.fixed(stored)).otherwise(sku)
    variant = product.stated & differ(product.text, sku.text) | parent.stated
    variants.set_ids(rows, product, sku, rows.all)
    rows["@listed"] = sku.only(~variant)
    # Once models have been imported, an unknown parent is an error. Until then, variants create it.
    modelled = file.aliases or "familyvariant" in implied_records.attribute_codes(file)
    exists = filled(file.stored("products", KEY, product.text))
    rows["@parent"] = product.only(variant & (exists | (not modelled)))
    if not modelled and file.wants("products"):
        rows.warn(
            variant & ~exists, "Variants stand in for their models, until the product models are imported"
        )
    _values(rows, variant, rows.all)
    # A product file need not repeat what the file of models gave, so `sync` must not take that away.
    file.shared |= dict.fromkeys(("media", "categoryAssociations"), product.text.filter(variant))


def _values(rows: SheetRows, variant: Mask, taken: Mask) -> None:
    """Every other column is an attribute, with perhaps a locale, a channel, and a currency or unit."""
    codes = rows["categories"].items(",")
    rows.add("categories", {"categoryCode": codes, "name": codes}, implied=True, announced=True)
    variants.categories(rows, codes)
    rows["@name"], left = _translated(rows, "name", "name", "products", "skus")
    rows["@description"], rest = _translated(rows, "description", "description", "products")
    left |= rest
    rows["@label"] = rows.nothing.otherwise(_translated(rows, r"(?:label|title|\w+_name)", "name")[0])
    sold, urls = rows["@sku"].stated, []
    variants.barcodes(rows, rows.any_of("ean", "gtin", "upc"))
    # A measure is two columns, or one such as `500 GRAM`.
    joint = rows["weight"].only(rows["weight"].matches(r"^\S+ [A-Z]+$"))
    weights = joint.replacing(" .*", "").otherwise(rows["weight"])
    units = rows["weight-unit"].otherwise(joint.replacing(".* ", ""))
    units = units.mapped({name: KILOGRAMS[unit] for name, unit in UNITS.items()})
    weighed = sold & units.matches(r"^[\d.]+$")
    rows["@kilograms"] = weights.only(weighed).scaled(units.only(weighed).text, rows.conventions).using(units)
    left |= {name: rows[name].only(~weighed & rows[name].stated) for name in ("weight", "weight-unit")}
    left |= {name: rows[name].only(~sold) for name in ("ean", "gtin", "upc")} | {"brand": rows.nothing}

    for match in rows.named(rf"(?!(?:{NOT_VALUES})$).+"):
        values = left.get(match[0].lower(), rows[match[0]]).only(taken)
        price = re.fullmatch(r"price(?:(?:-(.+))?[-_]([A-Z]{3}))?", match[0], re.I)
        if not price or (price[2] and currencies_of(price[2]) != [price[2].upper()]):
            # A channel's prices, if the cells name their currencies.
            price = re.fullmatch(r"price-(.+)()", match[0], re.I)
            price = price if price and values.matches(r"\d\s*[A-Z]{3}\b").any() else None
        if price and sold.any():
            _add_prices(rows, values, price[2], price[1])
        elif not rows.file.wants("products") or not (values.stated.any() or rows.file.blank_clears):
            continue
        elif values.stated.any() and values.matches(IMAGE).sum() == values.stated.sum():
            urls.append((values, variant))
        else:
            locale = re.search(rf"-({LOCALE})(?=-|$)", match[0], re.I)
            known = locale and locale_tag(locale[1])
            name = f"{match[0].replace(locale[0], '')}.{known}" if locale and known else match[0]
            variants.attribute(rows, name, values, variant)
    if urls:
        variants.images(rows, *urls)
    if not sold.any() and rows.named("price-.*"):
        rows.file.warnings.append(
            "A price needs a SKU, so the prices of models were kept as attribute values"
        )


def _add_prices(rows: SheetRows, amounts: FieldValues, currency: str | None, channel: str | None) -> None:
    if not rows.file.wants("prices"):
        return
    key = {"skuId": rows["@sku"]} | ({"priceListId": rows.fixed(channel)} if channel else {})
    named = currency or rows.given("currency")
    lacking = key | ({"currency": rows.fixed(named)} if named else {})
    rows.lack("prices", filtered(lacking, ~amounts.stated))
    amounts = amounts.filter(amounts.stated & rows["@sku"].stated)
    if currency:
        currencies = rows.nothing.take(amounts.at).holding(currency)
    else:
        # Such a column may hold all of a SKU's prices, as `12,50 EUR, 14 USD`. A bare code has no price.
        amounts = amounts.replacing(r"([A-Za-z]{3})\s*[,;]", r"\1;").items(";")
        amounts = amounts.filter(~amounts.matches("^[A-Z]{3}$"))
        codes = pc.struct_field(pc.extract_regex(amounts.text, JOINT_PRICE), [0])
        currencies = rows.parameter("currency", amounts.only(filled(codes)).holding(codes))
    fields = {name: each.take(amounts.at) for name, each in key.items()}
    rows.add("prices", fields | {"amount": amounts, "currency": currencies})


def _product(code: str, status: object) -> dict[str, object]:
    name = {"column": "@name", "defaultColumn": ["@label", code]}
    return record("products", "@listed", productId="@listed", name=name, **DETAILS, status=status)


NAMED = {"column": "@label", "defaultColumn": "code"}
LABEL = "label[a-z]{4,9}"
CATEGORIES = built_in(
    "akeneo-categories",
    "Akeneo categories",
    record("categories", [], categoryCode="code", name=NAMED, parentCode="parent"),
    signs=[["code", "parent", LABEL]],
    steps=[partial(_labels, "categories")],
    feed="categories",
)
ATTRIBUTES = built_in(
    "akeneo-attributes",
    "Akeneo attributes",
    record("attributes", [], attributeCode="code", name=NAMED, type={"column": "type", "values": TYPE_OF}),
    signs=[["code", "type", f"localizable|scopable|group|{LABEL}"]],
    steps=[partial(_labels, "attributes")],
    partial=True,
)
OPTIONS = built_in(
    "akeneo-attribute-options",
    "Akeneo attribute options",
    record(
        "attributes",
        "@attribute",
        attributeCode="@attribute",
        options="@options",
        name={"defaultColumn": "attribute"},
        type={"default": "SELECT"},
    ),
    signs=[["code", "attribute", f"sortorder|{LABEL}"]],
    reads=["code"],
    steps=[_options],
    partial=True,
)
MODELS = built_in(
    "akeneo-product-models",
    "Akeneo product models",
    _product("code", status={"default": "ACTIVE"}),
    record("products", "@parent", productId="@parent") | {"implied": True},
    signs=[["code", "familyvariant"]],
    reads=["family_variant", "parent", "categories"],
    steps=[_models],
    partial=True,
)
PRODUCTS = built_in(
    "akeneo-products",
    "Akeneo products",
    _product("@sku", status=STATUS),
    record(
        "products",
        "@parent",
        productId="@parent",
        name={"column": ["@name", "@label", "@parent"]},
        description="@description",
        brand="brand",
        status=STATUS,
        categoryCode="@category",
    )
    | {"implied": True},
    variants.skus(name="@name", status=STATUS),
    record("skus", "@sku", skuId="@sku", name="@name") | {"feeds": "inventory"},
    signs=[
        ["sku|uuid", "family"],
        ["sku|uuid", "enabled", "categories|groups"],
        ["sku", "(name|description)[a-z]{2}(us|gb|de|fr|es|it|nl)\\w*|price(eur|usd|gbp|chf)"],
    ],
    # Any other column would become an attribute, so a file with headers such as `Retail price` is not taken.
    header=r"[\w-]*",
    reads=["sku", "uuid", "family", "parent", "categories"],
    steps=[_products],
)
LAYOUTS = [MODELS, CATEGORIES, ATTRIBUTES, OPTIONS, PRODUCTS]
