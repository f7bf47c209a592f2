"""Object types, the items of an object import, and its services' callbacks."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query

from feedmill.connectors.http_services import ItemResults
from feedmill.control.actor import Actor
from feedmill.control.definitions import object_types
from feedmill.control.definitions.object_types import OBJECT_TYPES, NewObjectType, SavedObjectType
from feedmill.control.operations.deletion import delete_definition
from feedmill.control.paging import Listing
from feedmill.control.runs import object_imports
from feedmill.control.runs.object_imports import AcceptedResults, Stage
from feedmill.control.runs.queries.plans import Rows
from feedmill.control.runs.state.record import RunState
from feedmill.domains.objects.sending import CALLBACK
from feedmill.domains.objects.states import State
from feedmill.domains.objects.types import TypeName
from feedmill.domains.objects.views import Search
from feedmill_api.access import Paged, needs
from feedmill_api.paths import RUN, RunId
from feedmill_api.routes.batches import Deleter, Viewer
from feedmill_api.routes.runs import ToView

router = APIRouter(tags=["Objects"])

TYPE = "/object-types/{objectType}"
Named = Annotated[TypeName, Path(alias="objectType")]


@router.put(TYPE)
def put_object_type(
    actor: Annotated[Actor, needs("createBatch", "updateBatch")], name: Named, body: NewObjectType
) -> SavedObjectType:
    """Each run checks that an operator has granted the tenant the connections named as `service`."""
    return object_types.put_type(actor, name, body)


@router.get("/object-types")
def list_object_types(actor: Viewer, paging: Paged) -> Listing[SavedObjectType]:
    return OBJECT_TYPES.page(actor.tenant, (), paging, {})


@router.get(TYPE)
def get_object_type(actor: Viewer, name: Named) -> SavedObjectType:
    return OBJECT_TYPES.get(actor.tenant, name)


@router.delete(TYPE)
def delete_object_type(actor: Deleter, name: Named) -> SavedObjectType:
    return delete_definition(OBJECT_TYPES, actor, name)


async def _search(
    paging: Paged,
    state: State | None = None,
    row: Annotated[int | None, Query(ge=1, le=2**31)] = None,
    object_type: Annotated[str | None, Query(alias="objectType")] = None,
    reference_id: Annotated[str | None, Query(alias="referenceId")] = None,
    id: Annotated[
        str | None, Query(description="An objectId, a linkId, or an id that a service gave.")
    ] = None,
) -> Search:
    return Search(paging.page, paging.page_size, state, row, object_type, reference_id, id)


Searched = Annotated[Search, Depends(_search)]


@router.get(RUN + "/stage")
def get_stage(run: ToView) -> Stage:
    return object_imports.stage(run)


@router.get(RUN + "/records")
def list_raw_records(run: ToView, search: Searched) -> Rows:
    return object_imports.find_items(run, "records", search)


@router.get(RUN + "/objects")
def list_objects(run: ToView, search: Searched) -> Rows:
    return object_imports.find_items(run, "objects", search)


@router.get(RUN + "/links")
def list_links(run: ToView, search: Searched) -> Rows:
    """A link is found by either of its ends."""
    return object_imports.find_items(run, "links", search)


def _admitted(run_id: RunId, token: str = "") -> RunState:
    return object_imports.admit(run_id, token)


@router.post(f"/{CALLBACK}/{{runRequestId}}")
def post_results(run: Annotated[RunState, Depends(_admitted)], body: ItemResults) -> AcceptedResults:
    """The `callbackUrl` of a service that answered 202."""
    return object_imports.take_results(run, body)
