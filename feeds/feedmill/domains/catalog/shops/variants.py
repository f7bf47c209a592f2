"""What all shop formats share: products with variants, their images, barcodes and categories.

Steps work out these columns for the record rules: `@product` (every row's product), `@listed` (the same, in
rows that describe the product), `@sku` (rows that are a sellable SKU) and `@item` (those, and rows of stock).
"""

import html
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog import implied_records
from feedmill.domains.catalog.implied_records import shortened
from feedmill.domains.catalog.shops.amounts import require_amounts
from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.field_values import FieldValues, filtered, places_in_groups, stacked
from feedmill.engine.mapping.mapped_file import RecordSet
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.mapping.profile_registry import Layout
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import parse_cells
from feedmill.model.arrow.cells import Column, Mask, blank, filled, join, mask
from feedmill.model.arrow.columns import differ, first_uses, locate, pick, text
from feedmill.model.arrow.strings import map_where, only
from feedmill.model.entity import KEY, SEPARATOR, join_key
from feedmill.model.types import Gtin, TextList

# The product's attribute that lists other ids by which later files may name it.
ALIASES = "aliases"
ENTITY = r"&#?\w{1,32};"


def built_in(name: str, title: str, *records: dict[str, Any], feed: str = "catalog", **more: Any) -> Layout:
    """A shop's format. `more` are the profile's `headers`, and fields of Layout."""
    profile = {"profileId": name, "records": records, "headers": more.pop("headers", {})}
    return Layout(Profile.model_validate(profile), title, verify=require_amounts, feed=feed, **more)


def record(entity: str, when: str | list[str], /, **fields: object) -> dict[str, Any]:
    """A record rule. With an empty `when`, the mapper works out which rows hold the record."""
    return {"entity": entity, "when": when, "fields": fields}


def skus(**fields: object) -> dict[str, Any]:
    gtin, weight = ({"column": name, "lenient": True} for name in ("@gtin", "@kilograms"))
    own = {"skuId": "@sku", "productId": "@product", "options": "@options", "gtin": gtin, "weight": weight}
    return record("skus", "@sku", **own, **fields) | {"feeds": "catalog"}


def stock(
    quantity: str,
    name: object,
    location: str = "@location",
    sku: dict[str, object] | None = None,
    **more: object,
) -> list[dict[str, Any]]:
    """What the inventory feed takes from a shop's file.

    `sku` has further fields of a SKU, and `more` those of a position.
    """
    place = {"column": location, "parameter": "locationCode"}
    return [
        record("skus", "@item", skuId="@item", name=name, **sku or {}) | {"feeds": "inventory"},
        record("locations", quantity, locationCode=place, name=place) | {"implied": True},
        record("inventoryPositions", quantity, skuId="@item", locationCode=place, onHand=quantity, **more),
    ]


def decode_entities(text: str) -> str:
    """Such as `&amp;`. The semicolon is required, so that the `&copy` of `R&copy=1` stays."""
    return re.sub(ENTITY, lambda entity: html.unescape(entity[0]), text)


def unescape_html(values: FieldValues) -> FieldValues:
    return values.holding(map_where(values.text, values.matches(ENTITY), decode_entities))


def without_apostrophe(ids: FieldValues) -> FieldValues:
    return ids.replacing("^'", "")


def joined(parts: list[Column], mark: str, size: int) -> Column:
    """The filled parts side by side; null where there is none."""
    whole = blank(size)
    for part in parts:
        whole = pc.coalesce(join(whole, mark, part), whole, part)
    return whole


def image_numbers(rows: SheetRows, urls: FieldValues) -> FieldValues:
    """Numbers each product's distinct images in the order of the file."""
    product = rows["@product"].take(urls.at).text
    new = urls.stated & first_uses(join_key([product, urls.text]))
    numbers = text(places_in_groups(only(new, product)) + 1)
    return urls.holding(numbers, canonical=True).only(new & (not rows.corrected))


def options(rows: SheetRows, pairs: list[tuple[FieldValues, FieldValues]]) -> None:
    """`@options` as `Size=M|Color=Red`, and `@choices` as `M:Red`."""
    size, sources = len(rows.nothing.at), [each for pair in pairs for each in pair]
    written = [pc.coalesce(join(name.text, "=", value.text), value.text) for name, value in pairs]
    rows["@options"] = rows.fixed(joined(written, "|", size), *sources)
    rows["@choices"] = rows.fixed(joined([value.text for _, value in pairs], ":", size))


