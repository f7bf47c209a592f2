"""An inverted index from words to the keys of the records that have them, cheap enough to write with them.

MongoDB's own text index would make each insert four times as dear. This one is a set of segments that never
change. Each is one document, and covers a batch of records: a write adds a segment, and a refresh replaces
them all from the stored records, which brings in what other applications wrote.

Nothing is taken out between refreshes, so the index gives candidates, which the caller must check.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import ipc
from pymongo import WriteConcern
from pymongo.collection import Collection

from feedmill.model.arrow.cells import Column
from feedmill.model.errors import Transient
from feedmill.stores.mongo.connection import Document

# A segment is added before its records are written. A refresh keeps it this long, in case it read too early.
WRITING_TIME = timedelta(minutes=5)
# Half of what a document may hold.
MAX_SEGMENT_BYTES = 8 * 2**20
MOST_WORDS = 8


def _split(texts: Column) -> pa.Array:
    """Each text as a list of words. A bar separates the items of a list, and a backslash escapes one."""
    return pc.ascii_split_whitespace(pc.replace_substring(pc.replace_substring(texts, "|", " "), "\\", " "))


def _folded(words: Column) -> Column:
    """Without case and accents. Going through capitals makes both Greek sigmas one letter."""
    plain = pc.replace_substring_regex(pc.utf8_normalize(words, "NFD"), r"\p{Mn}", "")
    return pc.utf8_lower(pc.utf8_upper(plain))


def words_of(terms: Sequence[str]) -> list[str]:
    """What to look up for these terms, the longest first, since those are likely to be the rarest."""
    words = _folded(_split(pa.array(terms, pa.string())).flatten()).to_pylist()
    return sorted(dict.fromkeys(filter(None, words)), key=len, reverse=True)[:MOST_WORDS]


@dataclass(frozen=True)
class Segment:
    keys: Column
    words: Column
    # For each word, the positions in `keys` of the records that have it.
    positions: pa.Array

    @classmethod
    def of(cls, keys: Column, texts: Column) -> "Segment":
        lists = _split(texts)
        words = lists.flatten().dictionary_encode()
        codes = np.asarray(words.indices)
        offsets = np.append(0, np.bincount(codes).cumsum()).astype(np.int32)
        positions = pc.list_parent_indices(lists).cast(pa.int32()).take(pc.sort_indices(words.indices))
        return cls(keys, _folded(words.dictionary), pa.ListArray.from_arrays(offsets, positions))

    def to_bytes(self) -> bytes:
        """An Arrow stream of one row, which has each of the arrays as a list."""
        row = {name: pa.ListArray.from_arrays([0, len(each)], each) for name, each in vars(self).items()}
        batch, sink = pa.record_batch(row), pa.BufferOutputStream()
        options = ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        return bytes(sink.getvalue())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Segment":
        return cls(*(column.flatten() for column in ipc.open_stream(data).read_next_batch().columns))

    def keys_with(self, part: str) -> Column:
        """A key comes once for each of its words that contains this text."""
        return self.keys.take(self.positions.filter(pc.match_substring(self.words, part)).flatten())


@lru_cache(maxsize=1024)
def _load(segments: Collection[Document], id: str) -> Segment:
    if not (found := segments.find_one({"_id": id})):
        raise KeyError(id)
    return Segment.from_bytes(found["data"])


def _segments_of(records: Collection[Document]) -> Collection[Document]:
    # The write of the records follows, and waits until all that came before it is durable.
    return records.database.get_collection(
        f"feedmill_{records.name}_words", write_concern=WriteConcern(w=1, j=False)
    )


def remove_replaced(records: Collection[Document], refresh_began: datetime) -> None:
    """End a refresh, once it has added the words of all records of the collection."""
    _segments_of(records).delete_many({"addedAt": {"$lt": refresh_began - WRITING_TIME}})


class WordIndex:
    """The index of those records whose `_id` has this prefix."""

    def __init__(self, records: Collection[Document], prefix: str) -> None:
        self.segments, self.prefix = _segments_of(records), prefix

    def add(self, keys: Column, columns: Sequence[Column]) -> None:
        texts = pc.binary_join_element_wise(*(column.fill_null("") for column in columns), " ")
        data = Segment.of(keys, texts).to_bytes()
        if len(data) > MAX_SEGMENT_BYTES and len(keys) > 1:
            for half in (slice(len(keys) // 2), slice(len(keys) // 2, None)):
                self.add(keys[half], [texts[half]])
            return
        # Named after its content, so that a cached one stays right, and a refresh keeps an unchanged one.
        self.segments.update_one(
            {"_id": self.prefix + hashlib.sha256(data).hexdigest()[:32]},
            {"$setOnInsert": {"data": data}, "$set": {"addedAt": datetime.now(UTC)}},
            upsert=True,
        )

    def candidates(self, words: Sequence[str], after: str | None) -> Column | None:
        """The later keys that may have all words, in no order and with repeats. None without an index."""
        if not (segments := self._read()):
            return None
        having = (pa.concat_arrays([each.keys_with(word) for each in segments]) for word in words)
        keys, *others = sorted(having, key=len)
        if after:
            keys = keys.filter(pc.greater(keys, after))
        for other in others:
            keys = other.filter(pc.is_in(other, value_set=keys))
        return keys

    def _read(self) -> list[Segment]:
        ours = {"_id": {"$gte": self.prefix, "$lt": f"{self.prefix}g"}}  # A digest is hexadecimal.
        for _ in range(3):
            try:
                ids = [each["_id"] for each in self.segments.find(ours, ["_id"], batch_size=10_000)]
                return [_load(self.segments, id) for id in ids]
            except KeyError:
                continue  # A refresh has just replaced it.
        raise Transient("The search index is being replaced")


def in_key_order(keys: Column, first: int, then: int) -> Iterator[Column]:
    """Batches of distinct keys. The first usually fills a page, so the rest is sorted only if asked for."""
    if len(keys):
        head = pc.unique(keys.take(pc.bottom_k_unstable(keys, first)))
        yield head
        rest = pc.unique(keys.filter(pc.greater(keys, head[-1])))
        rest = rest.take(pc.sort_indices(rest))
        yield from (rest[at : at + then] for at in range(0, len(rest), then))
