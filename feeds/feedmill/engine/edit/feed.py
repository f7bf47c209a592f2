"""The feed of an edit. It only makes the rows; from there on the run is an ordinary import."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, cast

import numpy as np
import pyarrow as pa

from feedmill.engine.edit.params import EditParams
from feedmill.engine.edit.rows import edit_sheet
from feedmill.engine.feed import Work
from feedmill.engine.file_feed import Intake
from feedmill.engine.importing import Import, ImportFeed
from feedmill.engine.mapping.drafts import MappingResult
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.params import ImportParams
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import origins
from feedmill.engine.report.saved_source import load_failed_rows, save_source
from feedmill.engine.validate.pins import release_pins
from feedmill.engine.validate.planner import Planner
from feedmill.formats.sheet import Source


@dataclass(frozen=True, kw_only=True)
class EditFeed(ImportFeed):
    """Edits the stored records of a schema. Its `params` are a subclass of EditParams."""

    direction: ClassVar[Literal["edit"]] = "edit"

    def plan(self, run: Import) -> Work:
        """In place of a file, the run has a folder with its rows."""
        run = replace(run, file=f"{Plan.new_folder(run)}-rows")
        return self.plan_whole(run, self.intake(run))

    def intake(
        self,
        run: Import,
        plan: Plan | None = None,
        first_rows: int | None = None,
        profile: Profile | None = None,
    ) -> Intake:
        """The rows are saved, since the store changes and a later error file needs them as they were."""
        saved = Plan(folder=str(plan.source if plan else run.file), source=None, sheets=[], rows=0)
        if plan:
            every_row = pa.table({"origin": origins(0, np.arange(plan.rows) + 2)})
            return Intake(load_failed_rows(saved, every_row), [], {})
        sheet = edit_sheet(cast(EditParams, run.params), self.schema.store(run))
        save_source(saved, source := Source("edit.xlsx", "xlsx", [sheet]))
        return Intake(source, [], {})

    def start_mapping(self, run: Import, source: Source) -> MappedFile:
        found = super().start_mapping(run, source)
        if not len(source.sheets[0].rows):
            found.warnings.append(f"No {run.params.entity} match this edit, so nothing was changed")
        return found

    def checked(self, run: Import, source: Source, mapped: MappingResult, params: ImportParams) -> Planner:
        """An edit has no sender, so the checks have pinned what it changes."""
        planner, edit = super().checked(run, source, mapped, params), cast(EditParams, params)
        if edit.release and (records := planner.records.get(edit.edited.name)):
            release_pins(records, edit.released)
        return planner

    def save_plan(self, run: Import, plan: Plan, work: Work) -> Work:
        """An edit starts from the store as it is in the edit's turn, so its data is never old."""
        plan.holds = [hold for hold in plan.holds if hold["reason"] != "stale"]
        return super().save_plan(run, plan, work)
