"""An import into a store: every file first becomes a plan, and only a plan writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.apply.outcome import fallout, outcomes
from feedmill.engine.feed import Page, Report, Run, Slice, Work
from feedmill.engine.file_feed import FileFeed, FilePlan
from feedmill.engine.holds.limits import add_holds
from feedmill.engine.holds.stale import stale_holds
from feedmill.engine.mapping.drafts import MappingResult
from feedmill.engine.mapping.headers import choose_entities, column_of, has_key, only_named
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.mapper import map_file, match_layouts
from feedmill.engine.mapping.native_columns import map_source
from feedmill.engine.mapping.profile_registry import BUILT_IN, Layout
from feedmill.engine.mapping.suggest import refuse_other_format, suggest, with_suggestion
from feedmill.engine.params import ImportParams, SyncScope
from feedmill.engine.plan.steps import add_steps, slices
from feedmill.engine.problems import NO_ROW, Problems
from feedmill.engine.replan.recheck import recheck
from feedmill.engine.replan.replay import inverse, replay, with_later_writes
from feedmill.engine.report import views
from feedmill.engine.report.counts import count_outcomes
from feedmill.engine.schema import Schema
from feedmill.engine.validate.check import check
from feedmill.engine.validate.parse import parse_cells
from feedmill.engine.validate.planner import Planner
from feedmill.formats.grid import Knows
from feedmill.formats.sheet import Source
from feedmill.model.arrow.cells import Cells, FileConventions, filled
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput, Conflict

Import = Run[ImportParams]


@dataclass(frozen=True, kw_only=True)
class ImportFeed(FileFeed[ImportParams]):
    schema: Schema
    # The entities that a file may hold, the likeliest first.
    entities: tuple[Entity, ...]

    why_no_undo: ClassVar[str | None] = None

    def store_name(self, run: Import) -> str:
        return self.schema.store(run).name

    def plan(self, run: Import) -> Work:
        intake = self.intake(run)
        source, params, found = intake.source, run.params, self.start_mapping(run, intake.source)
        mapped = map_file(found, intake.formats) if intake.formats else self._map_own(source, params, found)
        if any(each.partial for each in intake.formats.values()) and params.sync_scope == SyncScope():
            params = params.model_copy(update={"sync_scope": SyncScope(entities=[])})
            if found.syncing:
                mapped.warnings.append("sync deleted nothing, because such a file lists only some records")
        planner = self.checked(run, source, mapped, params)
        planner.problems.include(found.problems.table())
        problems = planner.problems.table()
        plan = self.new_plan(run, intake, mapped.sheets, problems, planner.warnings, FilePlan)
        plan.conflicts = _count_records(problems.filter(pc.equal(problems["origin"], NO_ROW)))
        if not plan.refusal:
            add_holds(plan, planner, params, run.history)
            plan.holds += stale_holds(run, planner)
        return self._finish(run, plan, planner)

    def checked(self, run: Import, source: Source, mapped: MappingResult, params: ImportParams) -> Planner:
        return check(source, mapped, self.schema, self.schema.store(run), params)

    def _map_own(self, source: Source, params: ImportParams, file: MappedFile) -> MappingResult:
        if not any(has_key(entity, each) for each in source.sheets for entity in self.entities):
            try:
                return map_source(source, self.schema, self.entities, params)
            except BadInput as error:
                if profile := suggest(max(source.sheets, key=lambda each: len(each.headers)), file):
                    raise with_suggestion(error.message, profile) from None
                raise
        refuse_other_format(choose_entities(source.sheets, file.wanted), file)
        return map_source(source, self.schema, self.entities, params)

    def targets(self, tenant: str) -> Sequence[Entity]:
        return self.entities

    def knows(self, run: Import) -> Knows:
        return lambda header: any(column_of(entity, header) for entity in self.schema.entities)

    def recognise(self, run: Import, source: Source) -> dict[int, Layout]:
        if any(has_key(entity, sheet) for sheet in source.sheets for entity in self.schema.entities):
            return {}
        return match_layouts(source, list(BUILT_IN.values()))

    def start_mapping(self, run: Import, source: Source) -> MappedFile:
        params = run.params
        return MappedFile(
            source.sheets,
            self.name,
            only_named(self.entities, params.entity),
            self.schema.entities,
            self.schema.store(run),
            params,
            deleting=params.mode == "delete",
            syncing=params.mode == "sync",
            blank_clears=params.blank_cells == "clear",
        )

    def confirm(self, run: Import, shown: Import) -> Work:
        old = FilePlan.load(shown)
        if old.refusal:
            raise Conflict(f"This plan cannot be approved: {old.refusal}")
        return self._plan_again(run, shown, old, ())

    def resume(self, run: Import, slices: Sequence[Slice]) -> Work | None:
        old = FilePlan.load(run)
        return None if old.refusal or run.params.dry_run else self._plan_again(run, run, old, slices)

    def _plan_again(self, run: Import, owner: Import, old: FilePlan, slices: Sequence[Slice]) -> Work:
        """The one path by which a plan that has waited comes to write."""
        fresh = {"folder": FilePlan.new_folder(run), "steps": [], "unchanged_tables": [], "lost": False}
        plan = old.model_copy(update=fresh | {"revision": old.revision + 1}, deep=True)
        for name in old.unchanged_tables:
            plan.add_unchanged(name, old.unchanged_keys(name))
        planner = Planner(self.schema, self.schema.store(run), Problems(old.sheets), replay=True)
        recheck(run, owner, old, slices, plan, planner)
        for name, count in _count_records(planner.problems.table()).items():
            plan.conflicts[name] = plan.conflicts.get(name, 0) + count
        planner.problems.include(_checked_problems(old))
        self.keep_problems(run, plan, planner.problems.table())
        plan.holds = stale_holds(run, planner) if plan.source else []
        return self._finish(run, plan, planner)

    def undo(self, run: Import, done: Import, slices: Sequence[Slice]) -> Work:
        steps = inverse(done, FilePlan.load(done), self.schema, slices)
        sheets, rows = [step.changes.entity.name for step in steps], sum(len(step.origin) for step in steps)
        planner = Planner(self.schema, self.schema.store(run), Problems(sheets), replay=True)
        replay(with_later_writes(steps, self.schema, run.history, done), planner, by_field=True)
        plan = FilePlan(folder=FilePlan.new_folder(run), source=None, sheets=sheets, rows=rows)
        problems = planner.problems.table()
        plan.conflicts = _count_records(problems)
        self.keep_problems(run, plan, problems)
        return self._finish(run, plan, planner)

    def migrate(self) -> None:
        self.schema.migrate()

    def _finish(self, run: Import, plan: FilePlan, planner: Planner) -> Work:
        add_steps(plan, planner, shown=run.params.dry_run or bool(plan.holds))
        plan.save(run)
        if plan.refusal:
            return Work()
        parts = list(slices(plan, self.schema, planner.store, run.params.chunk_size))
        if run.params.dry_run or plan.holds:
            return Work([part for part in parts if part.state == "done"], holds=plan.holds)
        left = (step for step in plan.steps if not step.applied)
        trips = sum(step.records / step.round_trip(self.schema, planner.store) for step in left)
        return Work(
            parts,
            lanes=0 if trips <= 0.5 else ceil(trips),
            tolerated=max(plan.tolerated(run), 0),
        )

    def apply(self, run: Import, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        plan = FilePlan.load(run)
        changes, _ = plan.changes(self.schema, plan.step(part.step), part.start, part.stop)
        if failed:
            blocked = filled(fallout(plan, self.schema, failed)[part.step])[part.start : part.stop]
            changes = changes.take(np.flatnonzero(~blocked))
        if len(changes.keys):
            self.schema.store(run).write(changes)
        return {}

    def report(self, run: Import, slices: Sequence[Slice]) -> Report:
        plan = FilePlan.load(run)
        found = outcomes(plan, self.schema, slices)
        lost = [each for each in found if each.failures.null_count < each.step.records]
        if lost or plan.lost:
            # Worked out afresh at each report, since a retry may yet write these records.
            problems = Problems(plan.sheets)
            problems.include(_checked_problems(plan))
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
            self.keep_problems(run, plan, problems.table())
            plan.save(run)
        return plan.report(count_outcomes(plan, found, dry_run=run.params.dry_run))

    def changes(
        self, run: Import, page: int, size: int, entity: str | None = None, action: str | None = None
    ) -> Page:
        plan = FilePlan.load(run)
        return views.changes(plan, self.schema, list(plan.shown(entity, action)), page, size)

    def changes_file(self, run: Import, entity: str | None = None, action: str | None = None) -> str:
        plan = FilePlan.load(run)
        return views.changes_file(plan, self.schema, list(plan.shown(entity, action)))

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
                field.type, Cells(pa.array([value], pa.string())), FileConventions()
            ).values
            if parts[field.name].null_count and (value or field.required):
                raise BadInput(f"{field.name}: a valid value is needed to name one of the {entity}")
        return views.trace(FilePlan.load(run), self.schema, slices, known, known.join(parts))

    def describe(self) -> dict[str, Any]:
        return {
            "entities": [entity.describe() for entity in self.schema.in_load_order if entity in self.entities]
        }


def _checked_problems(plan: FilePlan) -> Any:
    """The plan's problems, without those of records that the store refused."""
    problems = plan.read("problems")
    return problems.filter(pc.not_equal(problems["column"], "store"))


def _count_records(problems: Any) -> dict[str, int]:
    counts = problems.group_by("entity").aggregate([("key", "count_distinct")])
    return dict(zip(counts["entity"].to_pylist(), counts["key_count_distinct"].to_pylist(), strict=True))