def made_up_ids(rows: SheetRows, product: FieldValues) -> FieldValues:
    """Such as `tee:M:Red`. The options' names are left out, since only a product's first row has them."""
    choices = rows["@choices"].replacing(r"\p{Cc}+", " ").text
    return rows.fixed(shortened(pc.coalesce(join(product.text, ":", choices), product.text)))


def generated_ids(rows: SheetRows, product: FieldValues, sku: FieldValues, where: Mask) -> FieldValues:
    """An id for a variant without a SKU: that of the stored one with its options, or else a made-up one."""
    ids = made_up_ids(rows, product)
    if (where := where & ~sku.stated).any():
        found = rows.file.find("skus", ["productId", "options"], "productId", product.text.filter(where))
        free = pc.if_else(locate(found[KEY], sku.text) < 0, found["productId"], None)
        theirs = join_key([free, found["options"].fill_null("")])
        ours = join_key([product.text, rows["@options"].text.fill_null("")])
        stored = rows.fixed(pick(found[KEY], locate(ours, theirs)))
        vague = ~stored.stated & (locate(product.text, free) >= 0) & (not rows["@options"].headers)
        ids = stored.otherwise(ids).faulted(vague, "The product has variants. Give this one's SKU or options")
    return ids.only(where)


def set_ids(
    rows: SheetRows, product: FieldValues, sku: FieldValues, sold: Mask, quantity: str | None = None
) -> None:
    """Set `@product`, `@sku` in the rows that are `sold`, and `@item` in those and any that hold stock."""
    file, held = rows.file, sold | (rows[quantity].stated if quantity else False)
    lost = held & ~product.stated & (~sku.stated | file.wants("products"))
    sku = sku.faulted(lost, f"The row names no product in {product.label}, and no stored SKU").only(held)
    # Shops let two variants share a SKU. The second one's price and stock must not land on the first.
    first = locate(sku.text, sku.text)
    clash = differ(product.text, pick(product.text, first))
    clash |= differ(rows["@choices"].text, pick(rows["@choices"].text, first))
    clash &= first >= 0
    if clash.any() and (file.wants("skus") or file.wants("prices") or file.wants("inventoryPositions")):
        where = text(rows.sheet.rows[first])
        why = join("SKU '", sku.text, "' is already in row ", where, " for another variant (duplicate key). ")
        rows.report(
            sku, pc.if_else(clash, join(why, "Give each variant its own SKU"), None), "skus", first=first
        )
    rows["@product"], rows["@item"], rows["@sku"] = product, sku.only(~clash), sku.only(sold & ~clash)
    if quantity:
        rows["@stock"] = rows[quantity].only(~clash)


def of_sku(rows: SheetRows, *columns: FieldValues) -> list[FieldValues]:
    return [each.only(rows["@sku"].stated) for each in columns]


def attribute(rows: SheetRows, names: FieldValues | str, values: FieldValues, variant: Mask) -> None:
    """Values of their row's SKU where that is a `variant`, and elsewhere of its product."""
    product, sku, own = rows["@product"].take(values.at), rows["@sku"].take(values.at), variant[values.at]
    implied_records.attributes(
        rows, "skus", {"productId": product, "skuId": sku}, names, values.only(own & sku.stated)
    )
    implied_records.attributes(rows, "products", {"productId": product}, names, values.only(~own))


def barcodes(rows: SheetRows, written: FieldValues) -> None:
    """Set `@gtin`. Another kind of barcode becomes an attribute, and one like `4.0E+12` is an error."""
    if not rows.file.wants("products"):
        return
    written = without_apostrophe(written).only(rows["@sku"].stated)
    first = written.replacing(r"^[A-Za-z]+:\s*|\s*;.*", "")
    problems = parse_cells(Gtin(), first.cells, rows.conventions).problems
    other = filled(first.text) & ~first.matches(r"^\d([.,]\d+)?[eE]\+\d+$") & ~filled(first.faults)
    other &= False if problems is None else filled(problems)
    rows["@gtin"] = first.only(~other)
    attribute(rows, "barcode", written.only(other | written.matches(";")), rows.all)
    rows.warn(other, f"{written.label}: values that are no valid GTIN were kept as the attribute 'barcode'")


