"""What every feed that takes a file does alike: read it with its profile, and hand back the bad rows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
import pyarrow.compute as pc
from pydantic import Field

from feedmill.engine.feed import Feed, Page, Report, Run
from feedmill.engine.holds.cut_files import LineEnds, cut_holds, last_line_ended
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.mapper import carry_down, closest_layout, match_layouts
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.mapping.profile_registry import BUILT_IN, Layout, named, resolve
from feedmill.engine.params import FileParams
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import NO_ROW
from feedmill.engine.report import views
from feedmill.engine.report.counts import SEND_AGAIN, ImportResult
from feedmill.engine.report.error_rows import logged_readings, unambiguous, with_first_rows
from feedmill.formats.error_file import error_file_name, write_errors
from feedmill.formats.grid import Knows
from feedmill.formats.read import read
from feedmill.formats.sheet import Source
from feedmill.model.arrow.cells import join
from feedmill.model.arrow.columns import text
from feedmill.model.entity import Entity
from feedmill.model.errors import ThresholdExceeded
from feedmill.stores.files import files

F = TypeVar("F", bound=FileParams)


@dataclass(frozen=True)
class Intake:
    source: Source
    # What the job's `profile` stood for.
    asked: list[Profile]
    # By sheet; empty for a file in our own columns.
    formats: dict[int, Layout]

    @property
    def profile(self) -> str | None:
        names = (each.profile.profile_id for each in self.formats.values())
        return ", ".join(dict.fromkeys(filter(None, names))) or None


class FilePlan(Plan, LineEnds):
    profile: str | None = None
    # Kept, since a saved profile may change before the file is read again for its error file.
    asked: list[Profile] = Field(default_factory=list)
    # Failed rows that have lost no record, only a lenient field's value.
    flawed_rows: int = 0
    # The folder of the table `readings`, if the file has cells with two readings.
    readings_folder: str | None = None

    def readings(self) -> Any | None:
        folder = self.readings_folder
        return self.model_copy(update={"folder": folder}).read("readings") if folder else None

    def tolerated(self, run: Run[Any]) -> int:
        """How many more rows may fail."""
        if run.strict:
            return -self.failed_rows
        return int(self.rows * run.error_threshold / 100 + 1e-9) - self.failed_rows + self.flawed_rows

    def row_label(self, run: Run[Any]) -> str | None:
        """What follows a row's number in the error file; None where that gives no number."""
        return "" if self.profile else None

    def report(self, result: ImportResult) -> Report:
        result.profile = self.profile
        failure = ThresholdExceeded(f"{self.refusal} Correct them. {SEND_AGAIN}") if self.refusal else None
        links = {"errorFileUrl": self.error_file} if self.error_file else {}
        return Report(result, links, failure)


P = TypeVar("P", bound=FilePlan)


@dataclass(frozen=True, kw_only=True)
class FileFeed(Feed[F]):
    direction: ClassVar[Literal["import"]] = "import"

    @abstractmethod
    def targets(self, tenant: str) -> Sequence[Entity]:
        """What a profile's records may be."""

    @abstractmethod
    def knows(self, run: Run[F]) -> Knows:
        """Whether a header is one of the feed's own columns."""

    @abstractmethod
    def recognise(self, run: Run[F], source: Source) -> dict[int, Layout]:
        """Each sheet's format, where the job names none."""

    @abstractmethod
    def start_mapping(self, run: Run[F], source: Source) -> MappedFile:
        """Where a profile's records will gather."""

    def intake(self, run: Run[F], plan: FilePlan | None = None) -> Intake:
        """Read the run's file, or the one that a plan was made from."""
        key, params = plan.source if plan else run.file, run.params
        asked = plan.asked if plan else named(run.tenant, params.profile) if params.profile else []
        formats, own = list(map(resolve, asked)), self.knows(run)
        assert key
        with files().reading(key) as path:
            source = read(
                path,
                PurePosixPath(key).name,
                knows=lambda name: (
                    own(name) or any(each.knows(name) for each in formats or BUILT_IN.values())
                ),
                locale=params.locale or (asked[0].locale if asked else None),
                encoding=params.encoding,
                max_size=run.max_file_size,
            )
        if zone := params.timezone or (asked[0].timezone if asked else None):
            sheets = [
                replace(each, conventions=replace(each.conventions, timezone=zone)) for each in source.sheets
            ]
            source = replace(source, sheets=sheets)
        chosen = (
            (match_layouts(source, formats) or closest_layout(source, formats))
            if formats
            else self.recognise(run, source)
        )
        return Intake(carry_down(source, chosen), asked, chosen)

    def new_plan(
        self, run: Run[F], intake: Intake, used: list[int], problems: Any, warnings: list[str], kind: type[P]
    ) -> P:
        """A plan with its problems and error file, refused if they are too many."""
        source = intake.source
        plan = kind(
            folder=FilePlan.new_folder(run),
            source=run.file,
            sheets=[sheet.name for sheet in source.sheets],
            rows=sum(len(source.sheets[at].rows) for at in used),
            warnings=warnings
            + [f"'{name}' was left out: it is hidden, or not CSV" for name in source.left_out],
            profile=intake.profile,
            asked=intake.asked,
            last_line_ended=last_line_ended(source),
        )
        self.keep_problems(run, plan, problems, source)
        if plan.tolerated(run) < 0:
            limit = (
                "the toleration policy is STRICT"
                if run.strict
                else f"errorThreshold is {run.error_threshold:g}%"
            )
            plan.refusal = (
                f"{plan.failed_rows:,} of {plan.rows:,} rows have errors and {limit}, so nothing was written."
            )
        else:
            plan.holds = cut_holds(run, source)
        return plan

    def keep_problems(self, run: Run[F], plan: FilePlan, problems: Any, source: Source | None = None) -> None:
        plan.write("problems", problems)
        plan.problems, plan.causes = problems.num_rows, views.causes(problems)
        plan.failed_rows = _count_rows(problems)
        costly = pc.or_(problems["entity"].is_valid(), pc.equal(problems["column"], "row"))
        plan.flawed_rows = plan.failed_rows - _count_rows(problems.filter(costly))
        plan.error_file, plan.has_cells = None, False
        # Kept, since a file that is read again for a later error file is not parsed again.
        readings = logged_readings(source) if source else plan.readings()
        if readings is not None:
            plan.write("readings", readings)
            plan.readings_folder = plan.folder
        if not plan.failed_rows or not plan.source:
            return
        source = source or self.intake(run, plan).source
        plan.write("cells", views.cells(source, problems))
        plan.has_cells = True
        failed = views.by_row(source, with_first_rows(source, problems))
        if readings is not None:
            sheets = [
                unambiguous(each, failed[each.name][0], readings) if each.name in failed else each
                for each in source.sheets
            ]
            source = replace(source, sheets=sheets)
        for sheet in source.sheets:
            if sheet.name in failed and (label := plan.row_label(run)) is not None:
                at, messages = failed[sheet.name]
                failed[sheet.name] = at, join(messages, " (row ", text(sheet.rows[at]), f"{label})")
        plan.error_file = run.key(error_file_name(source))
        with files().writing(plan.error_file) as path:
            write_errors(source, failed, path)

    def errors(self, run: Run[F], page: int, size: int, cause: int | None = None) -> Page:
        return views.errors(Plan.load(run), page, size, cause)


def _count_rows(problems: Any) -> int:
    return len(np.setdiff1d(np.asarray(problems["origin"]), [NO_ROW]))
