"""Columns that other applications have added to our tables, carried along in whole records.

A cell holds the value's bytes in hexadecimal or the word NULL, and is blank where the column has its default.
"""

from typing import Any, NamedTuple

import sqlalchemy as sa

from feedmill.model.entity import FOREIGN, GENERATED
from feedmill.stores.sql.connection import select

# An expression whose type holds a staged value of any length.
LONG_TEXT = "REPEAT(' ', 1000000)"


class ForeignColumn(NamedTuple):
    read: sa.ColumnElement[Any]
    # The assignment that sets the stored row `t` from the staged cell `s.foreign_value`.
    restore: str


def foreign_columns(table: str, ours: set[str]) -> dict[str, ForeignColumn]:
    """The table's other columns, by their names in a whole record."""
    # SQLAlchemy's inspector does not report `extra`.
    described = (each.to_pylist() for each in select(sa.text(f"SHOW COLUMNS FROM `{table}`"), many=False))
    found = {}
    for name, kind, _, _, default, extra in zip(*described, strict=True):
        extra = extra.lower()
        # The server works these out again at each write.
        if name in ours or any(word in extra for word in ("virtual", "stored", "persistent", "on update")):
            continue
        generated = "auto_increment" in extra or "default_generated" in extra or str(default).endswith(")")
        column: sa.ColumnClause[Any] = sa.column(sa.quoted_name(name, quote=True))
        read = sa.func.HEX(sa.cast(column, sa.BINARY))
        if default is not None and not generated:
            read = sa.func.IF(
                column.op("<=>")(sa.func.DEFAULT(column)), sa.null(), sa.func.IFNULL(read, "NULL")
            )
        value = "UNHEX(NULLIF(s.foreign_value, 'NULL'))"
        if kind == "json":
            value = f"CONVERT({value} USING utf8mb4)"
        restore = f"t.`{name.replace('`', '``')}` = {value}"
        found[f"{GENERATED if generated else FOREIGN}.{name}"] = ForeignColumn(read, restore)
    return found
