"""The event log, and events from outside."""

from typing import Annotated

from fastapi import APIRouter, Query

from feedmill.control.actor import Actor
from feedmill.control.events import inbound
from feedmill.control.events.inbound import EventReceipt, Inbound
from feedmill.control.operations import event_relay
from feedmill.control.outbox import Event
from feedmill.control.paging import Listing
from feedmill.control.storage import given
from feedmill_api.access import Airflow, During, Paged, needs
from feedmill_api.routes.runs import Viewer

router = APIRouter(tags=["Events"])


@router.get("/events")
def list_events(
    actor: Viewer,
    period: During,
    paging: Paged,
    type: str | None = None,
    batch: Annotated[str | None, Query(alias="batchId")] = None,
    job: Annotated[str | None, Query(alias="jobId")] = None,
    run: Annotated[str | None, Query(alias="runRequestId")] = None,
) -> Listing[Event]:
    """Newest first."""
    return event_relay.list_events(
        actor.tenant, type, given(batchId=batch, jobId=job, runRequestId=run), period, paging
    )


@router.post("/events", status_code=202)
def receive_event(
    actor: Annotated[Actor, needs("executeBatch", "updateBatch")], body: Inbound, airflow: Airflow
) -> EventReceipt:
    """`batch.job.initiated` starts its run once. `app.enabled` and `app.disabled` switch jobs."""
    return inbound.receive(airflow, actor, body)
