"""An import's counts: of source rows, which always add up, and of records."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from feedmill.engine.apply.outcome import StepOutcome
from feedmill.engine.feed import Hold, Report
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW
from feedmill.engine.result import RunResult
from feedmill.model.errors import ThresholdExceeded

SEND_AGAIN = "Send the whole file again, not the error file."
COUNTS = ("created", "updated", "unchanged", "deleted", "conflicts")
# For each entity, its number of records under each of COUNTS.
EntityCounts = dict[str, dict[str, int]]


class ImportResult(RunResult):
    """The result of any import. Its `..._records` count source rows, and the other numbers count records."""

    # They count among `success_records`.
    filtered_records: int = 0
    created: int
    updated: int
    unchanged: int
    deleted: int
    conflicts: int
    # Records in which a sender's value was not written. They also count as updated or unchanged.
    protected: int = 0
    entities: EntityCounts
    # What the plan creates, updates and deletes, whether or not it was applied.
    planned: dict[str, int] = Field(default_factory=dict)
    dry_run: bool
    error_causes: list[dict[str, Any]]
    holds: list[Hold] = Field(default_factory=list)
    message: str | None = None
    profile: str | None

    @classmethod
    def of(cls, plan: Plan, entities: EntityCounts, skipped: int, *, dry_run: bool) -> Self:
        result = cls(
            total_records=plan.rows,
            failed_records=plan.failed_rows,
            skipped_records=skipped,
            filtered_records=plan.filtered_rows,
            entities=entities,
            dry_run=dry_run,
            warnings=plan.warnings,
            error_causes=plan.causes,
            profile=plan.profile,
            **{name: sum(counts[name] for counts in entities.values()) for name in COUNTS},  # type: ignore[arg-type]
        )
        if plan.holds:
            result.holds = plan.holds
        return result


def import_report(plan: Plan, result: ImportResult) -> Report:
    failure = ThresholdExceeded(f"{plan.refusal} Correct them. {SEND_AGAIN}") if plan.refusal else None
    return Report(result, {"errorFileUrl": plan.error_file} if plan.error_file else {}, failure)


def count_outcomes(plan: Plan, outcomes: Sequence[StepOutcome], *, dry_run: bool) -> ImportResult:
    """A dry run counts what it would do. A plan that is refused or held counts as not applied."""
    held = plan.holds and not dry_run and not any(step.applied for step in plan.steps)
    applied = not plan.refusal and not held
    entities = {name: dict.fromkeys(COUNTS, 0) for name in plan.unchanged}
    planned = dict.fromkeys(("created", "updated", "deleted"), 0)
    for name, counts in entities.items():
        counts["unchanged"] = plan.unchanged[name] if applied else 0
        counts["conflicts"] = plan.conflicts.get(name, 0)
    protected = Counter[str]()
    for step in plan.protected:
        protected[step.entity] += step.records
    for name in entities if protected else ():
        entities[name]["protected"] = protected.get(name, 0)
    waiting = []
    for outcome in outcomes:
        step = outcome.step
        if step.upkeep or step.ownership:
            continue
        planned[f"{step.action}d"] += step.records
        written = step.records if dry_run and applied else int(np.count_nonzero(outcome.written))
        entities[step.entity][f"{step.action}d"] += written
        if applied and written < step.records:
            waiting.append(np.asarray(plan.read(step.name, columns=["origin"])["origin"])[~outcome.written])

    skipped = 0 if applied else plan.rows - plan.failed_rows - plan.filtered_rows
    if waiting:
        failed = np.append(plan.read("problems", columns=["origin"])["origin"], NO_ROW)
        skipped = len(np.setdiff1d(np.concatenate(waiting), failed))
    result = ImportResult.of(plan, entities, skipped, dry_run=dry_run)
    result.planned, result.protected = planned, sum(protected.values())
    if skipped and plan.source and not plan.holds:
        advice = "Retry the run to apply them." if applied else SEND_AGAIN
        result.message = f"{skipped:,} good rows were not applied. {advice}"
    return result
