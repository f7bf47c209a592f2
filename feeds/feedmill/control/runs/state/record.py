"""The history record of a run, and how to find it. `transitions` has every change to it."""

from datetime import UTC, datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from feedmill.control.definitions.parameters import feed_of, with_file
from feedmill.control.definitions.policy import RetryPolicy, Toleration
from feedmill.control.outbox import event
from feedmill.control.storage import MongoCollection, Record, checked, given, index, now
from feedmill.control.transfers.remote import OUTSIDE, Fetched, Target
from feedmill.engine.feed import Feed, Params, Run
from feedmill.engine.params import FileParams
from feedmill.model.errors import NotFound
from feedmill.stores.mongo.connection import Document

Status = Literal["INITIATED", "PENDING", "RUNNING", "AWAITING_APPROVAL", "COMPLETED", "FAILED", "STOPPED"]
ACTIVE = ("INITIATED", "PENDING", "RUNNING")
ENDED = ("COMPLETED", "FAILED", "STOPPED")
ChainReason = Literal["work", "look", "undo", "sale"]
# The runs that were given a file by a sender. They have an index of their own.
SENDERS_FILES: Document = {"jobConfig.sender": {"$gt": ""}, "fileName": {"$gt": ""}, "dryRun": False}


def _when_set(field: str, **options: Any) -> Any:
    return index(field, partialFilterExpression={field: {"$gt": ""}}, **options)


def indexed_match(field: str, *values: str) -> Document:
    """A filter for these values that can use the field's partial index."""
    return {field: {"$in": values, "$gt": ""}}


HISTORY = MongoCollection(
    "batch_history",
    [
        index("runRequestId", unique=True),
        index("batchId jobId status"),
        index("instanceId status -startTime"),
        index("instanceId -startTime"),
        index("instanceId batchId jobId -startTime"),
        index("instanceId batchId jobId status -startTime"),
        index("ttl", expireAfterSeconds=0),
        index("wakeAt"),
        index("instanceId jobConfig.sender batchId jobId -startTime", partialFilterExpression=SENDERS_FILES),
        index("store endTime"),
        index("store batchId jobId -asOf"),
        _when_set("waiting"),
        _when_set("turn", unique=True),
        _when_set("lock", unique=True),
        _when_set("once", unique=True),
        _when_set("approvalOf", unique=True),
        _when_set("undoOf"),
    ],
    outbox=True,
)


class Approval(Record):
    decision: Literal["APPROVED", "REJECTED", "EXPIRED", "SUPERSEDED"]
    by: str | None = None
    at: datetime
    comment: str | None = None


class StartedBy(Record):
    """Why a chain started a run, and after which run."""

    reason: ChainReason = Field(
        description="`work`: a job before it has done real work. `look`: none had a new file, but this one "
        "may. `undo`: a run before it was undone. `sale`: a dated price has started or ended."
    )
    run_request_id: str | None = None
    batch_id: str | None = None
    job_id: str | None = None


class RunRecord(Record):
    """What users may see of a stored run."""

    run_request_id: str
    batch_id: str
    job_id: str
    schedule_id: str | None = None
    instance_id: str
    business_id: str | None = None
    status: Status
    job_config: dict[str, Any] = Field(default={})
    dry_run: bool = False
    total_chunks: int = 0
    processed_chunks: int = 0
    failed_chunks: int = 0
    progress: float = 0
    start_time: datetime
    end_time: datetime | None = None
    duration: float | None = Field(default=None, description="Seconds, without waits for a person.")
    result: dict[str, Any] | None = None
    error_message: str | None = None
    error_code: str | None = None
    execution_type: Literal["event-driven", "direct"] = "event-driven"
    triggered_by: str | None = None
    started_by: StartedBy | None = None
    attempt_number: int = 1
    next_retry_at: datetime | None = None
    logical_date: datetime | None = None
    timezone: str | None = Field(default=None, description="Its schedule's, for reading `logicalDate`.")
    backfilled: bool = False
    as_of: datetime | None = Field(default=None, description="When the file's data was true.")
    dag_id: str | None = None
    dag_run_id: str | None = None
    holds: list[dict[str, Any]] = Field(default=[], description="Why a person must approve the plan.")
    hold_expires_at: datetime | None = None
    approval: Approval | None = None
    approved_by: str | None = None
    rejected_by: str | None = None
    stopped_by: str | None = None
    approval_of: str | None = Field(default=None, description="The dry run whose plan this run applies.")
    undo_of: str | None = Field(default=None, description="The run that this one undoes.")
    source: Fetched | None = Field(default=None, description="The file that `fetchFrom` found.")
    external_id: str | None = Field(default=None, description="An outside engine's id for this attempt.")
    ttl: datetime | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None


