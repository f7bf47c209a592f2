"""Read a few stored records by index, with their fields as an export writes them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.headers import nearest
from feedmill.engine.validate.parse import parse_cells
from feedmill.model.arrow.cells import Cells, Column, FileConventions, blank
from feedmill.model.arrow.columns import Columns, locate, select, stack
from feedmill.model.entity import KEY, Entity
from feedmill.model.errors import BadInput
from feedmill.stores.browsing import LOOKUPS
from feedmill.stores.contract import Store

Item = dict[str, Any]


def read_records(store: Store, entity: Entity, by: str, among: Column) -> Columns:
    """The records whose `by` is among these values, in key order: KEY, each column, and the translations."""
    among = pc.unique(among).drop_null()
    parts = (among[at : at + LOOKUPS] for at in range(0, len(among), LOOKUPS))
    found = stack((_having(store, entity, by, part) for part in parts), [KEY])
    return select(as_exported(entity, found), pc.sort_indices(found[KEY]))


def _having(store: Store, entity: Entity, by: str, among: Column) -> Columns:
    """A store may return more than was asked for."""
    found = store.find(entity, None, by, among)
    found |= entity.split(found[KEY])
    return select(found, np.flatnonzero(locate(found.get(by, blank(len(found[KEY]))), among) >= 0))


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


def canonical(entity: Entity, typed: Mapping[str, str], timezone: str | None = None) -> dict[str, str | None]:
    """Values that a user typed, by field, as they are stored. None is a blank."""
    values = {}
    for name, text in typed.items():
        if not entity.has(name):
            raise unknown_field(entity, name, (field.name for field in entity.columns))
        field = entity.field(name)
        parsed = parse_cells(field.type, Cells(pa.array([text])), FileConventions(timezone=timezone))
        if parsed.problems is not None and parsed.problems[0].is_valid:
            raise BadInput(f"{name}: {parsed.problems[0]}")
        values[name] = parsed.values[0].as_py() or (field.default if name in entity.key else None)
    return values


def unknown_field(entity: Entity, name: str, known: Iterable[str]) -> BadInput:
    names = list(known)
    advice = nearest(name, names) or f"; use one of {', '.join(names)}"
    return BadInput(f"'{name[:100]}' is not a field of {entity.name}{advice}")
