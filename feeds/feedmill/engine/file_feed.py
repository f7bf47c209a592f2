"""The base of every import, whether it writes to a store or sends to outside services."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO, ClassVar, Literal, TypeVar

import numpy as np
import pyarrow as pa

from feedmill.engine.feed import Feed, Page, Run, Work
from feedmill.engine.holds.truncated_files import cut_holds, last_line_ended
from feedmill.engine.mapping.drafts import MappingResult
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.mapper import carry_down, choose_layouts
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.mapping.profile_registry import BUILT_IN, Layout, named, resolve
from feedmill.engine.mapping.record_lists import record_options, rival_lists
from feedmill.engine.params import FileParams
from feedmill.engine.partitions.staging import StagedFile
from feedmill.engine.plan.plan import Plan
from feedmill.engine.report.error_rows import keep_readings, logged_readings, readings_of_rows, saved_readings
from feedmill.engine.report.errors import commonest_causes, errors_page, save_problems, write_error_file
from feedmill.engine.report.saved_source import is_saved, load_failed_rows, save_source
from feedmill.formats.input_file import InputFile, Knows
from feedmill.formats.read import input_file, read_file
from feedmill.formats.sheet import Source
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput, Conflict
from feedmill.stores.files import files

F = TypeVar("F", bound=FileParams)


@dataclass(frozen=True)
class Intake:
    """A file that has been read, with the layout of each sheet."""

    source: Source
    # The profiles that the job's `profile` parameter names.
    asked: list[Profile]
    # By sheet; empty for a file in our own columns.
    formats: dict[int, Layout]
    # For a preview: why a run would refuse the file.
    problem: str | None = None

    @property
    def profile(self) -> str | None:
        names = (each.profile.profile_id for each in self.formats.values())
        return ", ".join(dict.fromkeys(filter(None, names))) or None


def _settings(formats: Sequence[Layout]) -> Profile:
    """For what the job's parameters leave open."""
    return formats[0].profile if formats else Profile(profile_id="")


P = TypeVar("P", bound=Plan)


