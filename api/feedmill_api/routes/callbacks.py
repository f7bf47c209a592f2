"""Where a worker reports on a run, with the token that it was given for that attempt."""

from typing import Annotated

from fastapi import APIRouter, Depends

from feedmill.control.actor import Actor
from feedmill.control.runs.queries.responses import ShownRun, shown
from feedmill.control.runs.state.record import get_run
from feedmill.control.worker import callbacks
from feedmill.control.worker.callbacks import CallbackGrant, ProgressReport, StatusReport
from feedmill.model.errors import Forbidden
from feedmill_api.access import Bearer, Server, Tenant, Unauthenticated
from feedmill_api.paths import RUN, BatchId, JobId, RunId

router = APIRouter(tags=["Callbacks"])


async def _grant(bearer: Bearer, run_id: RunId, tenant: Tenant = None) -> CallbackGrant:
    if not bearer or not (grant := callbacks.read_token(bearer.credentials)):
        raise Unauthenticated
    if grant.run_id != run_id or tenant not in (None, grant.tenant):
        raise Forbidden("This token is for another run")
    return grant


Granted = Annotated[CallbackGrant, Depends(_grant)]


def _record(grant: CallbackGrant, server: str) -> ShownRun:
    return shown(Actor("callback", grant.tenant, frozenset()), get_run(grant.tenant, grant.run_id), server)


@router.post(RUN + "/status")
def report_status(grant: Granted, batch: BatchId, job: JobId, body: StatusReport, server: Server) -> ShownRun:
    callbacks.report_status(get_run(grant.tenant, grant.run_id, batch, job), grant, body)
    return _record(grant, server)


@router.post(RUN + "/progress")
def report_progress(
    grant: Granted, batch: BatchId, job: JobId, body: ProgressReport, server: Server
) -> ShownRun:
    callbacks.report_progress(get_run(grant.tenant, grant.run_id, batch, job), grant, body)
    return _record(grant, server)
