"""What stock movements do to positions."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.planner import Planner
from feedmill.engine.records import Records
from feedmill.engine.schema import Rule
from feedmill.model.cells import Column, Mask, Positions, blank, filled, join, mask
from feedmill.model.columns import differ, locate, pick
from feedmill.model.entity import KEY, Entity


@dataclass(frozen=True)
class Movements(Rule):
    """Gives each new movement its `effect`, and notes whether it `opens` a position."""

    positions: Entity

    def check(self, records: Records, planner: Planner) -> None:
        positions = planner.records_of(self.positions)
        keys = self._positions_of(records)
        if planner.replay and records.going.any():
            self._close(records, positions, keys)
        # A stated onHand is the closing balance, which the file's movements are already part of.
        balance = locate(keys, pc.if_else(_stated(positions), positions.key, None))
        if not planner.replay:
            balance = self._stand_together(records, positions, balance, planner)
        new = records.kept & ~records.exists
        if not new.any():
            return
        effect = records.given["effect" if planner.replay else "quantity"]
        records.given["effect"] = pc.if_else(new, pc.if_else(balance >= 0, "0", effect), None)
        posting = new & (balance < 0)
        known = planner.store.find(self.positions, [], among=keys.filter(posting))[KEY]
        records.given["opens"] = pc.if_else(
            posting & (locate(keys, known) < 0), "true", pa.scalar(None, pa.string())
        )

    def _positions_of(self, records: Records) -> Column:
        return self.positions.join({name: records.after(name) for name in self.positions.key})

    def _stand_together(
        self, records: Records, positions: Records, balance: Positions, planner: Planner
    ) -> Positions:
        """A bad movement rejects the balance that includes it. The good ones then post on their own."""
        for some in filter(None, (records, records.clashes)):
            wanted = self._positions_of(some).filter(some.bad)
            at = np.where(_stated(positions), locate(positions.key, wanted), -1)
            rows = planner.problems.name_rows(some.origin[some.bad][at[at >= 0]])
            why = join("The movement in ", rows, " was rejected, and this balance includes it")
            positions.reject(at >= 0, "onHand", why)
        return np.where(np.append(positions.bad, True)[balance], -1, balance)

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


def _stated(positions: Records) -> Mask:
    return filled(positions.given.get("onHand", blank(len(positions))))


@dataclass(frozen=True)
class Distinct(Rule):
    first: str
    second: str

    def check(self, records: Records, planner: Planner) -> None:
        same = mask(pc.equal(records.after(self.first), records.after(self.second))) & ~records.removes
        records.reject(same, self.second, f"Must differ from {self.first}")
