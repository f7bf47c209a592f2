"""WooCommerce's ID, by which a later file may name a product or variation in place of its SKU."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.shops import variants
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.arrow.cells import filled, join, mask
from feedmill.model.arrow.columns import differ, locate, pick
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY


def known_by_id(rows: SheetRows, sku: FieldValues) -> FieldValues:
    """For a row with an ID and no SKU, the id under which an earlier file brought its record."""
    if not (ids := rows["@id"].only(~sku.stated)).stated.any():
        return rows.nothing
    key, product, name = stored_by_id(rows, ids, sku)
    # A complete row whose name and parent both differ from the stored record is from another shop.
    whole = sku.said & rows["Type"].stated & rows["Name"].stated
    parent = variants.without_apostrophe(rows["Parent"]).text
    number = join("id:", rows.file.stored("products", "shopId", product.text))
    alike = mask(pc.equal(name.text, rows["Name"].text))
    alike |= mask(pc.equal(parent, product.text)) | mask(pc.equal(parent, number))
    rows.warn(
        ids.stated & ~sku.said & ~key.stated & ~rows["Type"].stated,
        "The file has no SKUs, and the catalog lacks these IDs, so they are named like id:100",
    )
    return key.only(key.stated & (~whole | (alike & filled(key.text))))


def stored_by_id(
    rows: SheetRows, ids: FieldValues, listed: FieldValues
) -> tuple[FieldValues, FieldValues, FieldValues]:
    """The key, product and name of the stored record with each ID.

    A record whose SKU the file has `listed` is in a row of its own, and may have a new ID there.
    """
    file = rows.file
    if not ids.stated.any():
        return rows.nothing, rows.nothing, rows.nothing
    skus = file.find("skus", ["shopId", "productId", "name"], "shopId", ids.text)
    products = file.find("products", ["shopId", "name"], "shopId", ids.text)
    products["productId"] = products[KEY]
    found = {name: pa.concat_arrays([skus[name], products[name]]) for name in skus}
    numbers = only(locate(found[KEY], listed.text) < 0, found["shopId"])

    at = locate(ids.text, numbers)
    key, product, name = (rows.fixed(pick(found[each], at)) for each in (KEY, "productId", "name"))
    # A record that was renamed, or that came from another shop, leaves two with one ID.
    others = differ(found[KEY], pick(found[KEY], locate(numbers, numbers)))
    other = pick(found[KEY], locate(ids.text, only(others, numbers)))
    why = join("ID ", ids.text, " was imported as both '", key.text, "' and '", other, "'. Give the SKU")
    key = key.holding(pc.if_else(filled(other), None, key.text)).faulted(filled(other), why)
    return replace(key, label=ids.label), product, name
