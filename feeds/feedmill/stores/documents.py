"""Entities in MongoDB: a collection each, with tenant, catalog and key in every `_id`."""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, compress, takewhile, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bson import decode_all
from pymongo import IndexModel, UpdateOne
from pymongo.errors import BulkWriteError, OperationFailure

from feedmill.model.arrow.cells import Column, blank, join
from feedmill.model.arrow.columns import Columns, differ
from feedmill.model.entity import FOREIGN, KEY, SEPARATOR, Entity
from feedmill.model.types import TextList
from feedmill.stores.browsing import LOOKUPS, BrowsableStore, Query
from feedmill.stores.contract import NO_LIMIT, Changes, read_ahead
from feedmill.stores.many_keys import in_batches, scan_or_look_up
from feedmill.stores.mongo import word_index, word_search
from feedmill.stores.mongo.connection import Document, database, mongo_errors
from feedmill.stores.mongo.document_reader import (
    LENIENT,
    load_foreign,
    read_fields,
    read_ordinary,
    read_whole,
    stored_name,
)
from feedmill.stores.mongo.document_writer import to_documents, to_values

BATCH = 5000
MOST_VALUES = 20_000
# How many documents the server scans in the time that it takes to find one `_id`, or one range of them.
LOOKUP_COST, RANGE_LOOKUP_COST = 3, 12
DUPLICATE_KEY = 11000
# A search reads all of a catalog that is smaller than this, and so finds other applications' writes at once.
SMALL = 5000
LAST_CHARACTER = "\U0010ffff"


def indexes_of(entity: Entity) -> list[IndexModel]:
    return [
        IndexModel([(name, 1), ("_id", 1)], partialFilterExpression={name: {"$exists": True}})
        for name in entity.indexed
    ]


def create_indexes(service: str, entities: Sequence[Entity]) -> None:
    """One that clashes with another application's is left out: reads are then slower, but still right."""
    for entity in entities:
        for index in indexes_of(entity):
            try:
                database(service)[entity.name].create_indexes([index])
            except OperationFailure as error:
                logging.getLogger(__name__).warning("An index of %s is left out: %s", entity.name, error)


def refresh_word_index(service: str, entity: Entity) -> None:
    """Index the words of every catalog anew, with what other applications have written."""
    records, began = database(service)[entity.name], datetime.now(UTC)
    later: Document = {"$gte": "", "$regex": "^[^:]+:[^:]+:"}
    with mongo_errors():
        while first := records.find_one({"_id": later}, ["_id"], sort=[("_id", 1)]):
            catalog = Documents(service, *first["_id"].split(":")[:2])
            for page in catalog.pages(entity, entity.indexed_words):
                catalog.words(entity).add(page[KEY], [page[name] for name in entity.indexed_words])
            later["$gte"] = catalog.all["_id"]["$lt"]
        word_index.remove_replaced(records, began)


