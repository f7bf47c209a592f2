"""Carries out a profile's `item`: each row is something that a shop sells, with its product and stock."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.header_synonyms import KILOGRAMS, WEIGHT_UNITS
from feedmill.domains.catalog.implied_records import shortened, slug
from feedmill.domains.catalog.shops import prices, variants
from feedmill.domains.catalog.shops.item_formulas import Item
from feedmill.domains.catalog.shops.item_prices import add_prices
from feedmill.domains.catalog.shops.variants import built_in, record
from feedmill.engine.mapping.field_values import FieldValues, stacked
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.mapping.profile_registry import Layout
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.arrow import lists
from feedmill.model.arrow.cells import Column, Mask, filled, join
from feedmill.model.arrow.columns import differ, first_uses, locate, pick, text
from feedmill.model.arrow.strings import map_distinct, only, trimmed
from feedmill.model.entity import KEY, join_key


def _map_items(rows: SheetRows) -> None:
    item = Item(rows)
    kind = item["row"]
    rows.consulted.update(kind.headers, item["tiebreak"].headers)
    parent, variant, image, priced = (
        kind.matches(f"(?i)^{name}$") for name in ("product", "variant", "image", "price")
    )
    unknown = kind.stated & ~(parent | variant | image | priced)
    rows.report(kind, only(unknown, join("'", kind.text.fill_null(""), "' is no known kind of row")), "skus")
    pairs = _options(rows, item, ~parent & ~image)
    name = _single(item["name"])
    product = _by_stored_sku(rows, _product_ids(rows, item, name, ~kind.stated).only(~unknown), variant)
    # An item with several prices has a row for each. The first one stands for the item.
    repeat = priced & filled(item["sku"].text) & ~first_uses(item["sku"].text)
    sold = ~image & ~unknown & ~repeat & ~(parent & _has_variants(rows, product, variant))
    variants.set_ids(rows, product, _sku_ids(rows, item["sku"], product, sold), sold)
    variant |= rows["@choices"].stated

    describing = ~image & ~unknown & ~repeat & ~kind.matches("(?i)^variant$")
    if rows.corrected:
        # The product was described by its first row, which an error file may lack.
        describing &= ~(variant & filled(rows.file.stored("products", KEY, product.text)))
    first = describing & (first_uses(only(describing, product.text)) | ~filled(product.text))
    rows["@listed"] = product.faulted(~product.stated, "The row has no id or name").only(first)
    rows["@name"] = name
    add_prices(rows, item, rows["@sku"].otherwise(item["sku"].only(repeat)), priced)
    _stock(rows, item)
    variants.category_paths(rows, _items(item["categories"].only(describing)), ">")
    if rows.file.wants("products"):
        for part in ("description", "brand", "status"):
            rows[f"@{part}"] = _single(item[part])
        rows["@tags"] = replace(item["tags"], cells=replace(item["tags"].cells, listed=True))
        variants.barcodes(rows, _single(item["gtin"]))
        for names, values in pairs:
            variants.attribute(rows, names, values, variant)
        _attributes(rows, item, variant, first | (variant & sold))
        _weights(rows, item)
        _images(rows, item, variant, ~repeat & product.stated)


def _items(values: FieldValues, *, blanks: bool = False) -> FieldValues:
    """The items of each row's list. With `blanks`, each keeps its place."""
    split = lists.split_lists(pc.if_else(filled(values.faults), "", values.text))
    # Blank the text first, so that `take` does not copy a whole list for each of its items.
    owners = values.unlisted().holding(pa.nulls(len(values.at), pa.string()))
    items = owners.take(np.asarray(pc.list_parent_indices(split))).holding(trimmed(split.flatten()))
    return items if blanks else items.filter(items.stated)


def _single(values: FieldValues) -> FieldValues:
    """Of a repeated element, such as a name in several languages, the first."""
    return values.unlisted().first(_items(values)) if values.cells.listed else values


def _options(rows: SheetRows, item: Item, where: Mask) -> list[tuple[FieldValues, FieldValues]]:
    pairs = [
        (item[f"optionName.{label}"].otherwise(rows.fixed(label)), _single(item[f"option.{label}"]))
        for label in item.labels("option")
    ]
    sides = [_items(item[part], blanks=True) for part in ("optionNames", "optionValues")]
    for place in range(int(sides[1].places().max(initial=-1)) + 1):
        names, values = (
            rows.nothing.using(each).first(each.filter(each.places() == place)) for each in sides
        )
        pairs.append((names, values))
    for names, values in pairs:
        rows.consulted.update(names.headers, values.headers)
    pairs = [(names, values.only(where)) for names, values in pairs]
    variants.options(rows, pairs)
    return pairs


