"""Makes a table of each list of records in a document."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from feedmill.formats.batches import Batch, RawTable
from feedmill.formats.input_file import InputFile
from feedmill.formats.limits import COLUMNS, RECORD_VALUES, SEVERAL_LISTS, SHEETS, needs_splitting
from feedmill.formats.nested.flatten import Flattener, Row
from feedmill.formats.nested.values import (
    Node,
    NodePath,
    Record,
    is_lone_record,
    is_plural,
    members,
    one_or_list,
    text_of,
)
from feedmill.formats.spool import Spool
from feedmill.model.arrow.cells import Cells, Column, join
from feedmill.model.arrow.lists import escaped, join_items
from feedmill.model.arrow.strings import lengths, only
from feedmill.model.errors import BadInput

BATCH_ROWS = 2000
# Names that say nothing of what a list holds.
GENERIC = re.compile(r"(?i)(item|row|record|result|entry|entrie|data|root|list|value|element|object|feed)s?")


class Document:
    """Takes the records and other values that a parser finds, and gives the tables."""

    def __init__(self, file: InputFile, *, rows_are_lines: bool = False) -> None:
        self.file, self.rows_are_lines = file, rows_are_lines
        written = re.sub(r"^\$\.?|[\w.-]+:(?=\w)|\[\*?]", "", file.records.path or "")
        self.wanted = tuple(name.strip().casefold() for name in written.split("/") if name.strip())
        self.tables: dict[NodePath, _Table] = {}
        # The values that are in no record, such as a catalog's currency.
        self.outside: dict[NodePath, list[Any]] = {}
        self._outside_count = 0
        # Whether it has a list of records, even an empty one.
        self.has_list = False
        # For the path of each list: the names from its members down to the wanted records, if they are there.
        self._routes: dict[NodePath, NodePath | None] = {}

    def is_record(self, path: NodePath, node: Node, *, large: bool = False) -> bool:
        """For a node that is not repeated."""
        if self.wanted and _ends_with(path, self.wanted):
            # `recordPath` may also name the wrapper around the records.
            return not (len(node) == 1 and any(type(each) is dict for each in members(*node.values())))
        if self.wanted and _ends_with(path[:-1], self.wanted):
            return True
        if path and f"{path[-1]}/" in self.file.records.key_columns:  # a profile's `rowsFor`
            return True
        return is_lone_record(path, node, large=large)

    def add_outside(self, path: NodePath, value: Any) -> None:
        self._outside_count += 1
        if self._outside_count <= COLUMNS:
            self.file.limits.text.spend(self.file.name, len(text_of(value)))
            self.outside.setdefault(path, []).append(value)

    def add(self, record: Record) -> None:
        if record.path not in self._routes:
            if len(self._routes) >= SHEETS:
                raise BadInput(f"{self.file.name} has more lists of records than the limit of {SHEETS:,}")
            self._routes[record.path] = self._route(record.path)
        if (route := self._routes[record.path]) is not None:
            self._descend(record, route, {})

    def has_rows(self) -> bool:
        return bool(self.tables)

    def finish(self, *, partial: bool = False) -> Iterator[RawTable]:
        if not self._routes and not self.has_list and self._outside_count <= COLUMNS and not partial:
            self._add_only_record()
        paths = [*self._routes, *self.tables]
        paths += [(*path, group) for path, table in self.tables.items() for group in table.flattener.groups]
        self.file.record_paths += dict.fromkeys("/".join(path) for path in paths if path)
        if self.wanted and not self.tables and self._routes:
            found = (
                ", ".join(f"'{path}'" for path in self.file.record_paths[:20]) or "only the list at its top"
            )
            raise BadInput(
                f"recordPath: {self.file.name} has no records at '{self.file.records.path}'. It has {found}",
                details={"recordPaths": self.file.record_paths[:100]},
            )
        # A value outside the records becomes a column only where a profile asks for it.
        outside = {"/".join(("document", *path)): values for path, values in self.outside.items()}
        constants = {name: outside[name] for name in self.file.records.columns if name in outside}
        names = {path: self._name(path) for path in self.tables}
        uses = Counter(names.values())
        for path, table in self.tables.items():
            name = names[path] if uses[names[path]] == 1 else "/".join(path)
            yield replace(table.finish(name, constants), record_path="/".join(path), partial=partial)

    def _route(self, path: NodePath) -> NodePath | None:
        if not self.wanted or _ends_with(path[:-1], self.wanted):
            return ()
        for count in range(len(self.wanted), 0, -1):
            if _ends_with(path, self.wanted[:count]):
                return self.wanted[count:]
        return None if path else self.wanted

    def _descend(self, record: Record, route: NodePath, inherited: Row) -> None:
        """Adds the records at the end of the route. Those around them give columns such as `../name`."""
        if not route:
            if record.path not in self.tables:
                if self.tables and self.file.in_blocks:
                    raise needs_splitting(self.file.name, SEVERAL_LISTS)
                self.tables[record.path] = _Table(self.file, record.path, self.rows_are_lines)
            self.tables[record.path].add(record, inherited)
            return
        for name in [name for name in record.node if name.casefold() == route[0]]:
            rest = {other: value for other, value in record.node.items() if other != name}
            around = inherited | Flattener(self.file.name, "", self.file.records).values(rest, "")
            around = {f"../{column}": value for column, value in around.items()}
            for each in members(record.node[name]):
                node = each if type(each) is dict else {"": each}
                self._descend(Record((*record.path, name), node, record.line), route[1:], around)

    def _add_only_record(self) -> None:
        """In a document with no list, the record is the node with the most known columns, if there is one."""
        known = Counter(path[:-1] for path in self.outside if path and self.file.knows(path[-1]))
        for top, _ in known.most_common(1) or Counter(path[:-1] for path in self.outside).most_common(1):
            node = {
                "/".join(path[len(top) :]): one_or_list(values)
                for path, values in self.outside.items()
                if path[: len(top)] == top
            }
            self.add(Record(top, node, 1))

    def _name(self, path: NodePath) -> str:
        """What the engine matches with the names of entities, as it does a sheet's name."""
        if len(path) > 1 and is_plural(*path[-2:]):
            path = path[:-1]
        telling = [name for name in path[-2:] if not GENERIC.fullmatch(name)]
        return telling[-1] if telling else PurePosixPath(self.file.name).stem


