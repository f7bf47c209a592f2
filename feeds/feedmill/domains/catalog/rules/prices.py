"""Amounts that fit their currency, and dated windows that do not overlap."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.problems import NO_ROW, Problems
from feedmill.engine.validate.deletes import keep_replaced
from feedmill.engine.validate.parse import cleared, parse, parse_cells
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Cells, Mask, blank, filled, join, mask, typed
from feedmill.model.arrow.columns import locate
from feedmill.model.arrow.strings import only, trimmed
from feedmill.model.entity import KEY, SEPARATOR
from feedmill.model.types import Currency, excess_places, wrong_currency

# Sorts after every canonical time.
NEVER = "~"
# The start of a window that has only an end.
ALWAYS = "1970-01-01T00:00:00Z"
# Rounds after which a long chain of overlapping windows is rejected all at once.
PATIENCE = 10


@dataclass(frozen=True)
class Money(Rule):
    """Checks amounts against their currency."""

    currency: str
    amounts: tuple[str, ...]

    def prepare(self, drafts: list[Draft], planner: Planner) -> list[Draft]:
        return [self._in_currency(draft) if self.currency in draft.cells else draft for draft in drafts]

    def _in_currency(self, draft: Draft) -> Draft:
        currencies = parse_cells(Currency(), draft.cells[self.currency], draft.conventions).values
        amounts = {
            name: cells.faulted(wrong_currency(cells.text, currencies))
            for name, cells in draft.cells.items()
            if name in self.amounts
        }
        return replace(draft, cells=draft.cells | amounts)

    def check(self, records: Records, planner: Planner) -> None:
        for name in self.amounts:
            if name in records.given:
                records.reject_each(name, excess_places(records.after(name), records.given[self.currency]))


@dataclass(frozen=True)
class InOrder(Rule):
    """An end comes after its start. Canonical dates and times sort as text."""

    start: str
    end: str
    or_equal: bool = False

    def check(self, records: Records, planner: Planner) -> None:
        if not {self.start, self.end} & set(records.fields):
            return
        start, end = records.after(self.start), records.after(self.end)
        wrong = mask((pc.less if self.or_equal else pc.less_equal)(end, start)) & ~records.removes
        message = join("'", end.filter(wrong), f"' is not after {self.start} '", start.filter(wrong), "'")
        records.reject(wrong, self.end, message)


@dataclass(frozen=True)
class Windows(Rule):
    """Records that differ only in `start`, the last part of their key, may not overlap in time.

    One without dates is the base, and overlaps nothing. A window may end just where the next one starts.
    """

    start: str
    end: str

    def prepare(self, drafts: list[Draft], planner: Planner) -> list[Draft]:
        started = [self._with_start(draft) for draft in drafts]
        if all(new is old for new, old in zip(started, drafts, strict=True)):
            return drafts
        planner.warnings.append(
            f"{self.entity.capitalize()} with an {self.end} but no {self.start} start at {ALWAYS}, "
            "and do not replace the one without dates"
        )
        # `sync` may have spared such a window, in the belief that no row lists it.
        keys = [
            parse([each.keys_alone()], planner.store, Problems([]), blank_clears=False) for each in started
        ]
        listed = pa.concat_arrays([each.key.filter(each.origin != NO_ROW) for each in keys])
        return [
            draft.take(np.flatnonzero((draft.origin != NO_ROW) | (locate(each.key, listed) < 0)))
            for draft, each in zip(started, keys, strict=True)
        ]

    def _with_start(self, draft: Draft) -> Draft:
        """A window with only an end would have the key of the base, and make that expire."""
        if (end := (draft.aside | draft.cells).get(self.end)) is None:
            return draft
        start = draft.cells.get(self.start, Cells(blank(len(draft.origin))))
        if not (lacking := _given(end) & ~_given(start)).any():
            return draft
        start = replace(start, text=pc.if_else(lacking, ALWAYS, start.text), typed=typed(start) | lacking)
        unread = lacking & ~filled(
            parse_cells(draft.entity.field(self.end).type, end, draft.conventions).values
        )
        why = f"Is blank, so a readable {self.end} must tell whether the price is a dated one"
        return replace(draft, cells=draft.cells | {self.start: start.faulted(only(unread, why))})

    def check(self, records: Records, planner: Planner) -> None:
        dated = filled(records.given[self.start])
        if self.end in records.given:
            dated |= filled(records.after(self.end))
        moving = dated & records.changed(self.end)
        # A rejected record keeps its stored window, which may overlap in turn.
        for round in count():
            keep_replaced(records)
            left = moving & records.kept
            if not left.any() or not self._reject_overlaps(records, planner, left, patient=round < PATIENCE):
                break

    def _reject_overlaps(self, records: Records, planner: Planner, moving: Mask, *, patient: bool) -> bool:
        first = records.entity.key[0]
        found = planner.view(self.entity, [self.end], first, records.given[first].filter(moving))
        # In key order, the windows of one series stand together, earliest first.
        order = pc.sort_indices(found[KEY])
        keys, ends = found[KEY].take(order), found[self.end].take(order)
        halves = pc.split_pattern(keys, SEPARATOR, max_splits=1, reverse=True)
        series, starts = pc.list_element(halves, 0), pc.list_element(halves, 1)
        dated = np.flatnonzero(mask(pc.not_equal(starts, "")) | filled(ends))
        keys, series, starts = keys.take(dated), series.take(dated), starts.take(dated)
        ends = pc.fill_null(ends.take(dated), NEVER)

        # As ranks among (series, time), one running maximum serves every series.
        times = pa.concat_arrays([join(series, SEPARATOR, starts), join(series, SEPARATOR, ends)])
        opens, closes = np.asarray(pc.rank(times, tiebreaker="dense"), dtype=np.int64).reshape(2, -1)
        at = locate(keys, records.key)
        ours = (at >= 0) & moving[at]
        reach = np.maximum.accumulate(closes)
        other = np.full(len(keys), -1)
        next_overlaps = np.flatnonzero(closes[:-1] > opens[1:])
        other[next_overlaps] = next_overlaps + 1
        late = np.flatnonzero(opens[1:] < reach[:-1]) + 1
        other[late] = np.searchsorted(reach, reach[late - 1])

        # Of two rows in the file, the first stands.
        clash = np.flatnonzero(ours & (other >= 0) & ~(ours[other] & (at[other] > at)))
        if patient:
            # A row that overlaps only one that is now rejected may yet stand.
            clash = clash[~np.isin(other[clash], clash)]
        clash = clash[np.argsort(at[clash])]
        where = np.zeros(len(records), dtype=bool)
        where[at[clash]] = True
        since, until = starts.take(other[clash]), ends.take(other[clash])
        since = pc.if_else(pc.equal(since, ""), "", join(" from ", since))
        until = pc.if_else(pc.equal(until, NEVER), " with no end", join(" until ", until))
        records.reject(where, self.start, join(f"Overlaps the {records.entity.label.lower()}", since, until))
        return bool(len(clash))


def _given(cells: Cells) -> Mask:
    text = trimmed(cells.text)
    return (filled(text) & ~cleared(text)) | (cells.faults is not None and filled(cells.faults))