def _repeated(keys: Column) -> Mask:
    return locate(keys, keys.filter(~first_uses(keys)).drop_null()) >= 0


def _product_ids(rows: SheetRows, item: Item, name: FieldValues, whole: Mask) -> FieldValues:
    named = name.unlisted().holding(shortened(slug(name.text)))
    product = item["product"].otherwise(named).otherwise(item["sku"])
    if not item["tiebreak"].stated.any():
        return product
    apart = shortened(join(product.text, "~", item["tiebreak"].text))
    alike = _repeated(only(whole & ~rows["@choices"].stated, product.text))
    alike |= filled(rows.file.stored("products", KEY, apart))
    return product.holding(pc.if_else(alike & filled(apart), apart, product.text))


def _by_stored_sku(rows: SheetRows, product: FieldValues, variant: Mask) -> FieldValues:
    """A file of variants alone may name their product by its SKU, as PrestaShop's can."""
    if not variant.all():
        return product
    named = rows.file.stored("products", KEY, product.text)
    owner = rows.file.stored("skus", "productId", product.text)
    return product.holding(pc.coalesce(named, owner, product.text))


def _has_variants(rows: SheetRows, product: FieldValues, variant: Mask) -> Mask:
    owners = product.text.filter(variant)
    if rows.corrected:
        found = rows.file.find("skus", ["productId", "options"], "productId", product.text.drop_null())
        owners = pa.concat_arrays([owners, found["productId"].filter(filled(found["options"]))])
    return locate(product.text, owners) >= 0


def _sku_ids(rows: SheetRows, sku: FieldValues, product: FieldValues, sold: Mask) -> FieldValues:
    """Variants that share a SKU get ids as if they had none."""
    sku = variants.without_apostrophe(sku).only(sold)
    variant = join_key([product.text, rows["@choices"].text.fill_null("")])
    clash = differ(variant, pick(variant, locate(sku.text, sku.text))) & filled(sku.text)
    shared = locate(sku.text, sku.text.filter(clash)) >= 0
    if rows.corrected:
        # An error file may have only one of the rows that share it.
        found = rows.file.find("productAttributes", ["value"], "attributeCode", pa.array(["shared_sku"]))
        shared |= locate(sku.text, found["value"]) >= 0
    rows.warn(
        shared, "Variants that share a SKU got ids of their own, and keep it as the attribute 'shared_sku'"
    )
    own, rows["@shared"] = sku.only(~shared), sku.only(shared)
    return own.otherwise(variants.generated_ids(rows, product, own, sold))


def _stock(rows: SheetRows, item: Item) -> None:
    if not rows.file.wants("inventoryPositions"):
        return
    sku = rows["@item"]
    quantities = [(rows.nothing, item["quantity"])]
    quantities += [(rows.fixed(name), item[f"quantity.{name}"]) for name in item.labels("quantity")]
    for place, quantity in quantities:
        counted = quantity.stated & sku.stated
        rows.lack("inventoryPositions", {"skuId": sku.only(~counted)})
        place = rows.parameter("locationCode", place.filter(counted))
        rows.add("locations", {"locationCode": place, "name": place}, implied=True, announced=True)
        position = {"skuId": sku.filter(counted), "locationCode": place, "onHand": quantity.filter(counted)}
        rows.add("inventoryPositions", position)


def _attributes(rows: SheetRows, item: Item, variant: Mask, where: Mask) -> None:
    variants.attribute(rows, "shared_sku", rows["@shared"], rows.all)
    for label in item.labels("attr"):
        names = item[f"attrName.{label}"].otherwise(rows.fixed(label))
        variants.attribute(rows, names, item[f"attr.{label}"].unlisted().only(where), variant)
    for part in ("attributeValues", *(f"attributeValues.{each}" for each in item.labels("attributeValues"))):
        _listed_attributes(rows, item, item[part].only(where), variant)


