"""A shop's regular and sale prices, as base prices and dated ones."""

from dataclasses import replace
from typing import Any

from feedmill.domains.shops.variants import of_sku
from feedmill.engine.drafts import CLEAR
from feedmill.engine.mapping.rows import Rows
from feedmill.engine.mapping.values import Values
from feedmill.engine.parse import cleared
from feedmill.engine.rules.prices import ALWAYS
from feedmill.model.cells import Column, Mask, join
from feedmill.model.columns import differ
from feedmill.model.entity import SEPARATOR
from feedmill.model.strings import only

KEY = {"skuId": "@sku", "currency": {"parameter": "currency"}}


def base(amount: str, *more: str) -> dict[str, Any]:
    fields = KEY | {"amount": amount, "compareAtAmount": "@compareAt"}
    return {"entity": "prices", "when": [amount, *more], "fields": fields}


_DATED = {"startDate": "@saleStart", "endDate": "@saleEnd", "amount": "@sale", "compareAtAmount": "@regular"}
# Two base prices, so that a message names the column that the amount came from.
WITH_SALES = [
    base("@amount"),
    base("@reduced"),
    {"entity": "prices", "when": "@sale", "fields": KEY | _DATED},
]


def stored_base(rows: Rows, name: str, skus: Column, currencies: Column) -> Values:
    """A field of the stored prices in the default list, from one piece, with no start."""
    keys = join(skus, SEPARATOR, currencies, SEPARATOR.join(["", "", "1", ""]))
    return rows.nothing.holding(rows.file.stored("prices", name, keys), canonical=True)


def sales(rows: Rows, regular: Values, sale: Values, start: Values, end: Values) -> None:
    """A dated sale is a price of its own. An undated one is the price, beside the regular one to compare."""
    if not rows.file.wants("prices"):
        return
    regular, sale, start, end = of_sku(rows, regular, sale, start, end)
    dated = sale.given & (start.given | end.given)
    _base(rows, regular, sale, dated)
    rows["@sale"], rows["@regular"] = sale.only(dated), regular
    rows["@saleStart"] = start.only(start.given).otherwise(rows.fixed(ALWAYS)).only(dated)
    rows["@saleEnd"] = end.otherwise(rows.fixed(CLEAR).only(end.said))
    if currency := rows.given("currency"):
        # Beside a regular price, a blank is how a shop says that there is no sale.
        told = sale.stated | (sale.said & regular.stated)
        key = {"skuId": rows["@sku"].only(told), "currency": rows.fixed(currency)}
        rows.lack("prices", key | {"startDate": rows.nothing.using(start, end)}, meant=True)


def _base(rows: Rows, regular: Values, sale: Values, dated: Mask) -> None:
    reduced = sale.given & ~dated
    amount = sale.only(reduced).otherwise(regular)
    compared = regular.only(reduced).otherwise(rows.fixed(CLEAR).only(sale.said & regular.stated & ~reduced))
    # A file with only one of the two columns must leave the other price as it is stored.
    if (partly := (regular.stated & ~sale.said) | (sale.stated & ~dated & ~regular.stated)).any():
        skus, currency = only(partly, rows["@sku"].text), rows.parameter("currency", rows.nothing).text
        was, before = (stored_base(rows, name, skus, currency) for name in ("amount", "compareAtAmount"))
        running, ended = before.stated & ~sale.said, before.stated & cleared(sale.text)
        amount = was.only(running).otherwise(before.only(ended)).otherwise(amount)
        begun = partly & reduced & differ(was.text, sale.number(rows.spelling).text)
        compared = compared.otherwise(regular.only(running)).otherwise(sale.only(ended))
        compared = compared.otherwise(before.otherwise(was).only(begun))
    rows["@amount"] = replace(amount.only(~reduced), label=regular.label)
    rows["@reduced"] = replace(amount.only(reduced), label=sale.label)
    rows["@compareAt"] = replace(compared.using(sale), label=regular.label)
