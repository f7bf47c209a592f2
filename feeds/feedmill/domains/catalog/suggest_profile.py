"""Suggests a profile for a file with unknown headers. It is used only once a person has saved it.

A column is mapped only if its header is a known name for a field and its cells fit that field.
"""

import decimal
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.header_synonyms import SYNONYMS, WEIGHT_UNITS
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.mapped_file import MappedFile, take_rows
from feedmill.engine.mapping.profile import FieldRule, Profile, RecordRule
from feedmill.engine.validate.parse import parse_cells
from feedmill.formats.sheet import Sheet
from feedmill.model.arrow.cells import Column, filled, mask
from feedmill.model.arrow.columns import differ, locate, pick
from feedmill.model.arrow.strings import matching, trimmed
from feedmill.model.entity import Entity
from feedmill.model.fields.currencies import currencies_of
from feedmill.model.types import Boolean, Decimal, FieldType

SAMPLE_ROWS = 2000
# The share of a column's cells that must fit a field. Real files have a few bad rows.
MOST = 0.8
# Which entity a column such as `name` goes to, where several have it.
ORDER = ("products", "inventoryPositions", "skus", "prices", "media")
PARAMETERS = {
    "currency": FieldRule(parameter="currency"),
    "locationCode": FieldRule(parameter="locationCode"),
}
PRICES = ("amount", "salePrice", "compareAtAmount")
# With one of these columns, a SKU may have several rows.
SKU_REPEATS = ("locationCode", "lotCode", "currency", "priceListId", "minQuantity")
SALE_DATES = r"(sale|special|offer|promo|discount).*(date|from|to|start|end|until)s?$"
IMAGE = r"(?i)^https?://|\.(jpe?g|png|gif|webp|avif|svg)\b"
MONEY = Decimal(4, money=True)

Rules = dict[str, FieldRule]


def suggest(sheet: Sheet, file: MappedFile) -> Profile | None:
    entities = sorted(file.wanted, key=lambda each: (*ORDER, each.name).index(each.name))
    sample = _Sample(sheet)
    rules = _match_columns(sample, entities)
    _complete_prices(rules, sample)
    records = _records(rules, sample, entities, file)
    return Profile(profile_id="my-file", records=records) if records else None


class _Sample:
    """The first rows of each column that has a unique header and is not empty."""

    def __init__(self, sheet: Sheet) -> None:
        sheet = take_rows(sheet, np.arange(min(SAMPLE_ROWS, len(sheet.rows))))
        self.conventions = sheet.conventions
        self.cells = {
            header: replace(cells, text=text)
            for header, cells in zip(sheet.headers, sheet.columns, strict=True)
            if fold(header) and len(header) <= 100 and sheet.headers.count(header) == 1
            if filled(text := trimmed(cells.text)).any()
        }

    def text(self, rule: FieldRule) -> Column:
        return self.cells[rule.column[0]].text

    def parsed(self, header: str, kind: FieldType) -> Column:
        return parse_cells(kind, self.cells[header], self.conventions).values

    def fits(self, header: str, kind: FieldType) -> bool:
        return bool(filled(self.parsed(header, kind)).sum() >= MOST * filled(self.cells[header].text).sum())


def _plain(name: str) -> str:
    """Folded, and without accents."""
    return fold(unicodedata.normalize("NFKD", name))


def _name_and_unit(header: str) -> tuple[str, str]:
    """`Weight (lb)` as `weight` and `lb`. A unit is one of weight, or a currency."""
    found = re.fullmatch(r"(.+?)(?:[ _]in)?[\s_(\[/-]+([^\s_()\[\]/.-]+)[.)\]\s]*", header)
    if found and (found[2].lower() in WEIGHT_UNITS or currencies_of(found[2])):
        return _plain(found[1]), found[2].lower()
    return _plain(header), ""


