"""Plans the partitions of a large run, and joins them into the plan that one task would have made."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field

from feedmill.engine.feed import Partitions, Run, Slice, Work
from feedmill.engine.partitions.staging import MOST_PROBLEMS, StagedFile
from feedmill.engine.plan.plan import Partition, Plan
from feedmill.engine.plan.steps import add_steps, in_step_order
from feedmill.engine.problems import NO_ROW, SCHEMA, Problems, Tally, joined_warnings
from feedmill.engine.report.errors import save_problems
from feedmill.engine.schema import Schema
from feedmill.engine.validate.measures import Measure, added_up
from feedmill.engine.validate.planner import Planner
from feedmill.model.arrow.cells import release_memory
from feedmill.stores.files import files

# How many conflicts that belong to no row a large plan lists.
MOST_CONFLICTS = 100_000


class UnjudgedPlan(BaseModel):
    """The steps of a run or of one partition, with all that its errors, holds and warnings are judged by."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    plan: Plan
    problems: pa.Table = Field(default_factory=SCHEMA.empty_table, exclude=True)
    # Whether its updates keep their records whole. See `add_steps`.
    shown: bool
    measures: list[Measure] = Field(default_factory=list)
    # What the hold `stale` is judged by.
    outdated: list[Measure] = Field(default_factory=list)
    warnings: list[str | Tally] = Field(default_factory=list)


def with_steps(plan: Plan, planner: Planner, *, shown: bool, **found: Any) -> UnjudgedPlan:
    add_steps(plan, planner, shown=shown)
    return UnjudgedPlan(plan=plan, shown=shown, **found, problems=planner.problems.table())


def in_partitions(
    folder: str,
    count: int,
    schema: Schema,
    plan_one: Callable[[int, str], UnjudgedPlan],
    judge: Callable[[UnjudgedPlan], Work],
) -> Work:
    """`plan_one` takes a partition's number, and a folder for its tables."""

    def planned(number: int) -> UnjudgedPlan:
        if files().size(key := f"{folder}/{number}.json") is None:
            # Each try has a folder of its own, and counts once the last of its files names that folder.
            found = plan_one(number, f"{folder}/{number}-{uuid.uuid4().hex[:8]}")
            save_problems(found.plan, found.problems)
            files().write(f"{found.plan.folder}/plan.json", found.plan.model_dump_json().encode())
            files().write(key, found.model_dump_json().encode())
            del found
            release_memory()
        return UnjudgedPlan.model_validate_json(files().read(key))

    def join() -> Work:
        return judge(_joined(folder, [planned(number) for number in range(count)], schema))

    return Work(partitions=Partitions(folder, count, planned, join))


def replan(
    run: Run[Any],
    old: Plan,
    slices: Sequence[Slice],
    schema: Schema,
    plan_one: Callable[[Plan, Sequence[Slice], str, int], UnjudgedPlan],
    judge: Callable[[UnjudgedPlan], Work],
) -> Work:
    """Plan from an earlier plan. `plan_one` takes a partition's plan, slices, folder and number."""
    folder = run.partition_folder or Plan.new_folder(run)
    if not old.partitions:
        return judge(plan_one(old, slices, folder, 0))

    def plan_partition(number: int, own_folder: str) -> UnjudgedPlan:
        partition = old.partitions[number]
        prefix = f"{partition.name}/"
        own = [
            replace(each, step=each.step.removeprefix(prefix))
            for each in slices
            if each.step.startswith(prefix)
        ]
        return plan_one(old.part(partition), own, own_folder, number)

    return in_partitions(folder, len(old.partitions), schema, plan_partition, judge)


def _joined(folder: str, found: Sequence[UnjudgedPlan], schema: Schema) -> UnjudgedPlan:
    parts = [each.plan for each in found]
    plan = parts[0].model_copy(update={"folder": folder, "keys": None, "readings_folder": None}, deep=True)
    plan.partitions, plan.unchanged_tables, plan.stated = [], [], {}
    unchanged, conflicts = Counter[str](), Counter[str]()
    for part in parts:
        assert part.keys
        plan.partitions.append(partition := Partition(keys=part.keys, name=PurePosixPath(part.folder).name))
        for step in (*part.steps, *part.protected):
            step.partition = partition
        unchanged.update(part.unchanged)
        conflicts.update(part.conflicts)
    plan.unchanged, plan.conflicts = dict(unchanged), dict(conflicts)
    plan.steps = in_step_order((step for part in parts for step in part.steps), schema)
    plan.protected = in_step_order((step for part in parts for step in part.protected), schema)
    plan.sheets = max((part.sheets for part in parts), key=len)
    plan.rows, plan.filtered_rows = (
        sum(part.rows for part in parts),
        sum(part.filtered_rows for part in parts),
    )

    problems = _first_problems(
        parts, StagedFile.load(plan.staged).most_problems if plan.staged else MOST_PROBLEMS
    )
    listed_rows = pc.count_distinct(problems["origin"].filter(pc.not_equal(problems["origin"], NO_ROW)))
    plan.unlisted_rows = sum(part.failed_rows for part in parts) - listed_rows.as_py()
    warnings = joined_warnings(warning for each in found for warning in each.warnings)
    if (total := sum(part.problems for part in parts)) > len(problems):
        warnings.append(
            f"Only the first {len(problems):,} of {total:,} errors are listed, also in the error file"
        )
    return UnjudgedPlan(
        plan=plan,
        problems=problems,
        shown=found[0].shown,
        measures=added_up(measure for each in found for measure in each.measures),
        outdated=added_up(measure for each in found for measure in each.outdated),
        warnings=warnings,
    )


def _first_problems(parts: Sequence[Plan], most: int) -> pa.Table:
    """The partitions' problems in row order, as far as one task can hold them. No row is listed in part."""
    rows, conflicts, room = SCHEMA.empty_table(), Problems([]), MOST_CONFLICTS
    for part in parts:
        if part.problems:
            found = part.read("problems")
            start = pc.sum(pc.equal(found["origin"], NO_ROW)).as_py()
            conflicts.include(found.take(pa.array(range(min(start, room)), pa.int64())))
            room -= min(start, room)
            rows = pa.concat_tables([rows, found.slice(start, most + 1)]).sort_by("origin").slice(0, most + 1)
    if len(rows) > most:
        rows = rows.filter(pc.less(rows["origin"], rows["origin"][most]))
    return pa.concat_tables([conflicts.table(), rows]).combine_chunks()
