"""A plan knows the store as it was. Beside another run, its references are checked again before a write."""

from feedmill.engine.deletes import referring
from feedmill.engine.planner import Planner
from feedmill.engine.problems import Problems
from feedmill.engine.schema import Schema
from feedmill.model.cells import Column, blank, filled
from feedmill.model.columns import differ, locate
from feedmill.model.entity import KEY, join_key, show_key
from feedmill.model.errors import Refused
from feedmill.stores.records import Changes, Store


def refuse_orphans(changes: Changes, schema: Schema, store: Store) -> None:
    """Raises Refused if these changes would leave a record that refers to nothing."""
    (_still_needed if changes.action == "delete" else _targets_gone)(changes, schema, store)


def _targets_gone(changes: Changes, schema: Schema, store: Store) -> None:
    entity, nothing = changes.entity, blank(len(changes.keys))
    after = entity.split(changes.keys) | changes.after
    for reference in entity.references:
        wanted = join_key([after.get(name, nothing) for name in reference.fields])
        before = join_key([changes.before.get(name, nothing) for name in reference.fields])
        wanted, target = wanted.filter(filled(wanted) & differ(before, wanted)), schema[reference.target]
        if target is entity:
            wanted = wanted.filter(locate(wanted, changes.keys) < 0)
        if len(wanted):
            gone = wanted.filter(locate(wanted, store.find(target, [], among=wanted)[KEY]) < 0)
            _refuse(gone, f"Another run has just deleted {target.label}", "which is needed here")


def _still_needed(changes: Changes, schema: Schema, store: Store) -> None:
    # With no records of its own, a planner sees the store as it is.
    entity, planner = changes.entity, Planner(schema, store, Problems([]))
    for referrer, reference in schema.referrers(entity):
        keys, needed = referring(planner, entity, changes.keys, referrer, reference)
        if referrer is entity:
            needed = needed.filter(locate(keys, changes.keys) < 0)
        _refuse(needed, f"Another run has just given {entity.label}", f"new {referrer.name}")


def _refuse(keys: Column, before: str, after: str) -> None:
    if len(keys):
        raise Refused(f"{before} '{show_key(keys[:1])[0]}' {after}")
