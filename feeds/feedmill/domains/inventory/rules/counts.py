"""An older stock count never replaces a newer one."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.problems import NO_ROW
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import CLEARED, Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, filled, join, mask
from feedmill.model.arrow.columns import Columns, from_table, locate, pick, select
from feedmill.model.entity import KEY, Entity, show_key

COUNT = ("onHand", "countedAt")
# The fields of a position that `baseline_of` needs.
BASELINE = (*COUNT, "moved")


@dataclass(frozen=True)
class NewestCount(Rule):
    """Keeps the stored count of a position when the file has an older one, or repeats it."""

    # The entity of the movements.
    ledger: str

    def check(self, records: Records, planner: Planner) -> None:
        if (older := older_counts(records) & records.kept).any():
            given, stored = (each("countedAt").filter(older) for each in (records.stated, records.before))
            keep_stored(
                records, older, "countedAt", join("is of ", given, ", and the stored one of ", stored)
            )

    def follow(self, records: Records, planner: Planner) -> None:
        """The stored count, sent again, must not take back the movements that were added to it."""
        ledger, store = planner.schema[self.ledger], records.store
        if (
            not set(COUNT) <= set(records.given)
            or not records.exists.any()
            or not store.count(ledger, limit=1)
        ):
            return
        again = records.kept & records.exists & records.changed("onHand") & ~records.changed("countedAt")
        again &= filled(records.given["countedAt"])
        if (ours := planner.records.get(self.ledger)) is not None:
            moving = records.entity.join({name: ours.stated(name) for name in records.entity.key})
            again &= locate(records.key, moving.filter(~ours.exists)) < 0
        if again.any():
            counted = _as_counted(records, records.key.filter(again), ledger)
            same = pc.equal(
                pick(counted["onHand"], locate(records.key, counted[KEY])), records.given["onHand"]
            )
            keep_stored(
                records, again & mask(same), "onHand", "was imported before, and stock has moved since"
            )

    def recheck(self, records: Records, planner: Planner) -> None:
        """A count that came after the plan is a conflict already. An undo returns all of a count, or none."""
        if (stays := count_stays(records)).any():
            for name in set(COUNT) & set(records.given):
                records.given[name] = pc.if_else(stays & records.exists, None, records.given[name])


def baseline_of(entity: Entity, positions: Columns) -> Column:
    """A value for each position that changes only when it is counted again.

    Movements and their reversals change `onHand` and `moved` alike, so only a count changes their gap.
    """
    quantity = entity.field("onHand").type
    on_hand, moved = (quantity.to_arrow(positions[name].fill_null("0")) for name in ("onHand", "moved"))
    return join(pc.subtract(on_hand, moved).cast(pa.string()), " ", positions["countedAt"].fill_null(""))


def _as_counted(positions: Records, keys: Column, ledger: Entity) -> Columns:
    """For those of these positions that have moved since their latest count: that count's onHand."""
    entity, store = positions.entity, positions.store
    stored = store.find(entity, BASELINE, among=keys)
    stored = select(stored, np.flatnonzero(filled(stored["moved"]) & (locate(stored[KEY], keys) >= 0)))
    skus = entity.split(stored[KEY])["skuId"]
    posted = store.find(ledger, [*entity.key, "effect", "baseline"], "skuId", skus)
    at = locate(entity.join(posted), stored[KEY])
    since = mask(pc.equal(posted["baseline"], pick(baseline_of(entity, stored), at)))
    quantity = entity.field("onHand").type
    effects = pa.table({"at": at, "effect": quantity.to_arrow(posted["effect"])}).filter(since)
    totals = from_table(effects.group_by("at").aggregate([("effect", "sum")]))
    moved = select(stored, np.asarray(totals["at"]))
    counted = pc.subtract(quantity.to_arrow(moved["onHand"]), totals["effect_sum"].cast(pa.decimal128(30, 4)))
    return {KEY: moved[KEY], "onHand": quantity.from_arrow(counted)}


def older_counts(positions: Records) -> Mask:
    if "countedAt" not in positions.given or not positions.exists.any():
        return np.zeros(len(positions), dtype=bool)
    given = positions.given["countedAt"]
    older = mask(pc.less(given, positions.before("countedAt")))
    return older & mask(pc.not_equal(given, CLEARED)) if older.any() else older


def count_stays(positions: Records) -> Mask:
    """In an approval or undo: the positions whose count has changed since the plan."""
    problems = positions.problems.table()
    ours = problems.filter((pc.field("entity") == positions.entity.name) & pc.field("column").isin(COUNT))
    return positions.bad | (locate(positions.key, ours["key"].combine_chunks()) >= 0)


def keep_stored(positions: Records, where: Mask, name: str, why: Column | str) -> None:
    """Note a conflict. The row needs no correction, so it is not failed and not in the error file."""
    keys, rows = positions.key.filter(where), positions.problems.name_rows(positions.origin[where])
    message = join("The count of '", show_key(keys), "' in ", rows, " ", why, ", so the stored stock stays")
    positions.problems.add(np.full(len(keys), NO_ROW), positions.entity.name, keys, name, message)
    positions.bad |= where
