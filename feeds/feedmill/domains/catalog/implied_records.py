"""Catalog records that a cell implies: the categories along a path, and the attribute of a value."""

import hashlib
from dataclasses import replace
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.mapped_file import Fields, MappedFile
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import cleared
from feedmill.model.arrow.cells import Cells, Column, filled, join, mask
from feedmill.model.arrow.columns import Columns, differ, first_uses, locate, pick
from feedmill.model.arrow.strings import map_distinct, map_where, only
from feedmill.model.entity import KEY, Entity
from feedmill.model.types import Identifier, locale_tag

# More levels than a tree may have, so that a longer path is refused for its depth.
LEVELS = 40


def slug(text: Column, gap: str = "-") -> Column:
    """Lower case, with no spaces. Other marks stay, so that C++ and C# remain two things."""
    return pc.replace_substring_regex(pc.utf8_lower(text), r"[\s\p{Z}\p{Cc}/]+", gap)


def shortened(ids: Column) -> Column:
    """Generated identifiers cut to the length limit. One that was cut ends in a digest."""
    limit = Identifier().max_length

    def shorten(text: str) -> str:
        return f"{text[: limit - 13]}~{hashlib.sha256(text.encode()).hexdigest()[:12]}"

    return map_where(ids, mask(pc.greater(pc.utf8_length(ids), limit)), shorten)


def categories(rows: SheetRows, paths: FieldValues, mark: str) -> FieldValues:
    """Add a category for each level of each path, coded by its whole path. Returns the last level's code."""
    texts = only(paths.given, paths.text)
    distinct = paths.filter(filled(texts) & first_uses(texts))
    names = distinct.numbered().items(mark)
    depth, above = names.places(), np.maximum(np.arange(len(names.at)) - 1, 0)
    codes = slug(names.text)
    stored = rows.file.find("categories", ["name"]) if len(codes) else {}
    for level in range(min(int(depth.max(initial=-1)), LEVELS) + 1):
        here = depth == level
        joined = join(codes.take(above), "/", codes) if level else codes
        codes = pc.if_else(here, _disambiguated(only(here, joined), names.text, stored), codes)
    codes = shortened(codes)
    last = np.diff(names.at, append=len(distinct.at)) > 0
    leaves = pick(codes.filter(last), locate(texts, distinct.text.take(names.at[last])))

    names = replace(names, at=distinct.at[names.at])
    parents = names.holding(only(depth > 0, codes.take(above)))
    fields = {"categoryCode": names.holding(codes), "name": names, "parentCode": parents}
    rows.add("categories", fields, implied=True)
    return paths.holding(pc.if_else(paths.given, leaves, paths.text))


def _disambiguated(codes: Column, names: Column, stored: Columns) -> Column:
    """Add a digest where two names give one code (`1/2 in`, `1-2 in`). The stored or first name gets none."""
    spellings, keys = _spelling(names), shortened(codes)
    holders = _spelling(pick(stored["name"], locate(keys, stored[KEY])))
    # A stored category that has been renamed no longer tells which name it was made from.
    holders = only(~differ(slug(holders), slug(spellings)), holders)
    holders = pc.coalesce(holders, pick(spellings, locate(keys, keys)))
    digests = map_distinct(only(filled(codes), spellings), lambda name: f"{crc32(name.encode()):08x}")
    suffixed = join(codes, "~", digests)
    apart = differ(holders, spellings) | (locate(shortened(suffixed), stored[KEY]) >= 0)
    return pc.if_else(apart, suffixed, codes)


def _spelling(names: Column) -> Column:
    """Names normalised so that case and spacing do not count."""
    spaced = pc.replace_substring_regex(pc.utf8_lower(names), r"[\s\p{Z}\p{Cc}]+", " ")
    return pc.replace_substring_regex(spaced, " ?/ ?", "/")


def attributes(
    rows: SheetRows, owner: str, key: Fields, names: FieldValues | str, values: FieldValues
) -> None:
    """Add attribute values for the products or SKUs in these rows, creating attributes that are missing.

    `names` is one name, which may end in a locale, or a name for each value. Only with one name can a
    blank remove a value.
    """
    file = rows.file
    if not file.wants("productAttributes") or not file.wants(owner):
        return
    removes = cleared(values.text)
    if isinstance(names, str):
        base, _, ending = names.rpartition(".")
        if base and (locale := locale_tag(ending)):
            names, key = base, key | {"locale": values.holding(locale)}
        removes |= values.said & ~values.stated & file.blank_clears
        names = replace(values, cells=Cells(pa.repeat(names, len(values.at))))
    rows.note(values.using(names), "productAttributes.value")
    kept = np.flatnonzero((values.stated | removes) & filled(names.text) & filled(key["productId"].text))
    names = names.take(kept)
    codes = _codes(names, attribute_codes(file))
    new = first_uses(only(~removes[kept], codes)) & ~removes[kept]
    definitions = {"attributeCode": names.holding(codes), "name": names, "type": names.holding("TEXT")}
    rows.add("attributes", {name: each.filter(new) for name, each in definitions.items()}, implied=True)

    # An attribute that does not exist has no value to remove.
    defined = set(codes.filter(new).to_pylist())
    if removes.any():
        defined |= set(file.stored("attributes", KEY, pc.unique(codes)).to_pylist())
    groups = pa.table({"code": codes, "at": kept}).group_by("code", use_threads=False)
    listed = groups.aggregate([("at", "list")])
    for code, places in zip(listed["code"].to_pylist(), listed["at_list"], strict=True):
        if code in defined:
            at = np.asarray(places.values)
            fields = {name: each.take(at) for name, each in (key | {"value": values}).items()}
            fields["attributeCode"] = replace(fields["value"], cells=Cells(pa.repeat(code, len(at))))
            rows.add("productAttributes", fields, owner=owner, removes=removes[at])


def spread_attributes(
    rows: SheetRows, entity: Entity, fields: Fields, name: str, values: FieldValues
) -> None:
    """Add the values of a rule's field such as `attr.color`, for the products or SKUs in `fields`."""
    key = {each: fields.get(each, rows.nothing.take(values.at)) for each in ("productId", *entity.key)}
    if not key["productId"].stated.any() and entity.name != "products":
        key["productId"] = values.holding(rows.file.stored(entity.name, "productId", key[entity.key[0]].text))
    attributes(rows, entity.name, key, name, values)


def attribute_codes(file: MappedFile) -> dict[str, str]:
    """The codes in use, by their folded form, so that `Color` fills the attribute `color`."""
    if "attributes" not in file.lookups:
        file.lookups["attributes"] = {
            fold(code): code for code in file.find("attributes", [])[KEY].to_pylist()
        }
    return file.lookups["attributes"]


def _codes(names: FieldValues, known: dict[str, str]) -> Column:
    # C++ and C# fold alike, so only a name of plain words is matched loosely.
    plain = names.matches(r"^[\pL\pN\s_-]+$")
    return map_where(shortened(slug(names.text, "_")), plain, lambda code: known.setdefault(fold(code), code))
