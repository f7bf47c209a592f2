"""An import into a store: every file first becomes a plan, and only a plan writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, ClassVar

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.apply.outcome import outcomes, problems_after
from feedmill.engine.apply.write import write_slice
from feedmill.engine.feed import Page, Report, Run, Slice, Work
from feedmill.engine.file_feed import FileFeed, Intake
from feedmill.engine.holds.limits import add_holds, holds_of_week, measure_changes, measure_deletes
from feedmill.engine.holds.stale import measure_outdated, stale_holds
from feedmill.engine.mapping.drafts import Draft, MappingResult, WholeFile
from feedmill.engine.mapping.headers import column_of, has_key, only_named
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.mapper import map_file, match_layouts
from feedmill.engine.mapping.native_columns import native_layouts
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.mapping.profile_registry import BUILT_IN, Layout
from feedmill.engine.params import ImportParams, SyncScope
from feedmill.engine.partitions.joining import UnjudgedPlan, in_partitions, replan, with_steps
from feedmill.engine.partitions.staging import StagedFile, Stager
from feedmill.engine.plan.plan import Plan
from feedmill.engine.plan.steps import add_steps, keep_whole_records, work_of
from feedmill.engine.problems import NO_ROW, count_records
from feedmill.engine.replan.recheck import recheck
from feedmill.engine.replan.undo import plan_undo
from feedmill.engine.report.changes import changes_file, changes_page
from feedmill.engine.report.counts import count_outcomes, import_report
from feedmill.engine.report.error_rows import keep_readings, logged_readings
from feedmill.engine.schema import Schema
from feedmill.engine.validate.check import check
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.unknown_records import skip_unknown_records
from feedmill.formats.blocks import fits_in_memory, is_large, only_table, read_blocks
from feedmill.formats.input_file import Knows
from feedmill.formats.limits import needs_splitting
from feedmill.formats.read import read_file
from feedmill.formats.sheet import Source
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput, Refused
from feedmill.stores.files import files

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
        """Read, map, validate, look for holds, and save the plan. A large file is only staged."""
        if run.partition_folder:
            return self._in_partitions(run, StagedFile.load(run.partition_folder))
        assert run.file
        with files().opened(run.file) as stream:
            asked = self.asked_profiles(run)
            file = self.input_file(run, stream, run.file, asked)
            if is_large(file):
                try:
                    return self._in_partitions(run, self._stage(run, stream, asked))
                except BadInput:
                    if not fits_in_memory(file):
                        raise
            intake = self.laid_out(run, read_file(file), asked)
        return self.plan_whole(run, intake)

    def plan_whole(self, run: Import, intake: Intake) -> Work:
        """Plan a file as its own only partition."""
        return self._judge_file(run, self._plan_rows(run, intake), intake.source)

    def _in_partitions(self, run: Import, staged: StagedFile) -> Work:
        def plan_one(number: int, folder: str) -> UnjudgedPlan:
            intake = self.laid_out(run, staged.partition(number), [])
            own = {"folder": folder, "staged": staged.folder, "keys": staged.ranges[number]}
            found = self._plan_rows(run, intake, staged.whole_file, **own)
            keep_readings(found.plan, logged_readings(intake.source))
            return found

        judge = partial(self._judge_file, run, source=None)
        return in_partitions(staged.folder, len(staged.ranges), self.schema, plan_one, judge)

    def _stage(self, run: Import, stream: IO[bytes], asked: list[Profile]) -> StagedFile:
        def drafts_of(source: Source) -> list[Draft]:
            intake = self.laid_out(run, source, asked)
            if intake.formats:
                raise needs_splitting(source.name, "it is not in Feedmill's own columns, and needs a profile")
            drafts = self._mapped(run, intake)[0].drafts
            if why := self.why_whole(run, drafts[0].entity):
                raise needs_splitting(source.name, why)
            return drafts

        # The first rows show at once what is wrong with most files that cannot be staged.
        drafts_of(only_table(read_file(self.input_file(run, stream, str(run.file), asked, first_rows=100))))
        blocks = read_blocks(self.input_file(run, stream, str(run.file), asked))
        stager = Stager(self.schema, self.schema.store(run), drafts_of, run.params.missing_action != "keep")
        return stager.stage(blocks, Plan.new_folder(run))

    def why_whole(self, run: Import, entity: Entity) -> str | None:
        """Why a file of these records cannot be planned in partitions, if it cannot."""
        return None if entity.name in self.schema.partitioned else f"{entity.name} are checked all together"

    def _mapped(self, run: Import, intake: Intake) -> tuple[MappingResult, MappedFile]:
        file = self.start_mapping(run, intake.source)
        return map_file(file, intake.formats or native_layouts(intake.source, file, self.entities)), file

    def _plan_rows(
        self, run: Import, intake: Intake, whole_file: WholeFile | None = None, **own: Any
    ) -> UnjudgedPlan:
        """Plan the rows of a file, or of one partition. `own` has the fields that a partition's plan adds."""
        params, (mapped, file) = run.params, self._mapped(run, intake)
        mapped = replace(mapped, whole_file=whole_file, keys=own.get("keys"))
        if any(each.partial for each in intake.formats.values()) and params.sync_scope.is_default:
            params = params.model_copy(update={"sync_scope": SyncScope(entities=[])})
            if file.syncing:
                mapped.warnings.append(params.nothing_missing("such a file lists only some records"))
        planner = self.checked(run, intake.source, mapped, params)
        if params.on_unknown == "skip":
            mapped = replace(
                mapped, filtered=np.union1d(mapped.filtered, skip_unknown_records(planner, params.mode))
            )
        planner.problems.include(file.problems.table())
        problems = planner.problems.table()
        plan = self.new_plan(run, intake, mapped, problems, [], Plan).model_copy(update=own)
        plan.conflicts = count_records(problems.filter(pc.equal(problems["origin"], NO_ROW)))
        found = UnjudgedPlan(
            plan=plan,
            problems=problems,
            shown=params.dry_run or bool(params.holds),
            measures=list(measure_changes(planner, params)),
            outdated=measure_outdated(run, planner),
            warnings=[*planner.warnings, *plan.warnings],
        )
        plan.warnings = []
        add_steps(plan, planner, shown=found.shown)
        return found

    def _judge_file(self, run: Import, found: UnjudgedPlan, source: Source | None) -> Work:
        self.judge_problems(run, plan := found.plan, found.problems, source)
        if not plan.refusal:
            add_holds(plan, found.measures, run, self.schema)
            plan.holds += stale_holds(found.outdated)
        return self._save(run, found)

    def checked(self, run: Import, source: Source, mapped: MappingResult, params: ImportParams) -> Planner:
        return check(source, mapped, self.schema, self.schema.store(run).within(mapped.keys), params)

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

    def finish(self, run: Import, found: UnjudgedPlan) -> Work:
        """Save a plan that comes from an earlier one. Its problems are conflicts, and never refuse it."""
        self.keep_problems(run, found.plan, found.problems)
        return self._save(run, found)

    def _save(self, run: Import, found: UnjudgedPlan) -> Work:
        plan, store = found.plan, self.schema.store(run)
        plan.warnings += [text for text in map(str, found.warnings) if text not in plan.warnings]
        if plan.holds and not found.shown:
            keep_whole_records(plan, self.schema, store)
        return self.save_plan(run, plan, work_of(run, plan, self.schema, store))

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

        def plan_one(part: Plan, its_slices: Sequence[Slice], folder: str, _: int) -> UnjudgedPlan:
            plan, planner = recheck(run, owner, part, its_slices, self.schema, folder)
            measures = list(measure_deletes(plan, planner, run.params))
            outdated = measure_outdated(run, planner) if plan.source else []
            return with_steps(plan, planner, shown=run.params.dry_run, measures=measures, outdated=outdated)

        def judge(found: UnjudgedPlan) -> Work:
            found.plan.holds = holds_of_week(found.plan, found.measures, run, self.schema)
            found.plan.holds += stale_holds(found.outdated)
            return self.finish(run, found)

        return replan(run, old, slices, self.schema, plan_one, judge)

    def undo(self, run: Import, done: Import, slices: Sequence[Slice]) -> Work:
        def plan_one(part: Plan, its_slices: Sequence[Slice], folder: str, number: int) -> UnjudgedPlan:
            plan, planner = plan_undo(run, done, part, its_slices, self.schema, folder, number)
            return with_steps(plan, planner, shown=run.params.dry_run)

        return replan(run, Plan.load(done), slices, self.schema, plan_one, partial(self.finish, run))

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
