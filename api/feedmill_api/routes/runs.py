"""Start runs, read them, and act on them."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import ConfigDict, Field

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import JOBS
from feedmill.control.metrics.job_metrics import Metrics, metrics
from feedmill.control.paging import Listing
from feedmill.control.runs.commands import actions, start
from feedmill.control.runs.queries.responses import ShownRun, list_runs, shown
from feedmill.control.runs.state.record import RunState, Status, get_run
from feedmill.control.storage import Id, Record, given
from feedmill.model.errors import NotFound
from feedmill_api import job_limits
from feedmill_api.access import Airflow, During, Paged, Server, needs
from feedmill_api.fileless import IdempotencyKey
from feedmill_api.paths import JOB, RUN, BatchId, JobId, RunId

router = APIRouter(tags=["Runs"])

Executor = Annotated[Actor, needs("executeBatch")]
Viewer = Annotated[Actor, needs("viewBatchHistory")]
Approver = Annotated[Actor, needs("approveBatch")]
Verdict = Literal["APPROVED", "REJECTED", "EXPIRED", "SUPERSEDED"]
ScheduleFilter = Annotated[str | None, Query(alias="scheduleId")]


class Execution(Record):
    # Unknown fields are refused: ignoring a `dryRun` outside `parameters` would write for real.
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"parameters": {"dryRun": True}}]}
    )

    instance_id: Id | None = None
    business_id: str | None = Field(default=None, description="Deprecated, and ignored.")
    parameters: dict[str, Any] = Field(default={}, description="These override the job's `jobParams`.")


class Undoing(Execution):
    dry_run: bool = Field(default=False, description="Short for `parameters.dryRun`.")


class Decision(Record):
    instance_id: Id | None = None
    comment: str | None = Field(default=None, max_length=2000)


def addressed(actor: Any) -> Any:
    """A dependency that gives the run in the path, once `actor` has let the caller in."""

    def run(who: actor, batch: BatchId, job: JobId, run_id: RunId) -> RunState:
        return get_run(who.tenant, run_id, batch, job)

    return Depends(run)


ToView = Annotated[RunState, addressed(Viewer)]
ToExecute = Annotated[RunState, addressed(Executor)]
ToApprove = Annotated[RunState, addressed(Approver)]


@router.post(JOB + "/execute", status_code=202)
def execute_job(
    actor: Executor,
    batch: BatchId,
    job: JobId,
    airflow: Airflow,
    server: Server,
    body: Execution | None = None,
    key: IdempotencyKey = None,
) -> ShownRun:
    parameters = body.parameters if body else {}
    job_limits.check_parameters(actor, batch, job, parameters)
    return shown(actor, start.execute(airflow, actor, batch, job, parameters, key), server)


@router.get(JOB + "/history")
def list_history(
    actor: Viewer,
    batch: BatchId,
    job: JobId,
    period: During,
    paging: Paged,
    server: Server,
    status: Status | None = None,
    schedule: ScheduleFilter = None,
) -> Listing[ShownRun]:
    """A job's runs, newest first. They can be read after the job is deleted."""
    filters = given(batchId=batch, jobId=job, status=status, scheduleId=schedule)
    if not (found := list_runs(actor, filters, period, paging, server)).total:
        JOBS.get(actor.tenant, batch, job)
    return found


@router.get("/runs")
def list_tenant_runs(
    actor: Viewer,
    period: During,
    paging: Paged,
    server: Server,
    batch: Annotated[str | None, Query(alias="batchId")] = None,
    job: Annotated[str | None, Query(alias="jobId")] = None,
    status: Status | None = None,
    schedule: ScheduleFilter = None,
    dry_run: Annotated[bool | None, Query(alias="dryRun", description="Only checks, or none.")] = None,
    decision: Annotated[Verdict | None, Query(description="The run's `approval.decision`.")] = None,
) -> Listing[ShownRun]:
    filters = given(batchId=batch, jobId=job, status=status, scheduleId=schedule, dryRun=dry_run)
    filters |= given(**{"approval.decision": decision})
    return list_runs(actor, filters, period, paging, server)


@router.get("/runs/{runRequestId}")
def find_run(actor: Viewer, run_id: RunId, server: Server) -> ShownRun:
    """A run by its id alone."""
    run = get_run(actor.tenant, run_id)
    if not actor.sees_job(run.batch_id, run.job_id):
        raise NotFound(f"Run '{run_id}' does not exist", code="BATCH_HISTORY_NOT_FOUND")
    return shown(actor, run, server)


@router.get(RUN)
def read_run(actor: Viewer, run: ToView, server: Server) -> ShownRun:
    return shown(actor, run, server)


@router.get(JOB + "/metrics")
def get_metrics(actor: Viewer, batch: BatchId, job: JobId, period: During) -> Metrics:
    return metrics(actor.tenant, batch, job, period)


@router.post(RUN + "/stop")
def stop_run(actor: Executor, run: ToExecute, airflow: Airflow, server: Server) -> ShownRun:
    """Replies once the writes in flight have settled, or after ten seconds."""
    return shown(actor, actions.stop(airflow, actor, run), server)


@router.post(RUN + "/retry")
def retry_run(actor: Executor, run: ToExecute, airflow: Airflow, server: Server) -> ShownRun:
    """Apply what a failed or stopped run left unfinished."""
    return shown(actor, actions.retry(airflow, actor, run), server)


@router.post(RUN + "/approve")
def approve_run(
    actor: Approver, run: ToApprove, airflow: Airflow, server: Server, body: Decision | None = None
) -> ShownRun:
    """Apply a held run's plan. For a dry run, the reply is the new run that applies its plan."""
    return shown(actor, actions.approve(airflow, actor, run, body.comment if body else None), server)


@router.post(RUN + "/reject")
def reject_run(actor: Approver, run: ToApprove, server: Server, body: Decision | None = None) -> ShownRun:
    return shown(actor, actions.reject(actor, run, body.comment if body else None), server)


@router.post(RUN + "/undo", status_code=202)
def undo_run(
    actor: Executor, run: ToExecute, airflow: Airflow, server: Server, body: Undoing | None = None
) -> ShownRun:
    """Start a run that reverses this one. `dryRun` previews it."""
    parameters = body.parameters | given(dryRun=body.dry_run or None) if body else {}
    return shown(actor, actions.undo(airflow, actor, run, parameters), server)
