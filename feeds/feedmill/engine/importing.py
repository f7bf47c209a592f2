"""An import into a store: every file first becomes a plan, and only a plan writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.apply.outcome import outcomes, problems_after
from feedmill.engine.apply.write import write_slice
from feedmill.engine.feed import Page, Report, Run, Slice, Work
from feedmill.engine.file_feed import FileFeed
from feedmill.engine.holds.limits import add_holds, holds_of_week
from feedmill.engine.holds.stale import stale_holds
from feedmill.engine.mapping.drafts import MappingResult
from feedmill.engine.mapping.headers import column_of, has_key, only_named
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.mapper import map_file, match_layouts
from feedmill.engine.mapping.native_columns import native_layouts
from feedmill.engine.mapping.profile_registry import BUILT_IN, Layout
from feedmill.engine.params import ImportParams, SyncScope
from feedmill.engine.plan.plan import Plan
from feedmill.engine.plan.steps import add_steps, work_of
from feedmill.engine.problems import NO_ROW, count_records
from feedmill.engine.replan.recheck import recheck
from feedmill.engine.replan.undo import plan_undo
from feedmill.engine.report.changes import changes_file, changes_page
from feedmill.engine.report.counts import count_outcomes, import_report
from feedmill.engine.schema import Schema
from feedmill.engine.validate.check import check
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.unknown_records import skip_unknown_records
from feedmill.formats.input_file import Knows
from feedmill.formats.sheet import Source
from feedmill.model.entity import Entity
from feedmill.model.errors import Refused

Import = Run[ImportParams]


@dataclass(frozen=True, kw_only=True)
class ImportFeed(FileFeed[ImportParams]):
    """Imports a file into the store of a schema. Its methods are the stages, in the order of the data."""

    schema: Schema
    # The entities that a file may hold, the likeliest first.
    entities: tuple[Entity, ...]

    why_no_undo: ClassVar[str | None] = None

    def store_name(self, run: Import) -> str:
        return self.schema.store(run).name

    def plan(self, run: Import) -> Work:
        """Read, map, validate, look for holds, and save the plan."""
        intake = self.intake(run)
        source, params, found = intake.source, run.params, self.start_mapping(run, intake.source)
        mapped = map_file(found, intake.formats or native_layouts(source, found, self.entities))
        if any(each.partial for each in intake.formats.values()) and params.sync_scope.is_default:
            params = params.model_copy(update={"sync_scope": SyncScope(entities=[])})
            if found.syncing:
                mapped.warnings.append(params.nothing_missing("such a file lists only some records"))
        planner = self.checked(run, source, mapped, params)
        if params.on_unknown == "skip":
            mapped = replace(
                mapped, filtered=np.union1d(mapped.filtered, skip_unknown_records(planner, params.mode))
            )
        planner.problems.include(found.problems.table())
        problems = planner.problems.table()
        plan = self.new_plan(run, intake, mapped, problems, planner.warnings, Plan)
        plan.conflicts = count_records(problems.filter(pc.equal(problems["origin"], NO_ROW)))
        if not plan.refusal:
            add_holds(plan, planner, params, run.history)
            plan.holds += stale_holds(run, planner)
        return self._finish(run, plan, planner)

    def checked(self, run: Import, source: Source, mapped: MappingResult, params: ImportParams) -> Planner:
        return check(source, mapped, self.schema, self.schema.store(run), params)

    def targets(self, tenant: str) -> Sequence[Entity]:
        return self.entities

    def knows(self, run: Import) -> Knows:
        return lambda header: any(column_of(entity, header) for entity in self.schema.entities)

    def recognise(self, run: Import, source: Source) -> dict[int, Layout]:
        keyed = [
            (at, {header for header in sheet.headers if column_of(entity, header) in entity.key})
            for at, sheet in enumerate(source.sheets)
            for entity in self.schema.entities
            if has_key(entity, sheet)
        ]
        # A file with our keys is ours, unless its shop has them too, like PrestaShop's `Product ID`.
        layouts = [each for each in BUILT_IN.values() if not keyed or each.profile.recognised_by]
        # Those with `recognisedBy` come first: Wix's `handle` and `sku` would also pass for Shopify's.
        found = match_layouts(source, sorted(layouts, key=lambda each: not each.profile.recognised_by))
        return found if all(at in found and all(map(found[at].knows, key)) for at, key in keyed) else {}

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
            syncing=params.missing_action != "keep",
            blank_clears=params.blank_cells == "clear",
        )

    def _finish(self, run: Import, plan: Plan, planner: Planner) -> Work:
        add_steps(plan, planner, shown=run.params.dry_run or bool(plan.holds))
        return self.save_plan(run, plan, work_of(run, plan, self.schema, planner.store))

    def apply(self, run: Import, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        plan = Plan.load(run)
        try:
            write_slice(plan, self.schema, self.schema.store(run), part, failed)
        except Refused:
            self.keep_source(run, plan)
            raise
        return {}

    def report(self, run: Import, slices: Sequence[Slice]) -> Report:
        plan = Plan.load(run)
        found = outcomes(plan, self.schema, slices)
        failing = [each for each in found if each.failures.null_count < each.step.records]
        # Each report lists the refused records anew, since a retry may have written them.
        if failing or plan.lost:
            plan.lost = bool(failing)
            self.keep_problems(run, plan, problems_after(plan, self.schema, failing))
            plan.save(run)
        return import_report(plan, count_outcomes(plan, found, dry_run=run.params.dry_run))

    def confirm(self, run: Import, shown: Import) -> Work:
        return self._plan_again(run, shown, self.to_approve(shown, Plan), ())

    def resume(self, run: Import, slices: Sequence[Slice]) -> Work | None:
        old = Plan.load(run)
        return None if old.refusal or run.params.dry_run else self._plan_again(run, run, old, slices)

    def _plan_again(self, run: Import, owner: Import, old: Plan, slices: Sequence[Slice]) -> Work:
        """A plan that has waited, for approval or for a retry, is checked again before it writes."""
        plan, planner = recheck(run, owner, old, slices, self.schema)
        self.keep_problems(run, plan, planner.problems.table())
        plan.holds = holds_of_week(plan, planner, run.params, run.history)
        plan.holds += stale_holds(run, planner) if plan.source else []
        return self._finish(run, plan, planner)

    def undo(self, run: Import, done: Import, slices: Sequence[Slice]) -> Work:
        plan, planner = plan_undo(run, done, slices, self.schema)
        self.keep_problems(run, plan, planner.problems.table())
        return self._finish(run, plan, planner)

    def changes(
        self, run: Import, page: int, size: int, entity: str | None = None, action: str | None = None
    ) -> Page:
        plan = Plan.load(run)
        return changes_page(plan, self.schema, list(plan.preview(entity, action)), page, size)

    def changes_file(self, run: Import, entity: str | None = None, action: str | None = None) -> str:
        plan = Plan.load(run)
        return changes_file(plan, self.schema, list(plan.preview(entity, action)))

    def migrate(self) -> None:
        self.schema.migrate()

    def describe(self) -> dict[str, Any]:
        return {
            "entities": [entity.describe() for entity in self.schema.in_load_order if entity in self.entities]
        }
