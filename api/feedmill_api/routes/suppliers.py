"""How each sender's files are arriving."""

from typing import Annotated

from fastapi import APIRouter

from feedmill.control.actor import Actor
from feedmill.control.metrics.suppliers import Supplier, suppliers
from feedmill.control.paging import Listing
from feedmill_api.access import Paged, needs

router = APIRouter(tags=["Runs"])


@router.get("/suppliers")
def list_suppliers(actor: Annotated[Actor, needs("viewBatchHistory")], paging: Paged) -> Listing[Supplier]:
    """Each sender with its last files, whether the next is late, and its chains. Late ones come first."""
    return paging.cut(suppliers(actor.tenant))