def _ends_with(path: NodePath, end: NodePath) -> bool:
    return tuple(name.casefold() for name in path[-len(end) :]) == end


class _Table:
    """The rows of one list of records, gathered into batches."""

    def __init__(self, file: InputFile, path: NodePath, rows_are_lines: bool) -> None:
        self.file, self.rows_are_lines = file, rows_are_lines
        self.flattener = Flattener(file.name, path[-1] if path else "value", file.records)
        self.positions: dict[str, int] = {}
        self.batches: list[Batch] | Spool[Batch] = Spool() if file.in_blocks else []
        # The positions of the columns that have a value, and of those that have a list.
        self.filled: set[int] = set()
        self.listed: set[int] = set()
        # How many rows are in batches. JSON Lines numbers rows by their lines, which are `shift` ahead.
        self.size = self.shift = 0
        self.pending: list[Row] = []
        self.pending_values = self.count = 0
        # For each pending row: which record it comes from, and the line on which that starts.
        self.records, self.lines = array("q"), array("q")

    def add(self, record: Record, inherited: Row) -> None:
        self.count += 1
        for row in self.flattener.rows(record.node):
            self.pending.append(row | inherited if inherited else row)
            self.records.append(self.count)
            self.lines.append(record.line)
            self.pending_values += len(row) + len(inherited)
            if len(self.pending) >= BATCH_ROWS or self.pending_values > RECORD_VALUES // 4:
                self._flush()

    def _flush(self) -> None:
        rows, names = self.pending, dict.fromkeys(chain.from_iterable(self.pending))
        for name in names:
            self.positions.setdefault(name, len(self.positions))
        held = len(rows) + (0 if self.file.in_blocks else self.size)
        self.file.limits.check_extent(self.file.name, held, len(self.positions))
        columns = {
            self.positions[name]: self._cells(list(map(dict.get, rows, repeat(name)))) for name in names
        }
        self.filled.update(at for at, cells in columns.items() if cells.text.null_count < len(rows))
        self.listed.update(at for at, cells in columns.items() if cells.listed)

        numbers, lines = np.arange(len(rows)) + self.size + 1, np.asarray(self.lines)
        if self.rows_are_lines and rows:
            shifts = np.maximum.accumulate(lines - numbers).clip(self.shift)
            numbers, self.shift = numbers + shifts, int(shifts[-1])
        places = join("record ", pa.array(np.asarray(self.records)).cast(pa.string()))
        if lines.any():
            places = join(places, ", line ", pa.array(lines).cast(pa.string()))
        self.batches.append(Batch(columns, numbers, places))
        self.size += len(rows)
        self.pending, self.pending_values, self.records, self.lines = [], 0, array("q"), array("q")
        if self.file.in_blocks:
            self.file.limits.next_block(self.file.name)

    def _cells(self, values: list[Any]) -> Cells:
        kinds, typed = set(map(type, values)), None
        if bytes in kinds or list in kinds:
            typed = np.array(
                [_is_number(each[0] if type(each) is list and each else each) for each in values]
            )
        if bool in kinds:
            values = [text_of(each) if type(each) is bool else each for each in values]
        if list in kinds:
            values = [list(map(text_of, members(each))) for each in values]
        # Counted first, since a product's text is repeated for each of its variants.
        texts = chain.from_iterable(values) if list in kinds else filter(None, values)
        self.file.limits.text.spend(self.file.name, sum(map(len, texts)))
        if list in kinds:
            values = [join_items(each) if any(each) else None for each in values]
        return Cells(
            _column(values), typed if typed is not None and typed.any() else None, listed=list in kinds
        )

    def finish(self, name: str, constants: Row) -> RawTable:
        self._flush()
        repeated = {}
        for column, values in constants.items():
            self.filled.add(at := self.positions.setdefault(column, len(self.positions)))
            repeated[at] = one_or_list(values)
        # `"price": null` in one record is no column of its own beside `price/net` in another.
        parents = {header.rpartition("/")[0] for header in self.positions}
        parents |= {header.rpartition("/")[0] for header in parents}
        unused = {at for header, at in self.positions.items() if header in parents} - self.filled
        self.listed.update(at for header, at in self.positions.items() if _names_items(header))

        def finished(batch: Batch) -> Batch:
            columns = {at: cells for at, cells in batch.columns.items() if at not in unused}
            columns |= {at: self._cells([value] * len(batch.rows)) for at, value in repeated.items()}
            for at in self.listed & columns.keys():
                if not columns[at].listed:
                    columns[at] = replace(columns[at], text=escaped(columns[at].text), listed=True)
            batch.columns.clear()  # So that a small file is not in memory twice.
            return replace(batch, columns=columns)

        return RawTable(name, self.file.name, map(finished, self.batches), headers=list(self.positions))


def _names_items(header: str) -> bool:
    """`tags/tag` is a list, even in a file where no record has two tags."""
    names = header.split("/")
    return len(names) > 1 and is_plural(*names[-2:])


def _is_number(value: Any) -> bool:
    # An id in a typed cell is refused from 16 digits on, as rounded. These are exact, so they are not typed.
    return type(value) is bytes and (len(value) < 16 or not value.isdigit())


def _column(values: list[Any]) -> Column:
    try:
        text = pa.array(values, pa.string())
    except UnicodeEncodeError:  # JSON can escape half of a character
        texts = (
            text_of(each).encode("utf-16", "surrogatepass").decode("utf-16", "replace") for each in values
        )
        text = pa.array(list(texts), pa.string())
    return only(lengths(text) > 0, text)
