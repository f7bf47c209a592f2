"""How the control plane stores things: the base model, MongoDB collections, time and retention."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError
from pydantic.alias_generators import to_camel
from pymongo import IndexModel, WriteConcern
from pymongo.collection import Collection

from feedmill.model.errors import explain
from feedmill.model.strict_model import StrictModel
from feedmill.settings import Environment, settings
from feedmill.stores.mongo.connection import Document, database

# Ids become parts of file keys, DAG ids and links.
Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=100)]


class Lifetimes(Environment):
    approval_hours: float = Field(default=72, gt=0)
    # S3 signs for a week at most.
    link_seconds: int = Field(default=7 * 86400, ge=1, le=7 * 86400)
    upload_seconds: int = Field(default=900, ge=1, le=7 * 86400)


lifetimes = cache(Lifetimes)


def retention() -> timedelta:
    return timedelta(days=settings().retention_days)


def now(seconds_ahead: float = 0) -> datetime:
    """To the millisecond, as MongoDB keeps it."""
    moment = datetime.now(UTC) + timedelta(seconds=seconds_ahead)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


class Record(StrictModel):
    """Snake case in Python, camel case in JSON and MongoDB."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


M = TypeVar("M", bound=BaseModel)


def checked(model: type[M], values: Any) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise explain(error.errors()) from None


@dataclass(frozen=True)
class MongoCollection:
    """A collection's name and indexes. Call it to get the PyMongo collection."""

    name: str
    own_indexes: Sequence[IndexModel] = ()
    # Its documents carry their pending events.
    outbox: bool = False

    def __call__(self, *, journal: bool = True) -> Collection[Document]:
        """Without `journal`, a write is durable only once a later journalled one is."""
        # The address may ask for more, such as `w=majority`.
        concern = (found := database()).write_concern.document | {"j": journal}
        return found.get_collection(self.name, write_concern=WriteConcern(**concern))

    @property
    def indexes(self) -> Sequence[IndexModel]:
        return [*self.own_indexes, *([index("outbox._id", sparse=True)] if self.outbox else [])]


def index(fields: str, **options: Any) -> IndexModel:
    return IndexModel(order(fields), **options)


def order(fields: str) -> list[tuple[str, int]]:
    """`a -b` is by a, then by b downwards."""
    return [(name.lstrip("-"), -1 if name.startswith("-") else 1) for name in fields.split()]


def given(**values: Any) -> Document:
    """The filters that were asked for."""
    return {name: value for name, value in values.items() if value is not None}
