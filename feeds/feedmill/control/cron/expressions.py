"""EventBridge's `cron(...)`, `rate(...)` and `at(...)`, and the times that each stands for.

Cron libraries number weekdays otherwise, or lack `LW`, years or time zones.
"""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import product

FIRST_YEAR, LAST_YEAR = 1970, 2199
LONGEST_RATE = timedelta(days=3660)
EXAMPLES = "cron(0 2 * * ? *), rate(6 hours) or at(2030-01-31T09:00:00)"

# Tests whether a day matches, given the length of its month.
DayRule = Callable[[date, int], bool]


@dataclass(frozen=True)
class CronField:
    """One of cron's six fields."""

    name: str
    low: int
    high: int
    names: Sequence[str] = ()

    def value(self, text: str) -> int:
        if text in self.names:
            return self.names.index(text) + 1
        if re.fullmatch("[0-9]{1,4}", text) and self.low <= int(text) <= self.high:
            return int(text)
        named = f" or {self.names[0]}-{self.names[-1]}" if self.names else ""
        raise ValueError(f"'{text}' is no {self.name}; write {self.low}-{self.high}{named}")

    def values(self, text: str) -> list[int]:
        return sorted({value for item in text.split(",") for value in self._item(item)})

    def _item(self, item: str) -> list[int]:
        span, slash, step = item.partition("/")
        size = self.high - self.low + 1
        every = CronField(f"step of the {self.name}", 1, size).value(step) if slash else 1
        start, dash, stop = span.partition("-")
        first = self.low if span == "*" else self.value(start)
        last = self.value(stop) if dash else self.high if slash or span == "*" else first
        if last < first and self is YEAR:
            raise ValueError(f"The years '{span}' run backwards")
        # A range may wrap, as 22-2 and NOV-FEB do.
        return [
            self.low + (first - self.low + at) % size for at in range(0, (last - first) % size + 1, every)
        ]


