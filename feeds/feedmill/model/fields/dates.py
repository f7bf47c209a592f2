"""The Date and Timestamp field types."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, Parsed, Positions, join
from feedmill.model.arrow.digit_shapes import DigitShapes, ascii_width
from feedmill.model.arrow.strings import ColumnBytes, matching, repetitive
from feedmill.model.fields.ambiguous_values import PIVOT_YEAR
from feedmill.model.fields.date_patterns import DateForm, date_form, day_first
from feedmill.model.fields.field_type import FieldType, Review
from feedmill.model.fields.locales import settle, unsettled

_DAY = 86_400
_FIRST_YEAR = 1000  # MySQL's
# The day on which each month starts, from the first year to just past 9999.
_MONTHS = np.arange(f"{_FIRST_YEAR}-01", "10000-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
_LAST = _MONTHS[-1] * _DAY - 1
_MOMENT = pa.timestamp("s", "UTC")
_ORDER_EXAMPLES = "en-GB for day first or en-US for month first"


class _Moments(NamedTuple):
    """Each cell's day as written, its seconds into that day, and its zone's seconds ahead of UTC."""

    days: NDArray[np.int64]
    seconds: NDArray[np.int32]
    offset: NDArray[np.int32]
    timed: Mask
    # Whether the cell states its offset.
    zoned: Mask

    @property
    def utc(self) -> NDArray[np.int64]:
        return self.days * _DAY + self.seconds - self.offset


class DateReader:
    """Extracts the date, time and offset of every cell in a column, and reports the bad ones to `review`."""

    def __init__(
        self, cells: Cells, locale: str | None, review: Review, uses: Positions | None = None
    ) -> None:
        """If the cells are a column's distinct values, `uses` says how often it has each."""
        self.shapes = DigitShapes(ascii_width(cells.text))
        self.forms: list[DateForm] = [date_form(shape, locale) for shape in self.shapes.distinct]
        self.locale = locale
        self.review = review
        self.cells = cells
        self.uses = uses

    def count(self, where: Mask) -> int:
        return int(where.sum() if self.uses is None else self.uses[where].sum())

    def has(self, part: str) -> Mask:
        return self.shapes.where([part in form.parts for form in self.forms])

    def zoned(self) -> Mask:
        return self.shapes.where([form.zoned for form in self.forms])

    def number(self, part: str) -> NDArray[np.int32]:
        """A part of every cell; 0 where it has none."""
        value = np.zeros(len(self.review.text), np.int32)
        spans = [form.parts.get(part, (0, 0)) for form in self.forms]
        if widest := max((width for _, width in spans), default=0):
            starts, widths = (self.shapes.spread(facts) for facts in zip(*spans, strict=True))
            for place in range(widest):
                value = np.where(place < widths, value * 10 + self.shapes.at(starts + place) - 48, value)
        return value

    def moments(self, example: str) -> _Moments:
        unread = self.review.good & ~self.has("year")
        self.review.refuse(
            matching(self.review.text, r"^\d{5}([.,]\d+)?$", unread),
            f"looks like a spreadsheet's day number; format the cell as a date, or write it like {example}",
        )
        self.review.refuse(unread, f"is not a date; write it like {example}")
        return _Moments(self.days(), self.seconds(), self.offset(), self.has("hour"), self.zoned())

    def years(self) -> NDArray[np.int32]:
        year = self.number("year")
        short = self.shapes.where([form.width("year") == 2 for form in self.forms])
        if not short.any():
            return year
        # 26-04-03 starts with its year as often as it ends with it; so does 26/04/03 in Japan.
        if self.locale is None:
            unclear = self.shapes.where([form.dashed for form in self.forms])
        else:
            unclear = self.has("first") & (day_first(self.locale) is None)
        self.review.refuse(
            short & unclear,
            "could start or end with its year; write the year in four digits, "
            f"or set the locale parameter ({_ORDER_EXAMPLES})",
        )
        return np.where(short, year + np.where(year < PIVOT_YEAR, 2000, 1900), year).astype(np.int32)

    def days(self) -> NDArray[np.int64]:
        year, first, second = self.years(), self.number("first"), self.number("second")
        # A cell has either a known day and month, or two numbers whose order is still to be decided.
        day = self.number("day")
        month = self.number("month") + self.shapes.spread([form.named_month for form in self.forms])
        days, exists = _day_numbers(year, month + second, day + first)
        open_order = self.has("first") & (first != second) & self.review.good
        if open_order.any():
            swapped, swapped_exists = _day_numbers(year, first, second)
            swapped_exists &= open_order
            days = np.where(self.month_first(open_order & exists, swapped_exists), swapped, days)
            exists |= swapped_exists
        self.review.refuse(~exists, "is not a date that exists; check its day, month and year")
        return days

    def month_first(self, by_day: Mask, by_month: Mask) -> Mask:
        """The cells to read month first, given which are real dates when read each way."""
        ambiguous, only_day, only_month = by_day & by_month, by_day & ~by_month, by_month & ~by_day
        counts = self.cells.column_counts(
            day=self.count(only_day), month=self.count(only_month), either=self.count(ambiguous)
        )
        day_firsts, month_firsts = counts["day"], counts["month"]
        by_locale = day_first(self.locale)
        verdict = settle(day_firsts, month_firsts, counts["either"], by_locale)
        if verdict is not None:
            self.cells.log(ambiguous, "day first" if verdict else "month first")
        elif day_firsts or month_firsts:
            self.cells.log(ambiguous, "open date")
        if verdict is None:
            locale = None if by_locale is None else self.locale
            why = unsettled(bool(day_firsts or month_firsts), locale, _ORDER_EXAMPLES)
            self.review.refuse(ambiguous, f"could have the day or the month first, and {why}")
        if day_firsts and month_firsts:
            # 04/13 among day-first dates is as likely a slip for 04/12 as it is the 13th of April.
            for cells, part, accepted in (
                (only_day, "day", day_firsts > month_firsts if verdict is None else verdict),
                (only_month, "month", month_firsts > day_firsts if verdict is None else not verdict),
            ):
                if not accepted:
                    self.review.refuse(
                        cells,
                        f"has the {part} first, unlike other dates in the column; "
                        "write them all in the order of the locale parameter, or like 2026-04-03",
                    )
        return by_month if verdict is False else only_month

    def seconds(self) -> NDArray[np.int32]:
        hour, minute, second = self.number("hour"), self.number("minute"), self.number("sec")
        morning, evening = (self.shapes.where([form.half == half for form in self.forms]) for half in "ap")
        wrong = (morning & (hour > 12)) | (evening & (hour == 0)) | (minute > 59) | (second > 59)
        hour = np.where(morning & (hour == 12), 0, np.where(evening & (hour < 12), hour + 12, hour))
        seconds: NDArray[np.int32] = hour * 3600 + minute * 60 + second
        self.review.refuse(wrong | (seconds > _DAY), "has a time that does not exist; write it like 14:30:00")
        return seconds

    def offset(self) -> NDArray[np.int32]:
        hour, minute = self.number("zone_hour"), self.number("zone_minute")
        self.review.refuse((hour > 14) | (minute > 59), "has no real UTC offset; write it like +02:00")
        offset = hour * 3600 + minute * 60
        return np.where(self.shapes.where([form.west for form in self.forms]), -offset, offset)


