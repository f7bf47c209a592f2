"""The items of an object import, and the results that services post for them later."""

from typing import Literal

from itsdangerous import BadData
from pydantic import Field

from feedmill.connectors.http_services import ItemResults
from feedmill.control.paging import Paging
from feedmill.control.runs.queries.plans import Rows
from feedmill.control.runs.state import slices
from feedmill.control.runs.state.record import ENDED, RunState, get_run
from feedmill.control.storage import Record
from feedmill.domains.objects.feed import ObjectFeed
from feedmill.domains.objects.plan import ObjectPlan
from feedmill.domains.objects.sending import CALLBACK, record
from feedmill.domains.objects.states import tally
from feedmill.domains.objects.views import ItemViews, Search
from feedmill.model.errors import Conflict, Forbidden
from feedmill.stores.files import signer


class Stage(Record):
    stage: Literal["processingRawRecords", "processingObjects", "error", "complete"]
    objects: dict[str, int] = Field(default={}, description="How many are in each state.")
    links: dict[str, int] = Field(default={})


def _look(state: RunState) -> ItemViews | None:
    if not isinstance(state.feed, ObjectFeed):
        raise Conflict("This run is no object import", code="BATCH_INVALID_RUN_STATE")
    if not state.planned:
        return None
    parts = slices.parts_of(slices.every(state.run_request_id))
    return state.feed.look(state.run, parts, ended=state.status in ENDED)


def stage(state: RunState) -> Stage:
    looked = _look(state)
    counts = {"objects": tally(looked.items.objects), "links": tally(looked.items.links)} if looked else {}
    if state.status in ENDED:
        return Stage(stage="complete" if state.status == "COMPLETED" else "error", **counts)
    return Stage(stage="processingObjects" if looked else "processingRawRecords", **counts)


def find_items(state: RunState, kind: Literal["records", "objects", "links"], search: Search) -> Rows:
    paging = Paging(search.page, search.size)
    if not (looked := _look(state)):
        return paging.of([], 0)
    if kind == "records":
        found = looked.records(search, ended=state.status in ENDED and not state.dry_run)
    else:
        found = looked.objects(search) if kind == "objects" else looked.links(search)
    return paging.of(found.items, found.total)


class AcceptedResults(Record):
    accepted: int = Field(description="The results that name an item of this run. Repeats do no harm.")


def admit(run_id: str, token: str) -> RunState:
    """The token holds for every attempt of its run, since an answer to an earlier one is as good."""
    try:
        tenant, named = signer(CALLBACK).loads(token)
    except BadData:
        raise Forbidden("Post to the callbackUrl exactly as it was given") from None
    if named != run_id:
        raise Forbidden("This token is for another run")
    return get_run(tenant, run_id)


def take_results(state: RunState, body: ItemResults) -> AcceptedResults:
    """A run that failed or was stopped stays so, but its retry need not send these again."""
    if state.status == "COMPLETED":
        return AcceptedResults(accepted=0)
    final = [each for each in body.results if each.is_final]
    return AcceptedResults(accepted=record(state.run, ObjectPlan.load(state.run), final))
