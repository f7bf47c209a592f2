"""What some cells need to know of their column, to be read without it as they were read in it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feedmill.model.cells import Cells, Habit, Positions, Spelling, typed
from feedmill.model.dates import DateReader
from feedmill.model.fieldtype import Review
from feedmill.model.numberforms import Marks
from feedmill.model.shapes import Shapes, narrowed
from feedmill.model.strings import matching, trimmed

# The column's type is not known here. These set free text aside, which has too many shapes to work out.
_NUMBER = r"^\s*\PN{0,8}[\pN\pZ'’]*[.,，．][\pN\pZ.,，．'’]+\PN{0,8}\s*$"
_DATE = r"^\s*\PN{0,12}\pN\pN?[\pP\pZ]+\pN\pN?[\pP\pZ]+\pN\pN"


class _Shown(NamedTuple):
    habit: Habit
    # Whether a cell has two readings.
    doubt: bool


def needed_habit(column: Cells, at: Positions, spelling: Spelling, *, retyped: bool, refused: bool) -> Habit:
    """What the cells `at` must be told.

    `retyped`: their user will write some anew, likely in the column's way.
    `refused`: some were refused for their two readings, which nothing may settle behind that user's back.
    """
    part, needed = replace(column.take(at), habit=Habit.NONE), Habit.NONE
    for show, both in ((_decimal_mark, Habit.BOTH_MARKS), (_order, Habit.BOTH_ORDERS)):
        alone = show(part, Spelling(None, spelling.delimiter))
        if refused:
            needed |= both if alone.doubt and alone.habit else Habit.NONE
        elif alone.doubt or retyped:
            habit = show(column, spelling).habit
            # A decimal dot goes without saying, unless a cell now needs it.
            if habit != Habit.DECIMAL_DOT or (alone.doubt and alone.habit != habit):
                needed |= habit
    return needed


def _like(cells: Cells, pattern: str) -> Cells:
    found = cells.take(np.flatnonzero(matching(cells.text, pattern) & ~typed(cells)))
    return replace(found, text=narrowed(trimmed(found.text)))


def _decimal_mark(cells: Cells, spelling: Spelling) -> _Shown:
    cells = _like(cells, _NUMBER)
    marks = Marks(Shapes(cells.text), cells, money=True)
    dot = marks.for_dot(spelling) if (marks.by_dot | marks.by_comma).any() else "no numbers"
    habit = Habit.NONE if isinstance(dot, str) else Habit.DECIMAL_DOT if dot else Habit.DECIMAL_COMMA
    return _Shown(habit, bool(marks.doubtful.any()))


def _order(cells: Cells, spelling: Spelling) -> _Shown:
    cells = _like(cells, _DATE)
    dates = DateReader(cells, spelling.locale, Review(cells.text))
    dates.days()
    habit = {True: Habit.DAY_FIRST, False: Habit.MONTH_FIRST, None: Habit.NONE}[dates.day_first]
    return _Shown(habit, bool(dates.doubtful.any()))