class Ending(Record):
    """Why an attempt must end early. Lanes finish the slice in hand, and the last one out ends it."""

    status: Literal["FAILED", "STOPPED"] = "FAILED"
    code: str | None = None
    message: str | None = None
    transient: bool = False
    # The retry policy has been asked, and allows no more.
    last: bool = False
    at: datetime = Field(default_factory=now)


class Terms(Record):
    """A run's limits and policies, copied at its start so that later edits of the job do not affect it."""

    retry_policy: RetryPolicy = RetryPolicy()
    error_threshold: float = 10
    toleration_policy: Toleration = "LENIENT"
    max_runtime: int = 3600
    max_file_size: int | None = None
    parallel: bool = False
    file_name: str | None = None
    target: Target | None = None


class RunState(RunRecord, Terms):
    """A run's whole history record: what users see, its terms, and the state that workers share."""

    # Both have unique indexes. `lock` keeps a job to one unfinished run; `once` is an idempotency key.
    lock: str | None = None
    once: str | None = None
    request_hash: str | None = None
    # The parameters that came from the job. A retry takes them from the job again.
    inherited: list[str] = Field(default=[])

    # The tenant's catalog or inventory that the run is about.
    store: str | None = None
    # Another store that it must read whole, as a channel feed does the inventory.
    second_store: str | None = None
    # Its store, or both, while it is this run's turn there. The unique index covers each item of a list.
    turn: str | list[str] | None = None
    # What keeps the run from being handed to Airflow.
    waiting: Literal["turn", "quota"] | None = None
    # The reasons of the holds that were shown with its approvals.
    approved_holds: list[str] = Field(default=[])
    # A person has approved writing over the newer files that were applied before this moment.
    stale_approved_until: datetime | None = None

    # Each attempt, approval and recovery is a DAG run of its own. Tasks of an older one can change nothing.
    launch: int = 1
    # The DAG runs that ended because the run was held, or had to wait for its turn.
    held_in: str | None = None
    queued_in: str | None = None
    # The attempt after the latest manual retry, from which the retry policy counts.
    first_attempt: int = 1
    recoveries: int = 0
    # Its start has been announced, which a recovery must not repeat.
    begun: bool = False
    planned: bool = False
    # Its plan is being checked again, so its slices may belong to the old plan.
    rechecking: bool = False
    # Set while the lanes of this DAG run plan its partitions.
    partition_folder: str | None = None
    # A retry has given it another file, so its copy of the earlier one must go.
    replaces_file: bool = False
    # It fetched nothing, but a file is still being written or waits for approval. So its chain waits too.
    more_to_come: bool = False
    # A manual retry gives failed chunks another go.
    reopen: bool = False
    chunk_size: int = 1
    lanes: int = 0
    tolerated: int = 0
    ending: Ending | None = None
    deadline: datetime | None = None
    # When the reconciler next looks at it.
    wake_at: datetime | None = None
    idle_since: datetime | None = None
    idle_seconds: float = 0
    # Runs of format 1 have none, and keep those files in `folder`.
    key_prefix: str | None = None
    # The keys of the files that `result` links to.
    links: dict[str, str] = Field(default={})
    outputs: list[str] = Field(default=[])

    @property
    def feed(self) -> Feed[Any]:
        return OUTSIDE if self.target else feed_of(self.job_config.get("jobType"))

    @property
    def folder(self) -> str:
        return Run(self.run_request_id, self.instance_id, Params()).key()

    @property
    def prefix(self) -> str:
        """The run's `s3KeyPrefix`, which holds the file that it imports or exports."""
        return self.key_prefix or self.folder

    @property
    def file(self) -> str | None:
        """The key of the run's own copy of its file."""
        return self.file_name and f"{self.prefix}/source/{self.file_name}"

    @property
    def run(self) -> Run[Any]:
        return Run(
            self.run_request_id,
            self.instance_id,
            Params() if self.target else checked(self.feed.params, with_file(self.job_config)),
            file=self.file,
            prefix=self.prefix,
            max_file_size=self.max_file_size,
            error_threshold=self.error_threshold,
            strict=self.toleration_policy == "STRICT",
            triggered_by=self.triggered_by,
            backfill_of=self._backfill_of,
            as_of=self.as_of or self.start_time,
            partition_folder=self.partition_folder,
            job=(self.batch_id, self.job_id),
            overridden=frozenset(self.job_config.keys() - set(self.inherited)),
        )

    @property
    def _backfill_of(self) -> datetime | None:
        if self.backfilled and self.logical_date:
            return self.logical_date.astimezone(ZoneInfo(self.timezone or "UTC"))
        return None

    @property
    def must_wait(self) -> bool:
        """Its plan needs an approval that it does not have."""
        return bool(self.planned and self.holds and not self.approval and not self.dry_run)

    @property
    def must_fetch(self) -> bool:
        """Its file is still on another host."""
        fetches = self.job_config.get("fetchFrom") and not (self.undo_of or self.approval_of)
        return bool(fetches) and not self.file_name

    @property
    def unattended(self) -> bool:
        """A schedule or a chain started it, and will start others like it."""
        return bool(self.schedule_id or self.started_by) and not self.dry_run

    @property
    def stated_as_of(self) -> datetime | None:
        params = self.run.params
        if not isinstance(params, FileParams) or not params.as_of:
            return None
        zone = params.as_of.tzinfo or ZoneInfo(params.timezone or "UTC")
        return params.as_of.replace(tzinfo=zone).astimezone(UTC)

    @property
    def job_identity(self) -> Document:
        """A filter for the runs of its job."""
        return {"instanceId": self.instance_id, "batchId": self.batch_id, "jobId": self.job_id}

    @property
    def job_key(self) -> str:
        return f"{self.instance_id}/{self.batch_id}/{self.job_id}"

    def store_name(self) -> str | None:
        name = self.feed.store_name(self.run)
        return name and f"{self.instance_id}/{name}"

    @property
    def stores(self) -> list[str]:
        """The stores whose turn it needs."""
        return [name for name in (self.store, self.second_store) if name]

    def event(self, type: str, **data: Any) -> Document:
        ids = {"runRequestId": self.run_request_id, "batchId": self.batch_id, "jobId": self.job_id}
        return event(type, self.instance_id, **ids, scheduleId=self.schedule_id, **data)

    def this_launch(self, *statuses: Status) -> Document:
        return {
            "runRequestId": self.run_request_id,
            "launch": self.launch,
            "status": {"$in": statuses or ACTIVE},
        }


def find(where: Document) -> RunState | None:
    found = HISTORY().find_one(where)
    return RunState.model_validate(found) if found else None


def get_run(tenant: str, run_id: str, batch_id: str | None = None, job_id: str | None = None) -> RunState:
    if not (state := find(given(runRequestId=run_id, instanceId=tenant, batchId=batch_id, jobId=job_id))):
        raise NotFound(f"Run '{run_id}' does not exist", code="BATCH_HISTORY_NOT_FOUND")
    return state
