"""Keeps the cells of a shop's file that fit no field, so that the shop's channel can give them back.

They are stored in `shopColumns`, by shop and header. Only that shop's channel reads them. An empty text
records that the shop has the column, where its blank means something or a field holds its value.
"""

import json
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.model.arrow.cells import Cells, Column, Mask, filled, join
from feedmill.model.arrow.columns import differ, locate, pick
from feedmill.model.arrow.strings import map_distinct, only, trimmed
from feedmill.model.fields.json_text import canonical_json

FIELD = "shopColumns"
Kept = dict[str, str]


def kept_for(shop: str, stored: str | None) -> Kept:
    """A record's kept cells, by header."""
    return dict(json.loads(stored).get(shop, {})) if stored else {}


def distinct_names(rows: SheetRows) -> list[str]:
    """The names of the file's columns. One that it repeats is ambiguous, and is left out."""
    return [match[0] for match in rows.named(".+") if rows.names.count(match[0]) == 1]


def noted(column: FieldValues, where: Mask) -> FieldValues:
    """An empty text in these rows. In its other rows, the column removes an earlier note."""
    return FieldValues(Cells(only(where, "")), column.at, column.said | where)


def kept_if(column: FieldValues, where: Mask) -> FieldValues:
    """The cells in these rows. In its other rows, the column removes what was kept earlier."""
    return column.holding(only(where, column.text))


def keep(
    rows: SheetRows, shop: str, entity: str, keys: FieldValues, columns: Mapping[str, FieldValues]
) -> FieldValues:
    """The `shopColumns` of the records with these keys.

    A blank cell removes what was kept, as it would in the shop. A column that the file lacks stays as stored.
    """
    if rows.file.deleting or not rows.file.wants(entity):
        return rows.nothing
    said = {name: each.said & ~filled(each.faults) for name, each in sorted(columns.items())}
    cells = {name: only(where & columns[name].given, columns[name].text) for name, where in said.items()}
    ids = only(np.any([~rows.all, *said.values()], axis=0), keys.text)
    if ids.null_count == len(ids):
        return rows.nothing
    text, stored = _as_json(shop, cells, len(ids)), rows.file.stored(entity, FIELD, ids)
    if (changing := filled(stored) & differ(stored, text)).any():
        at = np.flatnonzero(changing)
        patches = [(name, said[name][at], cells[name].take(at).to_pylist()) for name in cells]
        merged = [
            _merged(shop, before, {name: values[row] for name, told, values in patches if told[row]})
            for row, before in enumerate(stored.take(at).to_pylist())
        ]
        text = pc.replace_with_mask(text, changing, pa.array(merged, pa.string()))
    # A record's first row speaks for it, so that a repeated row never fails over these cells.
    text = pick(text, np.where(filled(ids), locate(ids, ids), -1))
    return rows.nothing.holding(text, canonical=True)


def _as_json(shop: str, cells: dict[str, Column], size: int) -> Column:
    """Each row's filled cells, exactly as `canonical_json` would write them; null if it has none."""
    members = [
        join(f",{canonical_json(name)}:", map_distinct(column, canonical_json))
        for name, column in cells.items()
        if column.null_count < size
    ]
    listed = pc.binary_join_element_wise(pa.repeat("", size), *members, "", null_handling="replace")
    return join(f'{{"{shop}":{{', trimmed(pc.ascii_ltrim(listed, ",")), "}}")


def _merged(shop: str, stored: str, cells: dict[str, str | None]) -> str:
    shops = json.loads(stored)
    shops[shop] = {name: text for name, text in (shops.get(shop, {}) | cells).items() if text is not None}
    shops = {name: kept for name, kept in shops.items() if kept}
    return canonical_json(shops) if shops else CLEAR


def warn_of_stock(rows: SheetRows, quantity: FieldValues) -> None:
    rows.consulted.update(quantity.headers)
    if quantity.stated.any():
        rows.file.warnings.append(
            f"{quantity.label}: the catalog holds no stock. Send the file to the inventory feed too"
        )
