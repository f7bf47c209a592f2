"""An import's counts: of source rows, which always add up, and of records."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedmill.engine.apply.outcome import Outcome
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW

COUNTS = ("created", "updated", "unchanged", "deleted", "conflicts")
SEND_AGAIN = "Send the whole file again, not the error file."


def result(plan: Plan, outcomes: Sequence[Outcome], *, dry_run: bool, applied: bool) -> dict[str, Any]:
    """`applied` is false for a plan that was refused or is held. A dry run counts what it would do."""
    entities = {name: dict.fromkeys(COUNTS, 0) for name in plan.unchanged}
    planned = dict.fromkeys(("created", "updated", "deleted"), 0)
    for name, counts in entities.items():
        counts["unchanged"] = plan.unchanged[name] if applied else 0
        counts["conflicts"] = plan.conflicts.get(name, 0)
    waiting = []
    for outcome in outcomes:
        step = outcome.step
        if step.upkeep:
            continue
        planned[f"{step.action}d"] += step.records
        written = step.records if dry_run and applied else int(np.count_nonzero(outcome.written))
        entities[step.entity][f"{step.action}d"] += written
        if applied and written < step.records:
            waiting.append(np.asarray(plan.read(step.name, columns=["origin"])["origin"])[~outcome.written])

    skipped = 0 if applied else plan.rows - plan.failed_rows
    if waiting:
        failed = np.append(plan.read("problems", columns=["origin"])["origin"], NO_ROW)
        skipped = len(np.setdiff1d(np.concatenate(waiting), failed))
    found = {
        "totalRecords": plan.rows,
        "successRecords": plan.rows - plan.failed_rows - skipped,
        "failedRecords": plan.failed_rows,
        "skippedRecords": skipped,
        **{name: sum(counts[name] for counts in entities.values()) for name in COUNTS},
        "entities": entities,
        "planned": planned,
        "dryRun": dry_run,
        "warnings": plan.warnings,
        "errorCauses": plan.causes,
    }
    if plan.holds:
        found["holds"] = plan.holds
    elif skipped and plan.source:
        advice = "Retry the run to apply them." if applied else SEND_AGAIN
        found["message"] = f"{skipped:,} good rows were not applied. {advice}"
    return found
