"""Read stored records a page at a time."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from cachetools import TTLCache
from pymongo.collection import Collection

from feedmill.control.storage import M, MongoCollection, Record, given, now, order
from feedmill.stores.mongo.connection import Document

T = TypeVar("T")


class Listing(Record, Generic[T]):
    """One page of a list."""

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


def listing(table: MongoCollection, model: type[M], where: Document, sort: str, paging: Paging) -> Listing[M]:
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
    """A large total is a cached count of the older records, plus a fresh one of those `made` since."""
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
