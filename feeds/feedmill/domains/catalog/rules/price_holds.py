"""Holds on prices. They judge what a shopper would pay, whichever record causes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.catalog.rules.price_sync import is_dated, is_tier
from feedmill.domains.catalog.rules.prices import NEVER
from feedmill.domains.commerce_params import HOLD_PRICE_PERCENT, CommerceParams
from feedmill.engine.holds.limits import Deletes, floats, growing_counts, show_changes
from feedmill.engine.params import ImportParams
from feedmill.engine.validate.measures import Counts, Limit, Measure, count_parts
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, Positions, filled, join, mask
from feedmill.model.arrow.columns import Columns, first_uses, locate, pick, select
from feedmill.model.entity import KEY, SEPARATOR, join_key

FIELDS = ["amount", "endDate"]
IN_LIST = " in price list '"
# No sale moves a price this far. Cents that are taken for whole units do.
ABSURD_FACTOR = 100
ABSURD_MOVES = "A price goes to zero, or moves a hundredfold or more"


class Timeline:
    """The prices of some SKUs through time. A series is the prices whose keys differ only in their start."""

    def __init__(self, prices: Columns) -> None:
        prices = select(prices, np.asarray(pc.sort_indices(prices[KEY])))
        series, starts = series_and_start(prices[KEY])
        prices |= {"series": series, "start": starts, "end": prices["endDate"].fill_null(NEVER)}
        dated = mask(pc.not_equal(starts, "")) | filled(prices["endDate"])
        self.bases = select(prices, np.flatnonzero(~dated))
        self.windows = select(prices, np.flatnonzero(dated))

    def amount_at(self, series: Column, times: Column) -> Column:
        """That of the window which covers the time, or else the base price."""
        base = pick(self.bases["amount"], locate(series, self.bases["series"]))
        if not len(self.windows[KEY]):
            return base
        started = pc.search_sorted(self.windows[KEY], join_key([series, times]), side="right")
        at = np.asarray(started, dtype=np.int64) - 1
        own = pc.equal(pick(self.windows["series"], at), series)
        covers = mask(pc.and_(own, pc.greater(pick(self.windows["end"], at), times)))
        return pc.if_else(covers, pick(self.windows["amount"], at), base)

    def paid_at(self, series: Column, times: Column) -> Column:
        """Without a price of its own, a tier costs what one piece does, and a list what the default does."""
        parts = pc.split_pattern(series, SEPARATOR)
        sku, currency, price_list = (pc.list_element(parts, at) for at in range(3))
        fallbacks = (join_key([sku, currency, each, "1"]) for each in (price_list, ""))
        return pc.coalesce(*(self.amount_at(each, times) for each in (series, *fallbacks)))


@dataclass(frozen=True)
class PriceSwings(Rule):
    """Holds a file whose prices look like cents, zeroes or a slipped column, now or at any time to come."""

    def measures(self, records: Records, planner: Planner, limits: ImportParams) -> Iterator[Measure]:
        assert isinstance(limits, CommerceParams)
        if records.sender:
            return  # The limit is a share of the file, and not of the store.
        factor, given = limits.hold_price_factor, records.given
        special = is_dated(given) | is_tier(given) | filled(given["priceListId"])
        # Only these records can move a price by the factor. An ordinary file has too few to need the store.
        suspects = records.going | (records.kept & special & records.changed("endDate"))
        if "amount" in given and records.exists.any():
            suspects |= records.kept & price_swings(records.before("amount"), records.after("amount"), factor)
        if np.count_nonzero(suspects) < limits.hold_minimum and not planner.store.key_range:
            return
        factors = {self._limit(factor, limits.hold_price_percent): factor}
        if absurd := absurd_factor(factor, limits.hold_price_percent):
            factors[self._limit(absurd, 0)] = absurd
        found, sizes = self._swung(factors, records, suspects, planner), Counts()
        if found[0].affected or planner.store.key_range:
            listed = select(given, np.flatnonzero(~records.bad & (records.exists | special)))
            sizes = count_parts(_list_names(listed).filter(first_uses(_sku_in_list(listed))))
        yield from (each.model_copy(update={"sizes": sizes}) for each in found)

    def _limit(self, factor: float, percent: float) -> Limit:
        change = (
            f"raise or cut the price of {{}} SKUs in the file by a factor of {factor:g} or more, or to zero"
        )
        return Limit("prices", self.entity, change, percent, " ({})")

    def _swung(
        self, factors: dict[Limit, float], records: Records, suspects: Mask, planner: Planner
    ) -> list[Measure]:
        skus = records.given["skuId"].filter(suspects)
        stored = records.store.find(records.entity, FIELDS, "skuId", skus) if len(skus) else {KEY: skus}
        if not len(stored[KEY]):
            return [Measure(limit=limit) for limit in factors]
        before, after = Timeline(stored), Timeline(planner.view(self.entity, FIELDS, "skuId", skus))
        now, suspected = _now(), series_and_start(records.key.filter(suspects))[0]
        series, times = _moments(pc.unique(suspected), now, before, after)
        old = pc.coalesce(before.paid_at(series, times), before.paid_at(series, pa.repeat(now, len(times))))
        new = after.paid_at(series, times)

        def key_parts(at: Positions) -> Columns:
            return records.entity.split(join_key([series.take(at), ""]))

        def examples(at: Positions) -> Column:
            later = pc.is_in(times.take(at), pa.array([now, NEVER]))
            when = pc.if_else(later, "", join(" from ", times.take(at)))
            return join(show_changes(series.take(at), old.take(at), new.take(at)), when)

        def measure(limit: Limit) -> Measure:
            if not len(hits := np.flatnonzero(price_swings(old, new, factors[limit]))):
                return Measure(limit=limit)
            # A SKU counts once in each list and currency, however many tiers and windows it has there.
            hits = hits[first_uses(_sku_in_list(key_parts(hits)))]
            record = locate(series.take(hits), suspected)
            hits, origin = hits[np.argsort(record)], records.origin[suspects][np.sort(record)]
            return Measure.of(limit, _list_names(key_parts(hits)), origin, lambda at: examples(hits[at]))

        return list(map(measure, factors))


@dataclass(frozen=True)
class PriceDeletes(Deletes):
    """Each list and currency is a part, and so are its tiers and its dated prices."""

    def fields(self, records: Records) -> list[str]:
        return ["currency", "priceListId", "minQuantity", "startDate"]

    def parts(self, values: Columns) -> Column:
        dated, tiers = pc.if_else(is_dated(values), ", dated", ""), pc.if_else(is_tier(values), ", tiers", "")
        return join(_list_names(values), dated, tiers)

    def place(self, records: Records) -> str:
        return " ({})"

    def stored_sizes(self, measure: Measure, records: Records, enough: int) -> Iterator[Counts]:
        """An index finds the named lists that lose prices, so the other prices are only counted."""
        lists = {part.partition(IN_LIST)[2].rpartition("'")[0] for part in measure.affected}
        if records.sender or "" in lists:
            yield from super().stored_sizes(measure, records, enough)
            return
        store, entity, stored = records.store, records.entity, Counts()
        pages = store.pages(entity, self.fields(records), "priceListId", pa.array(sorted(lists)))
        for stored in growing_counts(map(self.parts, pages)):
            yield stored
        others = store.count(entity, limit=enough) - (measure.sizes | stored).total()
        yield stored + Counts({"other prices": others})

    def lost(self, records: Records, planner: Planner) -> Mask:
        """A sale that is over, or that gives way to another price, is no loss. `PriceSwings` judges that."""
        lost = super().lost(records, planner)
        if not (dated := lost & is_dated(records.given)).any():
            return lost
        keys, skus, now = records.key.filter(dated), records.given["skuId"].filter(dated), _now()
        stored = records.store.find(records.entity, FIELDS, "skuId", skus)
        over = mask(pc.less_equal(pick(stored["endDate"], locate(keys, stored[KEY])), now))
        series = series_and_start(keys)[0]
        # If the base price goes too, that counts for both.
        has_base = locate(join_key([series, ""]), stored[KEY]) >= 0
        lost[dated] = ~over & ~has_base
        if (lost & dated).any():
            left = Timeline(planner.view(self.entity, FIELDS, "skuId", skus))
            coming = left.windows["series"].filter(pc.greater(left.windows["end"], now))
            lost[dated] &= locate(series, pa.concat_arrays([coming, left.bases["series"]])) < 0
        return lost


def _moments(series: Column, now: str, *timelines: Timeline) -> tuple[Column, Column]:
    """Series and times at which to compare: now, at each later start or end, and after every window."""
    pairs = [(series, pa.repeat(now, len(series)))]
    for windows in (timeline.windows for timeline in timelines):
        ours = locate(windows["series"], series) >= 0
        for times in (windows["start"], windows["end"]):
            coming = ours & mask(pc.greater(times, now))
            pairs.append((windows["series"].filter(coming), times.filter(coming)))
    pairs.append((series, pa.repeat(NEVER, len(series))))
    return pa.concat_arrays([pair[0] for pair in pairs]), pa.concat_arrays([pair[1] for pair in pairs])


def absurd_factor(hold_factor: float, hold_percent: float) -> float | None:
    """The move that holds a run whatever its share. None for a job that has raised the share it allows."""
    return max(hold_factor, ABSURD_FACTOR) if hold_percent <= HOLD_PRICE_PERCENT else None


def price_swings(before: Column, after: Column, factor: float) -> Mask:
    # Floats only measure the move, with room for their rounding.
    old, new, factor = floats(before), floats(after), factor * (1 - 1e-12)
    swings: Mask = (old > 0) & ((new >= old * factor) | (new * factor <= old))
    return swings


def series_and_start(keys: Column) -> tuple[Column, Column]:
    halves = pc.split_pattern(keys, SEPARATOR, max_splits=1, reverse=True)
    return pc.list_element(halves, 0), pc.list_element(halves, 1)


def _sku_in_list(prices: Columns) -> Column:
    return join_key([prices["skuId"], prices["currency"], prices["priceListId"].fill_null("")])


def _list_names(prices: Columns) -> Column:
    return join(prices["currency"], join(IN_LIST, prices["priceListId"], "'").fill_null(""))


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
