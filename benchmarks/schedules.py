"""What idle schedules cost the DAG processor, and how soon a new one is live among them.

    python -m benchmarks.schedules

Airflow parses even unchanged files now and then, so one such round is provoked and spread over its interval.
It starts a stack of its own, and fails over 5% of a core or 10 seconds.
"""

import argparse
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import psutil

from feedmill.deployment import dags_folder
from feedmill.local.state import DAG_PROCESSOR, SCHEDULER, pids
from tests.conftest import CONFIGURED
from tests.stack import Stack

SCHEDULES = "/batches/pim-catalog-export/jobs/pim-catalog-export/schedules"


def cpu_seconds(pid: int) -> float:
    """With its children, running or ended."""
    process = psutil.Process(pid)
    return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))


def seconds_until(holds: Callable[[], bool], pause: float) -> float:
    began = time.monotonic()
    while not holds():
        if time.monotonic() - began > 600:
            sys.exit("Airflow did not load the schedules in ten minutes")
        time.sleep(pause)
    return time.monotonic() - began


def measure(stack: Stack, count: int, seconds: int) -> bool:
    api, airflow = stack.client("bench"), stack.login()

    def create(number: int) -> str:
        body = {"repeatInterval": f"cron({number % 60} {number % 24} * * ? 2100)"}
        return str(api.post(SCHEDULES, json=body).raise_for_status().json()["dagId"])

    def loaded() -> bool:
        listed = airflow.get("/api/v2/dags", params={"tags": "schedule", "limit": 1})
        return bool(listed.json()["total_entries"] >= count)

    def live_after(dag_id: str) -> float:
        return seconds_until(lambda: airflow.get(f"/api/v2/dags/{dag_id}").is_success, 0.25)

    for number in range(count):
        create(number)
    seconds_until(loaded, 2)
    time.sleep(15)  # For parses that are still queued.
    services = {name: pids(stack.home)[name] for name in (DAG_PROCESSOR, SCHEDULER)}
    before = {name: cpu_seconds(pid) for name, pid in services.items()}
    time.sleep(seconds)
    shares = {name: (cpu_seconds(pid) - before[name]) / seconds for name, pid in services.items()}
    for name, share in shares.items():
        print(f"{name}: {share:.1%} of a core over {seconds} s, with {count:,} schedules", flush=True)
    bundles = Path(stack.settings["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH"])
    spent = cpu_seconds(services[DAG_PROCESSOR])
    for file in (*bundles.rglob("*.py"), *dags_folder().glob("*.py")):
        file.touch()
    time.sleep(seconds)
    parsing = cpu_seconds(services[DAG_PROCESSOR]) - spent - shares[DAG_PROCESSOR] * seconds
    interval = int(stack.settings["AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL"])
    total = shares[DAG_PROCESSOR] + parsing / interval
    print(f"{DAG_PROCESSOR}: {total:.1%} with {parsing:.1f} CPU seconds of parsing in every {interval} s")
    waits = [live_after(create(number)) for number in range(5)]
    print("A new schedule was live after " + ", ".join(f"{wait:.1f} s" for wait in waits))
    return total < 0.05 and max(waits) < 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=45)
    asked = parser.parse_args()
    env = {name: url for name, url in CONFIGURED.items() if url} | {"STAGE": f"bench{uuid.uuid4().hex[:8]}"}
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder), env).up() as stack:
        passed = measure(stack, asked.count, asked.seconds)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
