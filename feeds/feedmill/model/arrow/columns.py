"""Comparing, looking up, selecting and concatenating whole columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Column, Mask, Positions, blank, filled, mask, release_memory
from feedmill.model.arrow.sorting import sort_order
from feedmill.model.arrow.strings import repetitive

# Columns of one length, by name.
Columns: TypeAlias = dict[str, Column]


def differ(left: Column, right: Column) -> Mask:
    """Where two columns differ. A blank differs from every value, and equals another blank."""
    return mask(pc.not_equal(left, right)) | (filled(left) ^ filled(right))


def locate(wanted: Column, among: Column) -> Positions:
    """The first position of each wanted value in `among`, or -1."""
    if not len(wanted) or not len(among):
        return np.full(len(wanted), -1)
    found = pc.fill_null(pc.index_in(wanted, value_set=among, skip_nulls=True), -1)
    return np.asarray(found, dtype=np.int64)


def first_uses(keys: Column) -> Mask:
    """The first use of each key, and every blank."""
    first = locate(keys, keys)
    return np.asarray((first < 0) | (first == np.arange(len(first))))


class SortedKeys:
    """A sorted index of keys. For a file, it is quicker and smaller than a hash table for each lookup."""

    def __init__(self, keys: Column) -> None:
        self.keys = keys
        # The sort is stable, and puts nulls last.
        order = sort_order(keys)
        self.order: Positions = order[: len(keys) - keys.null_count]
        self.sorted = keys.take(self.order)

    def repeats(self) -> tuple[Positions, Positions]:
        """The positions of repeated keys, and for each the position of the key's first use."""
        again = np.append(False, mask(pc.equal(self.sorted[1:], self.sorted[:-1])))[: len(self.order)]
        if not again.any():
            return self.order[:0], self.order[:0]
        starts = np.maximum.accumulate(np.where(again, 0, np.arange(len(again))))
        later, first = self.order[again], self.order[starts[again]]
        return np.sort(later), first[np.argsort(later)]

    def locate(self, wanted: Column) -> Positions:
        """As the function `locate`, for keys that are not null."""
        if not len(self.order) or not len(wanted):
            return np.full(len(wanted), -1)
        # A page from a store is usually a consecutive range of these keys.
        first = pc.search_sorted(self.sorted, wanted[:1])[0].as_py()
        if self.sorted[first : first + len(wanted)].equals(wanted):
            return self.order[first : first + len(wanted)]
        near = np.minimum(np.asarray(pc.search_sorted(self.sorted, wanted)), len(self.order) - 1)
        return np.where(mask(pc.equal(self.sorted.take(near), wanted)), self.order[near], -1)


def pick(column: Column, at: Positions) -> Column:
    """The values at these positions; null for -1."""
    return column.take(pa.array(at, mask=at < 0))


def rearranged(column: Column, at: Positions) -> Column:
    """As `pick`, for most of a column in another order. Scattered codes are quicker to fetch than text."""
    if 2 * len(at) < len(column) or not repetitive(column):
        return pick(column, at)
    encoded = column.dictionary_encode()
    return encoded.dictionary.take(pick(encoded.indices, at))


def select(columns: Mapping[str, Column], at: Positions | pa.Array) -> Columns:
    return {name: column.take(at) for name, column in columns.items()}


def stack(pages: Iterable[Mapping[str, Column]], names: Iterable[str] = ()) -> Columns:
    """Concatenate pages, with blanks for missing columns. Each input column is freed once it is copied."""
    parts = [dict(page) for page in pages]
    sizes = [len(next(iter(part.values()), ())) for part in parts]
    names = dict.fromkeys([*names, *(name for part in parts for name in part)])
    pieces = [(part, size) for part, size in zip(parts, sizes, strict=True) if size] or [({}, 0)]
    found = {}
    for name in names:
        found[name] = whole([part.pop(name) if name in part else blank(size) for part, size in pieces])
        if found[name].nbytes > 2**23:
            release_memory()
    return found


def whole(chunks: Sequence[Column]) -> Column:
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def from_table(table: pa.Table) -> Columns:
    return {name: table[name].combine_chunks() for name in table.column_names}


def text(numbers: Iterable[object]) -> Column:
    return pa.array(numbers).cast(pa.string())
