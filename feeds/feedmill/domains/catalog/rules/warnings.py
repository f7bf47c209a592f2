"""Warnings about values that are valid but probably wrong, among those that a run creates or changes."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.rules.price_holds import ABSURD_FACTOR, ABSURD_MOVES, price_swings
from feedmill.domains.catalog.rules.price_sync import is_tier
from feedmill.engine.holds.limits import floats, show_changes
from feedmill.engine.problems import EXAMPLES, Tally
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import CLEARED, Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, filled, join, mask
from feedmill.model.arrow.columns import Columns, first_uses, locate, pick, select, stack
from feedmill.model.arrow.strings import among
from feedmill.model.entity import KEY, show_key
from feedmill.stores.browsing import LOOKUPS

# How many SKUs whose base price is lowered have their stored sales looked up.
MOST_SKUS = 1000


def _warn(planner: Planner, what: str, examples: Column) -> None:
    if len(examples):
        first = [(0, each) for each in examples.take(pc.sort_indices(examples)[:EXAMPLES]).to_pylist()]
        planner.warnings.append(
            Tally(text=f"{what} ({{count:,}}): {{examples}}", count=len(examples), examples=first)
        )


def _as_planned(records: Records, where: Mask, names: list[str]) -> Columns:
    """These records as the run leaves them. A field that the file lacks is read for them alone."""
    found = {KEY: records.key.filter(where)}
    found |= {name: records.after(name).filter(where) for name in names if name in records.given}
    if lacking := [name for name in names if name not in found]:
        stored = records.store.find(records.entity, lacking, among=records.key.filter(where & records.exists))
        at = locate(found[KEY], stored[KEY])
        found |= {name: pick(stored[name], at) for name in lacking}
    return found


@dataclass(frozen=True)
class SharedGtins(Rule):
    """One GTIN on two SKUs. Leading zeros do not count, so a UPC equals its EAN form."""

    def finish(self, records: Records, planner: Planner) -> None:
        if "gtin" not in records.given:
            return
        given = records.given["gtin"]
        new = records.kept & records.changed("gtin") & mask(pc.not_equal(given, CLEARED))
        if not new.any():
            return
        wanted = pc.utf8_ltrim(given.filter(new), "0")
        # Look up every length that each may be stored in.
        forms = pc.unique(pa.concat_arrays([pc.utf8_lpad(wanted, size, "0") for size in (8, 12, 13, 14)]))
        forms = forms.filter(pc.is_in(pc.utf8_length(forms), pa.array([8, 12, 13, 14], pa.int32())))
        found = planner.view(self.entity, ["gtin"], "gtin", forms)
        numbers = pc.utf8_ltrim(found["gtin"], "0")
        if len(later := np.flatnonzero(~first_uses(numbers))):
            later = later[locate(numbers.take(later), wanted) >= 0]
            first, skus = found[KEY].take(locate(numbers.take(later), numbers)), select(found, later)
            _warn(planner, "A GTIN is on two SKUs", join(skus["gtin"], " on ", first, " and ", skus[KEY]))


@dataclass(frozen=True)
class OddPrices(Rule):
    """A compare-at price below the price, a sale above its base price, and a move that no sale explains."""

    def finish(self, records: Records, planner: Planner) -> None:
        changed = records.kept & records.changed("amount", "compareAtAmount")
        if not changed.any():
            return
        prices = _as_planned(records, changed, ["amount", "compareAtAmount"])
        odd = select(prices, np.flatnonzero(floats(prices["compareAtAmount"]) < floats(prices["amount"])))
        examples = join(show_key(odd[KEY]), ": ", odd["compareAtAmount"], " is below ", odd["amount"])
        _warn(planner, "A compare-at price is below the price", examples)
        if "amount" in records.given:
            changed = records.kept & records.changed("amount")
            moves = stack([*self._check_sales(records, planner, changed), *_absurd_moves(records, changed)])
            moves = select(moves, np.flatnonzero(first_uses(moves[KEY])))
            _warn(planner, ABSURD_MOVES, show_changes(moves[KEY], moves["base"], moves["amount"]))

    def _check_sales(self, records: Records, planner: Planner, changed: Mask) -> list[Columns]:
        """Returns the sales that are absurdly far below their base price."""
        entity, dated = records.entity, filled(records.given["startDate"])
        sales = _as_planned(records, changed & dated, ["amount", "endDate"])
        sales = stack([sales, *_stored_sales(records, changed & ~dated)])
        over = mask(pc.less_equal(sales["endDate"], f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"))
        sales = select(sales, np.flatnonzero(~over & first_uses(sales[KEY])))
        if not len(sales[KEY]):
            return []
        keys = entity.join(entity.split(sales[KEY]) | {"startDate": pa.nulls(len(sales[KEY]), pa.string())})
        unlisted = keys.filter(locate(keys, records.key.filter(records.kept)) < 0)
        bases = planner.view(self.entity, ["amount"], among=unlisted)
        sales["base"] = pick(bases["amount"], locate(keys, bases[KEY]))
        odd = select(sales, np.flatnonzero(above := floats(sales["amount"]) > floats(sales["base"])))
        examples = join(show_key(odd[KEY]), ": ", odd["amount"], " is above ", odd["base"])
        _warn(planner, "A sale is above its base price", examples)
        absurd = ~above & price_swings(sales["base"], sales["amount"], ABSURD_FACTOR)
        return [select(sales, np.flatnonzero(absurd))]


def _absurd_moves(records: Records, changed: Mask) -> list[Columns]:
    """Those of stored prices, and the new tiers and prices in lists that make something free."""
    old, new = records.before("amount"), records.after("amount")
    stored = np.flatnonzero(changed & records.exists)
    moved = stored[price_swings(old.take(stored), new.take(stored), ABSURD_FACTOR)]
    free = np.flatnonzero(changed & ~records.exists & among(new, ["0"]))
    given = select(records.given, free)
    free = free[is_tier(given) | filled(given["priceListId"])]
    return [select({KEY: records.key, "base": old, "amount": new}, at) for at in (moved, free)]


def _stored_sales(records: Records, bases: Mask) -> list[Columns]:
    """The stored dated prices of SKUs whose base price is lowered, but for those that the run deletes."""
    at = np.flatnonzero(bases & records.exists)
    at = at[floats(records.after("amount").take(at)) < floats(records.before("amount").take(at))]
    skus, found = pc.unique(records.given["skuId"].take(at))[:MOST_SKUS], []
    gone = records.key.filter(records.going)
    for start in range(0, len(skus), LOOKUPS):
        some = skus[start : start + LOOKUPS]
        prices = records.store.find(records.entity, ["amount", "endDate"], "skuId", some)
        dated = filled(records.entity.split(prices[KEY])["startDate"])
        found.append(select(prices, np.flatnonzero(dated & (locate(prices[KEY], gone) < 0))))
    return found
