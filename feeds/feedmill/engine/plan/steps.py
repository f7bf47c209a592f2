"""Turns checked records into a plan's steps, and those into slices of work."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from feedmill.engine.feed import Run, Slice, Work, cut
from feedmill.engine.plan.plan import Plan, Step
from feedmill.engine.problems import NO_ROW, Problems
from feedmill.engine.schema import Schema
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.model.arrow.cells import Mask, Positions, filled
from feedmill.model.arrow.columns import Columns, SortedKeys, differ, locate, pick
from feedmill.model.entity import OWNERSHIP
from feedmill.stores.contract import Changes, Store


def add_steps(plan: Plan, planner: Planner, *, shown: bool) -> None:
    """Parents are written before their children, and deleted after them.

    A plan that is `shown` to a person keeps each updated record whole, to notice any change before approval.
    """
    every = [
        planner.records[each.name] for each in planner.schema.in_load_order if each.name in planner.records
    ]
    for records in every:
        entity = records.entity
        changed = records.changed(*records.fields)
        same = (
            ~records.bad & (records.origin != NO_ROW) & np.where(records.removes, ~records.exists, ~changed)
        )
        plan.unchanged[entity.name] = plan.unchanged.get(entity.name, 0) + int(np.count_nonzero(same))
        if plan.source and not planner.replay:
            plan.stated[entity.name] = [
                name for name in records.fields if records.given[name].null_count < len(records)
            ]
        if plan.source and same.any() and not entity.append_only:
            plan.add_unchanged(entity.name, records.key.filter(same))
        if len(at := _in_order(records, records.kept & ~records.exists)):
            plan.add(_creates(records, at), records.origin, at)
        if len(at := _in_order(records, records.kept & records.exists & changed)):
            plan.add(_updates(records, at, shown), records.origin, at)
        if len(at := _in_order(records, records.kept & ~changed & records.ownership_changed)):
            before, after = ({OWNERSHIP: side(OWNERSHIP)} for side in (records.before, records.after))
            # Their rows are counted as unchanged, whatever becomes of this step.
            plan.add(Changes(entity, "update", records.key, before, after), np.full(len(records), NO_ROW), at)
        if protected := planner.protected.get(entity.name):
            place = locate(protected.keys, records.key)
            if len(at := np.flatnonzero(~np.append(records.bad, True)[place])):
                at = at[SortedKeys(protected.keys.take(at)).order]
                plan.add_protected(protected, records.origin[place], at)
        for changes in planner.upkeep:
            if changes.entity is entity:
                size = len(changes.keys)
                plan.add(changes, np.full(size, NO_ROW), np.arange(size), upkeep=True)
    for records in reversed(every):
        if len(at := _in_order(records, records.going)):
            at = at[::-1].copy() if records.entity.is_tree else at
            plan.add(
                Changes(records.entity, "delete", records.key, _whole(records, at), {}), records.origin, at
            )


def keep_whole_records(plan: Plan, schema: Schema, store: Store) -> None:
    """Give a plan's updates what `shown` would have, since it has turned out to be held."""
    for step in plan.shown(action="update"):
        if not step.applied:
            changes, origin = plan.changes(schema, step)
            ours = store.within(step.partition.keys if step.partition else None)
            whole = Planner(schema, ours, Problems([])).records_of(changes.entity).whole(changes.keys)
            changes = replace(changes, before=whole | changes.before, after=whole | changes.after)
            plan.write_step(step, changes, origin, np.arange(step.records))


def in_step_order(steps: Iterable[Step], schema: Schema) -> list[Step]:
    """The steps of several partitions, in the order in which `add_steps` gives those of one."""
    entities, kinds = (
        [each.name for each in schema.in_load_order],
        ["create", "update", "ownership", "upkeep"],
    )

    def place(step: Step) -> tuple[int, ...]:
        entity = entities.index(step.entity)
        return (
            (1, -entity)
            if step.action == "delete"
            else (0, entity, kinds.index("update" if step.protected else step.kind))
        )

    return sorted(steps, key=lambda step: (step.revision, place(step)))


def _in_order(records: Records, where: Mask) -> Positions:
    """Stores write fastest in key order. A tree is already in depth order."""
    if records.entity.is_tree or not where.any():
        return np.flatnonzero(where)
    ordered: Positions = records.index.order[where[records.index.order]]
    return ordered


def _written(records: Records) -> list[str]:
    return [name for name in records.given if name not in records.entity.key]


def _creates(records: Records, at: Positions) -> Changes:
    entity = records.entity
    defaults = [each.name for each in entity.fields if each.default and each.name not in entity.key]
    after = {name: records.after(name) for name in dict.fromkeys(_written(records) + defaults)}
    after = {name: column for name, column in after.items() if filled(column)[at].any()}
    return Changes(entity, "create", records.key, {}, after)


def _updates(records: Records, at: Positions, shown: bool) -> Changes:
    before = _whole(records, at) if shown else {}
    after = dict(before)
    for name in _written(records):
        old, new = records.before(name), records.after(name)
        if differ(old, new)[at].any():
            before[name], after[name] = old, new
    return Changes(records.entity, "update", records.key, before, after)


def _whole(records: Records, at: Positions) -> Columns:
    """All that is stored of the records at these positions; blank for the others."""
    place = np.full(len(records), -1)
    place[at] = np.arange(len(at))
    found = records.whole(records.key.take(at))
    return {name: pick(found.pop(name), place) for name in list(found)}


def work_of(run: Run[Any], plan: Plan, schema: Schema, store: Store) -> Work:
    """One lane for each round trip. A single round trip is applied by the task that planned it."""
    trips = sum(step.records / step.round_trip(schema, store) for step in plan.steps if not step.applied)
    parts = list(_slices(plan, schema, store, run.params.chunk_size))
    return Work(parts, lanes=0 if trips <= 1 else ceil(trips), tolerated=max(plan.tolerated(run), 0))


def _slices(plan: Plan, schema: Schema, store: Store, chunk_size: int) -> Iterator[Slice]:
    """Steps of one level share a stage. Each slice of a tree has its own, as it may need the one before."""
    stage, last = -1, None
    for step in plan.steps:
        entity = schema[step.entity]
        # An append-only record may rely on others of its level, so it is written in a later stage.
        level = (schema.level(entity), entity.append_only, step.action == "delete")
        for part in cut(0, step.name, step.records, chunk_size, step.round_trip(schema, store)):
            stage += entity.is_tree or level != last
            last = level
            yield Slice(stage, part.step, part.start, part.stop, "done" if step.applied else "pending")
