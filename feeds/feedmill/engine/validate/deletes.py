"""Settle the deletes: a record that is still referred to stays, and owned records go with their owner."""

import numpy as np
import pyarrow as pa

from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.model.arrow.cells import Column, Mask, join
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import KEY, Entity, Reference, join_key, show_key


def replaced(records: Records) -> Mask:
    """The stored records that go only because a row puts something else in their place."""
    return records.removes & records.implied if records.removes.any() else np.zeros_like(records.removes)


def keep_replaced(records: Records) -> None:
    """Replaced records stay if another of the row's records of that entity is rejected."""
    if (going := replaced(records)).any():
        records.bad |= going & np.isin(records.origin, records.origin[records.bad])


def settle_deletes(planner: Planner) -> None:
    for entity in reversed(planner.schema.in_load_order):
        records = planner.records.get(entity.name)
        if records is None or not records.removes.any():
            continue
        keep_replaced(records)
        referrers = list(planner.schema.referrers(entity))
        # In a tree, a node that stays keeps its parent too.
        while sum(_keep_needed(planner, records, *each) for each in referrers) and entity.is_tree:
            pass
        for part, reference in referrers:
            if reference.owned and planner.replay:
                # The parts are in the plan already, and stay if their owner does.
                parts = planner.records_of(part)
                owners = join_key([parts.given[name] for name in reference.fields])
                parts.bad |= parts.removes & (
                    locate(owners, records.key.filter(records.removes & records.bad)) >= 0
                )
            elif reference.owned:
                keys, _ = referring(planner, entity, records.key.filter(records.going), part, reference)
                planner.records_of(part).remove_stored(keys)


def referring(
    planner: Planner, target: Entity, going: Column, entity: Entity, reference: Reference
) -> tuple[Column, Column]:
    """The keys of the records that will refer to one that is going, and of their targets."""
    found = planner.view(
        entity.name, reference.fields, reference.fields[0], target.split(going)[target.key[0]]
    )
    targets = join_key([found[name] for name in reference.fields])
    hit = pa.array(locate(targets, going) >= 0)
    return found[KEY].filter(hit), targets.filter(hit)


def _keep_needed(planner: Planner, records: Records, entity: Entity, reference: Reference) -> int:
    keys, targets = referring(planner, records.entity, records.key.filter(records.going), entity, reference)
    if reference.owned and not planner.replay:
        # A part keeps its owner only if the file lists it.
        listed = pa.array(locate(keys, planner.records_of(entity).key) >= 0)
        keys, targets = keys.filter(listed), targets.filter(listed)
    at = locate(records.key, targets)
    needed = at >= 0
    own, other = show_key(records.key.filter(needed)), show_key(keys.take(at[needed]))
    why = join(f"{records.entity.label} '", own, f"' is still referenced by {entity.name} '", other, "'")
    records.reject(needed, records.entity.key[0], why)
    return int(np.count_nonzero(needed))
