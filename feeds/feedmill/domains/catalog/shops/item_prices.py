"""The prices of a profile's `item`: regular and sale prices, surcharges, tiers and price lists."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.rules.prices import ALWAYS
from feedmill.domains.catalog.shops import prices
from feedmill.domains.catalog.shops.item_formulas import Item
from feedmill.engine.mapping.field_values import EXACT, FieldValues, filtered
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import parse_cells
from feedmill.model.arrow.cells import Column, Mask, join, mask
from feedmill.model.arrow.columns import locate, pick
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY
from feedmill.model.fields.currencies import rounded_to_currency
from feedmill.model.types import Currency

# The most that rounding may move the price of one unit.
ROUNDING_LIMIT = 0.01


def add_prices(rows: SheetRows, item: Item, sku: FieldValues, listed: Mask) -> None:
    """`sku` is every row's SKU. Each of the `listed` rows is one entry of a price list."""
    if not rows.file.wants("prices"):
        return
    price, sale = item["price"].only(sku.stated), item["salePrice"].only(sku.stated)
    others = {name: item[f"price.{name}"].only(rows["@sku"].stated) for name in item.labels("price")}
    priced = np.any([each.stated for each in (price, sale, item["surcharge"], *others.values())], axis=0)
    rows.parameter("currency", item["currency"].filter(priced & sku.stated))
    currency = prices.row_currencies(rows, item["currency"])
    codes = parse_cells(Currency(), currency.cells, rows.conventions).values
    rows["@priceCurrency"] = currency = currency.holding(pc.coalesce(codes, currency.text))

    price = _with_surcharge(rows, price, item["surcharge"].only(sku.stated), currency)
    price, price_list = _per_unit(rows, price, item["pricePer"], item["priceList"], codes)
    start, end = item["priceStart"], item["priceEnd"]
    entry = {"priceListId": price_list, "minQuantity": item["minQuantity"], "endDate": end}
    entry["startDate"] = start.otherwise(rows.fixed(ALWAYS).only(end.stated))
    listed = listed | np.any([each.stated for each in entry.values()], axis=0)
    prices.sales(rows, price.only(~listed), sale, item["saleStart"], item["saleEnd"])

    rows.note(item["pricePer"].using(*entry.values()), "prices.amount")
    key = {"skuId": sku, "currency": currency}
    entries = [entry | {"amount": price.only(listed)}]
    entries += [{"priceListId": rows.fixed(name), "amount": amount} for name, amount in others.items()]
    for fields in entries:
        if (stated := fields["amount"].stated).any():
            rows.add("prices", filtered(key | fields, stated))
    rows.lack("prices", {"skuId": sku.only(listed & ~price.stated)})


def _with_surcharge(
    rows: SheetRows, price: FieldValues, surcharge: FieldValues, currency: FieldValues
) -> FieldValues:
    """A surcharge with no price beside it is on top of the stored regular price of the product's own SKU."""
    if not surcharge.stated.any():
        return price
    if (alone := surcharge.stated & ~price.stated).any():
        products = only(alone, rows["@product"].text)
        found = rows.file.find("skus", ["productId", "options"], "productId", products.drop_null())
        own = pick(found[KEY], locate(products, only(mask(found["options"].is_null()), found["productId"])))
        regular, amount = (
            prices.stored_base(rows, name, own, currency.text) for name in ("compareAtAmount", "amount")
        )
        price = price.otherwise(regular).otherwise(amount)
        why = "The product has no price to add this to. Import the products first, by themselves"
        surcharge = surcharge.faulted(alone & ~price.stated, why)
    base, extra = price.number(rows.conventions), surcharge.number(rows.conventions)
    total = pc.add(*(only(each.given, each.text).cast(EXACT) for each in (base, extra))).cast(pa.string())
    summed = extra.holding(total, base, canonical=True)
    return summed.otherwise(price)


def _per_unit(
    rows: SheetRows, price: FieldValues, per: FieldValues, price_list: FieldValues, currencies: Column
) -> tuple[FieldValues, FieldValues]:
    """The price of one unit, rounded to its currency, and its price list."""
    if not (per := per.only(price.given)).stated.any():
        return price, price_list
    amount, per = price.number(rows.conventions), per.number(rows.conventions)
    units = only(per.given, per.text).cast(EXACT)
    usable = mask(pc.greater(units, 0))
    exact = pc.divide(only(amount.given, amount.text).cast(EXACT), pc.if_else(usable, units, None))
    exact = pc.round(exact, 12).cast(EXACT)
    rounded = rounded_to_currency(exact.cast(pa.string()), currencies)
    before, after = (each.cast(pa.float64()).fill_null(0).to_numpy() for each in (exact, rounded))
    coarse = abs(after - before) > ROUNDING_LIMIT * before
    rows.warn(~np.isclose(before, after, 1e-9) & ~coarse, "The price of one unit was rounded to its currency")
    rows.warn(coarse, "Prices too small for one unit were kept as written, in a list such as 'per-100'")
    whole = rounded_to_currency(only(amount.given, amount.text), currencies)
    unit = amount.holding(pc.if_else(coarse, whole, rounded), per, canonical=True)
    unit = replace(unit.faulted(per.stated & ~usable, f"{per.label} must be above 0"), label=price.label)
    bulk = join("per-", per.text)
    named = rows.fixed(pc.coalesce(join(price_list.text, "/", bulk), bulk)).only(coarse)
    return unit.otherwise(price), named.otherwise(price_list)
