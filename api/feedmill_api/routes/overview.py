"""Views across a tenant's jobs, and across tenants."""

from fastapi import APIRouter

from feedmill.control.metrics.overview import Overview, overview, tenants_in_use
from feedmill.control.paging import Listing
from feedmill.model.timezones import Zone
from feedmill_api.access import During, Paged, Who
from feedmill_api.routes.runs import Viewer

router = APIRouter(tags=["About"])


@router.get("/overview")
def get_overview(actor: Viewer, period: During, timezone: Zone = "UTC") -> Overview:
    """The metrics of all jobs together, without dry runs, and the jobs that are failing."""
    return overview(actor.tenant, period, timezone)


@router.get("/tenants")
def list_tenants(caller: Who, paging: Paged) -> Listing[str]:
    """The caller's tenants. For a member of all, those that are in use."""
    return paging.cut(tenants_in_use() if caller.tenants is None else sorted(caller.tenants))
