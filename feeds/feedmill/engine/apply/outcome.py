"""What became of a plan's records, given how its slices went."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache, cached

from feedmill.engine.feed import Slice
from feedmill.engine.plan.plan import Plan, Step
from feedmill.engine.problems import Problems
from feedmill.engine.schema import Schema
from feedmill.model.arrow.cells import Column, Mask, blank, filled
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import join_key


@dataclass(frozen=True)
class StepOutcome:
    """Which records of one step were written, and which failed."""

    step: Step
    written: Mask
    # Begun but not confirmed, so perhaps written.
    begun: Mask
    # Why a record will never be written; null for the others.
    failures: Column


def outcomes(plan: Plan, schema: Schema, slices: Sequence[Slice]) -> list[StepOutcome]:
    failures = fallout(plan, schema, [part for part in slices if part.state == "failed"])
    found = []
    for step in plan.steps:
        states = {state: np.zeros(step.records, dtype=bool) for state in ("done", "started", "failed")}
        states["done"][:] = step.applied
        for part in () if step.applied else slices:
            if part.step == step.name and part.state in states:
                states[part.state][part.start : part.stop] = True
        failed = failures.get(step.name, blank(step.records))
        found.append(
            StepOutcome(step, states["done"] & ~filled(failed), states["started"] | states["failed"], failed)
        )
    return found


def problems_after(plan: Plan, schema: Schema, failing: Sequence[StepOutcome]) -> pa.Table:
    """The problems found by validation, and one for each record of these steps that was not written."""
    problems = Problems(plan.sheets)
    problems.include(plan.validation_problems())
    for each in failing:
        changes, origin = plan.changes(schema, each.step)
        where, why = filled(each.failures), each.failures.drop_null()
        problems.add(origin[where], each.step.entity, changes.keys.filter(where), "store", why)
    return problems.table()


def fallout(plan: Plan, schema: Schema, failed: Sequence[Slice]) -> dict[str, Column]:
    """By step, a reason for each record that is in a failed chunk, or must not be written without one."""
    return _fallout(plan, schema, failed) if failed else {}


# Cached, since it reads the whole plan and is called for every slice after a failed chunk.
@cached(
    LRUCache(maxsize=1),
    key=lambda plan, _, failed: (
        plan.folder,
        *((part.step, part.start, part.stop, part.error) for part in failed),
    ),
    lock=Lock(),
)
def _fallout(plan: Plan, schema: Schema, failed: Sequence[Slice]) -> dict[str, Column]:
    """No record depends on one of another partition, so only those with a failed chunk are read."""
    found: dict[str, Column] = {}
    names = {part.step for part in failed}
    for partition in {step.partition for step in plan.steps if step.name in names}:
        steps = [step for step in plan.steps if step.partition == partition and not step.applied]
        found |= _fallout_among(steps, plan, schema, failed)
    return found


def _fallout_among(
    steps: list[Step], plan: Plan, schema: Schema, failed: Sequence[Slice]
) -> dict[str, Column]:
    found: dict[str, Column] = {}
    lost: dict[str, Column] = {}
    hurt: set[str] = set()
    for step in steps:
        reasons = np.full(step.records, None, dtype=object)
        entity = schema[step.entity]
        changes, _ = plan.changes(schema, step)
        if step.action == "delete" and any(each.name in hurt for each, _ in schema.referrers(entity)):
            reasons[:] = "Not deleted, because a record that may refer to it could not be written"
        for part in failed:
            if part.step == step.name:
                reasons[part.start : part.stop] = part.error or "The store refused it"
                if step.action == "delete" and entity.is_tree:
                    reasons[part.stop :] = "Not deleted, because a record below it may still exist"

        values, known = entity.split(changes.keys) | changes.after, -1
        # More than one round only in a tree, where a lost node loses its children.
        while step.action != "delete" and known < (known := int(np.count_nonzero(reasons))):
            if step.action == "create":
                lost[entity.name] = changes.keys.filter(reasons.astype(bool))
            for reference in entity.references:
                if reference.target in lost and set(reference.fields) <= set(values):
                    wanted = join_key([values[name] for name in reference.fields])
                    needs = (locate(wanted, lost[reference.target]) >= 0) & ~reasons.astype(bool)
                    reasons[needs] = (
                        f"The {schema[reference.target].label} that it needs could not be written"
                    )
        found[step.name] = pa.array(reasons, pa.string())
        if pc.count(found[step.name]).as_py() and step.action != "create":
            hurt.add(entity.name)
    return found
