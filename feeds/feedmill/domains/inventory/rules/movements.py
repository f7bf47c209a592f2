"""What stock movements do to positions."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.inventory.rules.counts import (
    BASELINE,
    baseline_of,
    count_stays,
    keep_stored,
    older_counts,
)
from feedmill.engine.problems import NO_ROW
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import CLEARED, Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, Positions, filled, join, mask
from feedmill.model.arrow.columns import Columns, differ, from_table, locate, pick, select
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY, Entity
from feedmill.stores.contract import Changes, Store

# In `Planner.lookups`: for each movement that moves stock, its position's key and onHand, and its effect.
MOVED = "moved"


@dataclass(frozen=True)
class Movements(Rule):
    """Gives each new movement its `effect`, and keeps one that a count includes from moving stock again."""

    positions: Entity

    def check(self, records: Records, planner: Planner) -> None:
        if "recordOnly" in records.given:
            # It only says how to post a movement, so it is ignored for one that is already posted.
            records.given["recordOnly"] = pc.if_else(records.exists, None, records.given["recordOnly"])
        changed = records.exists & ~records.removes & records.changed(*records.fields)
        records.refuse(changed, "is already posted with other values")
        positions, keys = planner.records_of(self.positions), self._positions_of(records)
        self._set_effects(records, positions, keys, planner)
        self._skip_repeated_balances(records, positions, keys)
        # The time, so that a later posting sorts after an earlier one.
        records.given["posting"] = pc.if_else(records.exists, None, f"{time.time_ns():016x}")
        if late := self._relate_to_stored(records, positions, keys, planner):
            planner.warnings.append(
                f"{late:,} movements occurred before their position's countedAt. "
                "That count includes them, so they are recorded and move no stock"
            )

    def recheck(self, records: Records, planner: Planner) -> None:
        positions, keys = planner.records_of(self.positions), self._positions_of(records)
        another = records.going & differ(records.stated("posting"), records.before("posting"))
        records.refuse(another, "was posted by another run, so it stays")
        if planner.restores:
            self._follow_positions(records, positions, keys)
            return
        self._keep_absorbed(records, positions, keys, planner)
        self._remove_opened(records, positions, keys)
        included = records.kept & ~records.exists & mask(pc.equal(records.stated("effect"), "0"))
        spoiled = locate(keys, positions.key.filter(positions.bad)) >= 0
        records.refuse(included & spoiled, "is part of a balance that was not written")
        self._relate_to_stored(records, positions, keys, planner)

    def _follow_positions(self, records: Records, positions: Records, keys: Column) -> None:
        """A rollback restores a position's stock together with its movements, or neither."""
        stays = count_stays(positions)
        left_alone = ~records.bad & (locate(keys, positions.key.filter(stays)) >= 0)
        records.refuse(left_alone, "belongs to stock that has been changed since, so it was left alone")
        if "moved" in positions.given:
            positions.given["moved"] = pc.if_else(stays & positions.exists, None, positions.given["moved"])

    def implied(self, written: Changes, store: Store) -> Iterator[tuple[Changes, Positions]]:
        """The stock that these movements, or their reversals, have moved."""
        posted, quantity = written.action == "create", self.positions.field("onHand").type
        values = written.after if posted else written.before
        nothing = pa.nulls(len(written.keys), pa.string())
        effect = values.get("effect", nothing)
        movements = {
            KEY: self.positions.join({name: values.get(name, nothing) for name in self.positions.key}),
            "effect": quantity.to_arrow(effect),
            "opens": filled(values.get("opens", nothing)) & posted,
            "at": np.arange(len(effect)),
        }
        moving = pa.table(movements).filter(mask(pc.not_equal(effect, "0")))
        if not moving.num_rows:
            return
        totals = from_table(
            moving.group_by(KEY).aggregate([("effect", "sum"), ("opens", "any"), ("at", "min")])
        )
        stored = store.find(self.positions, ["onHand", "moved"], among=totals[KEY])
        place = locate(totals[KEY], stored.pop(KEY))
        after = {name: pick(stored[name], place) for name in ("onHand", "moved")}
        total, take_back = totals["effect_sum"].cast(pa.decimal128(30, 4)), pc.subtract if posted else pc.add
        before = {
            name: quantity.from_arrow(take_back(quantity.to_arrow(column.fill_null("0")), total))
            for name, column in after.items()
        }
        before["moved"] = only(mask(pc.not_equal(before["moved"], "0")), before["moved"])
        opened = mask(totals["opens_any"]) & mask(pc.equal(before["onHand"], "0"))
        for changes, where in (
            (Changes(self.positions, "create", totals[KEY], {}, after), opened),
            (
                Changes(self.positions, "update", totals[KEY], before, after),
                ~opened & differ(before["onHand"], after["onHand"]),
            ),
        ):
            # An undo may have deleted the position too, which its own step shows.
            if len(at := np.flatnonzero(where & (place >= 0))):
                yield changes.take(at), np.asarray(totals["at_min"])[at]

    def _relate_to_stored(self, records: Records, positions: Records, keys: Column, planner: Planner) -> int:
        """Relate new movements to their stored positions. Returns how many a count includes."""
        moving = records.kept & ~records.exists & mask(pc.not_equal(records.stated("effect"), "0"))
        if not moving.any():
            return 0
        stored = self._stored_positions(records, keys, moving)
        late = moving & mask(pc.less(_occurred_at(records), stored["countedAt"]))
        moving &= ~late
        # The same file may give the position a countedAt, and no balance.
        counted = positions.kept & filled(positions.stated("countedAt"))
        if counted.any():
            planned = pick(
                positions.after("countedAt").filter(counted), locate(keys, positions.key.filter(counted))
            )
            stored["countedAt"] = pc.coalesce(planned, stored["countedAt"])
        records.given["effect"] = pc.if_else(late, "0", records.given["effect"])
        records.given["opens"] = only(moving & ~filled(stored["onHand"]), "true")
        records.given["baseline"] = only(moving, baseline_of(self.positions, stored))
        planner.lookups[MOVED] = select(
            {KEY: keys, "onHand": stored["onHand"], "effect": records.given["effect"]}, np.flatnonzero(moving)
        )
        return int(np.count_nonzero(late))

    def _keep_absorbed(self, records: Records, positions: Records, keys: Column, planner: Planner) -> None:
        """An undo leaves a movement that a count includes. Its id stays taken, so it cannot post again."""
        if not records.going.any():
            return
        stored = self._stored_positions(records, keys, records.going)
        baseline = records.before("baseline")
        recounted = np.where(
            filled(baseline),
            differ(baseline, baseline_of(self.positions, stored)),
            # An earlier release posted it, and kept no baseline.
            mask(pc.less(records.before("occurredAt"), stored["countedAt"])),
        )
        if planner.confirmed_since:
            # A count that agrees with the stored stock changes no baseline.
            recounted |= planner.confirmed_since(self.positions.name, "onHand", only(records.going, keys))
        absorbed = recounted & filled(stored["onHand"]) & mask(pc.not_equal(records.before("effect"), "0"))
        in_balance = locate(keys, positions.key.filter(count_stays(positions))) >= 0
        absorbed |= in_balance & filled(records.before("balance"))
        records.refuse(records.going & absorbed, "is included in a count that stays, so it stays too")

    def _stored_positions(self, records: Records, keys: Column, where: Mask) -> Columns:
        """Each movement's position as it is stored; blank if there is none."""
        found = records.store.find(self.positions, BASELINE, among=keys.filter(where))
        at = locate(keys, found.pop(KEY))
        return {name: pick(column, at) for name, column in found.items()}

    def _skip_repeated_balances(self, records: Records, positions: Records, keys: Column) -> None:
        """A closing balance that comes again with its movements is older than the stored stock."""
        if "onHand" not in positions.given or not records.exists.any():
            return
        doubtful = positions.kept & positions.exists & positions.changed("onHand")
        doubtful &= ~positions.changed("countedAt") & (
            locate(positions.key, keys.filter(~records.exists)) < 0
        )
        posted = records.exists & (locate(keys, positions.key.filter(doubtful)) >= 0)
        if not posted.any():
            return
        stored = records.whole(records.key.filter(posted)) | {KEY: keys.filter(posted)}
        # Only movements with one of these fields have a `posting` that is a time.
        timed = pa.table(stored).filter(filled(stored["balance"]) | filled(stored["baseline"]))
        newest_first = from_table(timed.sort_by([("posting", "descending")]))
        balance = pick(newest_first["balance"], locate(positions.key, newest_first[KEY]))
        if (repeated := doubtful & mask(pc.equal(balance, positions.given["onHand"]))).any():
            keep_stored(positions, repeated, "onHand", "was imported before, with the same movements")

    def _positions_of(self, records: Records) -> Column:
        return self.positions.join({name: records.after(name) for name in self.positions.key})

    def _set_effects(self, records: Records, positions: Records, keys: Column, planner: Planner) -> None:
        """A stated onHand is the closing balance, which the file's movements are already part of.

        A bad movement rejects that balance, and the good ones then post on their own.
        """
        # A position that the file moves is not missing from it.
        moved = positions.origin == NO_ROW
        if moved.any():
            positions.keep(np.flatnonzero(~moved | (locate(positions.key, keys) < 0)))
        stated = filled(positions.stated("onHand"))
        for some in filter(None, (records, records.clashes)):
            wanted = pc.if_else(some.bad, self._positions_of(some), None)
            # Without a location, it may be part of any balance of its SKU.
            skus = pc.if_else(some.bad & ~filled(wanted), some.after("skuId"), None)
            at = np.maximum(locate(positions.key, wanted), locate(positions.given["skuId"], skus))
            spoiled = stated & (at >= 0)
            rows = planner.problems.name_rows(some.origin[at[spoiled]])
            why = join("The movement in ", rows, " was rejected, and this balance includes it")
            positions.reject(spoiled, "onHand", why)
        if "quantity" in records.given:
            closing = stated & ~positions.bad
            balance = pick(
                positions.stated("onHand").filter(closing), locate(keys, positions.key.filter(closing))
            )
            included = filled(balance) | mask(pc.equal(records.stated("recordOnly"), "true"))
            # An undated movement that the file's older count includes is in the newer stored count too.
            outdated = locate(keys, positions.key.filter(stated & older_counts(positions))) >= 0
            included |= outdated & ~filled(_occurred_at(records))
            records.given["balance"] = only(~records.exists, balance)
            records.given["effect"] = pc.if_else(
                records.exists, None, pc.if_else(included, "0", records.given["quantity"])
            )

    def _remove_opened(self, records: Records, positions: Records, keys: Column) -> None:
        """An undo also removes a position that its movements opened, if it holds nothing else."""
        opened = records.going & mask(pc.equal(records.before("opens"), "true"))
        if not opened.any():
            return
        quantity = self.positions.field("onHand").type
        moved = pa.table({KEY: keys, "effect": quantity.to_arrow(records.before("effect"))}).filter(
            records.going
        )
        totals = from_table(moved.group_by(KEY).aggregate([("effect", "sum")]))
        stored = positions.store.find(self.positions, None, among=keys.filter(opened))
        total = pick(quantity.from_arrow(totals["effect_sum"]), locate(stored[KEY], totals[KEY]))
        empty: Mask = (locate(stored[KEY], keys.filter(opened)) >= 0) & ~differ(stored["onHand"], total)
        for name in set(stored) - {KEY, "onHand"}:
            empty &= ~filled(stored[name]) | self.positions.field(name).derived
        positions.remove_stored(stored[KEY].filter(empty & (locate(stored[KEY], positions.key) < 0)))


def _occurred_at(movements: Records) -> Column:
    given = movements.stated("occurredAt")
    return only(mask(pc.not_equal(given, CLEARED)), given)


@dataclass(frozen=True)
class Distinct(Rule):
    """Two fields of a record must differ."""

    first: str
    second: str

    def check(self, records: Records, planner: Planner) -> None:
        same = mask(pc.equal(records.after(self.first), records.after(self.second))) & ~records.removes
        records.reject(same, self.second, f"Must differ from {self.first}")
