"""Runs chosen drills and loads, each on its site."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import httpx

from tests.drills import load, programme
from tests.drills.drill import Drills
from tests.drills.leaks import leaks
from tests.drills.sites import SITES

# The crowd comes last, since Airflow is still closing its DAG runs after they have ended.
LOADS = {"huge": load.huge, "flood": load.flood, "crowd": load.crowd}


def say(*lines):
    print("\n   BROKEN ".join(lines), flush=True)


def put_under_load(folder, names):
    broken = []
    with SITES["local"](folder / "local") as (stack, _):
        for name in names:
            try:
                say(LOADS[name](stack))
            except (AssertionError, httpx.HTTPError) as error:
                broken.append(f"{name}: {error!r}")
    return broken


def drill_site(folder, site, chosen, seed):
    """Gives the drills' findings, and what else is broken."""
    began, findings = time.monotonic(), []
    with SITES[site](folder / site) as (stack, make_faults):
        say(f"The {site} site is up after {time.monotonic() - began:.0f} s")
        drills = Drills(stack, make_faults, seed)
        for drill in chosen:
            if drill.fault == "full_disk" and not make_faults(None).can_fill:
                say(f"{drill.number:2} full_disk was not run: mounting a small filesystem takes root")
                continue
            began = time.monotonic()
            findings.append(found := drills.run(drill))
            line = f"{drill.number:2} {drill.fault:16} {time.monotonic() - began:3.0f} s"
            if found.runs:
                runs = ", ".join(f"{kind} {status}" for kind, status in found.runs)
                line += f", hit {len(found.hit)}, recovered in {found.recovery:4.1f} s: {runs}"
            say(line, *found.broken)
        # The search knows a stack's own home, and the cluster has none.
        leaked = [] if site == "celery" else leaks(stack)
        return findings, drills.audit() + [f"A secret or a signed link is in {place}" for place in leaked]


def drill_sites(folder, chosen, seed):
    """A process can be pointed at only one site's stores, so each site has its own."""
    by_site = {site: [each for each in chosen if programme.SITE_OF[each.fault] == site] for site in SITES}
    findings, broken, began = [], [], time.monotonic()
    with ProcessPoolExecutor(len(SITES), get_context("spawn"), max_tasks_per_child=1) as pool:
        started = {
            site: pool.submit(drill_site, folder, site, own, seed) for site, own in by_site.items() if own
        }
        for site, drilled in started.items():
            try:
                found, others = drilled.result()
            except Exception as error:
                found, others = [], [f"The {site} site failed: {error!r}"]
            findings += found
            broken += others
    minutes = (time.monotonic() - began) / 60
    say(f"\n{programme.figures(findings)}\nWith seed {seed}, it took {minutes:.1f} minutes.")
    return broken + [f"{found.fault}: {each}" for found in findings for each in found.broken]