class Documents(BrowsableStore):
    """One catalog of one tenant, in the MongoDB database of `service`."""

    def __init__(self, service: str, tenant: str, catalog: str) -> None:
        self.database = database(service)
        self.name, self.catalog_id = f"{service}/{catalog}", catalog
        self.owner = {"instanceId": tenant, "catalogId": catalog}
        # Neither id may hold a colon, so one range of `_id` is exactly one catalog, with no further index.
        self.prefix = f"{tenant}:{catalog}:"
        self.all: Document = {"_id": {"$gte": self.prefix, "$lt": f"{tenant}:{catalog};"}}

    def pages(
        self, entity: Entity, fields: Sequence[str] | None, by: str = KEY, among: Column | None = None
    ) -> Iterator[Columns]:
        whole_keys = by == KEY or entity.key == (by,)

        def read(query: Document, size: int = BATCH) -> Iterator[Columns]:
            return self._batches(entity, fields, query, min(size, BATCH), whole=fields is None)

        def scan(lowest: str, highest: str, size: int) -> Iterator[Columns]:
            return read({"_id": self._starting_with(lowest, highest)}, size)

        def look_up(values: Column) -> Iterator[Columns]:
            for part in in_batches(values, BATCH if whole_keys else LOOKUPS):
                if whole_keys:
                    yield from read({"_id": {"$in": join(self.prefix, part).to_pylist()}})
                else:
                    yield from read(
                        {"$or": [{"_id": self._starting_with(one, one)} for one in part.to_pylist()]}
                    )

        with mongo_errors():
            if among is None:
                yield from read(self._all(entity))
                return
            among = pc.unique(among).drop_null()
            if by not in (KEY, entity.key[0]):
                for query in self._by_field(entity, by, among):
                    yield from read(query)
            elif len(among) <= LOOKUPS:
                yield from look_up(among)
            else:
                cost = LOOKUP_COST if whole_keys else RANGE_LOOKUP_COST
                # The server works on a cursor with one core. Two are read in turn, and each reads ahead.
                halves = in_batches(among.take(pc.sort_indices(among)), max(BATCH, len(among) // 2 + 1))
                reads = (
                    scan_or_look_up(half, scan, look_up, whole_keys=whole_keys, lookup_cost=cost)
                    for half in halves
                )
                yield from filter(None, chain.from_iterable(zip_longest(*reads)))

    def _starting_with(self, lowest: str, highest: str) -> Document:
        """The `_id`s whose key starts with parts in this range. A space sorts just after the separator."""
        return {"$gte": self.prefix + lowest, "$lt": f"{self.prefix}{highest} "}

    def scan(self, entity: Entity, since: datetime | None) -> Iterator[Columns]:
        with mongo_errors():
            yield from self._batches(entity, None, self._since(entity, since), BATCH)

    def _all(self, entity: Entity) -> Document:
        if not (part := self.range_of(entity)):
            return self.all
        end = self.all["_id"]["$lt"] if part.high is None else self.prefix + part.high
        return {"_id": {"$gte": self.prefix + part.low, "$lt": end}}

    def _since(self, entity: Entity, since: datetime | None) -> Document:
        return self._all(entity) | ({} if since is None else {"updatedAt": {"$gte": since}})

    def _batches(
        self, entity: Entity, fields: Sequence[str] | None, query: Document, size: int, *, whole: bool = False
    ) -> Iterator[Columns]:
        with_foreign = whole or FOREIGN in (fields or ())
        wanted = (
            None
            if fields is None or with_foreign
            else dict.fromkeys(["_id", *map(stored_name, fields)], True)
        )
        hint = _hint(entity, query)
        batches: Any = self.database[entity.name].find_raw_batches(
            query, wanted, batch_size=size, hint=hint, sort=[("_id", 1)] if hint else None
        )
        for batch in read_ahead(batches):
            ordinary = read_ordinary(entity, None if with_foreign else fields, batch)
            if ordinary and len(keys := self._keys(entity, ordinary[0]).drop_null()) == len(ordinary[0]):
                columns = ordinary[1]
            else:
                keys, documents = self._keyed(entity, decode_all(batch, LENIENT))
                columns = (
                    read_whole(entity, documents) if with_foreign else read_fields(entity, fields, documents)
                )
            if with_foreign and fields:
                columns = {name: columns.get(name, blank(len(keys))) for name in fields}
            yield {KEY: keys} | columns

    def _keys(self, entity: Entity, ids: Column) -> Column:
        """Blank for an `_id` that lacks some parts, as another application's may."""
        keys = pc.utf8_slice_codeunits(ids, len(self.prefix))
        complete = pc.equal(pc.count_substring(keys, SEPARATOR), len(entity.key) - 1)
        return pc.if_else(complete, keys, None) if complete.false_count else keys

    def _keyed(self, entity: Entity, documents: list[Document]) -> tuple[Column, list[Document]]:
        """The keys, and the documents that have one."""
        keys = self._keys(entity, pa.array(documents, pa.struct({"_id": pa.string()})).field("_id"))
        if keys.null_count:
            return keys.drop_null(), list(compress(documents, keys.is_valid().to_pylist()))
        return keys, documents

    def _by_field(self, entity: Entity, by: str, among: Column) -> list[Document]:
        # Reading a whole catalog beats looking up a third of it. For few values, finding that out costs more.
        enough, few = LOOKUP_COST * len(among), BATCH if by in entity.indexed else 500
        if len(among) > few and self.count(entity, limit=enough) < enough:
            return [self._all(entity)]
        # Without an index, each query would read the whole catalog.
        if by not in entity.indexed and len(among) > MOST_VALUES:
            return [self._all(entity)]
        parts = in_batches(among, MOST_VALUES)
        return [self._all(entity) | {by: {"$in": _texts_and_numbers(part)}} for part in parts]

    def browse(self, entity: Entity, query: Query) -> Column:
        """Each way to match is its own indexed query for a page. The first keys of them all are the page."""
        leading = [query.equal[name] or "" for name in takewhile(query.equal.__contains__, entity.key)]
        start = SEPARATOR.join(leading)
        scope: Document = {"_id": self._starting_with(start, start)} if leading else self.all
        others = query.equal.keys() - entity.key[: len(leading)]
        where = scope | {name: _equal_to(entity, name, query.equal[name]) for name in others}
        later = [{"_id": {"$gt": self.prefix + query.after}}] if query.after else []

        def matching(way: Document) -> list[str]:
            found = self.database[entity.name].find(
                {"$and": [where, way, *later]}, ["_id"], sort=[("_id", 1)], limit=query.limit
            )
            return [each["_id"] for each in found.hint(_hint(entity, where))]

        with mongo_errors():
            ids = {id for way in self._by_key(query) for id in matching(way)}
            by_words: list[str] = []
            for way in self._by_words(entity, query):
                by_words += matching(way)
                if len(by_words) >= query.limit:
                    break
        first = sorted(ids.union(by_words))[: query.limit]
        return pa.array([id.removeprefix(self.prefix) for id in first], pa.string())

    def _by_key(self, query: Query) -> Iterator[Document]:
        if query.text:
            for start in (self.prefix + each for each in query.key_starts):
                yield {"_id": {"$gte": start, "$lt": start + LAST_CHARACTER}}
            if query.also:
                yield {"_id": {"$in": [self.prefix + key for key in query.also]}}

    def _by_words(self, entity: Entity, query: Query) -> Iterator[Document]:
        """Filters for the records that have the text's words, if any, each for later keys than the last."""
        terms = query.text.split()
        if terms and not (query.by_words and entity.searched):
            return
        every = {"$and": [word_search.containing(term, entity.searched) for term in terms]} if terms else {}
        # The index also narrows a filter on one of its fields.
        words = word_index.words_of([*terms, *(query.equal.get(name) or "" for name in entity.indexed_words)])
        indexed = words and entity.indexed_words and self.count(entity, limit=SMALL) == SMALL
        if not indexed or (keys := self.words(entity).candidates(words, query.after)) is None:
            yield every
            return
        for batch in word_index.in_key_order(keys, first=4 * query.limit, then=BATCH // 5):
            yield every | {"_id": {"$in": join(self.prefix, batch).to_pylist()}}

    def words(self, entity: Entity) -> word_index.WordIndex:
        return word_index.WordIndex(self.database[entity.name], self.prefix)

    def count(self, entity: Entity, since: datetime | None = None, limit: int = NO_LIMIT) -> int:
        with mongo_errors():
            return self.database[entity.name].count_documents(self._since(entity, since), limit=limit)

    def write(self, changes: Changes) -> None:
        ids = join(self.prefix, changes.keys)
        with mongo_errors():
            # The words go first, so that no crash leaves a record that a search cannot find.
            if texts := [
                changes.after[name] for name in changes.entity.indexed_words if name in changes.after
            ]:
                self.words(changes.entity).add(changes.keys, texts)
            if changes.action == "create":
                self._create(changes, ids)
            elif changes.action == "update":
                self._update(changes, ids.to_pylist())
            else:
                self.database[changes.entity.name].delete_many({"_id": {"$in": ids.to_pylist()}})

    def _create(self, changes: Changes, ids: Column) -> None:
        entity, collection = changes.entity, self.database[changes.entity.name]
        columns = entity.split(changes.keys) | changes.after
        foreign = columns.pop(FOREIGN, blank(0))
        documents: list[Any] = to_documents(
            entity, ids, columns, self.owner | {"updatedAt": datetime.now(UTC)}
        )
        for at, packed in enumerate(foreign.to_pylist()):
            if packed:
                documents[at] = {**documents[at], **load_foreign(packed)}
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
        stamp = {} if changes.only_ownership else {"updatedAt": datetime.now(UTC)}
        updates: list[Document] = [{"$set": dict(stamp)} if stamp else {} for _ in ids]
        for name, after in changes.after.items():
            if name == FOREIGN:
                continue
            changed, stored = np.flatnonzero(differ(changes.before[name], after)), stored_name(name)
            values = to_values(changes.entity.field(name).type, after.take(changed))
            for at, value in zip(changed.tolist(), values, strict=True):
                updates[at].setdefault("$unset" if value is None else "$set", {})[stored] = value
        writes = [UpdateOne({"_id": id}, update) for id, update in zip(ids, updates, strict=True)]
        self.database[changes.entity.name].bulk_write(writes, ordered=False)


def _hint(entity: Entity, query: Document) -> str | None:
    """Other applications' indexes could tempt the planner, so it chooses only where one of ours may serve."""
    return None if query.keys() & entity.indexed else "_id_"


def _texts_and_numbers(values: Column) -> list[Any]:
    """Another application may have stored the id "17" as a number."""
    numbers = values.filter(pc.match_substring_regex(values, r"^(0|[1-9]\d{0,17})$")).cast(pa.int64())
    return [*values.to_pylist(), *numbers.to_pylist()]


def _equal_to(entity: Entity, name: str, value: str | None) -> Document:
    if value is None:
        return {"$in": [None, "", []]}
    kind, column = entity.field(name).type, pa.array([value])
    (stored,) = to_values(kind, column)
    if isinstance(kind, TextList):
        return {"$all": stored}
    return {"$in": _texts_and_numbers(column) if isinstance(stored, str) else [stored]}
