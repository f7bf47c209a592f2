"""Read a few stored records by index, with their fields as an export writes them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from feedmill.engine.mapping.headers import nearest
from feedmill.engine.validate.parse import parse_cells
from feedmill.model.arrow.cells import Cells, Column, FileConventions, blank
from feedmill.model.arrow.columns import Columns, locate, select
from feedmill.model.arrow.sorting import sort_order
from feedmill.model.entity import KEY, OWNERSHIP, Entity
from feedmill.model.errors import BadInput
from feedmill.model.ownership import PINNED, Ownership
from feedmill.stores.contract import Store

Item = dict[str, Any]


def read_records(store: Store, entity: Entity, by: str, among: Column, *, pins: bool = False) -> Columns:
    """The records whose `by` is among these values, in key order: KEY, each column, and the translations.

    With `pins`, the column `pinned` lists the fields that senders may not write.
    """
    return records_among(store.find(entity, None, by, among), entity, by, among, pins=pins)


def records_among(found: Columns, entity: Entity, by: str, among: Column, *, pins: bool = False) -> Columns:
    """As `read_records`, from what a store has returned, which may be more than was asked for."""
    found = found | entity.split(found[KEY])
    wanted = np.flatnonzero(locate(found.get(by, blank(len(found[KEY]))), among) >= 0)
    found = select(found, wanted[sort_order(found[KEY].take(wanted))])
    more = {"pinned": _pinned(found.get(OWNERSHIP, blank(len(wanted))))} if pins else {}
    return as_exported(entity, found) | more


def _pinned(ownerships: Column) -> pa.Array:
    distinct = ownerships.dictionary_encode(null_encoding="encode")
    owners = (Ownership.parse(text).owners for text in distinct.dictionary.to_pylist())
    names = [[name for name, owner in each.items() if owner == PINNED] for each in owners]
    return pa.array(names, pa.list_(pa.string())).take(distinct.indices)


def as_exported(entity: Entity, stored: Columns) -> Columns:
    """KEY and an export's columns, without derived fields and those of other applications."""
    stored = stored | entity.split(stored[KEY])
    names = [
        name
        for field in entity.columns
        for name in (field.name, *sorted(each for each in stored if each.startswith(f"{field.name}.")))
    ]
    return {name: stored.get(name, blank(len(stored[KEY]))) for name in (KEY, *names)}


def as_items(records: Columns) -> list[Item]:
    """A dictionary for each record, with None for a blank, and only the translations that it has."""
    return [
        {name: value for name, value in row.items() if value is not None or "." not in name}
        for row in pa.table(records).drop_columns(KEY).to_pylist()
    ]


def canonical(
    entity: Entity, name: str, typed: Sequence[str | None], timezone: str | None = None
) -> list[str | None]:
    """Values of a field that a user typed, as they are stored. None is a blank."""
    if not entity.has(name):
        raise unknown_field(entity, name, (field.name for field in entity.columns))
    field = entity.field(name)
    parsed = parse_cells(field.type, Cells(pa.array(typed, pa.string())), FileConventions(timezone=timezone))
    if parsed.problems is not None and len(problems := parsed.problems.drop_null()):
        raise BadInput(f"{name}: {problems[0]}")
    return [value or (field.default if name in entity.key else None) for value in parsed.values.to_pylist()]


def unknown_field(entity: Entity, name: str, known: Iterable[str]) -> BadInput:
    names = list(known)
    advice = nearest(name, names) or f"; use one of {', '.join(names)}"
    return BadInput(f"'{name[:100]}' is not a field of {entity.name}{advice}")
