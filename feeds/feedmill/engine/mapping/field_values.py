"""A column on its way from the file to a field, and what a profile can do to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.validate.parse import cleared, parse_cells
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, Positions, blank, filled, typed
from feedmill.model.arrow.columns import locate, pick
from feedmill.model.arrow.lists import escaped, split_lists
from feedmill.model.arrow.strings import changed, map_distinct, matching, trimmed
from feedmill.model.types import Boolean, Decimal

NUMBER = Decimal(12, digits=30, rounded=True)
# The Arrow type that holds every NUMBER exactly.
EXACT = pa.decimal256(30, 12)
# Stands in for an escaped separator while a list is split.
_HELD = "\x1e"


@dataclass(frozen=True)
class FieldValues:
    """The cells meant for one field, with the rows and headers that they came from. Immutable."""

    # Trimmed, with null for blank.
    cells: Cells
    # Each value's row, as a position in its sheet.
    at: Positions
    # False where the file says nothing, so that not even `blankCells=clear` removes the stored value.
    said: Mask
    # What a message calls the column, and the file's columns that went into it.
    label: str = ""
    headers: frozenset[str] = frozenset()

    @property
    def text(self) -> Column:
        return self.cells.text

    @property
    def faults(self) -> Column:
        return blank(len(self.at)) if self.cells.faults is None else self.cells.faults

    @cached_property
    def stated(self) -> Mask:
        """Where there is a value, or a fault in place of one."""
        return filled(self.text) if self.cells.faults is None else filled(self.text) | filled(self.faults)

    @property
    def given(self) -> Mask:
        """As `stated`, but without the cells that hold CLEAR."""
        return self.stated & ~cleared(self.text)

    def matches(self, pattern: str) -> Mask:
        return matching(self.text, pattern)

    def take(self, at: Positions) -> "FieldValues":
        return replace(self, cells=self.cells.take(at), at=self.at[at], said=self.said[at])

    def filter(self, where: Mask) -> "FieldValues":
        return self if where.all() else self.take(np.flatnonzero(where))

    def only(self, where: Mask) -> "FieldValues":
        """Blank outside `where`, in a way that keeps stored values."""
        if where.all():
            return self
        faults = None if self.cells.faults is None else pc.if_else(where, self.faults, None)
        cells = replace(self.cells, text=pc.if_else(where, self.text, None), faults=faults)
        return replace(self, cells=cells, said=self.said & where)

    def holding(self, text: Column | str, *sources: "FieldValues", canonical: bool = False) -> "FieldValues":
        """Other text for the same rows. No locale applies to text that is `canonical`."""
        text = pa.repeat(text, len(self.at)) if isinstance(text, str) else text
        cells = replace(self.cells, text=text, typed=filled(text) if canonical else self.cells.typed)
        return replace(self, cells=cells, said=self.said | filled(text)).using(*sources)

    def using(self, *sources: "FieldValues") -> "FieldValues":
        return replace(self, headers=self.headers.union(*(each.headers for each in sources)))

    def faulted(self, where: Mask, why: Column | str) -> "FieldValues":
        return replace(self, cells=self.cells.faulted(pc.if_else(where, why, None))) if where.any() else self

    def otherwise(self, other: "FieldValues") -> "FieldValues":
        """These values, with their blanks filled from `other`."""
        ours = self.stated
        faultless = self.cells.faults is None and other.cells.faults is None
        listed = self.cells.listed or other.cells.listed
        texts = (each.text if each.cells.listed == listed else escaped(each.text) for each in (self, other))
        cells = Cells(
            pc.if_else(ours, *texts),
            np.where(ours, typed(self.cells), typed(other.cells)),
            None if faultless else pc.if_else(ours, self.faults, other.faults),
            self.cells.logs | other.cells.logs,
            listed,
        )
        label = self.label if self.label and (self.headers or not other.headers) else other.label
        return FieldValues(cells, self.at, self.said | other.said, label, self.headers | other.headers)

    def carried(self, groups: Column) -> "FieldValues":
        """Blanks take the first value of their group."""
        first = locate(groups, pc.if_else(self.stated, groups, None))
        source = np.where(self.stated | (first < 0), np.arange(len(first)), first)
        return replace(self.take(source), at=self.at)

    def replacing(self, pattern: str, replacement: str) -> "FieldValues":
        def change(text: Column) -> Column:
            return trimmed(pc.replace_substring_regex(text, pattern, replacement))

        return self.holding(changed(self.text, self.matches(pattern), change))

    def mapped(self, values: Mapping[str, str]) -> "FieldValues":
        """Replace the values that the map lists. Its keys `true` and `false` match any boolean."""
        known = {key.strip().casefold(): value.strip() or None for key, value in values.items()}
        listed = pc.is_in(pc.utf8_lower(self.text), pa.array([key.strip().lower() for key in values]))
        text = self.text
        if {"true", "false"} & set(known):
            truths = pc.if_else(listed, None, Boolean().parse(Cells(text), FileConventions()).values)
            text = pc.if_else(pc.is_in(truths, pa.array(list(known))), truths, text)
        return self.holding(map_distinct(text, lambda value: known.get(value.casefold(), value)))

    def number(self, conventions: FileConventions) -> "FieldValues":
        """Canonical numbers, with a fault for any other text."""
        parsed = parse_cells(NUMBER, self.cells, conventions)
        text = pc.if_else(cleared(self.text), CLEAR, parsed.values)
        return replace(self, cells=Cells(text, filled(text), parsed.problems))

    def scaled(self, factor: Column | str, conventions: FileConventions) -> "FieldValues":
        numbers = self.number(conventions)
        clear = cleared(numbers.text)
        factors = pa.scalar(factor) if isinstance(factor, str) else factor
        product = pc.multiply(pc.if_else(clear, None, numbers.text).cast(EXACT), factors.cast(EXACT))
        return numbers.holding(pc.if_else(clear, CLEAR, product.cast(pa.string())), canonical=True)

    def items(self, mark: str) -> "FieldValues":
        """Each item of each list. A backslash before the mark makes it a part of the item.

        Values that XML or JSON repeated are items already, whatever marks they hold.
        """
        if self.cells.listed:
            lists = split_lists(self.text)
        else:
            lists = pc.split_pattern(pc.replace_substring(self.text, f"\\{mark}", _HELD), mark)
        # A cell with a fault stays as one item, so that the fault is reported.
        lists = pc.if_else(filled(self.faults), pa.scalar([""], lists.type), lists)
        owners = np.asarray(pc.list_parent_indices(lists))
        text = trimmed(pc.replace_substring(lists.flatten(), _HELD, mark))
        # Blank the text first, so that `take` does not copy a whole list for each of its items.
        items = self.unlisted().holding(blank(len(self.at))).take(owners).holding(text)
        return items.filter(items.stated)

    def unlisted(self) -> "FieldValues":
        return replace(self, cells=replace(self.cells, listed=False))

    def numbered(self) -> "FieldValues":
        """With positions in place of rows, to keep the items of each value apart where rows repeat."""
        return replace(self, at=np.arange(len(self.at)))

    def places(self) -> Positions:
        """Each item's place in its row's list, from 0."""
        return np.arange(len(self.at)) - np.searchsorted(self.at, self.at)

    def gathered(self, items: "FieldValues", mark: str) -> "FieldValues":
        """For each row, its `items` joined by `mark`."""
        return self.holding(trimmed(pc.binary_join(self.lists_of(items), mark)), items)

    def lists_of(self, items: "FieldValues") -> pa.Array:
        """For each row, its `items` as an Arrow list."""
        edges = np.searchsorted(items.at, np.append(self.at, np.iinfo(np.int64).max))
        return pa.ListArray.from_arrays(edges, pc.fill_null(items.text, ""))

    def first(self, items: "FieldValues") -> "FieldValues":
        """For each row, the first of its `items`."""
        return self.holding(pick(items.text, locate(pa.array(self.at), pa.array(items.at))))


def filtered(fields: Mapping[str, FieldValues], where: Mask) -> dict[str, FieldValues]:
    return {name: each.filter(where) for name, each in fields.items()}


def places_in_groups(groups: Column) -> Positions:
    """Each value's place, from 0, among the equal ones."""
    first = locate(groups, groups)
    order = np.argsort(first, kind="stable")
    places = np.empty(len(first), np.int64)
    places[order] = np.arange(len(first)) - np.searchsorted(first[order], first[order])
    return places


def stacked(parts: list[FieldValues]) -> FieldValues:
    faultless = all(each.cells.faults is None for each in parts)
    cells = Cells(
        pa.concat_arrays([each.text for each in parts]),
        np.concatenate([typed(each.cells) for each in parts]),
        None if faultless else pa.concat_arrays([each.faults for each in parts]),
        reduce(or_, (each.cells.logs for each in parts)),
    )
    at, said = np.concatenate([each.at for each in parts]), np.concatenate([each.said for each in parts])
    return FieldValues(cells, at, said, parts[0].label).using(*parts)
