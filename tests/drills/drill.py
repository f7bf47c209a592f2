"""One drill: start runs of two tenants, let a fault hit them, and hold each to the promises."""

import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from random import Random

from feedmill.control.runs.state.record import HISTORY
from tests.drills.faults import TooLate
from tests.drills.ordinary import ORDINARY
from tests.drills.workloads import DrilledMerchant
from tests.merchant import ENDED

PROMISED_SECONDS = 120
# The default policy but for its delay, and one under which the first outage fails a run.
POLICIES = ({"retryDelay": 2}, {"maxRetries": 0})
# When a fault comes: once the history record of the drill's first run matches, or that run has ended.
MOMENTS = {
    "accepted": {},
    "planning": {"status": "RUNNING"},
    "partitions": {"partitionFolder": {"$ne": None}},
    "planned": {"totalChunks": {"$gt": 0}},
    "writing": {"processedChunks": {"$gt": 0}},
    "ended": {"status": {"$in": ENDED}},
    "either ended": {"status": {"$in": ENDED}},
}


@dataclass(frozen=True)
class Drill:
    number: int
    # A method of the site's faults, or one of ORDINARY.
    fault: str
    # The classes of its workloads.
    kinds: tuple = ()
    moment: str = "planned"


@dataclass(frozen=True)
class Undisturbed:
    workload: object
    outcome: object
    counts: list


@dataclass
class Finding:
    fault: str
    # The kinds of workload that were unfinished when the fault came.
    hit: list[str] = field(default_factory=list)
    # Each run's kind of workload, and how it ended without help.
    runs: list[tuple[str, str]] = field(default_factory=list)
    # From the end of the fault to the end of the last run.
    recovery: float = 0
    refusals: list[float] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)


def described(error):
    frames = traceback.extract_tb(error.__traceback__)
    place = [frame for frame in frames if Path(frame.filename).parent == Path(__file__).parent][-1]
    return f"{error!r:.1500} in {place.name}, line {place.lineno}"


def _ended(merchant, path, limit):
    while (run := merchant.read(path))["status"] not in ENDED:
        assert time.time() < limit, f"It is still {run['status']}: {run['runRequestId']}"
        time.sleep(0.25)
    return run


def _wait_for(moment, workloads):
    run_ids = [workload.path.rpartition("/")[2] for workload in workloads]
    watched = run_ids if moment == "either ended" else run_ids[:1]
    reached = {"runRequestId": {"$in": watched}, "$or": [MOMENTS[moment], MOMENTS["ended"]]}
    limit = time.monotonic() + PROMISED_SECONDS
    while not HISTORY().find_one(reached, ["_id"]):
        assert time.monotonic() < limit, f"{workloads[0]} is stuck, before any fault"
        time.sleep(0.02)


def check_events(merchant, run, failures=0):
    """Each step of the run's story is told exactly once."""
    found = merchant.read(f"/events?runRequestId={run['runRequestId']}&pageSize=1000")
    told = Counter(event["type"].rpartition(".")[2] for event in found["items"])
    retries = run["attemptNumber"] - 1
    wanted = {
        "initiated": 1,
        "started": 1,
        "completed": int(run["status"] == "COMPLETED"),
        "failed": failures,
    }
    wanted |= {
        "retry_requested": retries,
        "retry_started": retries,
        "undo_requested": int(bool(run["undoOf"])),
    }
    assert {name: told[name] for name in wanted} == wanted, f"Its events are {dict(told)}, and not {wanted}"


