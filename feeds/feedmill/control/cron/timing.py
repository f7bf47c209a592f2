"""When a schedule fires. This is all that Airflow is told of it, and it is quick to import."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from itertools import takewhile
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, Field

from feedmill.control.cron.expressions import FIRST_YEAR, LAST_YEAR, parse
from feedmill.model.errors import BadInput

INSTANT = timedelta(microseconds=1)
EARLIEST, LATEST = datetime(FIRST_YEAR, 1, 1, tzinfo=UTC), datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC)


def _expression(text: str) -> str:
    parse(text)
    return " ".join(text.split())


Expression = Annotated[str, Field(max_length=256), AfterValidator(_expression)]


def moment(text: str, name: str, zone: str = "UTC", default: time = time.min) -> datetime:
    """An ISO time, or a day at the `default` time. Without an offset it is in `zone`."""
    with suppress(ValueError):
        if len(text) <= len("2000-01-01"):
            found = datetime.combine(date.fromisoformat(text), default)
        else:
            # A plus that was not escaped in a query arrives as a space.
            found = datetime.fromisoformat(re.sub(r"(T\S+) ", r"\1+", text))
        found = found.replace(tzinfo=found.tzinfo or ZoneInfo(zone))
        # People write 9999-12-31 for never, and arithmetic on that overflows.
        return min(max(found, EARLIEST), LATEST).astimezone(UTC)
    raise BadInput(f"{name}: Write a day or a time, such as 2026-08-07 or 2026-08-07T10:00:00Z")


class Timing(BaseModel, frozen=True):
    """A schedule's expression, time zone and period, from which its times follow."""

    expression: str
    timezone: str = "UTC"
    # A rate counts from here, in both directions.
    anchor: datetime
    start: datetime | None = None
    end: datetime | None = None
    # When it was last made, resumed or retimed: nothing earlier fires. None while it is not active.
    since: datetime | None = None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def __str__(self) -> str:
        """Every change of timing changes it, so it also shows whether Airflow is up to date."""
        times = {"counted from": self.anchor, "from": self.start, "until": self.end, "set at": self.since}
        if not self.expression.lower().startswith("rate"):
            del times["counted from"]
        said = [f"{word} {at.astimezone(UTC):%F %T.%f}"[:-3] + "Z" for word, at in times.items() if at]
        return ", ".join([f"{self.expression} in {self.timezone}", *said, *["paused"] * (not self.since)])

    def between(self, first: datetime, last: datetime | None = None) -> Iterator[datetime]:
        """The expression's times, both ends included, whatever the schedule's own dates and state."""
        times = parse(self.expression).times(first.astimezone(UTC) - INSTANT, self.zone, self.anchor)
        return takewhile(lambda at: not last or at <= last, times)

    def ticks(self, after: datetime | None = None) -> Iterator[datetime]:
        """The times at which it fires."""
        if not self.since:
            return iter(())
        first = max(self.since, after or self.since) + INSTANT
        return self.between(max(first, self.start or first), self.end)

    def next(self, after: datetime | None = None) -> datetime | None:
        return next(self.ticks(after), None)

    def due(self, after: datetime | None, now: datetime) -> datetime | None:
        """As `next`, but of several ticks that have passed only the latest."""
        if not (first := self.next(after)) or first >= now:
            return first
        # Looking back in growing steps spares a walk through a year of minutes.
        back = timedelta(minutes=1)
        while not (passed := list(takewhile(lambda at: at <= now, self.ticks(now - back)))):
            back *= 4
        return passed[-1]