MINUTE = CronField("minute", 0, 59)
HOUR = CronField("hour", 0, 23)
DAY = CronField("day of the month", 1, 31)
MONTH = CronField("month", 1, 12, "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split())  # noqa: SIM905
WEEKDAY = CronField("day of the week", 1, 7, ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"))
YEAR = CronField("year", FIRST_YEAR, LAST_YEAR)


def _nearest_workday(day: date, length: int) -> date:
    """Within the same month."""
    shift = {5: 2 if day.day == 1 else -1, 6: -2 if day.day == length else 1}
    return day + timedelta(shift.get(day.weekday(), 0))


def _of_month(item: str) -> DayRule:
    if item == "LW":
        return lambda day, length: day == _nearest_workday(day.replace(day=length), length)
    if item == "L" or item.startswith("L-"):
        before = 0 if item == "L" else CronField("count of days before the last", 0, 30).value(item[2:])
        return lambda day, length: day.day == length - before
    if item.endswith("W") and item != "W":
        near = DAY.value(item[:-1])
        return lambda day, length: near <= length and day == _nearest_workday(day.replace(day=near), length)
    days = DAY.values(item)
    return lambda day, length: day.day in days


def _of_week(item: str) -> DayRule:
    def weekday(day: date) -> int:
        return day.isoweekday() % 7 + 1

    if "#" in item:
        name, _, which = item.partition("#")
        wanted, week = WEEKDAY.value(name), CronField("week of the month", 1, 5).value(which)
        return lambda day, length: weekday(day) == wanted and (day.day + 6) // 7 == week
    if item.endswith("L") and item != "L":
        wanted = WEEKDAY.value(item[:-1])
        return lambda day, length: weekday(day) == wanted and day.day + 7 > length
    days = WEEKDAY.values("SAT" if item == "L" else item)
    return lambda day, length: weekday(day) in days


class Cron:
    def __init__(self, text: str) -> None:
        if len(fields := text.split()) != 6:
            raise ValueError(
                f"Found {len(fields)} fields, but cron has six: minute, hour, day of the month, month, "
                "day of the week and year, as in cron(0 2 * * ? *)"
            )
        minutes, hours, days, months, weekdays, years = fields
        if (days == "?") == (weekdays == "?"):
            raise ValueError("Write ? for either the day of the month or the day of the week, but not both")
        if "#" in weekdays and "," in weekdays:
            raise ValueError(f"'{weekdays}' lists several days, but a day with # must stand alone")
        self.minutes, self.hours = MINUTE.values(minutes), HOUR.values(hours)
        self.months, self.years = MONTH.values(months), YEAR.values(years)
        rule, items = (_of_week, weekdays) if days == "?" else (_of_month, days)
        self.rules = [rule(item) for item in set(items.split(","))]

    def times(self, after: datetime, zone: tzinfo, anchor: datetime) -> Iterator[datetime]:
        # A time that the clocks skipped late yesterday may still be to come.
        for day in self._days((after - timedelta(hours=3)).astimezone(zone).date()):
            for moment in self._on(day, zone):
                if moment > after:
                    yield (after := moment)

    def _days(self, first: date) -> Iterator[date]:
        for year, month in product(self.years, self.months):
            if (year, month) >= (first.year, first.month):
                length = monthrange(year, month)[1]
                days = (date(year, month, number) for number in range(1, length + 1))
                yield from (day for day in days if day >= first and any(r(day, length) for r in self.rules))

    def _on(self, day: date, zone: tzinfo) -> list[datetime]:
        """A time that the clocks skip comes that much later, and one that they repeat comes once."""
        walls = [datetime.combine(day, time(*clock), zone) for clock in product(self.hours, self.minutes)]
        moments = {wall.astimezone(UTC) for wall in walls}
        if len(self.hours) == 24:  # An hourly schedule also fires in the repeated hour.
            moments |= {wall.replace(fold=1).astimezone(UTC) for wall in walls}
        return sorted(moments)


class Rate:
    def __init__(self, text: str) -> None:
        found = re.fullmatch(r"0*([1-9][0-9]{0,7}) +(minute|hour|day)(s?)", text.lower())
        if not found:
            raise ValueError("A rate is a whole number above 0 and minutes, hours or days: rate(6 hours)")
        count, unit = int(found[1]), found[2]
        if bool(found[3]) == (count == 1):
            raise ValueError(f"Write rate({count} {unit}{'s' * (count > 1)})")
        self.every = timedelta(**{f"{unit}s": count})
        if self.every > LONGEST_RATE:
            raise ValueError(f"The rate is over the limit of {LONGEST_RATE.days:,} days")

    def times(self, after: datetime, zone: tzinfo, anchor: datetime) -> Iterator[datetime]:
        moment = after.astimezone(UTC) - (after - anchor) % self.every
        while (moment := moment + self.every).year <= LAST_YEAR:
            yield moment


class At:
    def __init__(self, text: str) -> None:
        try:
            self.wall = datetime.strptime(text, "%Y-%m-%dT%H:%M:%S")
        except ValueError:
            raise ValueError("Write a time as at(2030-01-31T09:00:00), and its zone as timezone") from None
        YEAR.value(str(self.wall.year))

    def times(self, after: datetime, zone: tzinfo, anchor: datetime) -> Iterator[datetime]:
        if (moment := self.wall.replace(tzinfo=zone).astimezone(UTC)) > after:
            yield moment


@lru_cache(maxsize=1024)
def parse(expression: str) -> Cron | Rate | At:
    """Each has `times`: those after a moment, in order and in UTC. Only a rate uses `anchor`."""
    found = re.fullmatch(r"(CRON|RATE|AT) ?\((.*)\)", " ".join(expression.upper().split()))
    if not found or not expression.isascii():
        raise ValueError(f"Write an expression such as {EXAMPLES}")
    kind: type[Cron | Rate | At] = Cron if found[1] == "CRON" else Rate if found[1] == "RATE" else At
    return kind(found[2].strip())