class Drills:
    def __init__(self, stack, make_faults, seed):
        self.stack, self.make_faults, self.seed = stack, make_faults, seed
        self._undisturbed = {}
        # By kind, the workloads that have passed. Each may serve another that follows it, to save a set-up.
        self._passed = defaultdict(list)
        self._to_audit = []

    def _new(self, kind):
        if not kind.follows:
            return kind(DrilledMerchant(self.stack))
        if kind.only_reads:
            return kind(self.undisturbed(kind.follows).workload)
        with suppress(IndexError):
            return kind(self._passed[kind.follows].pop())
        (done := self._new(kind.follows)).start(retryPolicy=POLICIES[0])
        done.merchant.complete(done.path)
        return kind(done)

    def undisturbed(self, kind):
        if kind not in self._undisturbed:
            with closing(self._new(kind)) as workload:
                workload.start(retryPolicy=POLICIES[0])
                runs = [workload.merchant.complete(path) for path in workload.paths()]
                assert all(run["result"]["successRecords"] for run in runs), runs
                counts = [workload.counts(run) for run in runs]
                self._undisturbed[kind] = Undisturbed(workload, workload.outcome(runs[-1]), counts)
            if kind.follows:
                self._passed[kind].append(workload)
        return self._undisturbed[kind]

    def run(self, drill):
        """A drill that comes too late to hit a run is tried again, at an earlier moment."""
        chance = Random(f"{self.seed}/{drill.number}")
        try:
            for moment in (drill.moment, "planning", "accepted", "accepted"):
                with suppress(TooLate):
                    if drill.fault not in ORDINARY:
                        return self._hit(drill, moment, chance)
                    ORDINARY[drill.fault](DrilledMerchant(self.stack), chance)
                    return Finding(drill.fault)
            return Finding(drill.fault, broken=["Four times it found no run in flight"])
        except Exception as error:
            return Finding(drill.fault, broken=[described(error)])

    def audit(self):
        broken = []
        for workload in self._to_audit:
            try:
                workload.audit()
            except Exception as error:
                broken.append(f"{workload} of {workload.tenant}: {described(error)}")
        return broken

    def _hit(self, drill, moment, chance):
        for kind in drill.kinds:
            self.undisturbed(kind)
        with ThreadPoolExecutor() as pool, ExitStack() as cleanup:
            workloads = [cleanup.enter_context(closing(each)) for each in pool.map(self._new, drill.kinds)]
            policies = [chance.choice(POLICIES) for _ in workloads]
            list(pool.map(lambda each, policy: each.start(retryPolicy=policy), workloads, policies))
            _wait_for(moment, workloads)
            faults = self.make_faults(chance)
            finding = Finding(drill.fault, refusals=faults.refusals, broken=faults.broken)
            finding.hit = [str(workload) for workload in workloads if workload.unfinished()]
            if not finding.hit:
                raise TooLate
            getattr(faults, drill.fault)()

            over = time.time()
            checks = [pool.submit(self._check, workload, over, finding) for workload in workloads]
            for workload, check in zip(workloads, checks, strict=True):
                if error := check.exception():
                    finding.broken.append(f"{workload} of {workload.tenant}: {described(error)}")
                else:
                    self._passed[type(workload)].append(workload)
                    self._to_audit.append(workload)
        return finding

    def _check(self, workload, over, finding):
        runs = [self._finish(workload, path, over, finding) for path in workload.paths()]
        undisturbed = self.undisturbed(type(workload))
        assert workload.outcome(runs[-1]) == undisturbed.outcome, "Its data is not that of an undisturbed run"
        counts = [workload.counts(run) for run in runs]
        assert counts == undisturbed.counts, f"Its results are {counts}, and not {undisturbed.counts}"
        if not workload.only_reads:
            workload.merchant.replica.check()

    def _finish(self, workload, path, over, finding):
        """See a run to its end. If it fails, check what it says of itself, and retry it."""
        merchant = workload.merchant
        run = _ended(merchant, path, over + PROMISED_SECONDS)
        end = datetime.fromisoformat(run["endTime"]).timestamp() if run["endTime"] else time.time()
        finding.recovery = max(finding.recovery, end - over)
        finding.runs.append((str(workload), run["status"]))
        if failed := run["status"] == "FAILED":
            assert run["errorCode"] == "SERVICE_UNAVAILABLE", run["errorMessage"]
            result, applied = run["result"] or {}, workload.applied()
            said, unsure = result.get(workload.counted, 0), result.get("unconfirmedRecords", 0)
            assert applied is None or said <= applied <= said + unsure, f"{applied} are applied: {result}"
            merchant.post(f"{path}/retry")
            run = _ended(merchant, path, time.time() + PROMISED_SECONDS)
        rightly_held = run["status"] == "AWAITING_APPROVAL" and workload.may_be_held(run)
        assert run["status"] == "COMPLETED" or rightly_held, run["errorMessage"] or run["holds"]
        check_events(merchant, run, int(failed))
        return run
