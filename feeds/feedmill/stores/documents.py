"""Entities in MongoDB: a collection each, with tenant, catalog and key in every `_id`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bson import Decimal128, decode_all
from pymongo import UpdateOne
from pymongo.errors import BulkWriteError

from feedmill.model.arrow.cells import Column, blank, join
from feedmill.model.arrow.columns import Columns, differ
from feedmill.model.entity import FOREIGN, KEY, SEPARATOR, Entity
from feedmill.model.types import Decimal, FieldType
from feedmill.stores.contract import NO_LIMIT, Changes, Store, read_ahead
from feedmill.stores.mongo.connection import Document, database, mongo_errors
from feedmill.stores.mongo.document_reader import LENIENT, load_foreign, read_fields, read_whole, stored_name

BATCH = 5000
DUPLICATE_KEY = 11000


class Documents(Store):
    """One catalog of one tenant, in the MongoDB database of `service`."""

    def __init__(self, service: str, tenant: str, catalog: str) -> None:
        self.database = database(service)
        self.name = f"{service}/{catalog}"
        self.owner = {"instanceId": tenant, "catalogId": catalog}
        # Neither id may hold a colon, so one range of `_id` is exactly one catalog, with no further index.
        self.prefix = f"{tenant}:{catalog}:"
        self.all: Document = {"_id": {"$gte": self.prefix, "$lt": f"{tenant}:{catalog};"}}

    def pages(
        self, entity: Entity, fields: Sequence[str] | None, by: str = KEY, among: Column | None = None
    ) -> Iterator[Columns]:
        with mongo_errors():
            for query in self._queries(entity, by, among):
                yield from self._batches(entity, fields, query, whole=fields is None)

    def scan(self, entity: Entity, since: datetime | None) -> Iterator[Columns]:
        with mongo_errors():
            yield from self._batches(entity, None, self._since(since))

    def _since(self, since: datetime | None) -> Document:
        return self.all if since is None else self.all | {"updatedAt": {"$gte": since}}

    def _batches(
        self, entity: Entity, fields: Sequence[str] | None, query: Document, *, whole: bool = False
    ) -> Iterator[Columns]:
        with_foreign = whole or FOREIGN in (fields or ())
        wanted = (
            None
            if fields is None or with_foreign
            else dict.fromkeys(["_id", *map(stored_name, fields)], True)
        )
        batches: Any = self.database[entity.name].find_raw_batches(
            query, wanted, batch_size=BATCH, hint="_id_"
        )
        for batch in read_ahead(batches):
            keys, documents = self._keyed(entity, decode_all(batch, LENIENT))
            columns = (
                read_whole(entity, documents) if with_foreign else read_fields(entity, fields, documents)
            )
            if with_foreign and fields:
                columns = {name: columns.get(name, blank(len(keys))) for name in fields}
            yield {KEY: keys} | columns

    def _keyed(self, entity: Entity, documents: list[Document]) -> tuple[Column, list[Document]]:
        """The keys, and the documents that have one. Another application's `_id` may lack some parts."""
        ids = pa.array(documents, pa.struct({"_id": pa.string()})).field("_id")
        keys = pc.utf8_slice_codeunits(ids, len(self.prefix))
        complete = pc.equal(pc.count_substring(keys, SEPARATOR), len(entity.key) - 1)
        if complete.false_count:
            return keys.filter(complete), list(compress(documents, complete.to_pylist()))
        return keys, documents

    def _queries(self, entity: Entity, by: str, among: Column | None) -> list[Document]:
        if among is None:
            return [self.all]
        among = pc.unique(among).drop_null()
        # Reading a whole catalog beats looking up a third of it.
        enough = 3 * len(among)
        if len(among) > 500 and self.count(entity, limit=enough) < enough:
            return [self.all]
        if by == KEY:
            ids = join(self.prefix, among).to_pylist()
            return [{"_id": {"$in": ids[at : at + BATCH]}} for at in range(0, len(ids), BATCH)]
        if by == entity.key[0] and 0 < len(among) <= 200:
            # An `_id` starts with this part and a separator, and a space sorts just after that separator.
            starts = join(self.prefix, among).to_pylist()
            return [{"$or": [{"_id": {"$gte": start, "$lt": f"{start} "}} for start in starts]}]
        if len(among) > 20_000:
            return [self.all]
        # Another application may have stored the id "17" as a number.
        numbers = among.filter(pc.match_substring_regex(among, r"^(0|[1-9]\d{0,17})$")).cast(pa.int64())
        return [self.all | {by: {"$in": among.to_pylist() + numbers.to_pylist()}}] if len(among) else []

    def count(self, entity: Entity, since: datetime | None = None, limit: int = NO_LIMIT) -> int:
        with mongo_errors():
            return self.database[entity.name].count_documents(self._since(since), limit=limit)

    def write(self, changes: Changes) -> None:
        ids = join(self.prefix, changes.keys).to_pylist()
        with mongo_errors():
            if changes.action == "create":
                self._create(changes, ids)
            elif changes.action == "update":
                self._update(changes, ids)
            else:
                self.database[changes.entity.name].delete_many({"_id": {"$in": ids}})

    def _create(self, changes: Changes, ids: list[str]) -> None:
        entity, collection = changes.entity, self.database[changes.entity.name]
        columns = entity.split(changes.keys) | changes.after
        foreign = columns.pop(FOREIGN, blank(0))
        names = ["_id", *map(stored_name, columns)]
        values = [_to_values(entity.field(name).type, column) for name, column in columns.items()]
        common = self.owner | {"updatedAt": datetime.now(UTC)}
        documents = [
            {name: value for name, value in zip(names, row, strict=True) if value is not None} | common
            for row in zip(ids, *values, strict=True)
        ]
        for document, packed in zip(documents, foreign.to_pylist(), strict=False):
            document.update(load_foreign(packed) if packed else {})
        try:
            collection.insert_many(documents, ordered=False)
        except BulkWriteError as error:
            faults = error.details["writeErrors"]
            if not faults or any(fault["code"] != DUPLICATE_KEY for fault in faults):
                raise
            # An earlier try or another run made these. Update them with our values, except for defaults.
            defaults = {field.name: field.default for field in entity.fields}
            merges = []
            for document in (documents[fault["index"]] for fault in faults):
                given = {name: value for name, value in document.items() if value != defaults.get(name)}
                merges.append(UpdateOne({"_id": given.pop("_id")}, {"$set": given}))
            collection.bulk_write(merges, ordered=False)

    def _update(self, changes: Changes, ids: list[str]) -> None:
        now = datetime.now(UTC)
        updates: list[Document] = [{"$set": {"updatedAt": now}} for _ in ids]
        for name, after in changes.after.items():
            if name == FOREIGN:
                continue
            changed, stored = np.flatnonzero(differ(changes.before[name], after)), stored_name(name)
            values = _to_values(changes.entity.field(name).type, after.take(changed))
            for at, value in zip(changed.tolist(), values, strict=True):
                updates[at].setdefault("$unset" if value is None else "$set", {})[stored] = value
        writes = [UpdateOne({"_id": id}, update) for id, update in zip(ids, updates, strict=True)]
        self.database[changes.entity.name].bulk_write(writes, ordered=False)


# BSON's decimals are converted in slow Python, and a shop's amounts repeat.
_decimal = lru_cache(2**17)(Decimal128)


def _to_values(kind: FieldType, column: Column) -> list[Any]:
    if isinstance(kind, Decimal):
        return [each and _decimal(each) for each in column.to_pylist()]
    typed = kind.to_arrow(column)
    if pa.types.is_temporal(typed.type):
        # BSON has no date without a time.
        typed = typed.cast(pa.timestamp("ms"))
    return typed.to_pylist()