@dataclass(frozen=True, kw_only=True)
class FileFeed(Feed[F]):
    """A feed that imports a file. It reads the file, refuses or holds its plan, and reports the bad rows."""

    direction: ClassVar[Literal["import", "edit", "rollback"]] = "import"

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

    def intake(
        self,
        run: Run[F],
        plan: Plan | None = None,
        first_rows: int | None = None,
        profile: Profile | None = None,
    ) -> Intake:
        """Read the run's file, or the one that a plan was made from. `profile` stands in for the job's."""
        key = plan.source if plan else run.file
        asked = [profile] if profile else plan.asked if plan else self.asked_profiles(run)
        assert key
        with files().opened(key, whole=not first_rows) as stream:
            file = self.input_file(run, stream, key, asked, first_rows)
            return self.laid_out(run, read_file(file), asked, preview=bool(first_rows))

    def asked_profiles(self, run: Run[F]) -> list[Profile]:
        return named(run.tenant, run.params.profile) if run.params.profile else []

    def input_file(
        self, run: Run[F], stream: IO[bytes], key: str, asked: list[Profile], first_rows: int | None = None
    ) -> InputFile:
        """An open file, with how the job and its profiles want it read."""
        params, formats, own = run.params, list(map(resolve, asked)), self.knows(run)
        settings = _settings(formats)
        record_path = params.record_path or settings.record_path
        return input_file(
            stream,
            PurePosixPath(key).name,
            knows=lambda name: (
                (not settings.header_row and own(name))
                or any(each.knows(name) for each in formats or BUILT_IN.values())
            ),
            locale=params.locale or settings.locale,
            encoding=params.encoding or settings.encoding,
            encoding_profile=None if params.encoding else settings.profile_id,
            header_row=settings.header_row,
            max_size=run.max_file_size,
            first_rows=first_rows,
            records=record_options(record_path, formats or BUILT_IN.values(), self.targets(run.tenant)),
        )

    def laid_out(self, run: Run[F], source: Source, asked: list[Profile], *, preview: bool = False) -> Intake:
        """A file that has been read, or some of its rows, with each sheet's layout."""
        formats = list(map(resolve, asked))
        if zone := run.params.timezone or _settings(formats).timezone:
            sheets = [
                replace(each, conventions=replace(each.conventions, timezone=zone)) for each in source.sheets
            ]
            source = replace(source, sheets=sheets)
        chosen = choose_layouts(source, formats) if formats else self.recognise(run, source)
        problem = rival_lists(source, chosen, self.targets(run.tenant)) if len(source.sheets) > 1 else None
        if problem and not preview:
            raise BadInput(problem, details={"recordPaths": source.record_paths[:100]})
        return Intake(carry_down(source, chosen), asked, chosen, problem)

    def new_plan(
        self,
        run: Run[F],
        intake: Intake,
        mapped: MappingResult,
        problems: pa.Table,
        warnings: list[str],
        kind: type[P],
    ) -> P:
        """A plan with no steps yet, and whose problems are yet to be judged."""
        source = intake.source
        return kind(
            folder=Plan.new_folder(run),
            source=run.file,
            sheets=[sheet.name for sheet in source.sheets],
            rows=sum(len(source.sheets[at].rows) for at in mapped.sheets),
            filtered_rows=len(np.setdiff1d(mapped.filtered, np.asarray(problems["origin"]))),
            warnings=warnings
            + [f"'{name}' was left out: it is hidden, or not CSV" for name in source.left_out],
            profile=intake.profile,
            asked=intake.asked,
            last_line_ended=last_line_ended(source),
        )

    def judge_problems(self, run: Run[F], plan: Plan, problems: pa.Table, source: Source | None) -> None:
        """Keep a new plan's problems, and refuse it if they are too many. A staged file needs no `source`."""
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
        elif plan.last_line_ended is False:
            plan.holds = cut_holds(run, source or StagedFile.load(str(plan.staged)).last_row())

    def keep_problems(
        self, run: Run[F], plan: Plan, problems: pa.Table, source: Source | None = None
    ) -> None:
        """Save the plan's problems, and write its error file."""
        save_problems(plan, problems)
        plan.causes = commonest_causes(problems)
        # Only validation finds out how ambiguous cells are read, so later error files need this table.
        readings = logged_readings(source) if source else saved_readings(plan)
        keep_readings(plan, readings)
        if plan.failed_rows and plan.source:
            if plan.staged:
                source = self.laid_out(run, StagedFile.load(plan.staged).failed_rows(problems), []).source
                readings = readings_of_rows(plan, source)
            elif not source:
                source = load_failed_rows(plan, problems) if is_saved(plan) else self.intake(run, plan).source
            write_error_file(run, plan, source, problems, readings)

    def keep_source(self, run: Run[F], plan: Plan) -> None:
        """Call it in a worker, before rows can fail that the plan has accepted. See `saved_source`."""
        if plan.source and not plan.staged and not is_saved(plan):
            save_source(plan, self.intake(run, plan).source)

    def to_approve(self, shown: Run[F], kind: type[P]) -> P:
        plan = kind.load(shown)
        if plan.refusal:
            raise Conflict(f"This plan cannot be approved: {plan.refusal}")
        return plan

    def save_plan(self, run: Run[F], plan: Plan, work: Work) -> Work:
        """Returns the work that may start now: none if the plan is refused, held or a dry run."""
        plan.save(run)
        if plan.refusal:
            return Work()
        if run.params.dry_run or plan.holds:
            return Work([part for part in work.slices if part.state == "done"], holds=plan.holds)
        return work

    def errors(self, run: Run[F], page: int, size: int, cause: int | None = None) -> Page:
        return errors_page(Plan.load(run), page, size, cause)
