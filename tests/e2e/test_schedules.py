"""Schedules on the real scheduler."""

import socket
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.site import ok

JOB = "/batches/pim-catalog-export/jobs/pim-catalog-export"
DAYS = ["2025-03-01", "2025-03-02", "2025-03-03"]


def until(look):
    deadline = time.monotonic() + 240
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


class Scheduled:
    def __init__(self, stack, tenant):
        self.api, self.airflow, self.path = stack.client(tenant), stack.login(), f"{JOB}/schedules/s"

    def create(self, expression, **more):
        body = {"scheduleId": "s", "repeatInterval": expression, "parameters": {"note": "{date}"}} | more
        self.dag_id = ok(self.api.post(f"{JOB}/schedules", json=body), 201)["dagId"]

    def dag(self):
        return self.airflow.get(f"/api/v2/dags/{self.dag_id}").json()

    def ended(self, count):
        """The states of the DAG runs, once so many have ended, and the job's runs, oldest first."""

        def states():
            found = self.airflow.get(f"/api/v2/dags/{self.dag_id}/dagRuns").json().get("dag_runs", [])
            done = [one["state"] for one in found if one["state"] in ("success", "failed")]
            return len(done) == len(found) == count and done

        return until(states), ok(self.api.get(f"{JOB}/history"))["items"][::-1]


@pytest.fixture
def scheduled(stack, tenant):
    yield (made := Scheduled(stack, tenant))
    made.api.delete(made.path)


def test_a_schedule_fires_pauses_resumes_and_leaves_airflow(scheduled):
    scheduled.create("rate(1 hour)", startDate=(datetime.now(UTC) + timedelta(seconds=5)).isoformat())
    states, [run] = scheduled.ended(1)
    assert (states, run["status"], run["scheduleId"]) == (["success"], "COMPLETED", "s")
    assert ok(scheduled.api.get(scheduled.path))["lastRunTime"] == run["startTime"]
    for state, summary in (("PAUSED", "Paused"), ("ACTIVE", "rate(1 hour)")):
        ok(scheduled.api.post("/schedules/s/state", json={"state": state}))
        until(lambda summary=summary: scheduled.dag()["timetable_summary"] == summary)
        assert (scheduled.dag()["next_dagrun_run_after"] is None) == (state == "PAUSED")
    ok(scheduled.api.delete(scheduled.path))
    until(lambda: scheduled.dag()["is_stale"])


def test_backfills_run_day_after_day_from_airflow_and_again_from_the_api(scheduled):
    scheduled.create("cron(0 2 * * ? *)", state="PAUSED")
    until(lambda: scheduled.dag().get("dag_id"))
    # Airflow's own form starts all three at once.
    period = {"from_date": f"{DAYS[0]}T00:00:00Z", "to_date": f"{DAYS[-1]}T23:59:00Z"}
    ok(scheduled.airflow.post("/api/v2/backfills", json={"dag_id": scheduled.dag_id} | period))
    scheduled.ended(3)
    again = {"from": DAYS[2], "to": DAYS[2]}
    ok(scheduled.api.post(f"{scheduled.path}/backfills", json=again), 202)
    assert scheduled.api.post(f"{scheduled.path}/backfills", json=again).status_code == 409
    states, runs = scheduled.ended(3)
    assert states == ["success"] * 3
    assert [(run["jobConfig"]["note"], run["status"]) for run in runs] == [
        (day, "COMPLETED") for day in (*DAYS, DAYS[2])
    ]


ELSEWHERE = """
import runpy
from feedmill_airflow.bundle import ScheduleBundle

bundle = ScheduleBundle(name="feedmill-schedules")
bundle.initialize()
for file in bundle.path.glob("*.py"):
    print(*runpy.run_path(str(file)))
bundle.refresh()
"""


def test_without_mongodb_a_worker_with_its_own_disk_finds_its_dag_and_no_dag_is_lost(
    scheduled, stack, tmp_path
):
    scheduled.create("rate(1 day)")
    until(lambda: scheduled.dag().get("dag_id"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = stack.settings | {
            "MONGODB_URI": f"mongodb://127.0.0.1:{deaf.getsockname()[1]}/",
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(tmp_path),
            "_AIRFLOW_PARSING_CONTEXT_DAG_ID": scheduled.dag_id,
        }
        done = subprocess.run([sys.executable, "-c", ELSEWHERE], env=env, capture_output=True, text=True)
    assert scheduled.dag_id in done.stdout.split()
    assert "MongoDB is not available" in done.stderr
    assert not scheduled.dag()["is_stale"]
