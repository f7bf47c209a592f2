"""What newer files have confirmed. A value that agrees with the store is neither written nor journalled."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from feedmill.engine.feed import History
from feedmill.engine.plan.plan import Plan
from feedmill.engine.schema import Schema
from feedmill.model.arrow.cells import Column, Mask, filled
from feedmill.model.arrow.columns import differ, locate
from feedmill.model.errors import NotFound


def confirmed_since(
    history: History, schema: Schema, moment: datetime, entity: str, name: str, keys: Column
) -> Mask:
    """The records for which a file with newer data gave the field `name` the value that it had already."""
    unconfirmed = filled(keys)
    for newer in history.files_since(moment):
        with suppress(NotFound):  # Its files have just expired.
            for part in Plan.load(newer).parts():
                for confirmed in _confirmed(part, schema, entity, name):
                    unconfirmed &= locate(keys, confirmed) < 0
        if not unconfirmed.any():
            break
    return filled(keys) & ~unconfirmed


def _confirmed(plan: Plan, schema: Schema, entity: str, name: str) -> Iterator[Column]:
    if name not in plan.stated.get(entity, ()):
        return
    if entity in plan.unchanged_tables:
        yield plan.unchanged_keys(entity)
    for step in plan.shown(entity, "update"):
        changes, _ = plan.changes(schema, step)
        if name in changes.after:
            yield changes.keys.filter(~differ(changes.before[name], changes.after[name]))
        else:
            yield changes.keys
