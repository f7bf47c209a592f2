"""Check a plan that has waited, for approval or for a retry, against the store as it is now."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedmill.engine.apply.outcome import outcomes
from feedmill.engine.feed import Run, Slice
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW, Problems
from feedmill.engine.replan.replay import Replayed, in_store, replay, with_later_writes
from feedmill.engine.validate.planner import Planner


def recheck(
    run: Run[Any], owner: Run[Any], old: Plan, slices: Sequence[Slice], new: Plan, planner: Planner
) -> None:
    """Copy to `new` what `owner` has written of its plan `old`, and give `planner` the rest."""
    schema, rest = planner.schema, []
    whole = bool(old.holds) or owner.params.dry_run
    for outcome in outcomes(old, schema, slices):
        step, written = outcome.step, outcome.written
        changes, origin = old.changes(schema, step)
        left = Replayed(changes, origin, step.planned_at or owner.as_of, whole)
        if step.upkeep:
            # The entity's rules work these values out again, even if it has no other record left.
            rest += [] if written.all() else [left.take(np.empty(0, dtype=np.int64))]
            continue
        if len(begun := np.flatnonzero(outcome.begun & ~written)):
            # A write that was cut short does not say how far it got, but the store does.
            written[begun] = in_store(left.take(begun), replace(planner, problems=Problems(old.sheets)))
        if written.any():
            new.keep_applied(step, changes, origin, np.flatnonzero(written))
        # What an undo tidies away, such as an emptied position, the rules work out again too.
        todo = ~written if old.source else ~written & (origin != NO_ROW)
        if todo.any():
            rest.append(left.take(np.flatnonzero(todo)))
    replay(with_later_writes(rest, schema, run.history, owner), planner, by_field=False)
