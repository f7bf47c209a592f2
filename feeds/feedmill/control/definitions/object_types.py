"""Object types, the items of an object import, and the results that services post later."""

from typing import Any, Literal

from itsdangerous import BadData
from pydantic import ConfigDict, Field, model_validator

from feedmill.connectors.http_services import ItemResults
from feedmill.control.actor import Actor
from feedmill.control.definitions.crud import Definition, Kind, Stamps, definition_table
from feedmill.control.records import Id, Paging, Record, Table, index
from feedmill.control.runs.queries.plans import Rows
from feedmill.control.runs.state import slices
from feedmill.control.runs.state.record import ENDED, RunState, get_run
from feedmill.domains.objects.answers import ANSWERS
from feedmill.domains.objects.feed import ObjectFeed
from feedmill.domains.objects.plan import ObjectPlan
from feedmill.domains.objects.sending import CALLBACK, record
from feedmill.domains.objects.states import tally
from feedmill.domains.objects.types import SAVED_TYPES, ObjectType, TypeName, object_types
from feedmill.domains.objects.views import Looked, Search
from feedmill.engine.mapping.headers import fold
from feedmill.model.errors import Conflict, Forbidden
from feedmill.stores.files import signer

EXAMPLE: dict[str, Any] = {
    "service": "catalog_service",
    "identifier": ["productId"],
    "fields": {"name": {"type": "text", "required": True}},
    "links": {"variant": {"service": "catalog_service"}},
}


class NewObjectType(Definition, ObjectType):
    # What a GET adds is ignored, so that a type can be read, changed and put back.
    model_config = ConfigDict(extra="ignore", json_schema_extra={"examples": [EXAMPLE]})

    name: str = Field(default="", max_length=200)

    @model_validator(mode="before")
    @classmethod
    def _read_service_names(cls, given: Any) -> Any:
        """`createObjectServiceName` and `createLinkServiceNames` are another way to write the services."""
        if not isinstance(given, dict):
            return given
        given = dict(given)
        service, links = given.pop("createObjectServiceName", None), given.pop("createLinkServiceNames", None)
        if isinstance(links, dict):
            links = {other: {"service": name} for other, name in links.items()}
        for name, value in (("service", service), ("links", links)):
            if value is not None and given.setdefault(name, value) != value:
                raise ValueError(f"{name}: It is also given as a create…ServiceName; give one of the two")
        return given


class NamedObjectType(NewObjectType):
    object_type_id: TypeName


class SavedObjectType(NamedObjectType, Stamps):
    instance_id: Id


OBJECT_TYPES = Kind(
    noun="objectType",
    prefix="object_type",
    table=definition_table(SAVED_TYPES, "objectTypeId", "instanceId -createdAt"),
    model=SavedObjectType,
)
TABLES, KINDS = [OBJECT_TYPES.table, Table(ANSWERS, [index("ttl", expireAfterSeconds=0)])], [OBJECT_TYPES]


def put_type(actor: Actor, name: str, body: NewObjectType) -> SavedObjectType:
    """Create the type or replace it whole. A run keeps the types that it was planned with."""
    known = object_types(actor.tenant)
    if alike := next((each for each in known if each != name and fold(each) == fold(name)), None):
        raise Conflict(f"Object type '{alike}' exists already, and a header could not tell the two apart")
    values: dict[str, Any] = body.model_dump(exclude={"instance_id"})
    values |= {"objectTypeId": name, "name": body.name or name}
    if name not in known:
        return OBJECT_TYPES.create(actor, (), NamedObjectType.model_validate(values))
    # An update merges objects, and a null removes a key.
    before = OBJECT_TYPES.get(actor.tenant, name).model_dump()
    gone = {each: dict.fromkeys(before[each]) | values[each] for each in ("fields", "links", "metadata")}
    return OBJECT_TYPES.update(actor, (name,), values | gone)


class Stage(Record):
    stage: Literal["processingRawRecords", "processingObjects", "error", "complete"]
    objects: dict[str, int] = Field(default={}, description="How many are in each state.")
    links: dict[str, int] = Field(default={})


def _look(state: RunState) -> Looked | None:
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


class Receipt(Record):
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


def take_results(state: RunState, body: ItemResults) -> Receipt:
    """A run that failed or was stopped stays so, but its retry need not send these again."""
    if state.status == "COMPLETED":
        return Receipt(accepted=0)
    final = [each for each in body.results if each.is_final]
    return Receipt(accepted=record(state.run, ObjectPlan.load(state.run), final))
