"""Which drills there are, and the table of their figures."""

import statistics
from collections import Counter
from dataclasses import dataclass
from random import Random

from tests.drills import workloads
from tests.drills.drill import Drill
from tests.drills.ordinary import ORDINARY
from tests.drills.publishing import Chain, Publication


@dataclass(frozen=True)
class Row:
    site: str
    title: str
    # How many drills it has of each fault.
    faults: dict[str, int]


def _ordinary(site, title, *prefixes):
    return Row(site, title, {name: 1 for name in ORDINARY if name.startswith(prefixes)})


ROWS = [
    Row("local", "lanes killed", {"lane": 5}),
    Row("local", "scheduler killed", {"scheduler": 2}),
    Row("local", "API server killed", {"api_server": 2}),
    Row("local", "MongoDB killed", {"mongodb": 3}),
    Row("local", "MySQL killed", {"mysql": 3}),
    Row("local", "everything killed", {"everything": 2}),
    Row("local", "disk full", {"full_disk": 4}),
    Row("local", "MongoDB frozen", {"mongodb_frozen": 1}),
    Row("local", "MySQL frozen", {"mysql_frozen": 1}),
    Row("network", "network to MongoDB silent", {"mongodb_cut": 2, "mongodb_long_cut": 1}),
    Row("network", "network to MongoDB reset", {"mongodb_reset": 3}),
    Row("network", "network to MySQL silent", {"mysql_cut": 2, "mysql_long_cut": 1}),
    Row("network", "network to MySQL reset", {"mysql_reset": 3}),
    Row("network", "network to S3 silent", {"s3_cut": 3}),
    Row("network", "network to S3 reset", {"s3_reset": 4}),
    Row("celery", "Celery worker killed", {"celery_worker": 3}),
    Row("celery", "Celery broker killed", {"celery_broker": 3}),
    _ordinary("local", "late files and approvals", "late_file", "late_stock", "late_approval"),
    _ordinary("network", "retries after newer runs", "late_retr"),
    _ordinary("network", "publishing beside imports", "publishing"),
    _ordinary("network", "another application writing", "other_application"),
]
SITE_OF = {fault: row.site for row in ROWS for fault in row.faults}
KINDS = (
    workloads.CatalogImport,
    workloads.PartitionedImport,
    workloads.CatalogTurns,
    workloads.CatalogEdit,
    workloads.CatalogRollback,
    workloads.CatalogExport,
    workloads.Erasure,
    Publication,
    Chain,
    workloads.StockImport,
    workloads.StockTurns,
    workloads.StockUndo,
    workloads.StockRollback,
    workloads.StockExport,
)
# The moments from which a fault's is drawn. An export is all but over once it has a plan.
WRITING = ("accepted", "planning", "planned", "planned", "writing", "writing", "writing", "either ended")
READING = ("accepted", "planning", "planning", "planned")
OWN_MOMENTS = {workloads.PartitionedImport: ("partitions",), Chain: ("ended",)}


def draw(seed):
    """All drills. A fault is timed by its first workload, and the kinds take that place in turn."""
    chance, led, used, drills = Random(seed), Counter(), Counter(), []
    faults = [fault for row in ROWS for fault in Counter(row.faults).elements()]
    chance.shuffle(faults)
    for number, fault in enumerate(faults, 1):
        if fault in ORDINARY:
            drills.append(Drill(number, fault))
            continue
        kinds = chance.sample(KINDS, len(KINDS))
        # A fault of one store is aimed at runs that use it.
        aimed_at = [kind for kind in kinds if fault.startswith(kind.store)] or kinds
        first = min(aimed_at, key=led.__getitem__)
        chosen = first, min((kind for kind in aimed_at if kind is not first), key=used.__getitem__)
        led[first] += 1
        used.update(chosen)
        moment = chance.choice(OWN_MOMENTS.get(first, READING if first.only_reads else WRITING))
        drills.append(Drill(number, fault, chosen, moment))
    return drills


def is_named(drill, names):
    """By its number, its fault or the start of that, its site, or its first workload."""
    own = {
        "faults",
        str(drill.number),
        SITE_OF[drill.fault],
        drill.kinds[0].__name__ if drill.kinds else "ordinary",
    }
    return any(name in own or f"{drill.fault}_".startswith(f"{name}_") for name in names)


def figures(findings):
    """As docs/reliability.md shows them."""
    header = ["drill", "drills", "workloads hit", "runs failed, then retried", "median recovery", "longest"]
    table = [[*header, "slowest 503", "broken"], ["---"] * 8]
    for row in ROWS:
        if found := [each for each in findings if each.fault in row.faults]:
            cells = [""] * 5
            if times := [each.recovery for each in found if each.runs]:
                refusals = [seconds for each in found for seconds in each.refusals]
                cells = [
                    sum(len(each.hit) for each in found),
                    sum(status == "FAILED" for each in found for _, status in each.runs),
                    f"{statistics.median(times):.1f} s",
                    f"{max(times):.1f} s",
                    f"{max(refusals):.1f} s" if refusals else "",
                ]
            table.append([row.title, len(found), *cells, sum(bool(each.broken) for each in found)])
    hit = Counter(kind for each in findings for kind in each.hit)
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in table) + (
        f"\n\n{sum(not each.broken for each in findings)} of {len(findings)} drills kept every promise. "
        f"Those with a fault checked {sum(len(each.runs) for each in findings)} runs.\nHit in flight: "
        + ", ".join(f"{kind.__name__} {hit[kind.__name__]}" for kind in KINDS)
        + "."
    )
