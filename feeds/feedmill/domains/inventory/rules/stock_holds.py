"""Holds on stock. They judge each location's outcome, whether counts or movements cause it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.commerce_params import CommerceParams
from feedmill.domains.inventory.rules.movements import MOVED
from feedmill.engine.holds.limits import floats, growing_counts, show_changes
from feedmill.engine.params import ImportParams
from feedmill.engine.problems import NO_ROW
from feedmill.engine.validate.measures import Counts, Limit, Measure, count_parts
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, Positions, blank, mask
from feedmill.model.arrow.columns import Columns, from_table, select, stack
from feedmill.model.entity import KEY

# Catches stock times 1,000, also when half of it has been sold since, and lets a restock pass.
ABSURD_FACTOR = 500


@dataclass(frozen=True)
class StockSwings(Rule):
    """Holds a file that empties, multiplies or overdraws much of a location's stock."""

    def measures(self, records: Records, planner: Planner, limits: ImportParams) -> Iterator[Measure]:
        assert isinstance(limits, CommerceParams)
        counted, origin = _counted(records)
        changes = stack([counted, {} if records.sender else _moved(records, planner)])
        origin = np.append(origin, np.full(len(changes[KEY]) - len(origin), NO_ROW))
        old, new = floats(changes["before"]), floats(changes["after"])
        zeroed = "set onHand to zero in {} stored positions that have stock"
        absurd = f"make onHand negative, or {ABSURD_FACTOR} times as large, in {{}} positions that have stock"
        for reason, change, percent, hits in (
            ("zeroes", zeroed, limits.hold_zero_percent, new == 0),
            ("stock", absurd, limits.hold_stock_percent, (new < 0) | (new >= old * ABSURD_FACTOR)),
        ):
            limit = Limit(reason, self.entity, change, percent, " at location '{}'")
            at = np.flatnonzero(hits & (old > 0))
            yield _measure(limit, select(changes, at), origin[at], records, limits.hold_minimum)

    def stored_sizes(self, measure: Measure, records: Records, enough: int) -> Iterator[Counts]:
        pages = records.all_stored(["locationCode", "onHand"])
        return growing_counts(page["locationCode"].filter(_has_stock(page["onHand"])) for page in pages)


def _measure(limit: Limit, hits: Columns, origin: Positions, positions: Records, minimum: int) -> Measure:
    found = Measure.of(
        limit,
        positions.entity.split(hits[KEY])["locationCode"],
        origin,
        lambda at: show_changes(*(hits[name].take(at) for name in (KEY, "before", "after"))),
    )
    if len(origin) >= (1 if positions.store.key_range else minimum):
        stocked = _has_stock(positions.before("onHand"))
        found.sizes = count_parts(positions.given["locationCode"].filter(stocked))
    return found


def _counted(positions: Records) -> tuple[Columns, Positions]:
    """The stored positions whose onHand the file changes, and their rows."""
    if "onHand" not in positions.given or not positions.exists.any():
        return dict.fromkeys((KEY, "before", "after"), blank(0)), positions.origin[:0]
    before, after = positions.before("onHand"), positions.given["onHand"]
    at = np.flatnonzero(positions.kept & mask(pc.not_equal(before, after)))
    return select({KEY: positions.key, "before": before, "after": after}, at), positions.origin[at]


def _moved(positions: Records, planner: Planner) -> Columns:
    """The stored positions that the file's movements change."""
    if (movements := planner.lookups.get(MOVED)) is None:
        return {}
    quantity = positions.entity.field("onHand").type
    amounts = {name: quantity.to_arrow(movements[name]) for name in ("onHand", "effect")}
    by_position = pa.table({KEY: movements[KEY]} | amounts).drop_null().group_by(KEY, use_threads=False)
    totals = from_table(by_position.aggregate([("onHand", "max"), ("effect", "sum")]))
    before = totals["onHand_max"]
    after = pc.add(before, totals["effect_sum"].cast(pa.decimal128(30, 4)))
    return {KEY: totals[KEY], "before": quantity.from_arrow(before), "after": quantity.from_arrow(after)}


def _has_stock(on_hand: Column) -> Mask:
    return mask(pc.and_not(pc.not_equal(on_hand, "0"), pc.starts_with(on_hand, "-")))
