"""Write one slice of a plan to the store."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feedmill.engine.apply.outcome import fallout
from feedmill.engine.feed import Slice
from feedmill.engine.plan.plan import Plan
from feedmill.engine.schema import Schema
from feedmill.model.arrow.cells import filled
from feedmill.stores.contract import Store


def write_slice(plan: Plan, schema: Schema, store: Store, part: Slice, failed: Sequence[Slice]) -> None:
    """Records that depend on one in a `failed` chunk are left out."""
    changes, _ = plan.changes(schema, plan.step(part.step), part.start, part.stop)
    if (reasons := fallout(plan, schema, failed).get(part.step)) is not None:
        blocked = filled(reasons[part.start : part.stop])
        changes = changes.take(np.flatnonzero(~blocked))
    if len(changes.keys):
        store.write(replace(changes, with_effects=not plan.restores))
