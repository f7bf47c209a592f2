"""Writes JSON Lines, and the error file of a nested source. Each row is a flat object."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from feedmill.formats.output import Heading, OutputTable, RejectedRows
from feedmill.model.arrow.cells import Cells, Column, join, typed
from feedmill.model.arrow.lists import split_items
from feedmill.model.arrow.strings import content, map_distinct

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def json_lines(table: OutputTable) -> Iterator[bytes]:
    """An object for each row, with null for a blank."""
    for batch in table.small_batches():
        members = (
            join(f"{_encode(heading.name)}:", _json_values(heading, cells).fill_null("null"))
            for heading, cells in zip(table.columns, batch, strict=True)
        )
        yield content(join("{", pc.binary_join_element_wise(*members, ","), "}\n"))


def _json_values(heading: Heading, cells: Column) -> Column:
    def value(text: str) -> str:
        if heading.kind == "boolean" and text.lower() in ("true", "false"):
            return text.lower()
        if heading.kind == "number" and _NUMBER.fullmatch(text):
            return text
        # Some readers of lines also break at these.
        written = _encode(list(filter(None, split_items(text))) if heading.listed else text)
        return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", written)

    return map_distinct(cells, value)


def write_errors(rejected: list[RejectedRows], path: Path) -> None:
    """Each list keeps its place in the document, so that the same `recordPath` finds it."""
    tree: dict[str, Any] = {}
    for rows in rejected:
        *parents, last = ["", *filter(None, (rows.sheet.record_path or "").split("/"))]
        branch = tree
        for name in parents:
            branch = branch.setdefault(name, {})
        branch[last] = rows
    with path.open("w", encoding=rejected[0].encoding) as file:
        file.writelines(chain(_document(tree[""]), "\n"))


def write_error_lines(rejected: list[RejectedRows], path: Path) -> None:
    with path.open("w", encoding=rejected[0].encoding) as file:
        for rows in rejected:
            names = list(filter(None, (rows.sheet.record_path or "").split("/")))
            before, after = "".join(f"{{{json.dumps(name)}: " for name in names), "}" * len(names)
            file.writelines(f"{before}{each}{after}\n" for each in _objects(rows))


def _document(branch: dict[str, Any] | RejectedRows) -> Iterator[str]:
    if isinstance(branch, RejectedRows):
        yield "["
        yield from (f"{',' if at else ''}\n{each}" for at, each in enumerate(_objects(branch)))
        yield "\n]"
        return
    for at, (name, inside) in enumerate(branch.items()):
        yield f"{', ' if at else '{'}{json.dumps(name)}: "
        yield from _document(inside)
    yield "}"


def _objects(rows: RejectedRows) -> Iterator[str]:
    # Other encodings lack characters, which are then escaped.
    quote = json.JSONEncoder(ensure_ascii=not rows.encoding.startswith("utf")).encode

    def values(cells: Cells) -> Iterator[str]:
        for text, is_typed in zip(cells.text.to_pylist(), typed(cells), strict=True):
            items = split_items(text or "") if cells.listed else [text]
            written = [
                each if is_typed and _NUMBER.fullmatch(each or "") else quote(each or None) for each in items
            ]
            yield f"[{', '.join(written)}]" if cells.listed and text else written[0]

    names = list(map(quote, rows.headers))
    for columns, messages, _ in rows.batches():
        for row in zip(*map(values, [*columns, Cells(messages)]), strict=True):
            yield "{" + ", ".join(f"{name}: {value}" for name, value in zip(names, row, strict=True)) + "}"
