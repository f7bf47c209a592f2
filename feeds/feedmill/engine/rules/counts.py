"""An older stock count never replaces a newer one."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.planner import Planner
from feedmill.engine.problems import NO_ROW
from feedmill.engine.records import CLEARED, Records
from feedmill.engine.schema import Rule
from feedmill.model.cells import Column, Mask, join, mask
from feedmill.model.columns import locate
from feedmill.model.entity import show_key

COUNT = ("onHand", "countedAt")


@dataclass(frozen=True)
class NewestCount(Rule):
    def check(self, records: Records, planner: Planner) -> None:
        if (older := older_counts(records) & records.kept).any():
            given, stored = (each("countedAt").filter(older) for each in (records.stated, records.before))
            keep_stored(
                records, older, "countedAt", join("is of ", given, ", and the stored one of ", stored)
            )

    def recheck(self, records: Records, planner: Planner) -> None:
        """A count that came after the plan is a conflict already. An undo returns all of a count, or none."""
        if (stays := count_stays(records)).any():
            for name in set(COUNT) & set(records.given):
                records.given[name] = pc.if_else(stays & records.exists, None, records.given[name])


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
    """A conflict. Nothing in the row can be corrected, so it is no bad row and not in the error file."""
    keys, rows = positions.key.filter(where), positions.problems.name_rows(positions.origin[where])
    message = join("The count of '", show_key(keys), "' in ", rows, " ", why, ", so the stored stock stays")
    positions.problems.add(np.full(len(keys), NO_ROW), positions.entity.name, keys, name, message)
    positions.bad |= where
