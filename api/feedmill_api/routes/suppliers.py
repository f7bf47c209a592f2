"""How each sender's files are arriving."""

from fastapi import APIRouter

from feedmill.control.metrics.suppliers import Supplier, suppliers
from feedmill.control.paging import Listing
from feedmill_api.access import Paged
from feedmill_api.routes.runs import Viewer

router = APIRouter(tags=["Runs"])


@router.get("/suppliers")
def list_suppliers(actor: Viewer, paging: Paged) -> Listing[Supplier]:
    """Each sender with its last files, whether the next is late, and its chains. Late ones come first."""
    return paging.cut(suppliers(actor.tenant))
