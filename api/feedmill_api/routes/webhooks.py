"""Alerts, by webhook or email, and the log of their deliveries."""

from typing import Annotated

from fastapi import APIRouter, Path

from feedmill.control.actor import Actor
from feedmill.control.events import alerts
from feedmill.control.events.alerts import Delivery, DeliveryStatus
from feedmill.control.events.webhooks import WEBHOOKS, NewWebhook, Webhook
from feedmill.control.operations.deletion import delete_definition
from feedmill.control.paging import Listing
from feedmill_api.access import Paged, needs
from feedmill_api.patches import patch_of
from feedmill_api.routes.batches import Creator, Deleter, Updater, Viewer

router = APIRouter(tags=["Alerts"])

WEBHOOK = "/webhooks/{webhookId}"
WebhookId = Annotated[str, Path(alias="webhookId")]
WebhookPatch = patch_of(NewWebhook)
# A delivery includes its event, so reading it needs the same privilege as reading events.
Reader = Annotated[Actor, needs("viewBatchHistory")]


@router.post("/webhooks", status_code=201)
def create_webhook(actor: Creator, body: NewWebhook) -> Webhook:
    return WEBHOOKS.create(actor, (), body)


@router.get("/webhooks")
def list_webhooks(actor: Viewer, paging: Paged) -> Listing[Webhook]:
    return WEBHOOKS.page(actor.tenant, (), paging, {})


@router.get(WEBHOOK)
def get_webhook(actor: Viewer, webhook: WebhookId) -> Webhook:
    return WEBHOOKS.get(actor.tenant, webhook)


@router.patch(WEBHOOK)
def update_webhook(actor: Updater, webhook: WebhookId, body: WebhookPatch) -> Webhook:  # type: ignore[valid-type]
    return WEBHOOKS.update(actor, (webhook,), body)


@router.delete(WEBHOOK)
def delete_webhook(actor: Deleter, webhook: WebhookId) -> Webhook:
    return delete_definition(WEBHOOKS, actor, webhook)


@router.post(WEBHOOK + "/test", status_code=202)
def test_webhook(actor: Updater, webhook: WebhookId) -> Delivery:
    """Send it a `webhook.test` event."""
    return alerts.send_test(actor, webhook)


@router.get(WEBHOOK + "/deliveries")
def list_deliveries(
    actor: Reader, webhook: WebhookId, paging: Paged, status: DeliveryStatus | None = None
) -> Listing[Delivery]:
    return alerts.list_deliveries(actor.tenant, webhook, status, paging)


@router.post(WEBHOOK + "/deliveries/{deliveryId}/retry", status_code=204)
def retry_delivery(
    actor: Updater, webhook: WebhookId, delivery: Annotated[str, Path(alias="deliveryId")]
) -> None:
    """Send it again now, under the same id."""
    alerts.send_again(actor.tenant, webhook, delivery)
