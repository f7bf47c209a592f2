"""A schedule's timing, as Airflow's scheduler asks for it."""

from datetime import UTC, datetime
from typing import Any

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from feedmill.control.cron.timing import INSTANT, Timing


class ScheduleTimetable(Timetable):
    """A paused schedule has no next time, but its DAG stays unpaused, or its backfills would not run."""

    def __init__(self, timing: Timing) -> None:
        self.timing = timing
        self.description = str(timing)

    @property
    def summary(self) -> str:
        return self.timing.expression if self.timing.since else "Paused"

    def serialize(self) -> dict[str, Any]:
        return self.timing.model_dump(mode="json")

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        return cls(Timing.model_validate(data))

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return DataInterval.exact(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        last = plain(last_automated_data_interval.end) if last_automated_data_interval else None
        # Only a backfill catches up.
        if restriction.catchup and restriction.earliest:
            first = last + INSTANT if last else plain(restriction.earliest)
            found = next(self.timing.between(first, restriction.latest), None)
        else:
            found = self.timing.due(last, datetime.now(UTC))
        return DagRunInfo.exact(pendulum.instance(found)) if found else None


def plain(moment: datetime) -> datetime:
    """Pendulum's own arithmetic rounds, and its types do not pass through pydantic or MongoDB unchanged."""
    return datetime.fromisoformat(moment.isoformat()).astimezone(UTC)
