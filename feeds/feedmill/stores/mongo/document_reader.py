"""MongoDB documents as columns of canonical text, whatever other applications have written into them.

A value of another type than we write is read if it has one reading, as the double 13.5 has for a price.
Otherwise its cell is blank. Either way a whole record keeps the original in its FOREIGN column, beside the
fields that we do not declare, so that writing the record again restores the document as it was.
"""

import base64
import decimal
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import bson
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bson import CodecOptions, DatetimeConversion, Decimal128, Int64, ObjectId

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, blank, filled
from feedmill.model.arrow.columns import Columns
from feedmill.model.arrow.lists import join_items
from feedmill.model.arrow.strings import trimmed
from feedmill.model.entity import FOREIGN, UNREADABLE, Entity
from feedmill.model.types import Decimal, FieldType, TextList
from feedmill.stores.mongo.connection import Document
from feedmill.stores.mongo.raw_batch import raw_fields

# By default, one date in the year 0 or one broken character fails the whole batch.
LENIENT: CodecOptions[Document] = CodecOptions(
    datetime_conversion=DatetimeConversion.DATETIME_AUTO, unicode_decode_error_handler="replace"
)
BOOKKEEPING = {"_id", "instanceId", "catalogId", "updatedAt"}
# What the driver gives for the values that we write, by the kind of field.
OUR_TYPES: dict[str, set[type]] = {"number": {int, Int64}, "date": {datetime}, "boolean": {bool}}
# Text that is read the same in every country: no comma in a number, and a date that starts with its year.
ONE_READING = {"number": re.compile(r"[^,]*"), "date": re.compile(r"\s*\d{4}-.*")}


def stored_name(column: str) -> str:
    # MongoDB reads the dot of `name.fr-FR` as a path.
    return column.replace(".", ":")


def load_foreign(packed: str) -> Document:
    return bson.decode(base64.b64decode(packed), LENIENT)


def read_ordinary(
    entity: Entity, fields: Sequence[str] | None, batch: bytes
) -> tuple[Column, Columns] | None:
    """The ids, and these fields or all, straight from a batch's bytes. None unless all is as we write it."""
    raw = raw_fields(batch)
    if not raw or (ids := raw["_id"].strings()) is None:
        return None
    held, undeclared = _field_names(entity, [raw])
    if undeclared:
        return None
    columns = {}
    for name in held if fields is None else fields:
        kind, field = entity.field(name).type, raw.get(stored_name(name))
        if not field:
            column: Column | None = blank(len(ids))
        elif _arrow_type(kind) == pa.string():
            column = None if (texts := field.strings()) is None else kind.from_arrow(texts)
        else:
            values, positions = field.distinct(LENIENT)
            column = None if (distinct := _as_written(kind, values)) is None else distinct.take(positions)
        if column is None:
            return None
        columns[name] = column
    return ids, columns


def read_whole(entity: Entity, documents: list[Document]) -> Columns:
    """All that the documents hold outside their key. FOREIGN is there only if one of them needs it."""
    fields, undeclared = _field_names(entity, documents)
    columns, odd = _read(entity, fields, documents)
    foreign: dict[int, Document] = defaultdict(dict)
    for name in sorted([*undeclared, *map(stored_name, odd)]):
        if name in undeclared:
            holders = [at for at, document in enumerate(documents) if name in document]
        else:
            holders = np.flatnonzero(odd[name.replace(":", ".")]).tolist()
        for at in holders:
            foreign[at][name] = documents[at][name]
    if foreign:
        packed = {at: base64.b64encode(bson.encode(values)).decode() for at, values in foreign.items()}
        columns[FOREIGN] = pa.array(map(packed.get, range(len(documents))), pa.string())
    return columns


def read_fields(entity: Entity, fields: Sequence[str] | None, documents: list[Document]) -> Columns:
    """These fields, or all declared ones. UNREADABLE is there only if a value has no single reading."""
    columns, odd = _read(entity, _field_names(entity, documents)[0] if fields is None else fields, documents)
    unreadable: dict[int, list[str]] = defaultdict(list)
    for name, where in odd.items():
        for at in np.flatnonzero(where & ~filled(columns[name])).tolist():
            if documents[at][stored_name(name)] != "":
                unreadable[at].append(name)
    if unreadable:
        names = (", ".join(unreadable.get(at, ())) or None for at in range(len(documents)))
        columns[UNREADABLE] = pa.array(names, pa.string())
    return columns


