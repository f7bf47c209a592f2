"""Stock in Shopify's files: its inventory export, and the quantities in a file of products."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from feedmill.domains.catalog.implied_records import shortened
from feedmill.engine.mapping.field_values import FieldValues, filtered
from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.arrow.cells import filled
from feedmill.model.arrow.columns import locate
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY, join_key

NOT_STOCKED = r"(?i)^not\s+stocked$"
# The first that is filled gives the stock. `On hand (new)` is where a merchant types a new count.
ON_HAND = ["On hand (new)", "On hand"]
CUSTOMS = ("HS Code", "COO")
# What an inventory export can have beside its quantities.
DESCRIPTIVE = r"handle|title|option\d.*|variant.*|hscode|coo|location|binname"


def from_inventory_export(rows: SheetRows) -> None:
    """The export has either a row for each variant and location, or a column for each location."""
    for name in CUSTOMS:
        # A variant has a row for each location, and its first filled one speaks for them all.
        column, item = rows[name], rows["@item"].text
        first = locate(item, only(column.stated, item))
        rows[f"@{name}"] = replace(column.take(np.where(first < 0, column.at, first)), at=column.at)
    quantity = rows.any_of(*ON_HAND)
    if not quantity.stated.any() and rows["Available"].stated.any():
        quantity = rows["Available"]
        _warn_of_available(rows)
    if quantity.headers:
        rows["@location"] = rows["Location"].holding(shortened(rows["Location"].text))
        rows["@stock"] = _stocked(rows, rows["@location"], quantity)
        rows["@committed"] = rows["Committed"].only(~rows["Committed"].matches(NOT_STOCKED))
    elif not rows["Location"].headers:
        others = [match[0] for match in rows.named(".+") if not re.fullmatch(DESCRIPTIVE, fold(match[0]))]
        locations = {name: rows[name] for name in others if _holds_quantities(rows[name])}
        _add_location_columns(rows, locations)
        if locations:
            _warn_of_available(rows)


def from_product_file(rows: SheetRows) -> None:
    """Shopify gives one quantity, and only if the shop has one location. Matrixify has a column for each."""
    if not rows.file.wants("inventoryPositions"):
        return
    tracker = rows["Variant Inventory Tracker"]
    tracked = ~tracker.said | (tracker.stated & ~tracker.matches(r"(?i)^(false|no|not.managed)$"))
    locations = {
        match[1]: rows[match[0]].only(tracked)
        for state in ("available", "on hand")
        for match in rows.named(rf"inventory {state}:\s*(.+)")
    }
    total = rows["@stock"]
    rows.warn(
        total.stated & ~tracked,
        f"Variants with no '{tracker.label}' are not tracked, so their quantity was left out",
    )
    if locations:
        _add_location_columns(rows, locations)
    rows["@stock"] = rows.nothing if locations else total.only(tracked)


def _holds_quantities(column: FieldValues) -> bool:
    return bool((column.matches(r"^-?[\d.,]+$") | column.matches(NOT_STOCKED)).any())


def _warn_of_available(rows: SheetRows) -> None:
    if rows.file.wants("inventoryPositions"):
        rows.file.warnings.append(
            "The file has only available quantities, which were taken as onHand. "
            "To include what is committed to orders, export all inventory states"
        )


def _add_location_columns(rows: SheetRows, quantities: dict[str, FieldValues]) -> None:
    """`quantities` has a column for each location's name."""
    for name, column in quantities.items():
        location = rows.fixed(shortened(rows.fixed(name.strip()).text), column)
        stock = _stocked(rows, location, column)
        key = {"skuId": rows["@item"], "locationCode": location}
        held = stock.stated & rows["@item"].stated
        rows.add("inventoryPositions", filtered(key | {"onHand": stock}, held))
        rows.lack("inventoryPositions", filtered(key, ~held))
        place = {"locationCode": location, "name": location}
        rows.add("locations", filtered(place, held), implied=True, announced=True)


def _stocked(rows: SheetRows, location: FieldValues, quantity: FieldValues) -> FieldValues:
    """The quantities without `not stocked`, which deletes the position if there is one."""
    ended = quantity.matches(NOT_STOCKED)
    if ended.any() and rows.file.wants("inventoryPositions") and rows.file.mode != "create":
        key = {"skuId": rows["@item"], "locationCode": rows.parameter("locationCode", location)}
        keys = join_key([key["skuId"].text, key["locationCode"].text, rows.fixed("").text])
        stored = filled(rows.file.stored("inventoryPositions", KEY, pc.if_else(ended, keys, None)))
        # With the SKU as their owner, these count towards the hold on deletes.
        removes = np.ones(np.count_nonzero(stored), dtype=bool)
        rows.add("inventoryPositions", filtered(key, stored), owner="skus", removes=removes)
    return quantity.only(~ended)
