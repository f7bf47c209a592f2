"""A shop's regular and sale prices, as base prices and dated ones."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow.compute as pc

from feedmill.domains.catalog.rules.prices import ALWAYS
from feedmill.domains.catalog.shops.variants import of_sku, record
from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import cleared, parse_cells
from feedmill.model.arrow.cells import Column, Mask, join, mask
from feedmill.model.arrow.columns import Columns, differ, locate, pick, select
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY, SEPARATOR
from feedmill.model.fields.dates import without_offset
from feedmill.model.types import Timestamp

DATES = ("startDate", "endDate")
_BASE = {"skuId": "@sku", "currency": {"column": "@priceCurrency", "parameter": "currency"}}


def base(amount: str, *more: str) -> dict[str, Any]:
    return record("prices", [amount, *more], **_BASE, amount=amount, compareAtAmount="@compareAt")


_DATED = {"startDate": "@saleStart", "endDate": "@saleEnd", "amount": "@sale", "compareAtAmount": "@regular"}
# Two base prices, so that a message names the column that the amount came from.
WITH_SALES = [
    base("@amount"),
    base("@reduced"),
    record("prices", "@sale", **_BASE, **_DATED, source="@source"),
]


def stored_base(rows: SheetRows, name: str, skus: Column, currencies: Column) -> FieldValues:
    """A field of the stored prices in the default list, from one piece, with no start."""
    keys = join(skus, SEPARATOR, currencies, SEPARATOR.join(["", "", "1", ""]))
    return rows.nothing.holding(rows.file.stored("prices", name, keys), canonical=True)


def row_currencies(rows: SheetRows, named: FieldValues) -> FieldValues:
    """The currency that each row names, or else the job's, if it has one."""
    given = rows.given("currency")
    return named.otherwise(rows.fixed(given)) if given else named


def sales(
    rows: SheetRows, regular: FieldValues, sale: FieldValues, start: FieldValues, end: FieldValues
) -> None:
    """A dated sale is a separate price. An undated one is the amount, with the regular one as compare-at."""
    if not rows.file.wants("prices"):
        return
    regular, sale, start, end = of_sku(rows, regular, sale, start, end)
    # Beside a regular price, a blank is how a shop says that there is no sale.
    told = sale.stated | (sale.said & (regular.stated | rows.file.blank_clears))
    sku, currency = rows["@sku"].only(told), row_currencies(rows, rows["@priceCurrency"])
    key = {
        "skuId": sku.only(currency.stated),
        "currency": currency,
        "startDate": rows.nothing.using(start, end),
    }
    rows.lack("prices", key, meant=True)

    earlier = _earlier_sales(rows, sku.text, currency.text)
    # If the file lacks a date column, keep the stored date, unless that sale has ended.
    over = mask(pc.less(earlier["endDate"], f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"))
    at = locate(sku.text, only(~over, earlier["skuId"]))
    kept = {name: rows.nothing.holding(pick(earlier[name], at), canonical=True) for name in DATES}
    dated = sale.given & (start.given | end.given | ((at >= 0) & ~start.said & ~end.said))
    start = start.only(start.given).otherwise(kept["startDate"].only(~start.said))
    rows["@saleStart"] = start.otherwise(rows.fixed(ALWAYS)).only(dated)
    rows["@saleEnd"] = end.otherwise(rows.fixed(CLEAR).only(end.said)).otherwise(kept["endDate"])
    rows["@sale"], rows["@regular"] = sale.only(dated), regular
    rows["@source"] = rows.fixed(_source(rows.profile))
    _base(rows, regular, sale, dated)
    if dated.any() and not rows.conventions.timezone:
        local = [without_offset(each.cells, rows.conventions.locale) for each in (start, end)]
        rows.warn(
            dated & (local[0] | local[1]),
            "Sale dates were read as UTC. Set the timezone parameter to the shop's, such as Europe/Paris",
        )

    # A shop has one sale for each SKU, so the row's replaces any other that it sent before.
    at = locate(earlier["skuId"], sku.text)
    starts = parse_cells(Timestamp(), rows["@saleStart"].cells, rows.conventions).values
    replaced = differ(earlier["startDate"], starts.take(at))
    blanks = rows.nothing.take(at[replaced])
    names = (name for name in earlier if name != "endDate")
    rows.remove(
        "prices", {name: blanks.holding(earlier[name].filter(replaced), canonical=True) for name in names}
    )


def _source(profile: Profile) -> str:
    """The `source` that marks sales: the built-in profile's id, or a saved one's with its own price list."""
    apart = any({"priceListId", "minQuantity"} & set(record.fields) for record in profile.records)
    return profile.profile_id if apart else profile.extends or profile.profile_id


def _earlier_sales(rows: SheetRows, skus: Column, currencies: Column) -> Columns:
    """The key parts and ends of the stored prices that this profile brought as sales of these SKUs."""
    entity, source = rows.file["prices"], _source(rows.profile)
    found = rows.file.find("prices", ["source", "endDate"], "skuId", skus)
    ours = mask(pc.equal(found["source"], source))
    sales = entity.split(found[KEY]) | {"endDate": found["endDate"]}
    at = locate(sales["skuId"], skus)
    ours &= ~differ(sales["currency"], pc.coalesce(pick(currencies, at), sales["currency"]))
    return select(sales, np.flatnonzero(ours & (at >= 0)))


def _base(rows: SheetRows, regular: FieldValues, sale: FieldValues, dated: Mask) -> None:
    reduced = sale.given & ~dated
    amount = sale.only(reduced).otherwise(regular)
    compared = regular.only(reduced).otherwise(rows.fixed(CLEAR).only(sale.said & regular.stated & ~reduced))
    # A file with only one of the two columns must leave the other price as it is stored.
    if (partly := (regular.stated & ~sale.said) | (sale.stated & ~dated & ~regular.stated)).any():
        skus, currency = only(partly, rows["@sku"].text), row_currencies(rows, rows["@priceCurrency"]).text
        was, before = (stored_base(rows, name, skus, currency) for name in ("amount", "compareAtAmount"))
        running, ended = before.stated & ~sale.said, before.stated & cleared(sale.text)
        amount = was.only(running).otherwise(before.only(ended)).otherwise(amount)
        begun = partly & reduced & differ(was.text, sale.number(rows.conventions).text)
        compared = compared.otherwise(regular.only(running)).otherwise(sale.only(ended))
        compared = compared.otherwise(before.otherwise(was).only(begun))
    rows["@amount"] = replace(amount.only(~reduced), label=regular.label)
    rows["@reduced"] = replace(amount.only(reduced), label=sale.label)
    rows["@compareAt"] = replace(compared.using(sale), label=regular.label)
