"""The User and Orders sheets. What no column names goes under `Other Data`, so nothing is left out."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from feedmill.domains.privacy.data_map import DataMap, at
from feedmill.formats.output import Heading, OutputTable
from feedmill.formats.sheet import CELL_LENGTH
from feedmill.stores.mongo.connection import Document

OTHER = "Other Data"
NUMBERS = {"Quantity", "Unit Price", "Shipping Charges", "Taxes", "Discounts", "Order Total"}


def sheets(data_map: DataMap, data: dict[str, list[Document]]) -> list[OutputTable]:
    users = data[data_map.users.name] or [{}]
    # A field of the user may have the name of a collection.
    people = [
        user | {one.name: _both(user.get(one.name), data[one.name]) for one in data_map.others}
        for user in users
    ]
    lines = (line for order in data[data_map.orders.name] for line in _lines(order, data_map.order_lines))
    return [_table("User", data_map.user_columns, people), _table("Orders", data_map.order_columns, lines)]


def _both(own: Any, records: list[Document]) -> list[Any]:
    return records if own is None else [own, *records]


def _lines(order: Document, name: str) -> list[Document]:
    lines = order.get(name)
    return [order | {name: line} for line in lines] if lines and isinstance(lines, list) else [order]


def _table(name: str, columns: dict[str, str], records: Iterable[Document]) -> OutputTable:
    headings = [Heading(each, "number" if each in NUMBERS else "text") for each in (*columns, OTHER)]
    rows = [row for record in records for row in _rows(record, list(columns.values()))]
    cells = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    return OutputTable(name, headings, [pa.table(cells, [each.name for each in headings])] if rows else [])


def _rows(record: Document, paths: Sequence[str]) -> Iterator[tuple[str | None, ...]]:
    """One row, unless a text is too long for its cell and continues below."""
    rest = deepcopy(record)
    texts = [*(_text(_take(rest, path), "\n") for path in paths), _text(rest, "\n")]
    room = CELL_LENGTH // 2  # Excel counts some characters twice
    return zip_longest(
        *([text[start : start + room] for start in range(0, len(text), room)] for text in texts)
    )


def _take(record: Document, path: str) -> Any:
    parent, _, name = path.rpartition(".")
    holder = at(record, parent) if parent else record
    return holder.pop(name, None) if isinstance(holder, dict) else None


def _text(value: Any, between: str) -> str:
    if isinstance(value, dict):
        texts = ((name, part, _text(part, ", ")) for name, part in value.items())
        return between.join(
            f"{name}: ({text})" if isinstance(part, dict | list) else f"{name}: {text}"
            for name, part, text in texts
            if text
        )
    if isinstance(value, list):
        return ("\n" if between == "\n" else "; ").join(filter(None, (_text(part, ", ") for part in value)))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