def _field_names(entity: Entity, documents: list[Document]) -> tuple[list[str], set[str]]:
    """The declared fields outside the key that these documents hold, and the stored names of the others."""
    declared = {field.name for field in entity.stored_fields}
    translations = tuple(f"{field.name}:" for field in entity.fields if field.translated)
    names = set().union(*documents) - BOOKKEEPING - set(entity.key)
    ours = {name for name in names if name in declared or name.startswith(translations)}
    return sorted(name.replace(":", ".") for name in ours), names - ours


def _read(
    entity: Entity, fields: Sequence[str], documents: list[Document]
) -> tuple[Columns, dict[str, Mask]]:
    """The columns and, for those that have any, where the values are not as we write them."""
    kinds = {name: entity.field(name).type for name in fields}
    texts = [name for name, kind in kinds.items() if _arrow_type(kind) == pa.string()]
    try:
        # The ordinary path: Arrow takes all text from the documents in one pass.
        found = pa.array(
            documents if texts else [], pa.struct(dict.fromkeys(map(stored_name, texts), pa.string()))
        )
        columns = {name: kinds[name].from_arrow(found.field(stored_name(name))) for name in texts}
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        columns = {}
    odd = {}
    for name in [name for name in fields if name not in columns]:
        kind, stored = kinds[name], stored_name(name)
        values = [document.get(stored) for document in documents]
        if (column := _as_written(kind, values)) is None:
            column, odd[name] = _with_odd_values(kind, values)
        columns[name] = column
    return {name: columns[name] for name in fields}, odd


@cache
def _arrow_type(kind: FieldType) -> pa.DataType:
    return kind.to_arrow(blank(0)).type


def _our_types(kind: FieldType) -> set[type]:
    if isinstance(kind, Decimal | TextList):
        return {Decimal128 if isinstance(kind, Decimal) else list}
    return OUR_TYPES.get(kind.kind, {str})


def _as_written(kind: FieldType, values: list[Any]) -> Column | None:
    """The column, if every value is as we write it."""
    # Arrow would take the text "red" for a list of letters, and cut 1.5 down to a whole number.
    if not set(map(type, values)) <= {type(None), *_our_types(kind)}:
        return None
    try:
        if isinstance(kind, Decimal):
            texts = pa.array([value and _decimal_text(value.bid) for value in values], pa.string())
            return kind.from_arrow(texts.cast(_arrow_type(kind)))
        typed = pa.array(values, _arrow_type(kind))
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        return None
    return None if isinstance(kind, TextList) and typed.flatten().null_count else kind.from_arrow(typed)


def _with_odd_values(kind: FieldType, values: list[Any]) -> tuple[Column, Mask]:
    types = _our_types(kind)
    odd = [value is not None and not (type(value) in types and _fits(kind, value)) for value in values]
    ours = _as_written(kind, [None if other else value for value, other in zip(values, odd, strict=True)])
    texts = [_as_cell(kind, value) if other else None for value, other in zip(values, odd, strict=True)]
    # As typed cells, so that no value is read by what its neighbours look like.
    cells = Cells(trimmed(pa.array(texts, pa.string())), np.ones(len(values), dtype=bool))
    return pc.coalesce(ours, kind.parse(cells, FileConventions()).values), np.array(odd)


def _fits(kind: FieldType, value: Any) -> bool:
    if isinstance(kind, Decimal):
        return _decimal_fits(value.bid, kind.digits, kind.places)
    return not isinstance(value, list) or all(isinstance(item, str) for item in value)


def _as_cell(kind: FieldType, value: Any) -> str | None:
    """An odd value as a file would hold it, or None if it has no single reading for this kind of field."""
    if isinstance(value, str):
        return value if kind.kind not in ONE_READING or ONE_READING[kind.kind].fullmatch(value) else None
    if kind.kind == "date":
        return None  # A number may count days, seconds or milliseconds.
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | ObjectId):
        return str(value)
    if isinstance(value, float | Decimal128):
        # A double holds 15 digits. The rest is noise, as in 0.1 + 0.2.
        number = decimal.Decimal(f"{value:.15g}") if isinstance(value, float) else value.to_decimal()
        return format(number, "f") if number.is_finite() and abs(number.adjusted()) < 40 else None
    if isinstance(value, list) and isinstance(kind, TextList):
        items = [_as_cell(kind, item) for item in value if item is not None]
        return None if None in items else join_items([*map(str, items), ""])
    return None


# BSON's decimals are converted in slow Python, and a shop's amounts repeat.
@lru_cache(2**17)
def _decimal_text(bid: bytes) -> str:
    return str(Decimal128.from_bid(bid))


@lru_cache(2**17)
def _decimal_fits(bid: bytes, digits: int, places: int) -> bool:
    try:
        pa.scalar(_decimal_text(bid)).cast(pa.decimal128(digits, places))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return True
