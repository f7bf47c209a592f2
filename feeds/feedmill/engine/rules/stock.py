"""What stock movements do to positions."""

import secrets
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.planner import Planner
from feedmill.engine.problems import NO_ROW
from feedmill.engine.records import Records
from feedmill.engine.schema import Rule
from feedmill.model.cells import Column, Mask, filled, join, mask
from feedmill.model.columns import differ, locate, pick
from feedmill.model.entity import KEY, Entity


@dataclass(frozen=True)
class Movements(Rule):
    """Gives each new movement its `effect`, and notes whether it `opens` a position."""

    positions: Entity

    def check(self, records: Records, planner: Planner) -> None:
        if "recordOnly" in records.given:
            # It says how to post a movement, so it is no news about one that is posted.
            records.given["recordOnly"] = pc.if_else(records.exists, None, records.given["recordOnly"])
        changed = records.exists & ~records.removes & records.changed(*records.fields)
        records.refuse(changed, "is already posted with other values")
        keys = self._positions_of(records)
        self._weigh(records, planner.records_of(self.positions), keys, planner)
        records.given["posting"] = pc.if_else(records.exists, None, secrets.token_hex(8))
        self._open(records, keys)

    def recheck(self, records: Records, planner: Planner) -> None:
        positions, keys = planner.records_of(self.positions), self._positions_of(records)
        another = records.going & differ(records.stated("posting"), records.before("posting"))
        records.refuse(another, "was posted by another run, so it stays")
        self._close(records, positions, keys)
        included = records.kept & ~records.exists & mask(pc.equal(records.stated("effect"), "0"))
        spoiled = locate(keys, positions.key.filter(positions.bad)) >= 0
        records.refuse(included & spoiled, "is part of a balance that was not written")
        self._open(records, keys)

    def _open(self, records: Records, keys: Column) -> None:
        new = records.kept & ~records.exists
        if not new.any():
            return
        moving = new & mask(pc.not_equal(records.given["effect"], "0"))
        known = records.store.find(self.positions, [], among=keys.filter(moving))[KEY]
        records.given["opens"] = pc.if_else(
            moving & (locate(keys, known) < 0), "true", pa.scalar(None, pa.string())
        )

    def _positions_of(self, records: Records) -> Column:
        return self.positions.join({name: records.after(name) for name in self.positions.key})

    def _weigh(self, records: Records, positions: Records, keys: Column, planner: Planner) -> None:
        """A stated onHand is the closing balance, which the file's movements are already part of.

        A bad movement rejects that balance, and the good ones then post on their own.
        """
        # `sync` counts a position that the file moves as listed.
        moved = positions.removes & (positions.origin == NO_ROW)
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
            included = locate(keys, positions.key.filter(stated & ~positions.bad)) >= 0
            included |= mask(pc.equal(records.stated("recordOnly"), "true"))
            records.given["effect"] = pc.if_else(
                records.exists, None, pc.if_else(included, "0", records.given["quantity"])
            )

    def _close(self, records: Records, positions: Records, keys: Column) -> None:
        """An undo also removes a position that its movements opened, if it holds nothing else."""
        opened = records.going & mask(pc.equal(records.before("opens"), "true"))
        if not opened.any():
            return
        quantity = self.positions.field("onHand").type
        moved = pa.table({KEY: keys, "effect": quantity.to_arrow(records.before("effect"))}).filter(
            records.going
        )
        totals = moved.group_by(KEY).aggregate([("effect", "sum")]).combine_chunks()
        stored = positions.store.find(self.positions, None, among=keys.filter(opened))
        total = pick(
            quantity.from_arrow(totals["effect_sum"]), locate(stored[KEY], totals[KEY].combine_chunks())
        )
        empty: Mask = (locate(stored[KEY], keys.filter(opened)) >= 0) & ~differ(stored["onHand"], total)
        for name in set(stored) - {KEY, "onHand"}:
            empty &= ~filled(stored[name])
        positions.remove_stored(stored[KEY].filter(empty & (locate(stored[KEY], positions.key) < 0)))


@dataclass(frozen=True)
class Distinct(Rule):
    first: str
    second: str

    def check(self, records: Records, planner: Planner) -> None:
        same = mask(pc.equal(records.after(self.first), records.after(self.second))) & ~records.removes
        records.reject(same, self.second, f"Must differ from {self.first}")
