"""Akeneo's two levels of product models.

A root model is a product. A sub-model is only another name for it, by which its variants find it.
"""

from collections import defaultdict

import numpy as np
import pyarrow.compute as pc

from feedmill.domains.catalog import implied_records
from feedmill.domains.catalog.shops import variants
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.mapped_file import Fields, RecordSet
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import MISSING
from feedmill.model.arrow.cells import Column, filled
from feedmill.model.arrow.columns import Columns, differ, locate, pick, select
from feedmill.model.arrow.strings import map_distinct
from feedmill.model.entity import KEY


def roots(rows: SheetRows, codes: Column) -> Column:
    """The products that models belong to. Akeneo compares codes in any case."""
    known, distinct = variants.aliases(rows), pc.unique(codes).drop_null()
    stored = set(rows.file.stored("products", KEY, distinct).to_pylist())
    alike = {}
    if any(code not in stored and code.lower() not in known for code in distinct.to_pylist()):
        alike = {key.lower(): key for key in rows.file.find("products", [])[KEY].to_pylist()}

    def root(code: str) -> str:
        return known.get(code.lower()) or (code if code in stored else alike.get(code.lower(), code))

    return map_distinct(codes, root)


def identify(rows: SheetRows) -> None:
    """Set `@product` in every row, `@listed` in those of root models, and `@parent` in the others."""
    file, code, parent = rows.file, rows["code"], rows["parent"]
    root = ~parent.stated
    file.aliases |= {each.lower(): each for each in code.text.filter(root).drop_null().to_pylist()}
    product = code.only(root).otherwise(parent.holding(roots(rows, parent.text)))
    product = product.faulted(~code.stated, MISSING)
    below = ~root & filled(code.text) & filled(product.text)
    sub_models = pc.utf8_lower(code.text.filter(below)).to_pylist()
    file.aliases |= dict(zip(sub_models, product.text.filter(below).to_pylist(), strict=True))

    names: dict[str, list[str]] = defaultdict(list)
    for name, owner in sorted(variants.aliases(rows).items()):
        if name != owner.lower():
            names[owner].append(name)
    known = map_distinct(product.text, lambda owner: "|".join(names[owner]) or None)
    aliases = rows.fixed(known, code).only(filled(known))
    implied_records.attributes(rows, "products", {"productId": product}, variants.ALIASES, aliases)
    rows["@product"], rows["@listed"], rows["@parent"] = product, product.only(root), product.only(~root)
    rows.warn(
        ~root, "Sub-models only tie variants to their root model; a product export repeats their values"
    )
    if file.wants("products") and not file.deleting:
        _merge_stand_ins(rows, code, product)


def _merge_stand_ins(rows: SheetRows, code: FieldValues, product: FieldValues) -> None:
    """Merge into the root model the placeholder products of variants that were imported before it."""
    file = rows.file
    stored = file.find("products", [])[KEY]
    at = locate(pc.utf8_lower(stored), pc.utf8_lower(code.text))
    stored = stored.filter(filled(pick(product.text, at)) & (locate(stored, product.text) < 0))
    # One with a SKU of the same id is a simple product, which may share its code with a model.
    stand_ins = stored.filter(differ(file.stored("skus", "productId", stored), stored))
    if not len(stand_ins) or not file.store:
        return

    def in_rows(found: Columns) -> tuple[Fields, FieldValues]:
        """Stored records in the rows of their models, and the root that each goes to."""
        found = select(found, np.flatnonzero(locate(found["productId"], stand_ins) >= 0))
        at = locate(pc.utf8_lower(found["productId"]), pc.utf8_lower(code.text))
        blanks = rows.nothing.take(at)
        return {name: blanks.holding(each, canonical=True) for name, each in found.items()}, product.take(at)

    for entity in (file["skus"], file["media"], file["categoryAssociations"]):
        found = file.store.find(entity, None, "productId", stand_ins)
        found |= entity.split(found.pop(KEY))
        if entity.name == "skus":
            fields, root = in_rows(found)
            moved = {"skuId": fields["skuId"], "productId": root}
            file.parts.append(RecordSet(entity, rows.index, moved, implied=True))
            continue
        # A SKU's own images follow it.
        if "skuId" in found:
            found = select(found, np.flatnonzero(~filled(found["skuId"])))
        fields, root = in_rows(found)
        rows.add(entity.name, fields | {"productId": root}, implied=True)
        rows.remove(entity.name, {name: fields[name] for name in entity.key})
    fields, root = in_rows({"productId": stand_ins})
    rows.remove("products", fields)
    rows.warn(root.at, "Products that stood in for models are merged into the root")
