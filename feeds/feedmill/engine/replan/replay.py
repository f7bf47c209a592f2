"""Plan again from an earlier plan, to approve, resume or undo it. What has changed since is left alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce
from typing import Any

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.feed import History, Run
from feedmill.engine.replan.later_writes import WHOLE_RECORD, Written, later_writes
from feedmill.engine.replan.ownership import merge_ownership, taken_since
from feedmill.engine.schema import Schema
from feedmill.engine.validate.deletes import settle_deletes
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import CLEARED, Records
from feedmill.model.arrow.cells import Mask, Positions, blank, join
from feedmill.model.arrow.columns import Columns, differ
from feedmill.model.entity import OWNERSHIP, is_foreign, show_key
from feedmill.stores.contract import Changes, KeyRange


@dataclass(frozen=True)
class Replayed:
    """A step of an earlier plan, or its inverse."""

    changes: Changes
    origin: Positions
    planned_at: datetime
    # An update's `before` holds every stored field, and not just those that the step changes.
    whole: bool = False
    # What other runs have written since `planned_at`.
    overwritten: Written = field(default_factory=dict)

    def take(self, at: Positions) -> "Replayed":
        return replace(self, changes=self.changes.take(at), origin=self.origin[at])


def with_later_writes(
    steps: Sequence[Replayed], schema: Schema, history: History, owner: Run[Any], keys: KeyRange | None
) -> list[Replayed]:
    found = later_writes([(step.changes, step.planned_at) for step in steps], schema, history, owner, keys)
    return [replace(step, overwritten=written) for step, written in zip(steps, found, strict=True)]


def replay(steps: Sequence[Replayed], planner: Planner, *, by_field: bool) -> None:
    """With `by_field`, a field that has changed since stays and the record's other fields still go ahead."""
    for entity in planner.schema.in_load_order:
        if ours := [step for step in steps if step.changes.entity is entity]:
            records, *more = (_compare(step, planner, by_field) for step in ours)
            if more:
                records.extend(more)
            planner.records[entity.name] = records
    # Check only when every entity is loaded, so that a rule also sees the entities after its own.
    # A rule may rely on those records, so repeat until no more are rejected.
    checked_with = -1
    while (rejected := sum(int(each.bad.sum()) for each in planner.records.values())) > checked_with:
        checked_with = rejected
        planner.upkeep.clear()
        for records in list(planner.records.values()):
            planner.check(records)
        settle_deletes(planner)


def in_store(step: Replayed, planner: Planner) -> Mask:
    """The records that the store already holds as the step would leave them."""
    records = _compare(step, planner, by_field=False)
    changed = records.changed(*records.fields) | records.ownership_changed
    return ~records.bad & np.where(records.removes, ~records.exists, ~changed)


def _compare(step: Replayed, planner: Planner, by_field: bool) -> Records:
    changes, entity = step.changes, step.changes.entity
    records = Records.of(entity, planner.store, planner.problems, changes.keys, entity.split(changes.keys))
    records.origin = step.origin
    records.load(list(changes.after) if changes.action == "update" and not step.whole else None)
    for name in {*changes.before, *changes.after} - set(records.stored):
        records.stored[name] = blank(len(records))

    def overwritten(names: Iterable[str]) -> Mask:
        found = (step.overwritten[name] for name in {*names, WHOLE_RECORD} if name in step.overwritten)
        return reduce(np.logical_or, found, np.zeros(len(records), dtype=bool))

    if changes.action == "create":
        records.given |= changes.after
        records.refuse(~records.exists & overwritten(()), "has been deleted by a later run")
        records.refuse(
            records.exists & _unlike(records, changes.after), "has been created since, with other values"
        )
        # Derived values are for new records only.
        for name in _derived(records, changes.after):
            records.given[name] = pc.if_else(records.exists, None, records.given[name])
    elif changes.action == "delete":
        records.removes[:] = True
        # Rules may want to know whether it is still the very record that was planned.
        records.given |= {name: changes.before[name] for name in _derived(records, changes.before)}
        moved = _unlike(records, changes.before) | overwritten(step.overwritten)
        records.refuse(records.exists & moved, "has been changed since, so it stays")
        records.refuse(
            records.going & taken_since(records, changes), "is now listed by another sender, so it stays"
        )
    elif changes.only_ownership:
        # No value is at stake, so a record that has gone is no conflict.
        records.bad |= ~records.exists
        merge_ownership(records, changes, {})
    else:
        records.refuse(~records.exists, "has been deleted since")
        if not by_field:
            # An update neither writes nor loses what other applications have added.
            ours = [name for name in records.stored if not is_foreign(name)]
            moved = _unlike(records, changes.before, ours) | overwritten(step.overwritten)
            moved &= _unlike(records, changes.after, ours)
            records.refuse(records.exists & moved, "has been changed since, so it was left alone")
            taken = records.kept & taken_since(records, changes) & _unlike(records, changes.after, ours)
            records.refuse(taken, "has been taken up by another sender since, so it was left alone")
        left_alone = {}
        for name, wanted in changes.after.items():
            if name == OWNERSHIP:
                continue
            now, expected = records.stored[name], changes.before[name]
            write = differ(expected, wanted)
            if by_field:
                moved = differ(now, expected) | overwritten([name])
                moved &= write & records.exists & differ(now, wanted)
                key, value = show_key(records.key.filter(moved)), pc.fill_null(now.filter(moved), "")
                value = pc.utf8_slice_codeunits(value, 0, 100)
                records.note(
                    moved, name, join("Has been changed since in '", key, "', and stays '", value, "'")
                )
                write &= ~moved
                left_alone[name] = moved
            if write.any():
                records.given[name] = pc.if_else(write, pc.fill_null(wanted, CLEARED), None)
        merge_ownership(records, changes, left_alone)
    return records


def _derived(records: Records, names: Iterable[str]) -> set[str]:
    return {name for name in names if records.entity.field(name).derived}


def _unlike(records: Records, expected: Columns, names: Iterable[str] | None = None) -> Mask:
    """The records that the store holds otherwise, in one of these fields or else in any."""
    unlike = np.zeros(len(records), dtype=bool)
    for name in set(records.stored if names is None else names) - _derived(records, records.stored):
        unlike |= differ(records.stored[name], expected.get(name, blank(len(records))))
    return unlike