def images(
    rows: SheetRows,
    *parts: tuple[FieldValues, Mask | None],
    whole: Mask | None = None,
    **details: list[FieldValues],
) -> None:
    """One media record for each product and address. It names a SKU if it shows that one alone.

    Each part is a column of URLs and the rows where they show that row's SKU (None if it cannot tell).
    Each of the `details` has a column for each part. `whole` are the rows whose product has no images but
    those in the file. By default: products' own rows, if the file has every column of a gallery.
    """
    if not rows.file.wants("media"):
        return
    urls = stacked([each for each, _ in parts])
    product, skus = rows["@product"].take(urls.at), rows["@sku"].take(urls.at)
    own = np.concatenate([(~rows.all if where is None else where)[each.at] for each, where in parts])
    claims = np.concatenate([np.full(len(each.at), where is not None) for each, where in parts])
    keys = only(urls.given, join_key([product.text, urls.text]))
    own_skus = only(own, skus.text)
    shown = pick(own_skus, locate(keys, only(claims, keys)))
    unlinked = locate(keys, keys.filter(claims & differ(own_skus, shown))) >= 0
    if rows.file.syncing and rows["@sku"].stated.any() and not rows.corrected:
        # Unlink images from SKUs that the file no longer lists, so that sync can delete those.
        linked = rows.file.stored("media", "skuId", only(~filled(shown), keys))
        unlinked |= filled(linked) & (locate(linked, rows["@sku"].text) < 0)
    link = urls.only(~urls.given).holding(pc.if_else(unlinked, CLEAR, shown))
    fields = {"url": urls, "productId": product, "skuId": link}
    fields |= {name: stacked(columns).carried(keys) for name, columns in details.items()}
    rows.add("media", filtered(fields, urls.given & first_uses(keys)))
    rows.lack("media", {"productId": rows["@product"]})
    if whole is None:
        gallery = "position" in details and all(each.headers for each, _ in parts)
        whole = rows["@listed"].stated & np.isin(rows.nothing.at, urls.at[urls.given]) & gallery
    # A product's images may be spread over rows, so none of its rows may be missing.
    if rows.file.wants("skus") and rows.sheet.faults is None and not rows.corrected:
        _whole_list(rows, "media", whole, needs_variants=True)


def _whole_list(rows: SheetRows, name: str, where: Mask, *, needs_variants: bool = False) -> None:
    """The products in these rows have no records of this entity but those in the file."""
    file, products, entity = rows.file, rows["@product"], rows.file.entity(name)
    if not entity or not file.wants(name) or not (where := where & filled(products.text)).any():
        return
    if needs_variants and not file.syncing:
        stored = file.find("skus", ["productId"], "productId", products.text.filter(where))
        absent = stored["productId"].filter(locate(stored[KEY], rows["@sku"].text) < 0)
        where &= locate(products.text, absent) < 0
    file.whole_lists.append(RecordSet(entity, rows.index, {"productId": products.filter(where)}))


def categories(rows: SheetRows, codes: FieldValues) -> None:
    """Put products in these categories. `@category` is the first that a row lists."""
    rows["@category"] = rows.nothing.using(codes).first(codes)
    codes = codes.filter(codes.given)
    product = rows["@product"].take(codes.at)
    once = first_uses(join_key([product.text, codes.text])) & product.stated
    rows.add("categoryAssociations", {"productId": product.filter(once), "categoryCode": codes.filter(once)})
    rows.lack("categoryAssociations", {"productId": rows["@product"]})
    # A variant's row adds to its product's categories. Only the product's own row gives them all.
    listing = np.isin(rows.nothing.at, codes.at)
    _whole_list(rows, "categoryAssociations", listing & rows["@listed"].stated)


def category_paths(rows: SheetRows, paths: FieldValues, mark: str) -> None:
    categories(rows, implied_records.categories(rows, paths, mark))


def aliases(rows: SheetRows) -> dict[str, str]:
    """The stored products by their other ids, in lower case, and those of this file."""
    found = rows.file.find("productAttributes", ["productId", "value"], "attributeCode", pa.array([ALIASES]))
    ours = mask(pc.match_substring(found[KEY], f"{SEPARATOR}{ALIASES}{SEPARATOR}"))
    lists = TextList().items(pc.utf8_lower(found["value"].filter(ours)))
    owners = found["productId"].filter(ours).take(pc.list_parent_indices(lists))
    return dict(zip(lists.flatten().to_pylist(), owners.to_pylist(), strict=True)) | rows.file.aliases