def _listed_attributes(rows: SheetRows, item: Item, listed: FieldValues, variant: Mask) -> None:
    """Values, names and units are lists side by side. A name that comes again adds a value."""
    values = _items(listed, blanks=True)
    if not len(values.at):
        return
    names, units = (_beside(values, item[part]) for part in ("attributeNames", "attributeUnits"))
    written = pc.coalesce(join(values.text, " ", units.text), values.text)
    keys = only(filled(written), join_key([text(values.at), slug(names.text, "_")]))
    kept = np.flatnonzero(filled(keys) & first_uses(join_key([keys, written])))
    table = pa.table({"key": keys.take(kept), "at": kept, "value": written.take(kept)})
    groups = table.group_by("key", use_threads=False).aggregate([("at", "min"), ("value", "list")])
    at = groups["at_min"].to_numpy()
    gathered = values.take(at).holding(pc.binary_join(groups["value_list"].combine_chunks(), "|"), units)
    variants.attribute(rows, names.take(at), gathered, variant)


def _beside(items: FieldValues, column: FieldValues) -> FieldValues:
    """For each of the items, the one at the same place in the column's list. A lone value serves them all."""
    others = _items(column, blanks=True)
    lone = ~lists.has_several(column.text)[items.at]
    width = len(items.at) + len(others.at)
    wanted = items.at * width + np.where(lone, 0, items.places())
    found = pick(others.text, locate(pa.array(wanted), pa.array(others.at * width + others.places())))
    return column.unlisted().holding(pa.nulls(len(column.at), pa.string())).take(items.at).holding(found)


def _weights(rows: SheetRows, item: Item) -> None:
    """A weight with no known unit is kept as an attribute."""
    weight, unit = item["weight"].only(rows["@sku"].stated), item["weightUnit"]
    factors = map_distinct(pc.utf8_lower(unit.text), (KILOGRAMS | WEIGHT_UNITS).get)
    rows["@kilograms"] = weight.only(filled(factors)).scaled(factors, rows.conventions).using(unit)
    written = weight.holding(pc.coalesce(join(weight.text, " ", unit.text), weight.text))
    variants.attribute(rows, "weight", written.only(~filled(factors)), rows.all)


def _images(rows: SheetRows, item: Item, variant: Mask, where: Mask) -> None:
    columns = [item["images"], *(item[f"images.{label}"] for label in item.labels("images"))]
    urls = stacked([_items(each.only(where)) for each in columns])
    urls = urls.take(np.argsort(urls.at, kind="stable"))
    root = item["imageRoot"].take(urls.at)
    rooted = pc.coalesce(join(root.replacing("/+$", "").text, "/", urls.replacing("^/", "").text), urls.text)
    urls = urls.holding(pc.if_else(urls.matches(r"^(\w+:)?//"), urls.text, rooted), root)
    product = rows["@product"].take(urls.at).text
    whole = rows["@listed"].stated & (locate(rows["@product"].text, product) >= 0)
    variants.images(rows, (urls, variant), whole=whole, position=[variants.image_numbers(rows, urls)])


ITEMS = built_in(
    "item",
    "",
    record(
        "products",
        "@listed",
        productId="@listed",
        name="@name",
        status={"column": "@status", "default": "ACTIVE"},
        description="@description",
        brand="@brand",
        tags="@tags",
        categoryCode="@category",
    ),
    variants.skus(name="@name", status="@status"),
    *prices.WITH_SALES,
    record("skus", "@item", skuId="@item", name="@name") | {"feeds": "inventory"},
    steps=[_map_items],
)


def _load(folder: Path) -> list[Layout]:
    """The built-in profiles that are only data. Each file has the body of a saved profile."""
    layouts: dict[str, Layout] = {}
    extending = []
    for path in sorted(folder.glob("*.toml"), key=lambda each: each.stem):
        body = tomllib.loads(path.read_text(encoding="utf-8"))
        title = body.pop("name")
        profile = Profile.model_validate(body | {"profileId": path.stem})
        if profile.extends:
            extending.append(path.stem)
            profile = profile.on_top_of(layouts[profile.extends].profile).model_copy(update={"extends": None})
        elif profile.item:
            profile = profile.on_top_of(ITEMS.profile)
        layout = replace(ITEMS, profile=profile) if profile.item else Layout(profile, feed="catalog")
        layouts[path.stem] = replace(layout, title=title)
    # One that extends another is the more particular, so it is tried first. Others keep their names' order.
    return sorted(layouts.values(), key=lambda each: each.profile.profile_id not in extending)


LAYOUTS = _load(Path(__file__).with_name("profiles"))
