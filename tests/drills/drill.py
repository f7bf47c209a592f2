"""One drill: start runs of several tenants, let a fault hit them, and hold each to the promises."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

from tests.drills.faults import Faults, TooLate
from tests.drills.workloads import CatalogImport, Erasure, Export, StockImport, StockUndo, new_merchant
from tests.merchant import ENDED

PROMISED_SECONDS = 120
ON_MONGODB = ("CatalogImport", "CatalogExport", "Erasure")
ON_MYSQL = ("StockImport", "StockUndo", "StockExport")
# The default policy but for its delay, and one under which the first outage fails a run.
POLICIES = ({"retryDelay": 2}, {"maxRetries": 0})


@dataclass(frozen=True)
class Undisturbed:
    workload: object
    outcome: object
    result: dict
    seconds: float


@dataclass
class Finding:
    fault: str
    # Each run's kind, and how it ended without help.
    runs: dict[str, str] = field(default_factory=dict)
    # How many were unfinished when the fault came.
    hit: int = 0
    # From the end of the fault to the end of the last run.
    recovery: float = 0
    refusals: list[float] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)


def _counts(run):
    """A chunk that was half written counts as two once its plan is checked again."""
    result = dict(run["result"])
    result["unfinishedChunks"] = result.pop("totalChunks") - result.pop("processedChunks")
    return {name: value for name, value in result.items() if not name.endswith(("Url", "Files", "Before"))}


def _read(workload):
    return workload.merchant.api.get(workload.path).raise_for_status().json()


def _ended(workload, limit):
    while (run := _read(workload))["status"] not in ENDED:
        assert time.monotonic() < limit, f"It is still {run['status']}: {run['runRequestId']}"
        time.sleep(0.25)
    return run


def check_events(workload, run, failures=0):
    """Each step of the run's story is told exactly once."""
    found = workload.merchant.api.get(
        "/events", params={"runRequestId": run["runRequestId"], "pageSize": 1000}
    )
    told = Counter(event["type"].rpartition(".")[2] for event in found.raise_for_status().json()["items"])
    retries = run["attemptNumber"] - 1
    wanted = {"initiated": 1, "started": 1, "completed": 1, "failed": failures}
    wanted |= {
        "retry_requested": retries,
        "retry_started": retries,
        "undo_requested": int(bool(run["undoOf"])),
    }
    assert {name: told[name] for name in wanted} == wanted, f"Its events are {dict(told)}, and not {wanted}"


class Drills:
    def __init__(self, stack, seed):
        self.stack, self.seed = stack, seed
        self._undisturbed = {}
        # Stock imports that have completed, and wait to be undone.
        self._stocked = []

    def _new(self, kind):
        if kind.endswith("Export"):
            return Export(self.undisturbed(kind.replace("Export", "Import")).workload)
        if kind == "StockUndo":
            if not self._stocked:
                self._stocked.append(done := self._new("StockImport"))
                done.start(retryPolicy=POLICIES[0])
                assert done.merchant.wait(done.path)["status"] == "COMPLETED"
            return StockUndo(self._stocked.pop())
        make = {"CatalogImport": CatalogImport, "StockImport": StockImport, "Erasure": Erasure}[kind]
        return make(new_merchant(self.stack))

    def undisturbed(self, kind):
        if kind not in self._undisturbed:
            workload = self._new(kind)
            workload.start()
            run = workload.merchant.wait(workload.path)
            assert run["status"] == "COMPLETED" and run["result"]["successRecords"], run
            self._undisturbed[kind] = Undisturbed(
                workload, workload.outcome(run), _counts(run), run["duration"]
            )
        return self._undisturbed[kind]

    def run(self, number, fault, kinds=None):
        chance = Random(f"{self.seed}/{number}")
        # Two of the three runs use the store that is hit.
        most, other = (ON_MYSQL, ON_MONGODB) if "mysql" in fault else (ON_MONGODB, ON_MYSQL)
        if "mysql" not in fault and "mongodb" not in fault and chance.random() < 0.5:
            most, other = other, most
        kinds = kinds or [*chance.sample(most, 2), chance.choice(other)]
        longest = max(self.undisturbed(kind).seconds for kind in kinds)
        for within in (longest, longest / 2, longest / 4):
            with suppress(TooLate):
                return self._hit(kinds, fault, within, chance)
        return self._hit(kinds, fault, 0, chance)

    def _hit(self, kinds, fault, within, chance):
        workloads = [self._new(kind) for kind in kinds]
        for workload in workloads:
            workload.start(retryPolicy=chance.choice(POLICIES))

        # At any moment, or just after a run has said that its records are written.
        if fault in ("mongodb", "mysql", "everything") and chance.random() < 0.3:
            while all(_read(workload)["status"] not in ENDED for workload in workloads):
                time.sleep(0.05)
        else:
            time.sleep(chance.uniform(0, within))
        faults = Faults(self.stack, chance)
        finding = Finding(fault, refusals=faults.refusals, broken=faults.broken)
        finding.hit = sum(_read(workload)["status"] not in ENDED for workload in workloads)
        if not finding.hit:
            raise TooLate
        getattr(faults, fault)()

        over = time.monotonic()
        with ThreadPoolExecutor() as pool:
            checks = [pool.submit(self._check, workload, over, finding) for workload in workloads]
        for workload, check in zip(workloads, checks, strict=True):
            if error := check.exception():
                finding.broken.append(f"{workload} of {workload.tenant}: {error!r}")
            elif isinstance(workload, StockImport):
                self._stocked.append(workload)
        return finding

    def _check(self, workload, over, finding):
        run = _ended(workload, over + PROMISED_SECONDS)
        finding.recovery = max(finding.recovery, time.monotonic() - over)
        finding.runs[str(workload)] = run["status"]
        if failed := run["status"] == "FAILED":
            assert run["errorCode"] == "SERVICE_UNAVAILABLE", run["errorMessage"]
            result, applied = run["result"] or {}, workload.applied()
            said, unsure = result.get(workload.counted, 0), result.get("unconfirmedRecords", 0)
            assert applied is None or said <= applied <= said + unsure, f"{applied} are applied: {result}"
            workload.merchant.post(f"{workload.path}/retry")
            run = _ended(workload, time.monotonic() + PROMISED_SECONDS)
        assert run["status"] == "COMPLETED", run["errorMessage"]
        undisturbed = self.undisturbed(str(workload))
        assert workload.outcome(run) == undisturbed.outcome, "Its data is not that of an undisturbed run"
        assert _counts(run) == undisturbed.result, (
            f"Its result is {_counts(run)}, and not {undisturbed.result}"
        )
        check_events(workload, run, int(failed))
