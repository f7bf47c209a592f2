"""What a plan has really written, as the journal keeps it."""

import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedmill.engine.apply.outcome import outcomes
from feedmill.engine.feed import Run, Slice
from feedmill.engine.plan.plan import Plan, Step
from feedmill.engine.problems import Problems
from feedmill.engine.replan.replay import Replayed, in_store
from feedmill.engine.schema import Schema
from feedmill.engine.validate.planner import Planner


def written_part(run: Run[Any], slices: Sequence[Slice], schema: Schema, *, implied: bool) -> Plan:
    """The plan, cut down to the records that its latest revision wrote.

    The store must still be as the run left it. A step that was written whole keeps its table, and is not
    read. With `implied`, further steps hold what the store changed in consequence, such as moved stock.
    """
    plan, store = Plan.load(run), schema.store(run)
    part = Plan(folder=plan.folder, source=plan.source, sheets=plan.sheets, rows=plan.rows)
    for outcome in outcomes(plan, schema, slices):
        step, written = outcome.step, outcome.written
        if step.applied or not (written | outcome.begun).any():
            continue
        if written.all():
            part.steps.append(step)
        else:
            changes, origin = plan.changes(schema, step)
            if len(begun := np.flatnonzero(outcome.begun & ~written)):
                unconfirmed = Replayed(changes, origin, run.as_of).take(begun)
                written[begun] = in_store(unconfirmed, Planner(schema, store, Problems(plan.sheets)))
            if not written.any():
                continue
            part.keep_applied(_with_own_table(step), changes, origin, np.flatnonzero(written))
        if implied and not plan.restores and schema[step.entity].append_only:
            entries, origin = part.changes(schema, part.steps[-1])
            for rule in schema.rules_of(entries.entity):
                for changes, causes in rule.implied(entries, store):
                    effect = Step(entity=changes.entity.name, action=changes.action, records=0, implied=True)
                    part.keep_applied(
                        _with_own_table(effect), changes, origin[causes], np.arange(len(causes))
                    )
    return part


def _with_own_table(step: Step) -> Step:
    # Two processes may do this work at once, and neither may replace the other's file.
    return step.model_copy(update={"suffix": f".written-{uuid.uuid4().hex[:8]}"})
