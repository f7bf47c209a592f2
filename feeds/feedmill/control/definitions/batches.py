"""Batches and their jobs, and the ready ones that every tenant has for each feed."""

from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field
from pymongo.errors import BulkWriteError

from feedmill.control.actor import Actor
from feedmill.control.definitions import parameters
from feedmill.control.definitions.chain_links import ChainLink, ChainParams, one_link_at_a_time, refuse_cycle
from feedmill.control.definitions.crud import LIVE, Definition, DefinitionKind, Stamps, definition_table
from feedmill.control.definitions.policy import DAY, RetryPolicy, Threshold, Toleration
from feedmill.control.storage import Id, Record, checked, now
from feedmill.domains import feeds
from feedmill.engine.feed import Feed
from feedmill.formats.limits import LARGE_FILE_SIZE
from feedmill.model.errors import BadInput, NotFound
from feedmill.stores.mongo.connection import Document

JobStatus = Literal["ACTIVE", "INACTIVE"]
ExecutionType = Literal["AIRFLOW", "STEP_FUNCTION", "LAMBDA", "SPRING_BATCH", "GLUE"]
HAS_AFTER: Document = {"chain.after": {"$gt": ""}}


class NewBatch(Definition):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"batchId": "nightly", "name": "Nightly feeds"}]}
    )

    batch_id: Id
    service_type: str | None = Field(default=None, max_length=100)
    execution_type: ExecutionType = "AIRFLOW"
    job_endpoint: str | None = Field(default=None, max_length=2048)
    allow_parallel_execution: bool = False
    max_runtime: int | None = Field(
        default=None, ge=1, le=30 * DAY, description="Seconds for one attempt. By default, the feed's own."
    )
    max_file_size: int | None = Field(default=None, ge=1, le=LARGE_FILE_SIZE, description="Bytes.")
    execution_cluster: str | None = Field(default=None, max_length=200)
    job_required_fields: list[str] = Field(default=[], max_length=100)
    retry_policy: RetryPolicy = RetryPolicy()
    job_information: dict[str, Any] = Field(default={})


class Batch(Stamps, NewBatch):  # type: ignore[misc]
    """A group of jobs, with the engine that runs them and the limits that they share."""

    # A stored batch may have more than can be set now. Its runs get the largest size that is possible.
    max_file_size: int | None = Field(default=None, ge=1, description="Bytes.")

    @property
    def on_airflow(self) -> bool:
        if self.execution_type == "STEP_FUNCTION":
            return ":stateMachine:" not in (self.job_endpoint or "")
        return self.execution_type == "AIRFLOW"


class NewJob(Definition):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"jobId": "products", "name": "Products", "jobParams": {"jobType": "CATALOG_IMPORT"}}
            ]
        }
    )

    job_id: Id
    status: JobStatus = "ACTIVE"
    job_params: dict[str, Any] = Field(default={})
    retry_policy: RetryPolicy | None = Field(default=None, description="By default, the batch's.")
    error_threshold: Threshold = 10
    toleration_policy: Toleration | None = Field(default=None, description="By default, the feed's own.")


class Circuit(Record):
    failures: int = 0
    open_until: datetime | None = None


class Job(Stamps, NewJob):  # type: ignore[misc]
    """A feed with saved parameters. Each execution of it is a run."""

    batch_id: Id
    circuit: Circuit = Circuit()
    chain: ChainLink | None = Field(default=None, description="Read only; set it through `jobParams`.")

    @property
    def path(self) -> str:
        """As another job's `after` names it."""
        return f"{self.batch_id}/{self.job_id}"

    @property
    def identity(self) -> Document:
        """Its tenant, batch and id, as its runs have them too."""
        return self.model_dump(include={"instance_id", "batch_id", "job_id"})

    @property
    def after(self) -> str | None:
        return self.chain.after if self.chain else None

    @property
    def exports(self) -> bool:
        feed = parameters.find_feed(self.job_params)
        return feed.direction == "export" if feed else "EXPORT" in str(self.job_params.get("jobType"))


def find_jobs(where: Document) -> list[Job]:
    """The matching jobs that are not deleted."""
    return [Job.model_validate(found) for found in JOBS.table().find(where | LIVE)]


def with_inherited_approval(job: Job) -> Job:
    """An edit or a rollback needs a second person if an import of the same data does.

    Otherwise it would be a way round that person. An `approval` on the job itself comes first.
    """
    feed = parameters.find_feed(job.job_params)
    if not feed or feed.direction not in ("edit", "rollback") or job.job_params.get("approval"):
        return job
    imports = [
        name
        for name, other in feeds().items()
        if other.direction == "import" and other.service_type == feed.service_type
    ]
    others = find_jobs({"instanceId": job.instance_id, "jobParams.jobType": {"$in": imports}})
    if any(parameters.needs_second_person(other.job_params) for other in others):
        return job.model_copy(update={"job_params": job.job_params | {"approval": "second"}})
    return job


