"""Columns that other applications have added to our tables, carried along in whole records.

A cell holds the value's bytes in hexadecimal or the word NULL, and is blank where the column has its default.
"""

from dataclasses import dataclass

from feedmill.model.entity import FOREIGN, GENERATED
from feedmill.stores.sql.connection import select

# An expression whose type holds a staged value of any length.
LONG_TEXT = "REPEAT(' ', 1000000)"


@dataclass(frozen=True)
class ForeignColumn:
    # The SQL that reads a cell from the row `t`, and that sets `t` from the staged cell `s.foreign_value`.
    read: str
    restore: str


def foreign_columns(table: str, ours: set[str]) -> dict[str, ForeignColumn]:
    """The table's other columns, by their names in a whole record."""
    described = (column.to_pylist() for column in select(f"SHOW COLUMNS FROM {table}", many=False))
    found = {}
    for name, kind, _, _, default, extra in zip(*described, strict=True):
        extra = extra.lower()
        # The server works these out again at each write.
        if name in ours or any(word in extra for word in ("virtual", "stored", "persistent", "on update")):
            continue
        generated = "auto_increment" in extra or "default_generated" in extra or str(default).endswith(")")
        column = "t.`{}`".format(name.replace("`", "``"))
        read, value = f"HEX(CAST({column} AS BINARY))", "UNHEX(NULLIF(s.foreign_value, 'NULL'))"
        if default is not None and not generated:
            read = f"IF({column} <=> DEFAULT({column}), NULL, IFNULL({read}, 'NULL'))"
        if kind == "json":
            value = f"CONVERT({value} USING utf8mb4)"
        found[f"{GENERATED if generated else FOREIGN}.{name}"] = ForeignColumn(read, f"{column} = {value}")
    return found
