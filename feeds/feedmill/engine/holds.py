"""Changes so sweeping that a person should look before anything is written."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.deletes import replaced
from feedmill.engine.params import ImportParams
from feedmill.engine.planner import Planner
from feedmill.engine.records import Records
from feedmill.engine.schema import Rule
from feedmill.model.cells import Mask, mask
from feedmill.model.entity import show_key

Hold = dict[str, Any]


def holds(planner: Planner, limits: ImportParams) -> list[Hold]:
    if limits.approval == "never":
        return []
    found: list[Hold | None] = [*limits.holds]
    for records in planner.records.values():
        what = f"would delete {{}} stored {records.entity.name}"
        lost = records.going & ~replaced(records)
        found.append(_hold(records, lost, None, limits, limits.hold_delete_percent, "deletes", what))
        found += [rule.hold(records, limits) for rule in planner.schema.rules_of(records.entity)]
    return [hold for hold in found if hold]


@dataclass(frozen=True)
class Zeroing(Rule):
    """Holds a file that empties much of the stock."""

    field: str

    def hold(self, records: Records, limits: ImportParams) -> Hold | None:
        if self.field not in records.given or not records.exists.any():
            return None
        before, after = records.before(self.field), records.after(self.field)
        zeroed = records.kept & mask(pc.and_(pc.equal(after, "0"), pc.not_equal(before, "0")))
        what = f"would set {self.field} to zero in {{}} stored positions"
        return _hold(records, zeroed, None, limits, limits.hold_zero_percent, "zeroes", what, self.field)


@dataclass(frozen=True)
class Swing(Rule):
    """Holds a file whose prices look like cents, or like a slipped column."""

    field: str

    def hold(self, records: Records, limits: ImportParams) -> Hold | None:
        if self.field not in records.given or not records.exists.any():
            return None
        sides = (records.before(self.field), records.after(self.field))
        # Floats only measure the move, with room for their rounding.
        before, after = (each.cast(pa.float64()).to_numpy(zero_copy_only=False) for each in sides)
        tenfold = 10 - 1e-9
        swung = records.kept & (before > 0) & ((after >= before * tenfold) | (after * tenfold <= before))
        what, prices = (
            "would move {} prices in the file tenfold or to zero",
            int(np.count_nonzero(records.kept)),
        )
        return _hold(records, swung, prices, limits, limits.hold_price_percent, "prices", what, self.field)


def _hold(
    records: Records,
    where: Mask,
    total: int | None,
    limits: ImportParams,
    percent: float,
    reason: str,
    what: str,
    field: str | None = None,
) -> Hold | None:
    """A hold if `where` is more than `percent` of `total`, which by default is the stored records."""
    at = np.flatnonzero(where)
    if len(at) < limits.hold_minimum:
        return None
    total = total or records.store.count(records.entity)
    if len(at) * 100 <= percent * total:
        return None
    examples = show_key(records.key.take(at[:5])).to_pylist()
    if field:
        before, after = (
            each.take(at[:5]).to_pylist() for each in (records.before(field), records.after(field))
        )
        examples = [f"{key}: {old} → {new}" for key, old, new in zip(examples, before, after, strict=True)]
    message = f"The run {what.format(f'{len(at):,} of {total:,}')}, which is more than {percent:g}%"
    return {"reason": reason, "entity": records.entity.name, "message": message, "examples": examples}
