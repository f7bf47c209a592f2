"""Check a plan that has waited, for approval or for a retry, against the store as it is now."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from feedmill.engine.apply.outcome import outcomes
from feedmill.engine.feed import Run, Slice
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW, Problems, count_records
from feedmill.engine.replan.later_files import confirmed_since
from feedmill.engine.replan.replay import Replayed, in_store, replay, with_later_writes
from feedmill.engine.schema import Schema
from feedmill.engine.validate.planner import Planner


def recheck(
    run: Run[Any], owner: Run[Any], old: Plan, slices: Sequence[Slice], schema: Schema, folder: str
) -> tuple[Plan, Planner]:
    """The next revision of `owner`'s plan, or of a partition: what is written, and a planner of the rest."""
    fresh = {"folder": folder, "steps": [], "unchanged_tables": [], "lost": False}
    new, rest = old.model_copy(update=fresh | {"revision": old.revision + 1}, deep=True), []
    for name in old.unchanged_tables:
        new.add_unchanged(name, old.unchanged_keys(name))
    for step in old.protected:
        new.write(step.name, old.read(step.name))
    planner = Planner(
        schema, schema.store(run).within(old.keys), Problems(old.sheets), replay=True, restores=old.restores
    )
    planner.confirmed_since = partial(confirmed_since, run.history, schema, owner.as_of)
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
        # In an undo, records without a row were added by rules, which will add them again.
        todo = ~written if old.source or step.ownership else ~written & (origin != NO_ROW)
        if todo.any():
            rest.append(left.take(np.flatnonzero(todo)))
    replay(with_later_writes(rest, schema, run.history, owner, old.keys), planner, by_field=False)
    for name, count in count_records(planner.problems.table()).items():
        new.conflicts[name] = new.conflicts.get(name, 0) + count
    planner.problems.include(old.validation_problems())
    return new, planner