def _match_columns(sample: _Sample, entities: Sequence[Entity]) -> Rules:
    """By field, a rule for the likeliest column whose cells fit."""
    kinds = {field.name: field.type for entity in reversed(entities) for field in entity.columns}
    if "amount" in kinds:
        kinds["salePrice"] = kinds["amount"]
    free = {header: (_plain(header), _name_and_unit(header)[0]) for header in sample.cells}
    rules: Rules = {}

    def match(name: str, words: list[str]) -> None:
        # Only the headers of prices and weights may end in a unit.
        with_unit = name in (*PRICES, "weight")
        for header in [each for word in map(_plain, words) for each in free if free[each][with_unit] == word]:
            if rule := _rule(name, kinds[name], header, sample, rules):
                rules[name] = rule
                del free[header]
                return

    # A field's own name may be another's synonym, as `quantity` is, so the fields with synonyms go first.
    for name in dict.fromkeys([*SKU_REPEATS, *SYNONYMS, *kinds]):
        if name in kinds:
            match(name, [name, *filter(None, SYNONYMS.get(name, "").split(","))])
    if "skuId" in kinds and "skuId" not in rules:
        # A row with one id is one SKU.
        match("skuId", ["id"] if "productId" in rules else ["product id", "product code", "code", "id"])
        if "skuId" not in rules and "productId" in rules and _identifies(sample.text(rules["productId"])):
            rules["skuId"] = rules.pop("productId")
    return rules


def _rule(name: str, kind: FieldType, header: str, sample: _Sample, rules: Rules) -> FieldRule | None:
    """How the column would fill the field, or None if its cells say that it is something else."""
    rule, text, unit = FieldRule(column=[header]), sample.cells[header].text, _name_and_unit(header)[1]
    values = text.drop_null()
    if name == "categoryCode" and "code" not in fold(header):
        # Numbers are another system's ids. Any separator but `>` could mean a path or a list.
        if matching(values, r"^[\d\s,]+$|[|;]|^[^>]*[/,][^>]*$").mean() > 1 - MOST:
            return None
        rule.path = ">"
    elif name == "status" and not sample.fits(header, kind) and fold(header) != "status":
        rule.values = {"true": "ACTIVE", "false": "INACTIVE"}
        return rule if sample.fits(header, Boolean()) else None
    elif not sample.fits(header, kind):
        return None
    elif name == "skuId":
        # A bare `Item` or `Part` may as well hold names.
        worded = fold(header) in ("item", "article", "part") and not matching(values, r"^\S*\d\S*$").all()
        return None if worded or not _identifies(text, any(each in rules for each in SKU_REPEATS)) else rule
    elif name == "name" and matching(values, r"^\d+$").mean() >= MOST:
        return None
    elif name == "weight":
        if unit not in WEIGHT_UNITS:
            return None
        rule.scale = None if WEIGHT_UNITS[unit] == "1" else decimal.Decimal(WEIGHT_UNITS[unit])
    elif name == "url":
        if matching(values, IMAGE).mean() < MOST:
            return None
        # Split only where a URL ends or starts, since a URL may itself contain a comma.
        starts = r"{0}\s*https?://|(?i:\.(jpe?g|png|gif|webp))\s*{0}"
        marks = (mark for mark in "|;," if matching(values, starts.format(f"[{mark}]")).any())
        rule.split = next(marks, None)
    elif name in PRICES and unit in WEIGHT_UNITS:
        return None
    rule.lenient = name == "gtin"
    return rule


def _identifies(ids: Column, may_repeat: bool = False) -> bool:
    count = len(ids.drop_null() if may_repeat else pc.unique(ids.drop_null()))
    return count >= MOST * len(ids)


