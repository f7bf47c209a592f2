"""Whole-column steps that records, plans and stores all take."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.cells import Column, Mask, Positions, blank, filled, mask

# Columns of one length, by name.
Columns: TypeAlias = dict[str, Column]


def differ(left: Column, right: Column) -> Mask:
    """Where two columns disagree, a blank being unlike any value."""
    return mask(pc.not_equal(left, right)) | (filled(left) ^ filled(right))


def locate(wanted: Column, among: Column) -> Positions:
    """Where each wanted value first stands in `among`, or -1."""
    if not len(wanted) or not len(among):
        return np.full(len(wanted), -1)
    found = pc.fill_null(pc.index_in(wanted, value_set=among, skip_nulls=True), -1)
    return np.asarray(found, dtype=np.int64)


class Index:
    """Keys in order. For a whole file, one sort is quicker and smaller than a hash table for each use."""

    def __init__(self, keys: Column) -> None:
        self.keys = keys
        # The sort is stable, and puts nulls last.
        self.order: Positions = np.asarray(pc.sort_indices(keys), dtype=np.int64)[
            : len(keys) - keys.null_count
        ]
        self.sorted = keys.take(self.order)

    def repeats(self) -> tuple[Positions, Positions]:
        """Where a key stands again, and for each of those where it first stood."""
        again = np.append(False, mask(pc.equal(self.sorted[1:], self.sorted[:-1])))[: len(self.order)]
        if not again.any():
            return self.order[:0], self.order[:0]
        starts = np.maximum.accumulate(np.where(again, 0, np.arange(len(again))))
        later, first = self.order[again], self.order[starts[again]]
        return np.sort(later), first[np.argsort(later)]

    def locate_in(self, others: Column) -> Positions:
        """Where each of our keys stands among other keys, or -1. Neither side may repeat one."""
        found = np.full(len(self.keys), -1)
        if self.sorted.equals(others):
            found[self.order] = np.arange(len(others))
        elif len(self.order) and len(others):
            near = np.minimum(np.asarray(pc.search_sorted(self.sorted, others)), len(self.order) - 1)
            same = np.flatnonzero(mask(pc.equal(self.sorted.take(near), others)))
            found[self.order[near[same]]] = same
        return found


def pick(column: Column, at: Positions) -> Column:
    """The values at these positions; null for -1."""
    return column.take(pa.array(at, mask=at < 0))


def select(columns: Mapping[str, Column], at: Positions) -> Columns:
    return {name: column.take(at) for name, column in columns.items()}


def stack(parts: Sequence[Mapping[str, Column]], names: Iterable[str] = ()) -> Columns:
    """Parts end to end, blank where one lacks a column."""
    names = dict.fromkeys([*names, *(name for part in parts for name in part)])
    sizes = [len(next(iter(part.values()), ())) for part in parts]
    pieces = [(part, size) for part, size in zip(parts, sizes, strict=True) if size] or [({}, 0)]
    return {
        name: whole([part[name] if name in part else blank(size) for part, size in pieces]) for name in names
    }


def whole(chunks: Sequence[Column]) -> Column:
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def from_table(table: Any) -> Columns:
    return {name: table[name].combine_chunks() for name in table.column_names}


def text(numbers: Any) -> Column:
    return pa.array(numbers).cast(pa.string())
