"""Turns one nested record into rows, whose columns are paths such as `price/net`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from feedmill.formats.input_file import RecordOptions
from feedmill.formats.limits import DEPTH, RECORD_VALUES
from feedmill.formats.nested.values import (
    RECORD_NAMES,
    VARIANT_NAMES,
    Node,
    members,
    one_or_list,
    text_of,
    too_deep,
)
from feedmill.model.errors import BadInput

# By column: a single value, or a list of them.
Row: TypeAlias = dict[str, Any]
_STEP = re.compile(r"([^/()]+)(?:\(([^()]*)\))?")


@dataclass(frozen=True)
class _Step:
    """One name of a path such as `price(@type=net, from=1|)/amount`, with the conditions that follow it."""

    name: str
    # Each has a path below the node, and the values that it may have there.
    conditions: list[tuple[list["_Step"], set[str]]]

    def fits(self, value: Any) -> bool:
        return all(
            any(text_of(found).strip().casefold() in allowed for found in _select(value, path) or [None])
            for path, allowed in self.conditions
        )


def _steps(path: str) -> list[_Step]:
    def condition(text: str) -> tuple[list[_Step], set[str]]:
        name, _, values = text.partition("=")
        return _steps(name.strip()), {value.strip().casefold() for value in values.split("|")}

    return [
        _Step(name, [condition(each) for each in re.split(r",(?=[^,]*=)", conditions) if each])
        for name, conditions in _STEP.findall(path)
    ]


def _select(value: Any, path: list[_Step]) -> list[Any]:
    found = [value]
    for step in path:
        found = [
            each
            for node in found
            if type(node) is dict
            for each in members(node.get(step.name))
            if step.fits(each)
        ]
    return [each.get("") if type(each) is dict else each for each in found if type(each) is not list]


class Flattener:
    """Makes the rows of one table's records.

    Repeated values make a list. A list of variants gives a row for each, with the values of the whole record.
    """

    def __init__(self, where: str, name: str, options: RecordOptions) -> None:
        """`name` is the column for a record's own text."""
        self.where, self.name, self.options = where, name, options
        # The paths of the lists of nodes that were met. Each could be a `recordPath`.
        self.groups: dict[str, None] = {}
        self._rank, self._conditional = cache(self._row_rank), cache(self._conditional_columns)

    def rows(self, node: Node, prefix: str = "", depth: int = 1) -> Iterator[Row]:
        row: Row = {}
        groups: dict[str, list[Any]] = {}
        self._fill(row, groups, node, prefix, depth)
        # Only one list gives rows: a second would pair its members with variants that they do not belong to.
        chosen = min(filter(self._rank, groups), key=self._rank, default=None) if groups else None
        for path, group in groups.items():
            if path != chosen:
                row |= self._lists(path, group, depth + 1)
        for first, columns in self._conditional(prefix, chosen).items():
            if first in node:
                for column, steps in columns:
                    if found := _select(node, steps):
                        row[column] = one_or_list(found)
        if chosen is None:
            yield row
            return
        for member in groups[chosen]:
            for own in self.rows(member if type(member) is dict else {"": member}, chosen + "/", depth + 1):
                yield row | own

    def values(self, node: Node, prefix: str, depth: int = 1) -> Row:
        """The node as one row, with every repeated group as lists."""
        row: Row = {}
        groups: dict[str, list[Any]] = {}
        self._fill(row, groups, node, prefix, depth)
        for path, group in groups.items():
            row |= self._lists(path, group, depth + 1)
        return row

    def _fill(self, row: Row, groups: dict[str, list[Any]], node: Node, prefix: str, depth: int) -> None:
        """Puts the node's values into `row`, and its lists of nodes into `groups`."""
        if depth > DEPTH:
            raise too_deep(self.where)
        for name, value in node.items():
            kind, path = type(value), prefix + name if name else prefix[:-1] or self.name
            if kind is dict:
                self._fill(row, groups, value, path + "/", depth + 1)
            elif kind is list and not {dict, list}.isdisjoint(map(type, value)):
                groups[path], self.groups[path] = value, None
            else:
                row[path] = value

    def _lists(self, path: str, group: list[Any], depth: int) -> Row:
        """A list for each column of the group. The items at one position come from the same member."""
        rows = [self.values(each if type(each) is dict else {"": each}, path + "/", depth) for each in group]
        sizes = [max([1, *(len(each) for each in row.values() if type(each) is list)]) for row in rows]
        lists: Row = {name: [] for row in rows for name in row}
        if len(lists) * sum(sizes) > RECORD_VALUES:
            raise BadInput(f"{self.where} has a record with more values than the limit of {RECORD_VALUES:,}")
        for row, size in zip(rows, sizes, strict=True):
            for name, items in lists.items():
                value = row.get(name)
                items += value + [None] * (size - len(value)) if type(value) is list else [value] * size
        return lists

    def _row_rank(self, path: str) -> int:
        """0 for a group that makes lists. Of the others, the lowest gives a row for each member."""
        keys = [key.casefold() for key in self.options.key_columns]
        for at, key in enumerate(keys, 1):
            if key.startswith(path.casefold() + "/"):
                return at
        names = path.split("/")
        if VARIANT_NAMES.fullmatch(names[-1]) or (
            RECORD_NAMES.fullmatch(names[-1]) and _only_wrappers(names[:-1])
        ):
            return len(keys) + 1
        return 0

    def _conditional_columns(
        self, prefix: str, chosen: str | None
    ) -> dict[str, list[tuple[str, list[_Step]]]]:
        """The wanted columns below `prefix` that have a condition, by their first name."""
        found: dict[str, list[tuple[str, list[_Step]]]] = {}
        for column in self.options.columns:
            if (
                "=" in column
                and column.startswith(prefix)
                and not (chosen and column.startswith(chosen + "/"))
            ):
                steps = _steps(column.removeprefix(prefix))
                if any(step.conditions for step in steps):
                    found.setdefault(steps[0].name, []).append((column, steps))
        return found


def _only_wrappers(names: list[str]) -> bool:
    """True for the `variants` of `variants/item`, and false for the `related` of `related/item`."""
    return all(VARIANT_NAMES.fullmatch(name) or RECORD_NAMES.fullmatch(name) for name in names)
