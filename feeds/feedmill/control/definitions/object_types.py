"""The object types that a tenant defines for its object imports."""

from typing import Any

from pydantic import ConfigDict, Field, model_validator

from feedmill.control.actor import Actor
from feedmill.control.definitions.crud import Definition, DefinitionKind, Stamps, definition_table
from feedmill.control.storage import Id
from feedmill.domains.objects.types import SAVED_TYPES, ObjectType, TypeName, object_types
from feedmill.engine.mapping.headers import fold
from feedmill.model.errors import Conflict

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


OBJECT_TYPES = DefinitionKind(
    noun="objectType",
    prefix="object_type",
    table=definition_table(SAVED_TYPES, "objectTypeId", "instanceId -createdAt"),
    model=SavedObjectType,
)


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
