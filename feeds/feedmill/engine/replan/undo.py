"""Plan the inverse of what a run has written."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from feedmill.engine.apply.outcome import outcomes
from feedmill.engine.feed import Run, Slice
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW, Problems, count_records, origins
from feedmill.engine.replan.later_files import confirmed_since
from feedmill.engine.replan.replay import Replayed, replay, with_later_writes
from feedmill.engine.schema import Schema
from feedmill.engine.validate.planner import Planner
from feedmill.stores.contract import Action, Changes, KeyRange

INVERSE: dict[Action, Action] = {"create": "delete", "update": "update", "delete": "create"}
# Each partition numbers the rows of its undo from a multiple of this, so that no two records share a row.
PARTITION_ROWS = 2**23


def plan_undo(
    run: Run[Any],
    done: Run[Any],
    old: Plan,
    slices: Sequence[Slice],
    schema: Schema,
    folder: str,
    number: int,
) -> tuple[Plan, Planner]:
    """`old` is the plan of `done`, or that of its partition with this number."""
    inverse = _inverse(done, old, schema, slices, number * PARTITION_ROWS + 1)
    steps = with_later_writes(inverse, schema, run.history, done, old.keys)
    return plan_inverse(run, steps, schema, folder, restores=old.restores, since=done.as_of, keys=old.keys)


def plan_inverse(
    run: Run[Any],
    steps: Sequence[Replayed],
    schema: Schema,
    folder: str,
    *,
    restores: bool,
    since: datetime | None = None,
    keys: KeyRange | None = None,
) -> tuple[Plan, Planner]:
    """Check steps that take writes back. A field that has changed since is a conflict, and stays."""
    sheets = [step.changes.entity.name for step in steps]
    rows = sum(int((step.origin != NO_ROW).sum()) for step in steps)
    planner = Planner(
        schema, schema.store(run).within(keys), Problems(sheets), replay=True, restores=restores
    )
    planner.confirmed_since = partial(confirmed_since, run.history, schema, since) if since else None
    replay(steps, planner, by_field=True)
    plan = Plan(folder=folder, source=None, sheets=sheets, rows=rows, restores=restores, keys=keys)
    plan.conflicts = count_records(planner.problems.table())
    return plan, planner


def _inverse(
    owner: Run[Any], plan: Plan, schema: Schema, slices: Sequence[Slice], first_row: int
) -> list[Replayed]:
    """The steps that take back what may have been written of a plan, with each record as a row."""
    steps: list[Replayed] = []
    for outcome in outcomes(plan, schema, slices):
        wanted = outcome.written | outcome.begun
        if outcome.step.upkeep or not wanted.any():
            continue
        done, origin = plan.changes(schema, outcome.step)
        if not plan.source and not outcome.step.ownership:
            # The plan is itself an undo. Its records without a row came from rules, which restore them.
            wanted &= origin != NO_ROW
        if len(at := np.flatnonzero(wanted)):
            back = Changes(done.entity, INVERSE[done.action], done.keys, done.after, done.before)
            rows = (
                origin[at] if outcome.step.ownership else origins(len(steps), np.arange(len(at)) + first_row)
            )
            steps.append(Replayed(back.take(at), rows, outcome.step.planned_at or owner.as_of))
    return steps
