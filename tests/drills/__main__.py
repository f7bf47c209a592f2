"""Fault drills and the load test, on a stack of their own. See docs/reliability.md."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random

import httpx

from feedmill.settings import settings
from tests.drills import load
from tests.drills.drill import Drills
from tests.drills.faults import Faults, small_disk
from tests.drills.leaks import leaks
from tests.stack import Stack

FAULTS = {
    "lane": 14,
    "scheduler": 6,
    "api_server": 5,
    "mongodb": 5,
    "mysql": 7,
    "everything": 3,
    "full_disk": 5,
    "slow_mongodb": 3,
    "slow_mysql": 2,
}
# The crowd comes last, since Airflow is still closing its DAG runs after they have ended.
LOADS = {"huge": load.huge, "flood": load.flood, "crowd": load.crowd}


def own_stack(cleanup):
    if running := os.environ.get("FEEDMILL_TEST_HOME"):
        return Stack(Path(running))
    home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="feedmill-drills-")))
    cleanup.enter_context(small_disk(home / "files"))
    return cleanup.enter_context(Stack(home).up())


def put_under_load(stack, only):
    broken = []
    for name, test in LOADS.items():
        if not only or name in only:
            try:
                print(test(stack))
            except (AssertionError, httpx.HTTPError) as error:
                broken.append(error)
                print(f"BROKEN {name}: {error!r}")
    return broken


def drill(stack, seed, only):
    faults = list(Counter(FAULTS).elements())
    Random(seed).shuffle(faults)
    drills, findings = Drills(stack, seed), []
    for number, fault in enumerate(faults, 1):
        if only and not only & {fault, str(number), "faults"}:
            continue
        if fault == "full_disk" and not Faults(stack, None).can_fill:
            print(f"{number:2} {fault} was not run: mounting a small filesystem takes root")
            continue
        began = time.monotonic()
        findings.append(found := drills.run(number, fault))
        print(
            f"{number:2} {fault:12} {time.monotonic() - began:3.0f} s, hit {found.hit}, "
            f"recovered in {found.recovery:4.1f} s: {found.runs}",
            *found.broken,
            sep="\n   BROKEN ",
        )
    if findings:
        summarise(findings)
    return [each for found in findings for each in found.broken]


def summarise(findings):
    print("\n| fault | drills | runs hit | failed, then retried | median | longest | slowest 503 | broken |")
    for fault in FAULTS:
        if found := [each for each in findings if each.fault == fault]:
            times = [each.recovery for each in found]
            refusal = max((seconds for each in found for seconds in each.refusals), default=0)
            cells = (
                fault,
                len(found),
                sum(each.hit for each in found),
                sum(status == "FAILED" for each in found for status in each.runs.values()),
                *(
                    f"{seconds:.1f} s" if seconds else ""
                    for seconds in (statistics.median(times), max(times), refusal)
                ),
                sum(len(each.broken) for each in found),
            )
            print("|", " | ".join(map(str, cells)), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"drills by number, or: faults, {', '.join(FAULTS | LOADS)}")
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with ExitStack() as cleanup:
        stack = own_stack(cleanup)
        os.environ.update(stack.settings)
        settings.cache_clear()
        broken = put_under_load(stack, asked.only) + drill(stack, asked.seed, set(asked.only))
        leaked = leaks(stack)
        print(f"Secrets and signed links in logs, events and Airflow's tables: {leaked or 'none'}")
    return bool(broken or leaked)


if __name__ == "__main__":
    sys.exit(main())
