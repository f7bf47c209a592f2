"""What is wrong with a file, row by row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Column, Positions, join
from feedmill.model.arrow.columns import text

# An origin is a source row as one number: its sheet's index, then its row number in the low bits.
SHEET_SHIFT = 32
ROW_BITS = (1 << SHEET_SHIFT) - 1
# The origin of a record that no row lists, such as one that `sync` deletes.
NO_ROW = -1

SCHEMA = pa.schema(
    {"origin": pa.int64()}
    | dict.fromkeys(("entity", "key", "column", "message"), pa.string())
    # For a duplicate key: the origin of the row that stands.
    | {"first": pa.int64()}
)


def origins(sheet: int, rows: Positions) -> Positions:
    return np.asarray(rows, dtype=np.int64) | (sheet << SHEET_SHIFT)


class Problems:
    def __init__(self, sheets: Sequence[str]) -> None:
        self.sheets = list(sheets)
        self._found = [SCHEMA.empty_table()]
        self._twins: list[Any] = []

    def add(
        self,
        origin: Positions,
        entity: str | None,
        key: Any,
        column: Any,
        message: Any,
        *,
        first: Positions | None = None,
    ) -> None:
        """Note a problem for each origin. The texts are columns of that length, or one value for all."""
        values = [
            value if isinstance(value, pa.Array) else pa.repeat(pa.scalar(value, pa.string()), len(origin))
            for value in (entity, key, column, message)
        ]
        firsts = pa.nulls(len(origin), pa.int64()) if first is None else first
        self._found.append(pa.table([origin, *values, firsts], schema=SCHEMA))

    def include(self, earlier: Any) -> None:
        self._found.append(earlier)

    def share(self, entity: str, key: Column, first: Positions, twin: Positions) -> None:
        """Rows that repeat a record count once, and so share what is wrong with it."""
        names = pa.repeat(entity, len(key))
        self._twins.append(pa.table({"entity": names, "key": key, "origin": first, "twin": twin}))

    def name_rows(self, origin: Positions) -> Column:
        """Origins as a message gives them."""
        rows = join("row ", text(origin & ROW_BITS))
        if len(self.sheets) == 1:
            return rows
        return join(rows, " of ", pa.array(self.sheets).take(origin >> SHEET_SHIFT))

    def rows_of(self, entity: str) -> Positions:
        """The rows whose record of this entity has a problem."""
        found = self.table()
        return np.asarray(found["origin"].filter(pc.equal(found["entity"], entity)))

    def table(self) -> Any:
        """The problems in row order. A cell keeps only its first, since the rest follow from it."""
        found = pa.concat_tables(self._found, promote_options="default")
        if self._twins and found.num_rows:
            shared = found.join(pa.concat_tables(self._twins), ["entity", "key", "origin"], join_type="inner")
            shared = shared.drop_columns("origin").rename_columns({"twin": "origin"})
            found = pa.concat_tables([found, shared.select(SCHEMA.names)])
        found = found.append_column("at", pa.array(np.arange(found.num_rows)))
        # Records without a row are told apart by their keys.
        whose = pc.if_else(pc.equal(found["origin"], NO_ROW), join(found["entity"], found["key"]), "")
        cells = found.append_column("whose", whose).group_by(["origin", "column", "whose"], use_threads=False)
        first = found.take(cells.aggregate([("at", "min")])["at_min"])
        return first.sort_by([("origin", "ascending"), ("at", "ascending")]).drop_columns("at")
