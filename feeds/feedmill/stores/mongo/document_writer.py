"""Columns of canonical text as MongoDB's values, and as whole documents."""

from functools import lru_cache
from typing import Any

import bson
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bson import Decimal128
from bson.raw_bson import RawBSONDocument

from feedmill.model.arrow.cells import Column
from feedmill.model.arrow.columns import Columns
from feedmill.model.arrow.strings import lengths
from feedmill.model.entity import Entity
from feedmill.model.types import Decimal, FieldType
from feedmill.stores.mongo.connection import Document
from feedmill.stores.mongo.document_reader import LENIENT, stored_name
from feedmill.stores.mongo.raw_batch import STRING

# BSON's decimals are converted in slow Python, and a shop's amounts repeat.
_decimal = lru_cache(2**17)(Decimal128)
_RAW = LENIENT.with_options(document_class=RawBSONDocument)


def to_values(kind: FieldType, column: Column) -> list[Any]:
    """As the driver takes them, with None for a blank."""
    if isinstance(kind, Decimal):
        return [each and _decimal(each) for each in column.to_pylist()]
    typed = kind.to_arrow(column)
    if pa.types.is_temporal(typed.type):
        # BSON has no date without a time.
        typed = typed.cast(pa.timestamp("ms"))
    return typed.to_pylist()


def to_documents(entity: Entity, ids: Column, columns: Columns, common: Document) -> list[RawBSONDocument]:
    """Encoded a column at a time, which is several times as fast as the driver. A blank gives no field."""
    fields = [
        _encoded_field(stored_name(name), entity.field(name).type, each) for name, each in columns.items()
    ]
    # The last part includes the zero byte that ends a document.
    parts = _encoded_text("_id", ids), *fields, bson.encode(common)[4:]
    bodies = pc.binary_join_element_wise(*parts, b"", null_handling="skip")
    documents = pc.binary_join_element_wise(_sizes(bodies, 4), bodies, b"")
    return [RawBSONDocument(each, _RAW) for each in documents.to_pylist()]


def _encoded_field(name: str, kind: FieldType, column: Column) -> pa.Array:
    if kind.to_arrow(column[:0]).type == pa.string():
        return _encoded_text(name, kind.to_arrow(column))
    distinct = column.dictionary_encode()
    encoded = [bson.encode({name: value})[4:-1] for value in to_values(kind, distinct.dictionary)]
    return pa.array(encoded, pa.binary()).take(distinct.indices)


def _encoded_text(name: str, text: Column) -> pa.Array:
    header = bytes([STRING, *name.encode(), 0])
    return pc.binary_join_element_wise(header, _sizes(text, 1), text.cast(pa.binary()), b"\0", b"")


def _sizes(values: pa.Array, more: int) -> pa.Array:
    """The length of each value, and `more`, as BSON's four bytes."""
    sizes = (lengths(values) + more).astype("<i4")
    return pa.array(sizes.view(np.dtype("V4")), pa.binary(4)).cast(pa.binary())
