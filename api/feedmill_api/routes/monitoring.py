"""For load balancers and Prometheus."""

import asyncio
import hmac
import logging
from collections.abc import Collection
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import SecretStr

from feedmill.control.metrics.gauges import Gauges
from feedmill.control.operations.health import faults
from feedmill.control.storage import Record
from feedmill.model.errors import Transient
from feedmill.settings import Environment
from feedmill_api.access import Bearer, Tenant, signed_in

log = logging.getLogger(__name__)
router = APIRouter(tags=["Monitoring"])


class Scraping(Environment):
    # Opens /metrics for every tenant, and nothing else. A user's token would expire.
    metrics_token: SecretStr | None = None


class Health(Record):
    status: Literal["ok"] = "ok"


@router.get("/health")
async def health() -> Health:
    """The server is alive. Asks no store."""
    return Health()


@router.get("/ready")
async def ready() -> Health:
    """MongoDB, MySQL and the files answer. Otherwise 503, within about two seconds."""
    # Not on the routes' own threads, which may all be waiting for the store that is down.
    found = await asyncio.to_thread(faults)
    if down := {name: fault for name, fault in found.items() if fault}:
        log.warning("Not ready: %s", down)
        states = {name: "down" if fault else "ok" for name, fault in found.items()}
        raise Transient(f"Not available: {', '.join(down)}", details=states)
    return Health()


async def _visible(request: Request, bearer: Bearer, named: Tenant = None) -> Collection[str] | None:
    key = Scraping().metrics_token
    if key and bearer and hmac.compare_digest(key.get_secret_value().encode(), bearer.credentials.encode()):
        return [named] if named else None
    caller = await signed_in(request, bearer)
    caller.require("viewBatchHistory")
    return [caller.acting_for(named).tenant] if named else caller.tenants


@router.get("/metrics", response_class=PlainTextResponse, response_model=None)
def prometheus_metrics(tenants: Annotated[Collection[str] | None, Depends(_visible)]) -> PlainTextResponse:
    """The runs of the caller's tenants, in Prometheus's text format."""
    return PlainTextResponse(generate_latest(Gauges(tenants)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
