"""An import into a store: every file first becomes a plan, and only a plan writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import PurePosixPath
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine import views
from feedmill.engine.check import check
from feedmill.engine.drafts import Mapped
from feedmill.engine.feed import Feed, Page, Report, Run, Slice, Work
from feedmill.engine.headers import column_of, map_source
from feedmill.engine.holds import holds
from feedmill.engine.outcome import fallout, outcomes
from feedmill.engine.params import ImportParams
from feedmill.engine.parse import parse_cells
from feedmill.engine.plan import Plan
from feedmill.engine.planner import Planner
from feedmill.engine.problems import NO_ROW, Problems, origins
from feedmill.engine.replay import inverse, replay
from feedmill.engine.report import SEND_AGAIN, result
from feedmill.engine.schema import Schema
from feedmill.engine.steps import add_steps, slices
from feedmill.formats.errors import error_file_name, write_errors
from feedmill.formats.read import read
from feedmill.formats.sheet import Source
from feedmill.formats.write import Heading, Table, csv_bytes
from feedmill.model.cells import Cells, Positions, Spelling, filled
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput, Conflict, ThresholdExceeded
from feedmill.stores.files import files
from feedmill.stores.records import Changes

Import = Run[ImportParams]


@dataclass(frozen=True, kw_only=True)
class ImportFeed(Feed[ImportParams]):
    schema: Schema
    # The entities that a file may hold, the likeliest first.
    entities: tuple[Entity, ...]

    direction: ClassVar[Literal["import"]] = "import"
    why_no_undo: ClassVar[str | None] = None

    def plan(self, run: Import) -> Work:
        assert run.file
        source = self._read(run, run.file)
        mapped = self._map(run, source)
        planner = check(source, mapped, self.schema, self.schema.store(run), run.params)
        rows = sum(len(source.sheets[at].rows) for at in mapped.sheets)
        plan = Plan(folder=Plan.new_folder(run), source=run.file, sheets=planner.problems.sheets, rows=rows)
        problems = planner.problems.table()
        plan.conflicts = _count_records(problems.filter(pc.equal(problems["origin"], NO_ROW)))
        plan.warnings = planner.warnings + [
            f"sync kept {count:,} {name} that other records still refer to"
            for name, count in plan.conflicts.items()
        ]
        self._keep_problems(run, plan, problems, source)
        if self._tolerated(run, plan) < 0:
            limit = (
                "the toleration policy is STRICT"
                if run.strict
                else f"errorThreshold is {run.error_threshold:g}%"
            )
            plan.refusal = (
                f"{plan.failed_rows:,} of {rows:,} rows have errors and {limit}, so nothing was written."
            )
        else:
            plan.holds = holds(planner, run.params)
        return self._finish(run, plan, planner)

    def confirm(self, run: Import, shown: Import) -> Work:
        old = Plan.load(shown)
        if old.refusal:
            raise Conflict(f"This plan cannot be approved: {old.refusal}")
        planner = Planner(self.schema, self.schema.store(run), Problems(old.sheets), replay=True)
        replay([old.changes(self.schema, step) for step in old.shown()], planner, by_field=False)
        plan = old.model_copy(update={"folder": Plan.new_folder(run), "steps": [], "holds": []}, deep=True)
        for name, count in _count_records(planner.problems.table()).items():
            plan.conflicts[name] = plan.conflicts.get(name, 0) + count
        planner.problems.include(old.read("problems"))
        self._keep_problems(run, plan, planner.problems.table())
        return self._finish(run, plan, planner)

    def undo(self, run: Import, done: Import, slices: Sequence[Slice]) -> Work:
        old = Plan.load(done)
        steps: list[tuple[Changes, Positions]] = []
        for outcome in outcomes(old, self.schema, slices):
            at = np.flatnonzero(outcome.written | outcome.begun)
            if len(at) and not outcome.step.upkeep:
                changes = old.changes(self.schema, outcome.step)[0].take(at)
                # An undo has no file, so each record counts as a row.
                steps.append((inverse(changes), origins(len(steps), np.arange(len(at)) + 1)))
        sheets = [changes.entity.name for changes, _ in steps]
        planner = Planner(self.schema, self.schema.store(run), Problems(sheets), replay=True)
        replay(steps, planner, by_field=True)
        plan = Plan(
            folder=Plan.new_folder(run), source=None, sheets=sheets, rows=sum(len(at) for _, at in steps)
        )
        problems = planner.problems.table()
        plan.conflicts = _count_records(problems)
        self._keep_problems(run, plan, problems)
        return self._finish(run, plan, planner)

    def _finish(self, run: Import, plan: Plan, planner: Planner) -> Work:
        add_steps(plan, planner, shown=run.params.dry_run or bool(plan.holds))
        plan.save(run)
        if run.params.dry_run or plan.refusal:
            return Work()
        if plan.holds:
            return Work(holds=plan.holds)
        trips = sum(
            each.records / planner.store.round_trip(self.schema[each.entity], each.action)
            for each in plan.steps
        )
        return Work(
            list(slices(plan, self.schema, planner.store, run.params.chunk_size)),
            lanes=0 if trips <= 0.5 else ceil(trips),
            tolerated=max(self._tolerated(run, plan), 0),
        )

    def _tolerated(self, run: Import, plan: Plan) -> int:
        """How many more rows may fail."""
        return (0 if run.strict else int(plan.rows * run.error_threshold / 100 + 1e-9)) - plan.failed_rows

    def _read(self, run: Import, key: str) -> Source:
        with files().reading(key) as path:
            return read(
                path,
                PurePosixPath(key).name,
                knows=lambda header: any(column_of(entity, header) for entity in self.schema.entities),
                locale=run.params.locale,
                encoding=run.params.encoding,
                max_size=run.max_file_size,
            )

    def _map(self, run: Import, source: Source) -> Mapped:
        return map_source(source, self.schema, self.entities, run.params)

    def _keep_problems(self, run: Import, plan: Plan, problems: Any, source: Source | None = None) -> None:
        plan.write("problems", problems)
        plan.problems, plan.causes = problems.num_rows, views.causes(problems)
        plan.failed_rows = len(np.setdiff1d(np.asarray(problems["origin"]), [NO_ROW]))
        plan.error_file = None
        if plan.failed_rows and plan.source:
            source = source or self._read(run, plan.source)
            plan.error_file = run.key(error_file_name(source))
            with files().writing(plan.error_file) as path:
                write_errors(source, views.by_row(source, problems), path)

    def apply(self, run: Import, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        plan = Plan.load(run)
        changes, _ = plan.changes(self.schema, plan.step(part.step), part.start, part.stop)
        if failed:
            blocked = filled(fallout(plan, self.schema, failed)[part.step])[part.start : part.stop]
            changes = changes.take(np.flatnonzero(~blocked))
        if len(changes.keys):
            self.schema.store(run).write(changes)
        return {}

    def report(self, run: Import, slices: Sequence[Slice]) -> Report:
        plan = Plan.load(run)
        found = outcomes(plan, self.schema, slices)
        lost = [each for each in found if each.failures.null_count < each.step.records]
        if lost or plan.lost:
            # Worked out afresh at each report, since a retry may yet write these records.
            problems, earlier = Problems(plan.sheets), plan.read("problems")
            problems.include(earlier.filter(pc.not_equal(earlier["column"], "store")))
            for each in lost:
                changes, origin = plan.changes(self.schema, each.step)
                where = filled(each.failures)
                problems.add(
                    origin[where],
                    each.step.entity,
                    changes.keys.filter(where),
                    "store",
                    each.failures.drop_null(),
                )
            plan.lost = bool(lost)
            self._keep_problems(run, plan, problems.table())
            plan.save(run)
        dry_run = run.params.dry_run
        counts = result(
            plan, found, dry_run=dry_run, applied=not plan.refusal and (dry_run or not plan.holds)
        )
        failure = None
        if plan.refusal:
            failure = ThresholdExceeded(f"{plan.refusal} Correct them. {SEND_AGAIN}")
        return Report(counts, {"errorFileUrl": plan.error_file} if plan.error_file else {}, failure)

    def errors(self, run: Import, page: int, size: int) -> Page:
        return views.errors(Plan.load(run), page, size)

    def changes(
        self, run: Import, page: int, size: int, entity: str | None = None, action: str | None = None
    ) -> Page:
        plan = Plan.load(run)
        return views.changes(plan, self.schema, list(plan.shown(entity, action)), page, size)

    def changes_file(self, run: Import, entity: str | None = None, action: str | None = None) -> str:
        plan = Plan.load(run)
        steps = list(plan.shown(entity, action))
        # Named after what it holds, never after what the caller typed.
        key = f"{plan.folder}/{'-'.join(str(plan.steps.index(step)) for step in steps) or 'none'}/changes.csv"
        if files().size(key) is None:
            rows = views.change_rows(plan, self.schema, steps)
            with files().writing(key) as path, path.open("wb") as file:
                file.writelines(csv_bytes(Table("changes", list(map(Heading, views.CHANGE_COLUMNS)), rows)))
        return key

    def trace(
        self, run: Import, slices: Sequence[Slice], entity: str, key: dict[str, str]
    ) -> list[dict[str, Any]]:
        known = next((each for each in self.schema.entities if each.name == entity), None)
        if known is None:
            return []
        parts = {}
        for field in map(known.field, known.key):
            value = key.get(field.name) or field.default
            parts[field.name] = parse_cells(
                field.type, Cells(pa.array([value], pa.string())), Spelling()
            ).values
            if parts[field.name].null_count and (value or field.required):
                raise BadInput(f"{field.name}: a valid value is needed to name one of the {entity}")
        return views.trace(Plan.load(run), self.schema, slices, known, known.join(parts))

    def describe(self) -> dict[str, Any]:
        return {
            "entities": [entity.describe() for entity in self.schema.in_load_order if entity in self.entities]
        }


def _count_records(problems: Any) -> dict[str, int]:
    counts = problems.group_by("entity").aggregate([("key", "count_distinct")])
    return dict(zip(counts["entity"].to_pylist(), counts["key_count_distinct"].to_pylist(), strict=True))
