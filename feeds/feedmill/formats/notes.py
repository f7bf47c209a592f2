"""Notes in an error file's messages, which stand in for the rows that showed how a column is written."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formats.limits import FILE_SIZE
from feedmill.formats.sheet import ERRORS_HEADER, Sheet
from feedmill.model.cells import Cells, Column, Habit, Positions
from feedmill.model.habits import needed_habit
from feedmill.model.strings import changed, matching

WORDS = {
    Habit.DECIMAL_DOT: "like 1,234.5",
    Habit.DECIMAL_COMMA: "like 1.234,5",
    Habit.BOTH_MARKS: "with both decimal marks",
    Habit.DAY_FIRST: "day first",
    Habit.MONTH_FIRST: "month first",
    Habit.BOTH_ORDERS: "in both orders",
}
_ANY_NOTE = rf" is written ({'|'.join(WORDS.values())})\]"
_LONGEST = 100_000  # characters at a message's end in which notes are sought


def _note(header: str, habit: Habit) -> str:
    return f" [{header} is written {WORDS[habit]}]"


def with_notes(sheet: Sheet, at: Positions, messages: Column) -> Column:
    """The messages of these rows. Any row may be deleted, so each gets every note, while there is room."""
    reasons = pc.split_pattern(messages, "; ").flatten()
    found = pc.extract_regex(reasons, r"^(?P<column>[^:]*): (?P<doubt>'[^']*' could )?").drop_null()
    named = found.field("column")
    blamed = set(_letters(named.unique()))
    refused = set(_letters(named.filter(pc.not_equal(found.field("doubt"), "")).unique()))
    notes, names = "", _letters(pa.array(sheet.headers, pa.string()))
    for header, name, cells in zip(sheet.headers, names, sheet.columns, strict=True):
        if name and header != ERRORS_HEADER:
            habit = needed_habit(cells, at, sheet.spelling, retyped=name in blamed, refused=name in refused)
            notes += "".join(
                _note(header, part)
                for part in WORDS
                if part in (habit & Habit.BOTH_MARKS, habit & Habit.BOTH_ORDERS)
            )
    if not notes:
        return messages
    # A row's number stays last.
    ending, rewrite = r"( \(row [^()]*\)|)$", notes.replace("\\", "\\\\") + r"\1"
    within = np.arange(len(messages)) < FILE_SIZE // 4 // len(notes)
    return changed(
        messages, within, lambda text: pc.replace_substring_regex(text, ending, rewrite, max_replacements=1)
    )


def _letters(names: Column) -> list[str]:
    """A message may spell its column otherwise than the header does."""
    found: list[str] = pc.replace_substring_regex(pc.utf8_lower(names), r"[^\pL\pN]", "").to_pylist()
    return found


def with_habits(headers: Sequence[str], columns: list[Cells]) -> list[Cells]:
    """The columns of an error file, each with what the notes say of it."""
    if ERRORS_HEADER not in headers:
        return columns
    messages = columns[headers.index(ERRORS_HEADER)].text
    noted = np.flatnonzero(matching(messages, _ANY_NOTE))
    said = messages[noted[0]].as_py()[-_LONGEST:] if len(noted) else ""
    return [
        replace(cells, habit=reduce(or_, (each for each in WORDS if _note(header, each) in said), Habit.NONE))
        for header, cells in zip(headers, columns, strict=True)
    ]
