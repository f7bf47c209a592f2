"""What is wrong with a file, row by row."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from feedmill.formats.sheet import Source
from feedmill.model.arrow.cells import Column, Positions, filled, join, mask
from feedmill.model.arrow.columns import text

# An origin is a source row as one number: its sheet's index, then its row number in the low bits.
SHEET_SHIFT = 32
ROW_BITS = (1 << SHEET_SHIFT) - 1
# The origin of a record that no row lists, such as one that `sync` deletes.
NO_ROW = -1

# How many records a warning or a hold names.
EXAMPLES = 5

UNKNOWN_SKIPPED = "Rows that name no stored record were skipped"

SCHEMA = pa.schema(
    {"origin": pa.int64()}
    | dict.fromkeys(("entity", "key", "column", "message"), pa.string())
    # For a duplicate key: the origin of the first row with that key, which is kept.
    | {"first": pa.int64()}
)


def origins(sheet: int, rows: Positions) -> Positions:
    return np.asarray(rows, dtype=np.int64) | (sheet << SHEET_SHIFT)


def count_records(problems: pa.Table) -> Counter[str]:
    """By entity, how many records have a problem."""
    counts = problems.group_by("entity").aggregate([("key", "count_distinct")]).to_pylist()
    return Counter({each["entity"]: each["key_count_distinct"] for each in counts})


class Tally(BaseModel):
    """A warning that counts records, so that those of a file's partitions can be added up."""

    # With `{count:,}` and `{examples}` in it.
    text: str
    count: int
    # The first few, each after the number by which they are sorted.
    examples: list[tuple[int, str]] = Field(default_factory=list)
    separator: str = "; "
    # Follows the examples if there are more, with `{:,}` for how many.
    more: str = " …"

    def __str__(self) -> str:
        examples = self.separator.join(text for _, text in sorted(self.examples)[:EXAMPLES])
        more = self.more.format(self.count - EXAMPLES) if self.count > EXAMPLES else ""
        return self.text.format(count=self.count, examples=examples + more)


def joined_warnings(warnings: Iterable[str | Tally]) -> list[str | Tally]:
    """The warnings of several partitions: each once, and with its counts added up."""
    found: dict[str, str | Tally] = {}
    for each in warnings:
        first = found.setdefault(each if isinstance(each, str) else each.text, each)
        if first is not each and isinstance(first, Tally) and isinstance(each, Tally):
            first.count += each.count
            first.examples += each.examples
    return list(found.values())


class Problems:
    """Collects what is wrong with a file: for each bad cell, its row, record, column and message."""

    def __init__(self, sheets: Sequence[str]) -> None:
        self.sheets = list(sheets)
        self._found = [SCHEMA.empty_table()]
        self._twins: list[pa.Table] = []

    def add(
        self,
        origin: Positions,
        entity: str | None,
        key: Column | None,
        column: Column | str,
        message: Column | str,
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

    def add_broken_rows(self, source: Source, sheets: Sequence[int]) -> Positions:
        """Note and return the rows whose cells may not stand under the right headers."""
        found = [np.empty(0, dtype=np.int64)]
        for at in sheets:
            sheet = source.sheets[at]
            if sheet.faults is not None:
                found.append(origins(at, sheet.rows[filled(sheet.faults)]))
                self.add(found[-1], None, None, "row", sheet.faults.drop_null())
        return np.concatenate(found)

    def include(self, earlier: pa.Table) -> None:
        self._found.append(earlier)

    def forget(self, entity: str, keys: Column) -> None:
        """Drop the problems of these records."""
        found = pa.concat_tables(self._found, promote_options="default")
        theirs = mask(pc.equal(found["entity"], entity)) & mask(pc.is_in(found["key"], keys))
        self._found = [found.filter(~theirs)]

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

    def table(self) -> pa.Table:
        """The problems in row order. A cell keeps only its first, since the rest follow from it."""
        found = pa.concat_tables(self._found, promote_options="default")
        if self._twins and found.num_rows:
            shared = found.join(pa.concat_tables(self._twins), ["entity", "key", "origin"], join_type="inner")
            shared = shared.drop_columns("origin").rename_columns({"twin": "origin"})
            found = pa.concat_tables([found, shared.select(SCHEMA.names)])
        found = found.append_column("at", pa.array(np.arange(found.num_rows)))
        # Records without a row are told apart by their keys.
        whose = pc.if_else(pc.equal(found["origin"], NO_ROW), join(found["entity"], found["key"]), "")
        found = found.append_column("whose", whose)
        cells = found.group_by(["origin", "column", "whose"], use_threads=False)
        first = found.take(cells.aggregate([("at", "min")])["at_min"])
        order = [(name, "ascending") for name in ("origin", "whose", "at")]
        return first.sort_by(order).drop_columns(["at", "whose"])
