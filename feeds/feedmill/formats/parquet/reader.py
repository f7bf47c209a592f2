"""Reads a Parquet file a batch at a time. Flat columns stay in Arrow; nested rows are read as records."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from feedmill.formats.batches import Batch, RawTable
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import DEPTH
from feedmill.formats.nested.tables import Document
from feedmill.formats.nested.values import Record, text_of, too_deep
from feedmill.formats.number_formats import moment_text
from feedmill.model.arrow.cells import Cells, Column, filled, join
from feedmill.model.arrow.strings import among, lengths, map_where, matching, only

BATCH_ROWS = 2000


def matches(file: InputFile) -> bool:
    return file.start.startswith(b"PAR1\x15")


@contextmanager
def _as_damage() -> Iterator[None]:
    """Arrow's errors as the ValueError by which every reader reports a corrupt file."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise ValueError("Arrow cannot read it") from error


def read(file: InputFile) -> Iterator[RawTable]:
    limits = file.limits
    limits.check_size(file.name, file.size, sheets=1)
    with _as_damage():
        about = pq.read_metadata(file.stream)
        groups = [about.row_group(at) for at in range(about.num_row_groups)]
        leaves = [about.schema.column(at).path for at in range(about.num_columns)]
        if any(leaf.count(".") > DEPTH for leaf in leaves):
            raise too_deep(file.name)
        # A large file is in memory a row group at a time, at most.
        for held in [[group] for group in groups] if limits.large else [groups]:
            limits.check_extent(file.name, sum(group.num_rows for group in held), len(leaves))
            limits.cells.check(file.name, _count_values(held))
        limits.check_unpacked(file.name, file.size, sum(group.total_byte_size for group in groups))
        # As dictionaries, so that one long text in every row is counted before it is copied.
        parquet = pq.ParquetFile(file.stream, metadata=about, read_dictionary=leaves, buffer_size=2**16)
        schema = parquet.schema_arrow
        # pandas saves its row numbers under such names.
        fields = [
            schema.field(at) for at, name in enumerate(schema.names) if not name.startswith("__index_level_")
        ]
        headers = [each.name for each in fields]
        batches = parquet.iter_batches(BATCH_ROWS, columns=headers, use_threads=False)
        if any(pa.types.is_nested(each.type) for each in fields):
            yield from _nested(file, batches)
        else:
            yield RawTable(PurePosixPath(file.name).stem, file.name, _flat(file, batches), headers=headers)


def _count_values(groups: list[Any]) -> int:
    return sum(group.column(at).num_values for group in groups for at in range(group.num_columns))


def text_size(file: InputFile) -> int:
    """About how large the file would be as CSV, or 0 if its reader will find it corrupt."""
    try:
        about = pq.read_metadata(file.stream)
    except (OSError, ValueError, pa.ArrowException):
        return 0
    groups = [about.row_group(at) for at in range(about.num_row_groups)]
    return max(8 * _count_values(groups), sum(int(group.total_byte_size) for group in groups))


def _flat(file: InputFile, batches: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
    done = 0
    with _as_damage():
        for batch in batches:
            columns = {at: _cells(file, column) for at, column in enumerate(batch.columns)}
            yield Batch(columns, np.arange(done + 1, done + batch.num_rows + 1))
            done += batch.num_rows


def _nested(file: InputFile, batches: Iterator[pa.RecordBatch]) -> Iterator[RawTable]:
    document, done = Document(file), 0
    for batch in batches:
        if file.first_rows and done >= file.first_rows:
            return document.finish(partial=True)
        spent = file.limits.text.spent
        nodes = _values(file, batch.to_struct_array())
        file.limits.text.spent = spent  # the document counts the same text again
        for node in nodes:
            document.add(Record((), node))
        done += batch.num_rows
    return document.finish()


def _values(file: InputFile, column: Any) -> list[Any]:
    """The column as the values of `nested.values.Node`."""
    kind = column.type
    if pa.types.is_struct(kind):
        names = [each.name for each in kind]
        rows = zip(*(_values(file, each) for each in column.flatten()), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    if pa.types.is_map(kind):
        pairs = _values(
            file, column.cast(pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type})))
        )
        return [{text_of(name): value for name, value in map(dict.values, each)} for each in pairs]
    if pa.types.is_nested(kind):
        items, sizes = _values(file, column.flatten()), pc.list_value_length(column).fill_null(0)
        return [items[start:end] for start, end in pairwise(np.cumsum([0, *sizes.to_pylist()]))]
    cells = _cells(file, column)
    numeric = cells.typed is not None
    return [text.encode() if numeric and text else text for text in cells.text.to_pylist()]


def _cells(file: InputFile, column: Any) -> Cells:
    if pa.types.is_dictionary(column.type):
        used = pc.unique(column.indices).drop_null()
        distinct, at = _cells(file, column.dictionary.take(used)), pc.index_in(column.indices, used)
        file.limits.text.spend(file.name, pc.sum(pc.binary_length(distinct.text).take(at)).as_py() or 0)
        text = distinct.text.take(at)
        return Cells(text, None if distinct.typed is None else filled(text))
    kind, text = column.type, _text(column)
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        return Cells(text)
    # An id in a typed cell is refused from 16 digits on, as rounded. An integer is exact, so it is not typed.
    return Cells(text, filled(text) & ((lengths(text) < 16) | (not pa.types.is_integer(kind))))


def _text(column: Any) -> Column:
    kind = column.type
    if pa.types.is_timestamp(kind):
        moments = pc.round_temporal(column.cast(pa.timestamp(kind.unit)), unit="second").cast(
            pa.timestamp("s")
        )
        if kind.tz:
            return join(pc.replace_substring(moments.cast(pa.string()), " ", "T"), "Z")
        return moment_text(moments)
    if hasattr(kind, "extension_name"):  # such as a UUID
        return pa.array([None if each is None else str(each) for each in column.to_pylist()], pa.string())
    text: Column = column.cast(pa.string())
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        text = map_where(
            only(~among(text, ["nan"]), text), matching(text, r"\d[eE]"), lambda each: f"{Decimal(each):f}"
        )
    return only(lengths(text) > 0, text)
