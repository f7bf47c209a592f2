"""What every stored record shares: its spelling, its collection, and paging."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated, Any, Generic, TypeVar

from cachetools import TTLCache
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
T = TypeVar("T")


class Lifetimes(Environment):
    approval_hours: float = Field(default=72, gt=0)
    # S3 signs for a week at most.
    link_seconds: int = Field(default=7 * 86400, ge=1, le=7 * 86400)
    upload_seconds: int = Field(default=900, ge=1, le=7 * 86400)


@cache
def lifetimes() -> Lifetimes:
    return Lifetimes()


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
class Table:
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


class Listing(Record, Generic[T]):
    items: list[T]
    total: int
    page: int
    page_size: int


@dataclass(frozen=True)
class Paging:
    page: int = 1
    page_size: int = 20

    @property
    def skip(self) -> int:
        return (self.page - 1) * self.page_size

    def of(self, items: Sequence[T], total: int) -> Listing[T]:
        return Listing(items=list(items), total=total, page=self.page, page_size=self.page_size)

    def cut(self, every: Sequence[T]) -> Listing[T]:
        return self.of(every[self.skip : self.skip + self.page_size], len(every))


@dataclass(frozen=True)
class Period:
    start: datetime | None = None
    end: datetime | None = None

    def of(self, field: str) -> Document:
        limits = given(**{"$gte": self.start, "$lte": self.end})
        return {field: limits} if limits else {}


def listing(table: Table, model: type[M], where: Document, sort: str, paging: Paging) -> Listing[M]:
    """One page. `sort` starts with the time at which a record was made."""
    skip = paging.skip
    found = list(table().find(where, sort=order(sort), skip=skip, limit=paging.page_size))
    last = len(found) < paging.page_size and (found or not skip)
    total = skip + len(found) if last else _total(table(), where, order(sort)[0][0])
    return paging.of([model.model_validate(document) for document in found], total)


# Counting reads every match. Past this many, older records are counted in the background.
EXACT_TOTAL = 1000
RECOUNT_SECONDS = 20


@dataclass
class _Count:
    before: datetime
    records: int
    due: float


_counts: TTLCache[str, _Count] = TTLCache(maxsize=1000, ttl=3600)
_counts_lock = threading.Lock()


def _total(collection: Collection[Document], where: Document, made: str) -> int:
    if (total := collection.count_documents(where, limit=EXACT_TOTAL + 1)) <= EXACT_TOTAL:
        return total
    key = repr((collection.full_name, where))

    def recount() -> _Count:
        before = now()
        records = collection.count_documents({"$and": [where, {made: {"$lt": before}}]})
        with _counts_lock:
            _counts[key] = count = _Count(before, records, time.monotonic() + RECOUNT_SECONDS)
        return count

    with _counts_lock:
        known = _counts.get(key)
        if known and known.due < time.monotonic():
            known.due = time.monotonic() + RECOUNT_SECONDS
            threading.Thread(target=recount, daemon=True).start()
    known = known or recount()
    return known.records + collection.count_documents({"$and": [where, {made: {"$gte": known.before}}]})
