"""Events that others send us, in EventBridge's envelope or bare."""

from typing import Any
from uuid import UUID

from pydantic import AliasChoices, ConfigDict, Field, model_validator

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import JOBS
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.commands.queue import dispatch
from feedmill.control.runs.commands.start import requested, start
from feedmill.control.runs.state.record import find
from feedmill.control.storage import Id, Record, checked
from feedmill.model.errors import BadInput

SWITCHES = {"app.enabled": "ACTIVE", "app.disabled": "INACTIVE"}


class Inbound(Record):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"type": "app.disabled", "data": {"connectorId": "erp"}}]}
    )

    type: str = Field(max_length=200)
    data: dict[str, Any]

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, body: Any) -> Any:
        if isinstance(body, dict) and isinstance(detail := body.get("detail"), dict):
            return {"type": body.get("detail-type") or detail.get("type"), "data": detail.get("data", detail)}
        return body


class EventReceipt(Record):
    run_request_id: str | None = None
    jobs: int = Field(default=0, description="How many jobs were switched.")


class _Initiated(Record):
    batch_id: Id
    job_id: Id
    run_request_id: UUID
    job_config: dict[str, Any] = Field(default={})


class _App(Record):
    connector_id: str = Field(validation_alias=AliasChoices("connectorId", "appId"))


def receive(orchestrator: Orchestrator, actor: Actor, inbound: Inbound) -> EventReceipt:
    actor.owns(inbound.data.get("instanceId"))
    if inbound.type == "batch.job.initiated":
        actor.require("executeBatch")
        asked = checked(_Initiated, inbound.data)
        run_id = str(asked.run_request_id)
        # The bus also sends our own events back to us. Their runs exist already.
        if not (state := find({"runRequestId": run_id, "instanceId": actor.tenant})):
            state = start(requested(actor, asked.batch_id, asked.job_id, asked.job_config, run_id))
        dispatch(orchestrator, state)
        return EventReceipt(run_request_id=run_id)
    actor.require("updateBatch")
    if not inbound.type.startswith("app."):
        raise BadInput(
            f"type: '{inbound.type}' is not taken here; send batch.job.initiated or an app.* event"
        )
    if not (status := SWITCHES.get(inbound.type)):
        return EventReceipt()
    named = {"jobParams.connectorId": checked(_App, inbound.data).connector_id, "status": {"$ne": status}}
    jobs = list(JOBS.table().find(JOBS.where(actor.tenant, ()) | named))
    for job in jobs:
        JOBS.update(actor, (job["batchId"], job["jobId"]), {"status": status})
    return EventReceipt(jobs=len(jobs))