def _day_numbers(year: Any, month: Any, day: Any) -> tuple[NDArray[np.int64], Mask]:
    """Days since 1970, and whether the calendar has such a day."""
    index = (year - _FIRST_YEAR) * 12 + month - 1
    days = _MONTHS.take(index, mode="clip") + day - 1
    in_month = (day >= 1) & (days < _MONTHS.take(index + 1, mode="clip"))
    return days, (year >= _FIRST_YEAR) & (month >= 1) & (month <= 12) & in_month


def without_offset(cells: Cells, locale: str | None) -> Mask:
    """The dates and times whose meaning depends on a time zone."""
    reader = DateReader(cells, locale, Review(cells.text))
    return reader.has("year") & ~reader.zoned()


def _from_zone(clock: NDArray[np.int64], zone: str) -> NDArray[np.int64]:
    """Convert local seconds since 1970 to UTC. A skipped or repeated time has the earlier offset."""
    # Arrow's own conversion knows no daylight saving after 2037.
    minutes, places = np.unique(np.minimum(clock, _LAST) // 60, return_inverse=True)
    rules, epoch = ZoneInfo(zone), datetime(1970, 1, 1)
    offsets = [rules.utcoffset(epoch + timedelta(minutes=each)) for each in minutes.tolist()]
    return clock - np.array(offsets, "m8[s]").astype(np.int64)[places]


@dataclass(frozen=True)
class _Temporal(FieldType):
    kind: ClassVar[str] = "date"
    example: ClassVar[str]

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        if self._is_canonical(cells.text):
            return Parsed(cells.text)
        if not repetitive(cells.text):
            return self._read(cells, conventions)
        encoded = cells.text.dictionary_encode()
        uses = np.bincount(encoded.indices.drop_null(), minlength=len(encoded.dictionary))
        once = self._read(Cells(encoded.dictionary, logs=cells.logs), conventions, uses)
        problems = None if once.problems is None else once.problems.take(encoded.indices)
        return Parsed(once.values.take(encoded.indices), problems)

    def _read(self, cells: Cells, conventions: FileConventions, uses: Positions | None = None) -> Parsed:
        review = Review(cells.text)
        moments = DateReader(cells, conventions.locale, review, uses).moments(self.example)
        seconds = self._seconds(moments, conventions.timezone, review)
        beyond = (seconds < _MONTHS[0] * _DAY) | (seconds > _LAST)
        review.refuse(beyond, f"is outside the years {_FIRST_YEAR} to 9999 in UTC")
        return Parsed(self.from_arrow(pa.array(seconds, _MOMENT, mask=~review.good)), review.problems)

    def _seconds(self, moments: _Moments, zone: str | None, review: Review) -> NDArray[np.int64]:
        raise NotImplementedError

    def _is_canonical(self, text: Column) -> bool:
        cells = ColumnBytes(text.drop_null())
        if (cells.lengths != len(self.example)).any():
            return False
        rows = cells.data.reshape(-1, len(self.example))
        marks = [(at, ord(mark)) for at, mark in enumerate(self.example) if not mark.isdigit()]
        if (rows[:, 0] == ord("0")).any() or any((rows[:, at] != mark).any() for at, mark in marks):
            return False
        try:
            self.to_arrow(text)
        except pa.ArrowInvalid:
            return False
        return True


def _naive(array: pa.Array) -> pa.Array:
    """Whole seconds in UTC, without the zone, which would make Arrow's formatting many times slower."""
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit))
        array = array if array.type.unit == "s" else pc.floor_temporal(array, unit="second")
    return array.cast(pa.timestamp("s"))