def predecessors(tenant: str) -> dict[str, str]:
    """The `after` of each job that has one, by the job's path."""
    return {job.path: str(job.after) for job in find_jobs({"instanceId": tenant} | HAS_AFTER)}


def _check_after(job: Job, after: str) -> None:
    refuse_cycle(job.path, after, predecessors(job.instance_id))
    try:
        JOBS.get(job.instance_id, *after.split("/"))
    except NotFound as error:
        raise BadInput(f"after: {error.message}") from None


def _chain_link(actor: Actor, job: Job, on_airflow: bool) -> ChainLink | None:
    asked = checked(ChainParams, job.job_params)
    link = ChainLink(after=asked.after, on_sale_change=bool(asked.on_sale_change), since=now())
    if not (link.after or link.on_sale_change):
        return None
    # Whoever saves such a job has it run, so they must be allowed to run it.
    actor.require("executeBatch")
    if link.on_sale_change and job.job_params.get("jobType") != "CHANNEL_EXPORT":
        raise BadInput("onSaleChange: Only a CHANNEL_EXPORT job can run when a sale starts or ends")
    if (feed := parameters.find_feed(job.job_params)) and feed.privilege:
        raise BadInput(
            f"after: {feed.title} needs foundation:{feed.privilege}, so nobody may start it by running "
            "another job. Give it a schedule instead"
        )
    if on_airflow and job.status == "ACTIVE":
        if feed and parameters.lacks_file(feed, job.job_params):
            raise BadInput("after: This import has no file to read. Give the job a fetchFrom, or a fileUrl")
        parameters.check(actor, job.job_params, whole=True)
    if link.after:
        _check_after(job, link.after)
    same = job.chain and (job.chain.after, job.chain.on_sale_change) == (link.after, link.on_sale_change)
    return job.chain if same else link


def _prepare_job(actor: Actor, job: Job) -> Job:
    parameters.permit(actor, job.job_params)
    job.job_params = job.job_params | {"instanceId": actor.tenant}
    strict = False
    if on_airflow := BATCHES.get(actor.tenant, job.batch_id).on_airflow:
        if own := next((feed for feed in feeds().values() if feed.batch_id == job.batch_id), None):
            job.job_params.setdefault("jobType", own.job_type)
        feed = parameters.check(actor, job.job_params, whole=False)
        job.job_params, strict = feed.conceal(actor.tenant, job.job_params), feed.strict
    job.toleration_policy = job.toleration_policy or ("STRICT" if strict else "LENIENT")
    job.chain = _chain_link(actor, job, on_airflow)
    return job


def _ready(feed: Feed[Any], tenant: str) -> Document:
    """The values for a feed's built-in batch and job. Each model ignores the fields that it lacks."""
    return {
        "batchId": feed.batch_id,
        "jobId": feed.batch_id,
        "name": feed.title,
        "serviceType": feed.service_type,
        "allowParallelExecution": feed.parallel,
        "maxRuntime": feed.max_runtime,
        "jobRequiredFields": ["jobType", "instanceId", *(["fileUrl"] if parameters.takes_file(feed) else [])],
        "jobParams": {"jobType": feed.job_type, "instanceId": tenant},
        "tolerationPolicy": "STRICT" if feed.strict else "LENIENT",
    }


def _seed(tenant: str) -> None:
    """Create the tenant's missing built-in batches and jobs. Those that a user deleted stay deleted."""
    actor = Actor("feedmill", tenant)
    wanted = {feed.batch_id: feed for feed in feeds().values()}
    mine = {"instanceId": tenant, "batchId": {"$in": list(wanted)}}
    jobs = JOBS.table().find(mine | {"jobId": {"$in": list(wanted)}}, {"batchId": 1, "jobId": 1})
    if not (new := wanted.keys() - {job["batchId"] for job in jobs if job["batchId"] == job["jobId"]}):
        return
    had = set(BATCHES.table().distinct("batchId", mine))
    # The job is created after its batch, so if the job exists, both do.
    for kind, ids in ((BATCHES, new - had), (JOBS, new)):
        records = [kind.stamped(actor, (), _ready(wanted[one], tenant)) for one in sorted(ids, reverse=True)]
        if records:
            with suppress(BulkWriteError):  # Another request has made them.
                kind.table().insert_many(
                    [one.model_dump() | {"ready": True} for one in records], ordered=False
                )


BATCHES: DefinitionKind[Batch] = DefinitionKind(
    noun="batch",
    prefix="batch",
    table=definition_table("batches", "batchId", "instanceId isDeleted"),
    model=Batch,
    announced=("name", "serviceType", "executionType"),
    seed=_seed,
)
JOBS: DefinitionKind[Job] = DefinitionKind(
    noun="job",
    prefix="batch.job",
    table=definition_table(
        "batch_jobs", "batchId jobId", "instanceId status isDeleted", "chain.after", "chain.onSaleChange"
    ),
    model=Job,
    parent=BATCHES,
    announced=("name", "status"),
    prepare=_prepare_job,
    lock=one_link_at_a_time,
    seed=_seed,
)
