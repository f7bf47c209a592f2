"""What a feed is. Each one plans its work as slices, applies one slice at a time, and reports.

The run lifecycle (lanes, retries, stop, history, events) is the same for all of them and lives in `control`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar, Generic, Literal, NotRequired, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from feedmill.engine.result import RunResult
from feedmill.model.errors import Conflict, FeedmillError


class Params(BaseModel):
    """A feed's parameters. Jobs may carry others of their own, which are left alone."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True)

    chunk_size: int = Field(
        default=100, ge=1, le=100_000, description="Records in a chunk, the unit of progress."
    )
    map_max_concurrency: int = Field(default=20, ge=1, le=20, description="The most lanes to run at once.")


P = TypeVar("P", bound=Params)


@dataclass(frozen=True)
class PastWrite:
    """What a run wrote during one turn."""

    run_id: str
    # The import itself, or the one at the start of its chain of undos.
    original_id: str
    # A `Plan` of only the written steps, as JSON.
    written: dict[str, Any]


class History:
    """The other runs of the same store. This class knows of none; `control` passes a subclass."""

    def newer_files(self) -> Iterable["Run[Any]"]:
        """The applied runs of the same job whose data is newer than this run's, newest first."""
        return ()

    def files_since(self, moment: datetime) -> Iterable["Run[Any]"]:
        """The completed runs of any job whose file's data is newer than that moment, newest first."""
        return ()

    def has_approved(self, reason: str) -> bool:
        """Whether a person has let this run through a hold with that reason."""
        return False

    def files_of_source(self) -> Iterable["Run[Any]"]:
        """If this run fetched its file: the latest runs of its job that fetched and imported one."""
        return ()

    def writes_since(self, moment: datetime) -> Iterable[PastWrite]:
        """The journal's entries of the turns that ended after that moment, oldest first."""
        return ()

    def known_since(self) -> datetime | None:
        """The moment before which the journal may lack writes."""
        return None

    def deleters_since(self, moment: datetime, entity: str) -> Iterable[tuple["Run[Any]", bool]]:
        """The imports that deleted such records and are not undone, oldest first.

        With each comes whether a person approved its hold on deletes.
        """
        return ()

    def half_written(self) -> Iterable["Run[Any]"]:
        """The runs that wrote part of a plan to this run's stores, and that no later run has made up for."""
        return ()

    def job_parameters(self) -> dict[str, Any]:
        """What this run's job sets itself."""
        return {}


@dataclass(frozen=True)
class Run(Generic[P]):
    """One run of a feed: its id, tenant, parameters and file."""

    id: str
    tenant: str
    params: P
    # The key of the run's own copy of `fileUrl`, which ends in the file's name.
    file: str | None = None
    # The batch's maxFileSize, in bytes.
    max_file_size: int | None = None
    error_threshold: float = 10
    strict: bool = False
    triggered_by: str | None = None
    # The past time that a backfill runs it for, in the schedule's zone.
    backfill_of: datetime | None = None
    # The run's `s3KeyPrefix`: the folder of the file that it imports or exports. By default, the run's own.
    prefix: str | None = None
    # When the file's data was true.
    as_of: datetime = field(default_factory=lambda: datetime.now(UTC))
    history: History = field(default_factory=History)
    # Set in the tasks that plan a large run's partitions: see `Partitions.folder`.
    partition_folder: str | None = None
    # The ids of its batch and job, and the parameters that it was given beyond the job's.
    job: tuple[str, str] | None = None
    overridden: frozenset[str] = frozenset()

    def key(self, name: str = "") -> str:
        """The key of a file in this run's folder."""
        return f"results/{self.tenant}/{self.id}/{name}".rstrip("/")


@dataclass(frozen=True)
class Slice:
    """Whole chunks of one step's records, applied in one round trip."""

    # A stage starts when every slice of the earlier ones has ended.
    stage: int
    step: str
    start: int
    stop: int
    # A slice that is `started` may be partly written.
    state: Literal["pending", "started", "done", "failed"] = "pending"
    error: str | None = None
    # What `apply` returned.
    counts: dict[str, int] = field(default_factory=dict)


