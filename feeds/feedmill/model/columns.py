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
