"""The rows of an edit: for each chosen record its key and its new values, as a file would have held them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.edit.columns import StoredRows, column_path
from feedmill.engine.edit.params import EditParams
from feedmill.engine.edit.selection import candidates
from feedmill.engine.lookup import as_exported
from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.headers import is_spread, type_of
from feedmill.engine.validate.parse import parse_cells
from feedmill.formats.sheet import Sheet
from feedmill.formulas import Formula, Inputs
from feedmill.model.arrow.cells import Cells, FileConventions, blank, filled, mask, typed
from feedmill.model.arrow.columns import Columns, stack
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY
from feedmill.model.fields.currencies import currency_places
from feedmill.model.types import Currency, Decimal
from feedmill.stores.contract import Store

UNREADABLE = "Another application has stored a value that this edit needs, and it cannot be read"


def edit_sheet(params: EditParams, store: Store) -> Sheet:
    entity = params.edited
    conventions = FileConventions(delimiter=None, timezone=params.timezone)
    parents: dict[tuple[str, str], Columns] = {}
    pages = (
        _edited(StoredRows(params.edited_schema, store, entity, page, parents), params, conventions)
        for page in candidates(params, store, _own_fields(params))
        if len(page[KEY])
    )
    # Each part of the cells is stacked as a column of its own.
    found = stack(pages, ["faults"])
    size = len(found["faults"])
    names = [name.removeprefix("text:") for name in found if name.startswith("text:")] or list(entity.key)

    def cells(name: str) -> Cells:
        text, is_typed = (found.get(f"{part}:{name}", blank(size)) for part in ("text", "typed"))
        return Cells(text, filled(is_typed), found.get(f"faults:{name}"))

    faults = found["faults"] if found["faults"].null_count < size else None
    return Sheet(entity.name, names, list(map(cells, names)), np.arange(size) + 2, conventions, faults)


def _copies(params: EditParams) -> bool:
    """Setting a key field makes a new record, which starts as a copy of the old one."""
    return bool(params.formulas.keys() & params.edited.key)


def _own_fields(params: EditParams) -> list[str] | None:
    """What to read with each record: the fields that the formulas name or that lead to parents."""
    if _copies(params):
        return None
    entity, names = params.edited, set()
    for formula in filter(None, [params.where, *params.set.values()]):
        for path in (column_path(params.edited_schema, entity, name) for name in formula.columns):
            names |= {*path.references[0].fields} if path.references else {path.column}
    return sorted(name for name in names if name not in entity.key and not is_spread(entity, name))


def _edited(rows: StoredRows, params: EditParams, conventions: FileConventions) -> Columns:
    entity, faults = rows.entity, blank(len(rows))
    if params.where:
        chosen = params.where.condition(Inputs(len(rows), rows.column, conventions))
        faults = faults if chosen.faults is None else chosen.faults
        listed = chosen.mask | filled(faults)
        rows, faults = rows.only(listed), faults.filter(listed)
    if not len(rows):
        return {"faults": faults}
    stored = as_exported(entity, rows.page) if _copies(params) else entity.split(rows.page[KEY])
    cells = {
        name: Cells(values, filled(values) & (entity.field(name).type.kind == "number"))
        for name, values in stored.items()
        if name != KEY
    }
    # The currency comes first, since amounts are rounded to it.
    for name, formula in sorted(params.formulas.items(), key=lambda each: each[0] != "currency"):
        cells[name] = _computed(name, formula, rows, cells, conventions)
    found = {"faults": pc.coalesce(only(rows.unreadable, UNREADABLE), faults)}
    for name, each in cells.items():
        found |= {f"text:{name}": each.text, f"typed:{name}": only(typed(each), "")}
        found |= {} if each.faults is None else {f"faults:{name}": each.faults}
    return found


def _computed(
    name: str, formula: Formula, rows: StoredRows, cells: dict[str, Cells], conventions: FileConventions
) -> Cells:
    entity = rows.entity
    kind = type_of(entity, name)
    places = None
    # An amount that was typed is not rounded: like a file's, it is refused if it has too many places.
    if isinstance(kind, Decimal) and kind.money and formula.columns and "currency" in cells:
        places = currency_places(parse_cells(Currency(), cells["currency"], conventions).values)
    result = formula.cells(Inputs(len(rows), rows.column, conventions), kind, places)
    if name in entity.key or (kind and entity.field(name).edits):
        return result
    # In a file a blank keeps the stored value, but here it is the new value.
    cleared = ~mask(pc.not_equal(pc.utf8_trim_whitespace(result.text), ""))
    cleared &= result.faults is None or ~filled(result.faults)
    return replace(
        result, text=pc.if_else(pa.array(cleared), CLEAR, result.text), typed=typed(result) & ~cleared
    )
