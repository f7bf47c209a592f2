"""How each sender is doing: its last file, whether the next is late, and the chain that its files start."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import PurePosixPath

from pydantic import Field

from feedmill.control.definitions import parameters
from feedmill.control.definitions.batches import JOBS, Job
from feedmill.control.definitions.chain_links import ChainParams
from feedmill.control.runs.state import chain_starts
from feedmill.control.runs.state.linked_runs import REAL_RUNS
from feedmill.control.runs.state.record import HISTORY, SENDERS_FILES, RunState, Status
from feedmill.control.scheduling.schedules import ON_AIRFLOW, SCHEDULES
from feedmill.control.storage import Record, now, order

# With no `expectEveryHours`, the longest wait between this many of the latest files sets what is usual.
RECENT_FILES = 200
# A few tries on one afternoon say nothing of a supplier's rhythm.
LEARNING_TIME = timedelta(hours=36)
LEEWAY = 1.25


class LastFile(Record):
    name: str
    received_at: datetime
    run_request_id: str
    status: Status
    rows: int
    rejected_rows: int
    protected: int = Field(description="Records in which a field kept another sender's or a person's value.")


class ChainStep(Record):
    batch_id: str
    job_id: str
    name: str
    after: str | None
    switched_off: bool
    run_request_id: str | None = Field(description="The job's latest run, dry runs and undos aside.")
    status: Status | None = Field(description="Of that run.")
    waiting_for: str | None = Field(description="Why a start that the chain owes this job has to wait.")


class SupplierJob(Record):
    batch_id: str
    job_id: str
    name: str
    last_file: LastFile | None
    next_file_due_at: datetime | None = Field(description="Null while it is not known how often files come.")
    late: bool


class Supplier(Record):
    sender: str
    late: bool
    jobs: list[SupplierJob] = Field(description="The jobs that take its files.")
    chain: list[ChainStep] = Field(
        description="Those of them that are chained, with the jobs before and after."
    )


def _senders(tenant: str, jobs: dict[str, Job]) -> dict[str, set[str]]:
    """Each sender's jobs: those that name it, or whose schedule does, and those that had its files."""
    configs = [(path, job.job_params) for path, job in jobs.items()]
    for schedule in SCHEDULES.table().find({"instanceId": tenant} | ON_AIRFLOW):
        if job := jobs.get(f"{schedule['batchId']}/{schedule['jobId']}"):
            configs.append((job.path, parameters.merged(job.job_params, schedule["parameters"])))
    group = {"_id": {"sender": "$jobConfig.sender", "path": {"$concat": ["$batchId", "/", "$jobId"]}}}
    had = HISTORY().aggregate([{"$match": {"instanceId": tenant} | SENDERS_FILES}, {"$group": group}])
    configs += [(one["_id"]["path"], one["_id"]) for one in had]
    senders = defaultdict(set)
    for path, config in configs:
        sender = parameters.with_sender(tenant, config).get("sender")
        if path in jobs and sender and isinstance(sender, str):
            senders[sender].add(path)
    return senders


def _next_due(job: Job, arrivals: list[datetime]) -> datetime | None:
    """`arrivals` are the times of the job's latest files, newest first."""
    with suppress(ValueError):  # A job from before this parameter may use its name for something else.
        if hours := ChainParams.model_validate(job.job_params).expect_every_hours:
            return (arrivals[0] if arrivals else job.created_at) + timedelta(hours=hours)
    if len(arrivals) < 3 or arrivals[0] - arrivals[-1] < LEARNING_TIME:
        return None
    return arrivals[0] + LEEWAY * max(later - earlier for later, earlier in pairwise(arrivals))


def _last_file(run: RunState) -> LastFile:
    result = run.result or {}
    return LastFile(
        name=PurePosixPath(run.source.path).name if run.source else str(run.file_name),
        received_at=run.start_time,
        run_request_id=run.run_request_id,
        status=run.status,
        rows=result.get("totalRecords", 0),
        rejected_rows=result.get("failedRecords", 0),
        protected=result.get("protected", 0),
    )


class _Chains:
    """A tenant's chains, with the present state of each job in them."""

    def __init__(self, tenant: str, jobs: dict[str, Job]) -> None:
        self.jobs = jobs
        self.waiting = {(one.batch_id, one.job_id): one.waiting_for for one in chain_starts.waiting(tenant)}

    def through(self, jobs: list[Job]) -> list[ChainStep]:
        """Each job comes once, below the one that it runs after."""
        chains = [[*self._before(job), job, *self._after(job)] for job in jobs]
        steps = {job.path: job for chain in chains if len(chain) > 1 for job in chain}
        return [self._step(job) for job in steps.values()]

    def _before(self, job: Job) -> list[Job]:
        previous = self.jobs.get(job.after or "")
        return [*self._before(previous), previous] if previous else []

    def _after(self, job: Job) -> Iterator[Job]:
        for following in (one for one in self.jobs.values() if one.after == job.path):
            yield following
            yield from self._after(following)

    def _step(self, job: Job) -> ChainStep:
        runs = job.identity | REAL_RUNS
        last = HISTORY().find_one(runs, ["runRequestId", "status"], sort=order("-startTime")) or {}
        return ChainStep(
            batch_id=job.batch_id,
            job_id=job.job_id,
            name=job.name,
            after=job.after,
            switched_off=job.status != "ACTIVE",
            run_request_id=last.get("runRequestId"),
            status=last.get("status"),
            waiting_for=self.waiting.get((job.batch_id, job.job_id)),
        )


def _supplier_job(sender: str, job: Job) -> SupplierJob:
    # The `$gt` repeats the partial index's own filter, so that the index is used.
    files = job.identity | SENDERS_FILES | REAL_RUNS | {"jobConfig.sender": {"$eq": sender, "$gt": ""}}
    newest_first = order("-startTime")
    last = HISTORY().find_one(files, sort=newest_first)
    recent = HISTORY().find(files, ["startTime", "source.sha256"], sort=newest_first, limit=RECENT_FILES)
    # A bad file is fetched again by every run, but it arrived once.
    arrivals = {(run.get("source") or {}).get("sha256") or run["_id"]: run["startTime"] for run in recent}
    due = _next_due(job, sorted(arrivals.values(), reverse=True)) if job.status == "ACTIVE" else None
    return SupplierJob(
        batch_id=job.batch_id,
        job_id=job.job_id,
        name=job.name,
        last_file=_last_file(RunState.model_validate(last)) if last else None,
        next_file_due_at=due,
        late=bool(due and due < now()),
    )


def suppliers(tenant: str) -> list[Supplier]:
    """The late ones first, then by name."""
    stored = JOBS.table().find(JOBS.where(tenant, ()), sort=order("_id"))
    jobs = {job.path: job for job in map(Job.model_validate, stored)}
    chains, found = _Chains(tenant, jobs), []
    for sender, paths in _senders(tenant, jobs).items():
        own = [job for path, job in jobs.items() if path in paths]
        shown = [_supplier_job(sender, job) for job in own]
        late = any(job.late for job in shown)
        found.append(Supplier(sender=sender, late=late, jobs=shown, chain=chains.through(own)))
    return sorted(found, key=lambda supplier: (not supplier.late, supplier.sender.lower()))