@dataclass(frozen=True)
class Date(_Temporal):
    example: ClassVar[str] = "2026-04-03"

    def _seconds(self, moments: _Moments, zone: str | None, review: Review) -> NDArray[np.int64]:
        # Programs write a bare date as midnight, either in their own zone or in UTC.
        utc_days, utc_seconds = np.divmod(moments.utc, _DAY)
        shifted = (moments.offset != 0) & (moments.seconds % _DAY != 0)
        review.refuse(
            shifted & (utc_seconds != 0) & (utc_days != moments.days),
            f"falls on another day in UTC; write the date alone, like {self.example}",
        )
        return np.where(shifted, utc_days, moments.days) * _DAY

    def to_arrow(self, column: Column) -> pa.Array:
        return column.cast(pa.date32())

    def from_arrow(self, array: pa.Array) -> Column:
        return _naive(array).cast(pa.date32()).cast(pa.string())

    def describe(self) -> str:
        return f"Date, such as {self.example}"


@dataclass(frozen=True)
class Timestamp(_Temporal):
    example: ClassVar[str] = "2026-04-03T10:00:00Z"
    end_of_day: bool = False

    def _seconds(self, moments: _Moments, zone: str | None, review: Review) -> NDArray[np.int64]:
        # A day ends one second before the next one starts, however long daylight saving makes it.
        whole_day = ~moments.timed & self.end_of_day
        seconds: NDArray[np.int64] = moments.utc + whole_day * _DAY
        if zone:
            local = review.good & ~moments.zoned
            # People write 9999-12-31 for "never". In a western zone it must not run past that year.
            seconds[local] = np.minimum(_from_zone(seconds[local], zone), _LAST + whole_day[local])
        return seconds - whole_day

    def to_arrow(self, column: Column) -> pa.Array:
        return column.cast(_MOMENT)

    def from_arrow(self, array: pa.Array) -> Column:
        return join(pc.binary_replace_slice(_naive(array).cast(pa.string()), 10, 11, "T"), "Z")

    def describe(self) -> str:
        bare = "end" if self.end_of_day else "start"
        zone = "with no offset, in the job's timezone or else UTC"
        return f"Date and time, such as {self.example}; {zone}; a date alone is that day's {bare}"
