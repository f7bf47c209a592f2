"""Plan the way back to a moment: the inverse of the net effect of all that the journal holds since."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from feedmill.engine.feed import Run
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import origins
from feedmill.engine.replan.replay import Replayed
from feedmill.engine.replan.undo import plan_inverse
from feedmill.engine.schema import Schema
from feedmill.engine.validate.planner import Planner
from feedmill.formats.limits import MB, megabytes
from feedmill.model.arrow.cells import Mask, Positions, filled
from feedmill.model.arrow.columns import Columns, differ, pick, select, stack
from feedmill.model.entity import KEY, is_foreign
from feedmill.model.errors import BadInput
from feedmill.stores.contract import Changes

# A step's changes, and whether it is upkeep.
Write = tuple[Changes, bool]
# A rollback is planned by one task, which holds all that was written.
MOST_RECORDS, MOST_BYTES = 2_000_000, 200 * MB


def plan_rollback(run: Run[Any], moment: datetime, schema: Schema) -> tuple[Plan, Planner]:
    if (earliest := run.history.known_since()) and moment < earliest:
        raise BadInput(f"to: The journal reaches back only to {earliest.isoformat(timespec='milliseconds')}")
    writes: dict[str, list[Write]] = defaultdict(list)
    plans = [Plan.model_validate(past.written) for past in run.history.writes_since(moment)]
    records = sum(step.records for written in plans for step in written.steps)
    if records > MOST_RECORDS or sum(step.bytes for written in plans for step in written.steps) > MOST_BYTES:
        raise BadInput(
            f"to: Runs have written {records:,} records since then, and a rollback takes back at most "
            f"{MOST_RECORDS:,}, or {megabytes(MOST_BYTES)}. Undo those runs one by one, newest first"
        )
    for written in plans:
        for step in written.steps:
            writes[step.entity].append((written.changes(schema, step)[0], step.upkeep))
    inverses = [back for each in writes.values() for back in _net_inverse(each) if len(back.keys)]
    steps = [
        Replayed(back, origins(sheet, np.arange(len(back.keys)) + 1), moment)
        for sheet, back in enumerate(inverses)
    ]
    return plan_inverse(run, steps, schema, Plan.new_folder(run), restores=True)


def _net_inverse(writes: Sequence[Write]) -> Iterator[Changes]:
    """One entity's writes, oldest first, as the deletes, updates and creates that take them all back."""
    entity, sizes = writes[0][0].entity, [len(changes.keys) for changes, _ in writes]
    action = np.repeat([changes.action for changes, _ in writes], sizes)
    upkeep = np.repeat([upkeep for _, upkeep in writes], sizes)
    names = dict.fromkeys(name for changes, _ in writes for name in (*changes.before, *changes.after))
    before = stack(({KEY: changes.keys} | changes.before for changes, _ in writes), names)
    after = stack(({KEY: changes.keys} | changes.after for changes, _ in writes), names)
    distinct = before[KEY].dictionary_encode()
    keys, record = distinct.dictionary, np.asarray(distinct.indices)

    def first_and_last(where: Mask) -> tuple[Positions, Positions]:
        """For each record, the first and the last of these writes, or -1."""
        at = np.flatnonzero(where)
        first, last = np.full(len(keys), len(record)), np.full(len(keys), -1)
        np.minimum.at(first, record[at], at)
        np.maximum.at(last, record[at], at)
        return np.where(last < 0, -1, first), last

    # Each field as it was at the moment, and as the last write has left it.
    then: Columns = {}
    left: Columns = {}
    whole = action != "update"
    for name in names:
        first, last = first_and_last(whole | differ(before[name], after[name]))
        then[name], left[name] = pick(before[name], first), pick(after[name], last)
    # Rules work upkeep out again, so a record that has had nothing else needs no step.
    first, last = first_and_last(~upkeep)
    existed, exists = (first >= 0) & (action[first] != "create"), (last >= 0) & (action[last] != "delete")

    at = np.flatnonzero(exists & ~existed)
    yield Changes(entity, "delete", keys.take(at), _filled(left, at), {})
    # A ledger's entry cannot be updated. Creating it again is a conflict if it now has other values.
    at = np.flatnonzero(existed if entity.append_only else existed & ~exists)
    yield Changes(entity, "create", keys.take(at), {}, _filled(then, at))
    changed = {name: existed & exists & differ(then[name], left[name]) for name in names}
    changed = {name: where for name, where in changed.items() if where.any() and not is_foreign(name)}
    if changed and not entity.append_only:
        expected, wanted = ({name: side[name] for name in changed} for side in (left, then))
        update = Changes(entity, "update", keys, expected, wanted)
        yield update.take(np.flatnonzero(np.logical_or.reduce(list(changed.values()))))


def _filled(columns: Columns, at: Positions) -> Columns:
    return {name: column for name, column in select(columns, at).items() if filled(column).any()}
