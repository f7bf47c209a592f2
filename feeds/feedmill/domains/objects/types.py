"""A tenant's object types, and the columns that stand for them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field as Setting
from pydantic import model_validator

from feedmill.engine.mapping.headers import fold
from feedmill.engine.mapping.profile import CamelCaseModel, FieldRule, Profile, RecordRule
from feedmill.engine.mapping.profile_registry import Layout
from feedmill.engine.params import AnyCase
from feedmill.engine.validate.parse import parse_cells
from feedmill.model.arrow.cells import Cells, Column, FileConventions
from feedmill.model.entity import Entity, Field
from feedmill.model.errors import BadInput
from feedmill.model.types import Boolean, Date, Decimal, FieldType, Identifier, Integer, Text
from feedmill.stores.mongo.connection import database, mongo_errors

SAVED_TYPES = "object_types"
REFERENCE, LINK = "referenceId", "link"
KINDS: dict[str, FieldType] = {
    "text": Text(1_000_000),
    "integer": Integer(),
    "decimal": Decimal(12, digits=30),
    "boolean": Boolean(),
    "date": Date(),
}
# A type's name is a part of an address, and a dot parts it from its field in a header.
TypeName = Annotated[str, Setting(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=100)]
FieldName = Annotated[str, Setting(pattern=r"^\w[\w -]*$", max_length=100)]
ServiceName = Annotated[str, Setting(pattern=r"^[\w.-]+$", max_length=250, description="A connection's id.")]


class ObjectField(CamelCaseModel):
    type: Annotated[Literal["text", "integer", "decimal", "boolean", "date"], AnyCase] = "text"
    required: bool = False
    default: bool | int | float | str | None = None

    @property
    def fallback(self) -> str | None:
        """The default in canonical form."""
        text = str(self.default).lower() if isinstance(self.default, bool) else self.default
        cells = Cells(pa.array([None if text is None else str(text)], pa.string()))
        parsed = parse_cells(KINDS[self.type], cells, FileConventions())
        if parsed.problems is not None and parsed.problems[0].is_valid:
            raise ValueError(f"default: {parsed.problems[0]}")
        return parsed.values[0].as_py() or None

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        _ = self.fallback
        return self

    def sent(self, value: str) -> Any:
        """A decimal travels as text, so that no service reads it as a float."""
        return int(value) if self.type == "integer" else value == "true" if self.type == "boolean" else value


class ObjectLink(CamelCaseModel):
    service: ServiceName | None = Setting(default=None, description="By default, the type's own.")


class ObjectType(CamelCaseModel):
    service: ServiceName
    identifier: list[FieldName] = Setting(default=[], max_length=10, description="Filled, it exists already.")
    fields: dict[FieldName, ObjectField] = Setting(default={}, max_length=500)
    links: dict[TypeName, ObjectLink] = Setting(default={}, max_length=100)

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        names = [fold(name) for name in {REFERENCE: 0, **self.fields, **dict.fromkeys(self.identifier)}]
        if len(set(names)) < len(names) or REFERENCE in (*self.fields, *self.identifier):
            raise ValueError(f"Field names must differ in more than case and spacing, and from {REFERENCE}")
        if self.fields.get(LINK, ObjectField()).type != "text":
            raise ValueError(f"A field named '{LINK}' must be text")
        return self

    def entity(self, name: str) -> Entity:
        kinds = {LINK: KINDS["text"]} | {each: KINDS[field.type] for each, field in self.fields.items()}
        kinds |= {
            each: Identifier() for each in self.identifier if kinds.get(each, KINDS["text"]) is KINDS["text"]
        }
        # `link.variant` is a column of the field `link`, as a translation is of its field.
        fields = (Field(each, kind, translated=each == LINK) for each, kind in kinds.items())
        return Entity(name, name, (REFERENCE,), (Field(REFERENCE, Identifier()), *fields))


ObjectTypes = dict[str, ObjectType]


def object_types(tenant: str) -> ObjectTypes:
    with mongo_errors():
        found = list(
            database()[SAVED_TYPES].find({"instanceId": tenant, "isDeleted": False}, sort=[("createdAt", 1)])
        )
    return {
        each["objectTypeId"]: ObjectType.model_validate(
            {name: each[name] for name in ObjectType.model_fields}
        )
        for each in found
    }


def columns(types: ObjectTypes) -> list[str]:
    """Either end of a link may name the other."""
    return [
        f"{name}.{column}"
        for name, kind in types.items()
        for column in dict.fromkeys(
            [REFERENCE, *kind.identifier, *kind.fields]
            + [f"{LINK}.{other}" for other in types if other in kind.links or name in types[other].links]
        )
    ]


def link_column(pairs: Column) -> Column:
    """`product.link.variant` for the pair of types `product.variant`."""
    return pc.replace_substring(pairs, ".", f".{LINK}.")


def own_format(headers: Sequence[str], types: ObjectTypes) -> Layout | None:
    """The profile that headers such as `product.name` spell out."""
    known = columns(types)
    # `offer.priceAmount` and `offerPrice.amount` differ only in their dots.
    dotted = {tuple(map(fold, name.split("."))): name for name in known}
    loose = {fold(name): name for name in known}
    fields: dict[str, dict[str, FieldRule]] = defaultdict(dict)
    for header in headers:
        parts = tuple(map(fold, header.split(".")))
        if column := dotted.get(parts) or loose.get(fold(header)):
            name, _, field = column.partition(".")
            if fields[name].setdefault(field, FieldRule(column=[header])).column != [header]:
                raise BadInput(f"The file has two columns for '{column}'. Remove one")
        elif len(parts) == 3 and parts[1] == LINK:
            raise BadInput(f"Column '{header}': there are no two such object types with a link between them")
    records = [RecordRule(entity=name, fields=each) for name, each in fields.items()]
    return Layout(Profile(profile_id="", records=records), reads=known) if records else None