def cut(stage: int, step: str, records: int, chunk_size: int, round_trip: int) -> Iterator[Slice]:
    """A step's records as slices of about `round_trip` records each."""
    size = max(round_trip // chunk_size, 1) * chunk_size
    for start in range(0, records, size):
        yield Slice(stage, step, start, min(start + size, records))


class Hold(TypedDict):
    """Why a person must approve a plan. It is stored and shown as it is."""

    reason: str
    entity: NotRequired[str]
    message: str
    # These quote the file, so they stay out of events and logs.
    examples: list[str]


@dataclass(frozen=True)
class Partitions:
    """Planning that is left to do. Partitions may be planned in any order, by any task, and twice."""

    # Given this as `Run.partition_folder`, the call that returned these partitions returns them at once.
    folder: str
    count: int
    plan: Callable[[int], object]
    # Judges the partitions together, and saves the plan. It first plans any that are missing.
    join: Callable[[], "Work"]


@dataclass(frozen=True)
class Work:
    """What a feed has planned: the slices to apply, and the holds that must be approved first."""

    slices: Sequence[Slice] = ()
    # How many lanes are worth starting. With 0 the planning task applies the work, which saves two tasks.
    lanes: int = 1
    # How many records may still fail for good before the rest is stopped.
    tolerated: int = 0
    holds: Sequence[Hold] = ()
    # Set, in place of all the rest, if the run is too large for one task to plan.
    partitions: Partitions | None = None


@dataclass(frozen=True)
class Report:
    """What a run has done: its result, the files that it produced, and whether it has failed."""

    result: RunResult
    # Result fields that are links (`errorFileUrl`, `downloadUrl`), each with its file's key.
    files: dict[str, str] = field(default_factory=dict)
    # Set when the run has failed although it has a result, as above the error threshold.
    failure: FeedmillError | None = None


@dataclass(frozen=True)
class Page:
    """One page of a list, and the number of items on all pages."""

    items: Sequence[dict[str, Any]] = ()
    total: int = 0


@dataclass(frozen=True, kw_only=True)
class Feed(ABC, Generic[P]):
    """One type of job, such as an import or an export. Subclasses define `plan`, `apply` and `report`."""

    job_type: str
    # The id of each tenant's ready batch and job, and with underscores, of the DAG.
    batch_id: str
    # What the command line calls it: `feedmill import catalog`.
    name: str
    title: str
    doc: str
    service_type: str
    params: type[P]
    max_lanes: int = 20
    max_runtime: int = 3600
    parallel: bool = False
    # The tolerationPolicy of a job that names none.
    strict: bool = False
    # Needed, beside executeBatch, to run it or fetch its files.
    privilege: str | None = None
    # Set when `Report.files` hold personal data. It is then needed to fetch them, in place of `privilege`,
    # their links are short-lived, and each download is recorded.
    download_privilege: str | None = None

    direction: ClassVar[Literal["import", "export", "delete", "edit", "rollback"]]
    why_no_undo: ClassVar[str | None] = "it changes no stored record"
    # Parameters that `conceal` replaces. Airflow stores a trigger's conf, so its form leaves them out.
    personal: ClassVar[tuple[str, ...]] = ()

    def conceal(self, tenant: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """The parameters, with each personal value replaced by a reference. Calling it twice does no harm.

        Call it after the privilege check, and before the parameters of a job, schedule or run are
        stored, hashed, logged or put in an event. They need not be complete. Raises BadInput.
        """
        return parameters

    def store_name(self, run: Run[P]) -> str | None:
        """The tenant's store that a run writes to. Runs that name the same one write one at a time."""
        return None

    def second_store_name(self, run: Run[P]) -> str | None:
        """Another store that must not change during the run, which takes both turns at once."""
        return None

    @abstractmethod
    def plan(self, run: Run[P]) -> Work:
        """Decide all that the run will do, writing only to its folder. Raises BadInput."""

    @abstractmethod
    def apply(self, run: Run[P], part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        """Apply a slice, or any whole chunks of it, maybe for the second time. Raises Refused or Transient.

        `failed` holds the chunks that have failed for good, so that what needs them can be left out.
        """

    @abstractmethod
    def report(self, run: Run[P], slices: Sequence[Slice]) -> Report:
        """Say what a planned run has done, whether it finished, stopped, failed or waits for approval."""

    def confirm(self, run: Run[P], shown: Run[P]) -> Work:
        """Plan an approval: to do exactly what `shown` planned, which is a dry run or this held run."""
        raise Conflict(f"{self.title} has no plan to approve")

    def resume(self, run: Run[P], slices: Sequence[Slice]) -> Work | None:
        """Check what is left of an interrupted plan against the store. None goes on with the same slices."""
        return None

    def undo(self, run: Run[P], done: Run[P], slices: Sequence[Slice]) -> Work:
        """Plan the inverse of what `done` applied."""
        raise Conflict(f"{self.title} cannot be undone: {self.why_no_undo}")

    def errors(self, run: Run[P], page: int, size: int, cause: int | None = None) -> Page:
        """What is wrong, row by row. Pages count from 1. `cause` is a position in `errorCauses`."""
        return Page()

    def changes(
        self, run: Run[P], page: int, size: int, entity: str | None = None, action: str | None = None
    ) -> Page:
        """The planned records, with each field before and after."""
        return Page()

    def changes_file(self, run: Run[P], entity: str | None = None, action: str | None = None) -> str:
        """Write the same as a CSV file, and give its key."""
        raise Conflict(f"{self.title} has no plan to download")

    def describe(self) -> dict[str, Any]:
        """What a client may want to know beyond the parameters, such as entities and their columns."""
        return {}

    def migrate(self) -> None:
        """Bring the feed's own tables and indexes up to date."""
