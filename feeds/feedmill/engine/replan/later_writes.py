"""Which of a plan's cells other runs have written since, even if they left an equal value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from feedmill.engine.feed import History, PastWrite, Run
from feedmill.engine.plan.plan import Plan
from feedmill.engine.schema import Schema
from feedmill.model.arrow.cells import Mask, Positions
from feedmill.model.arrow.columns import SortedKeys, differ
from feedmill.model.entity import OWNERSHIP
from feedmill.model.errors import NotFound
from feedmill.stores.contract import Changes, KeyRange

# In place of a field's name, for a record that was created or deleted.
WHOLE_RECORD = "*"
# By field, the records in which it was written.
Written = dict[str, Mask]


def later_writes(
    steps: Sequence[tuple[Changes, datetime]],
    schema: Schema,
    history: History,
    owner: Run[Any],
    keys: KeyRange | None,
) -> list[Written]:
    """For each step of `owner`'s plan, or of its partition for `keys`, with the time when it was planned.

    An import and its undo cancel out, so a cell counts if a chain of undos has written it an odd number
    of times. That also covers what an earlier undo of `owner` has taken back.
    """
    if not steps:
        return []
    indexes = [SortedKeys(changes.keys) for changes, _ in steps]
    odd: dict[tuple[str, int, str], Positions] = defaultdict(lambda: np.empty(0, dtype=np.int64))
    for past in history.writes_since(min(since for _, since in steps)):
        for theirs, planned_at in _writes(past, schema, keys) if past.run_id != owner.id else ():
            for number, (ours, since) in enumerate(steps):
                if theirs.entity is ours.entity and (planned_at is None or planned_at > since):
                    place = indexes[number].locate(theirs.keys)
                    for name, written in _fields(theirs):
                        cell = past.original_id, number, name
                        odd[cell] = np.setxor1d(odd[cell], place[written & (place >= 0)])
    found: list[Written] = [{} for _ in steps]
    for (_, number, name), at in odd.items():
        found[number].setdefault(name, np.zeros(len(indexes[number].keys), dtype=bool))[at] = True
    return found


def _writes(
    past: PastWrite, schema: Schema, keys: KeyRange | None
) -> Iterator[tuple[Changes, datetime | None]]:
    written = Plan.model_validate(past.written)
    with suppress(NotFound):  # Its files have just expired.
        for step in written.shown():
            if step.may_touch(keys) and not step.implied and not schema[step.entity].append_only:
                yield written.changes(schema, step)[0], step.planned_at


def _fields(changes: Changes) -> Iterator[tuple[str, Mask]]:
    if changes.action != "update":
        yield WHOLE_RECORD, np.ones(len(changes.keys), dtype=bool)
    else:
        for name in changes.after.keys() - {OWNERSHIP}:
            yield name, differ(changes.before[name], changes.after[name])
