"""Where a tenant wants to hear of events: a webhook or email, through a connection that it was granted."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from feedmill.connectors.connections import granted
from feedmill.control.actor import Actor
from feedmill.control.definitions.crud import Definition, DefinitionKind, Stamps, definition_table
from feedmill.control.outbox import Event
from feedmill.control.storage import Id
from feedmill.model.errors import BadInput
from feedmill.model.timezones import Zone

DIGEST = "digest.daily"
ALERTS = {
    "batch.execution.failed": "failed",
    "batch.execution.awaiting_approval": "held",
    "batch.schedule.late": "late",
    "batch.execution.completed": "completed",
    "batch.execution.stopped": "stopped",
    DIGEST: "digest",
}
REJECTED_ROWS = "rejectedRows"
ALERT_NAMES = (*ALERTS.values(), REJECTED_ROWS)
Wanted = Annotated[str, StringConstraints(max_length=100)]
Address = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._+'-]+@[A-Za-z0-9.-]+$", max_length=254)]


def alert_of(event: Event) -> str | None:
    # A tick that was skipped because the previous run was still going also counts as late.
    if event.type == "batch.schedule.skipped" and event.data.get("errorCode") == "BATCH_JOB_ALREADY_RUNNING":
        return "late"
    if event.type == "batch.execution.completed":
        result = event.data.get("result") or {}
        # Finding bad rows is what a dry run is for.
        if result.get("failedRecords") and not result.get("dryRun"):
            return REJECTED_ROWS
    return ALERTS.get(event.type)


class NewWebhook(Definition):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"webhookId": "ops", "connection": "ops-hook"}]}
    )

    webhook_id: Id
    name: str = Field(default="", max_length=200)
    connection: Id = Field(description="An HTTP or SMTP connection that an operator granted.")
    events: list[Wanted] = Field(
        default=["failed", "held", "late"],
        min_length=1,
        max_length=50,
        description=f"Any of {', '.join(ALERT_NAMES)}, or types of event.",
    )
    to: list[Address] = Field(default=[], max_length=50, description="Who gets the email.")
    batch_id: Id | None = Field(default=None, description="Only this batch's events.")
    job_id: Id | None = Field(default=None, description="Only this job's events.")
    digest_hour: int = Field(default=7, ge=0, le=23, description="When the daily `digest` is sent.")
    timezone: Zone = Field(default="UTC", description="Of `digestHour`.")
    status: Literal["ACTIVE", "INACTIVE"] = "ACTIVE"


class Webhook(Stamps, NewWebhook):  # type: ignore[misc]
    model_config = ConfigDict(extra="ignore")

    def wants(self, event: Event) -> bool:
        return (
            not {event.type, ALERTS.get(event.type), alert_of(event)}.isdisjoint(self.events)
            and self.batch_id in (None, event.data.get("batchId"))
            and self.job_id in (None, event.data.get("jobId"))
            and event.timestamp >= self.created_at
        )


def _prepare(actor: Actor, webhook: Webhook) -> Webhook:
    from feedmill.connectors import webhooks_and_mail

    if unknown := [name for name in webhook.events if "." not in name and name not in ALERT_NAMES]:
        raise BadInput(f"events: '{unknown[0]}' is not {', '.join(ALERT_NAMES)} or a type of event")
    # A webhook can be switched off even after its connection's grant was withdrawn.
    if webhook.status == "ACTIVE":
        webhooks_and_mail.check(granted(webhook.connection, actor.tenant), webhook.to)
    return webhook


WEBHOOKS = DefinitionKind(
    noun="webhook",
    prefix="webhook",
    table=definition_table("webhooks", "webhookId", "instanceId isDeleted"),
    model=Webhook,
    prepare=_prepare,
)
