"""Figures for Prometheus. They are read from the history, so every API server gives the same."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pymongo
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from feedmill.control.runs.state.record import ENDED, HISTORY
from feedmill.control.storage import now, retention
from feedmill.stores.mongo.connection import Document, mongo_errors

WINDOW_SECONDS = 86400
LABELS = ("instance_id", "job_type", "status")
OUTCOMES = ("success", "failed", "skipped")
SUMS = {
    "_id": ["$instanceId", "$jobConfig.jobType", "$status"],
    "runs": {"$sum": 1},
    "first": {"$min": "$startTime"},
    "last": {"$max": "$endTime"},
    "seconds": {"$sum": "$duration"},
} | {outcome: {"$sum": f"$result.{outcome}Records"} for outcome in OUTCOMES}


def _gauge(name: str, meaning: str, *more: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"feedmill_{name}", meaning, labels=[*LABELS, *more])


@dataclass(frozen=True)
class Gauges(Collector):
    # None is every tenant.
    tenants: Collection[str] | None

    def collect(self) -> Iterator[Metric]:
        unfinished = _gauge("unfinished_runs", "Runs that have not ended.")
        oldest = _gauge("oldest_unfinished_run_seconds", "The age of the oldest of them.")
        ended = _gauge("recent_runs", "Runs that ended in the last 24 hours.")
        seconds = _gauge("recent_run_seconds", "The sum of their durations.")
        rows = _gauge("recent_rows", "Their rows.", "outcome")
        last = _gauge("last_run_timestamp_seconds", "When the latest of them ended.")
        for group in self._groups():
            labels = [label or "" for label in group["_id"]]
            if labels[-1] in ENDED:
                ended.add_metric(labels, group["runs"])
                seconds.add_metric(labels, group["seconds"])
                last.add_metric(labels, group["last"].timestamp())
                for outcome in OUTCOMES:
                    rows.add_metric([*labels, outcome], group[outcome])
            else:
                unfinished.add_metric(labels, group["runs"])
                oldest.add_metric(labels, (now() - group["first"]).total_seconds())
        yield from (unfinished, oldest, ended, seconds, rows, last)

    def _groups(self) -> list[Document]:
        since = now(-WINDOW_SECONDS)
        # `ttl` is set when a run ends. It has an index, which `endTime` does not.
        recent = {"ttl": {"$gte": since + retention()}, "endTime": {"$gte": since}}
        where: Document = {"$or": [{"ttl": None}, recent]}
        if self.tenants is not None:
            where["instanceId"] = {"$in": list(self.tenants)}
        with mongo_errors(), pymongo.timeout(5):
            return list(HISTORY().aggregate([{"$match": where}, {"$group": SUMS}]))