def _complete_prices(rules: Rules, sample: _Sample) -> None:
    """Join a sale price to the regular one, and take the currency from the header or the cells."""
    sale = rules.pop("salePrice", None)
    if sale and "amount" not in rules and filled(sample.text(sale)).mean() >= MOST:
        rules["amount"], sale = sale, None
    if not (price := rules.get("amount")):
        return
    # Skip a sale price that has date columns: without its dates, the sale would never end.
    if sale and not any(re.search(SALE_DATES, fold(header)) for header in sample.cells):
        now, before = (sample.parsed(each.column[0], MONEY).cast(pa.float64()) for each in (sale, price))
        if not mask(pc.or_(pc.greater(now, before), pc.equal(now, 0))).any():
            rules["amount"] = FieldRule(column=sale.column + price.column)
            rules["compareAtAmount"] = FieldRule(column=price.column, when=sale.column)
    signs = pc.unique(pc.replace_substring_regex(sample.text(price).drop_null(), r"[\d\s\p{Z}.,'’-]+", ""))
    named = {tuple(currencies_of(sign)) for sign in (*signs.to_pylist(), _name_and_unit(price.column[0])[1])}
    if len(named := named - {()}) == 1 and len(codes := named.pop()) == 1:
        rules.setdefault("currency", FieldRule(constant=codes[0]))


def _records(rules: Rules, sample: _Sample, entities: Sequence[Entity], file: MappedFile) -> list[RecordRule]:
    keys = PARAMETERS | {name: rules[name] for name in ("skuId", "productId") if name in rules}
    records = _product_records(rules, keys, sample, file) if file.store and file.wants("products") else []
    for entity in entities:
        if entity.name == "products":
            continue
        required = [field.name for field in entity.columns if field.required]
        own = {field.name: rules[field.name] for field in entity.columns if field.name in rules}
        fields = {name: keys[name] for name in required if name in keys} | own
        complete = set(required) <= set(fields)
        if entity.name == "skus":
            wanted = "skuId" in fields and (complete or own.keys() - {"skuId"})
            if "productId" in fields and "productId" not in own:
                # The file names no product, so a SKU that has one must stay there.
                fields["productId"] = FieldRule(default_column=fields["productId"].column)
        else:
            wanted = complete and own.keys() - {"skuId", "productId"}
        key = own.get(entity.key[0]) if len(entity.key) == 1 and entity.name != "skus" else None
        if wanted and key:
            # A product list that mentions categories or locations is not a list of those.
            wanted = _identifies(sample.text(key)) and not (key.path and len(entities) > 1)
            key.path = None
        if wanted:
            records.append(RecordRule(entity=entity.name, fields=fields))
            rules = {name: rule for name, rule in rules.items() if name not in own}
    return records


def _product_records(rules: Rules, keys: Rules, sample: _Sample, file: MappedFile) -> list[RecordRule]:
    """The record of products, if the file has any. Takes their fields out of `rules`, and sets their key."""
    entity, sku = file["products"], rules.get("skuId")
    if not sku and "productId" not in rules:
        return []
    own = {field.name: rules.pop(field.name) for field in entity.columns if field.name in rules}
    if group := own.pop("productId", None):
        if sku and not filled(sample.text(group)).all():
            group.column += sku.column
        rules["productId"] = group
        for name in [name for name, rule in own.items() if _varies(sample.text(rule), sample.text(group))]:
            varying = own.pop(name)
            if name == "name":
                # Each SKU has its own, and the first one names a new product.
                rules[name], own[name] = varying, FieldRule(default_column=varying.column)
    elif sku and "name" in own:
        ids = sample.text(sku)
        stored = file.stored("skus", "productId", ids)
        if (filled(stored) & differ(stored, ids)).any():
            return []  # a price list for SKUs that are variants of stored products
        keys["productId"] = group = sku
    if not group or not own:
        return []
    return [RecordRule(entity="products", fields={"productId": group} | own, merge=True)]


def _varies(text: Column, groups: Column) -> bool:
    """Whether the rows of one product disagree."""
    first = pick(text, locate(groups, pc.if_else(filled(text), groups, None)))
    return bool(mask(pc.not_equal(text, first)).any())
