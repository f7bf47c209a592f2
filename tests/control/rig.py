"""The run lifecycle in one process: real MongoDB, a feed that tests steer, and threads in Airflow's place."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

import pytest

from feedmill.connectors.connections import SOURCE_PREFIX, Connection
from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import BATCHES, JOBS, NewBatch, NewJob
from feedmill.control.operations import event_relay
from feedmill.control.operations.migrate import index
from feedmill.control.operations.reconciler import reconcile
from feedmill.control.orchestrator import BackfillProgress
from feedmill.control.paging import Paging, Period
from feedmill.control.runs.commands import start
from feedmill.control.runs.state.record import HISTORY, get_run
from feedmill.control.storage import now
from feedmill.control.worker import tasks
from feedmill.domains import feeds
from feedmill.engine.feed import Feed, Params, Report, Work, cut
from feedmill.engine.result import RunResult
from feedmill.stores.mongo.connection import database


class Counting(Params):
    # The records of each stage.
    stages: tuple[int, ...] = (300,)
    round_trip: int = 100
    lanes: int = 1
    tolerated: int = 0
    hold: bool = False
    dry_run: bool = False


@dataclass
class Script:
    """What the feed was asked to do, and hooks that tests set to slow or break it."""

    planned: list = field(default_factory=list)
    applied: list = field(default_factory=list)
    reports: int = 0
    on_plan: object = lambda: None
    on_apply: object = lambda part, failed: None
    on_report: object = lambda: None


@dataclass(frozen=True, kw_only=True)
class CountingFeed(Feed):
    script: Script
    direction = "import"
    why_no_undo = None

    def _work(self, how, run):
        self.script.planned.append(how)
        self.script.on_plan()
        asked = run.params
        steps = (
            cut(at, f"s{at}", size, asked.chunk_size, asked.round_trip)
            for at, size in enumerate(asked.stages)
        )
        holds = [{"reason": "deletes", "message": "Too many", "examples": ["row data"]}] if asked.hold else []
        return Work([] if asked.dry_run else list(chain(*steps)), asked.lanes, asked.tolerated, holds)

    def plan(self, run):
        return self._work("plan", run)

    def confirm(self, run, shown):
        return self._work(("confirm", shown.id), run)

    def undo(self, run, done, slices):
        return self._work(("undo", done.id, [part.state for part in slices]), run)

    def apply(self, run, part, failed):
        self.script.on_apply(part, failed)
        self.script.applied.append((part.stage, part.start, part.stop))
        return {"written": part.stop - part.start}

    def report(self, run, slices):
        self.script.reports += 1
        self.script.on_report()
        failed = sum(part.stop - part.start for part in slices if part.state == "failed")
        written = sum(part.counts.get("written", 0) for part in slices)
        total = sum(run.params.stages)
        return Report(
            RunResult(total_records=total, failed_records=failed, skipped_records=total - written - failed)
        )


class Connections(dict):
    """Airflow's connections, by id."""

    def listed(self, prefix):
        return [one for one in self.values() if one.id.startswith(prefix) or SOURCE_PREFIX not in one.id]

    def add(self, connection):
        return self.setdefault(connection.id, connection) is connection

    def replace(self, connection):
        return bool(self.pop(connection.id, None)) and self.add(connection)

    def remove(self, connection_id):
        self.pop(connection_id, None)


class Threads:
    """An orchestrator whose DAG runs wait until a test lets them go."""

    def __init__(self):
        self.states, self.queue, self.failures, self.forgotten, self.lanes = {}, [], {}, [], []
        self.paused_dags, self.backfilling, self.asset_events = set(), {}, []
        self.connections = Connections()

    def trigger(self, dag_id, dag_run_id, conf):
        if dag_run_id not in self.states:
            self.states[dag_run_id] = "alive"
            self.queue.append((conf["runRequestId"], dag_run_id))

    def state(self, dag_id, dag_run_id):
        return self.states.get(dag_run_id, "missing")

    def cancel(self, dag_id, dag_run_id):
        self.states[dag_run_id] = "lost"

    def forget(self, dag_run_ids, before):
        self.forgotten += dag_run_ids

    def backfill(self, dag_id, timing, first, last, user):
        total = len(list(timing.between(first, last)))
        self.backfilling[dag_id] = BackfillProgress(backfill_id=1, total=total, ended=0)
        return 1

    def backfills(self, dag_ids):
        return {dag_id: self.backfilling[dag_id] for dag_id in self.backfilling.keys() & dag_ids}

    def cancel_backfill(self, dag_id):
        self.backfilling.pop(dag_id, None)

    def update_assets(self, uris, extra):
        self.asset_events += [(uri, extra["runRequestId"]) for uri in uris]

    def paused(self, dag_ids):
        return self.paused_dags.intersection(dag_ids)

    def unpause(self, dag_id):
        self.paused_dags.discard(dag_id)

    def drain(self):
        while self.queue:
            ids = self.queue.pop(0)
            self.lanes.append(lanes := tasks.plan(*ids))
            with ThreadPoolExecutor(20) as pool:
                list(pool.map(lambda lane, ids=ids: tasks.apply(*ids, lane), range(lanes)))
            self.failures[ids[1]] = tasks.finalize(*ids)
            self.states[ids[1]] = "lost"


class Killed(BaseException):
    """Like SIGKILL, it gives a task no chance to tidy up."""


class Rig:
    def __init__(self, tenant, script):
        self.actor, self.script, self.airflow = Actor("ann", tenant), script, Threads()
        self.connections = self.airflow.connections

    def grant(self, name, kind, extra, **fields):
        """Set up a connection, as an operator does."""
        self.connections[name] = Connection(
            name, kind, extra={"instances": [self.actor.tenant]} | extra, **fields
        )

    def job(self, batch=None, **job):
        BATCHES.create(self.actor, (), NewBatch(batchId="counting", name="Counting", **(batch or {})))
        return JOBS.create(self.actor, ("counting",), NewJob(jobId="counting", name="Counting", **job))

    def execute(self, key=None, **parameters):
        return start.execute(self.airflow, self.actor, "counting", "counting", parameters, key)

    def run(self, **parameters):
        return self.finish(self.execute(**parameters))

    def finish(self, state):
        self.airflow.drain()
        return self.read(state)

    def background(self):
        thread = threading.Thread(target=self.airflow.drain)
        thread.start()
        return thread

    def read(self, state):
        return get_run(self.actor.tenant, state.run_request_id)

    def wake(self, state, **values):
        """Let the reconciler look at a run as if its time had come."""
        due = {"wakeAt": now(-1)} | ({"nextRetryAt": now(-1)} if self.read(state).next_retry_at else {})
        HISTORY().update_one({"runRequestId": state.run_request_id}, {"$set": due | values})
        reconcile(self.airflow)
        return self.read(state)

    def events(self, state=None):
        """Oldest first."""
        about = {"runRequestId": state.run_request_id} if state else {}
        return event_relay.list_events(self.actor.tenant, None, about, Period(), Paging(1, 1000)).items[::-1]

    def story(self, state):
        return [event.type.rpartition(".")[2] for event in self.events(state)]


_indexed = set()


@pytest.fixture
def rig(stores, tenant, monkeypatch):
    script = Script()
    names = dict.fromkeys(("batch_id", "name", "title", "doc", "service_type"), "counting")
    monkeypatch.setitem(
        feeds(), "COUNTING", CountingFeed(job_type="COUNTING", params=Counting, script=script, **names)
    )
    monkeypatch.setattr("feedmill.control.worker.lanes.SECOND_TRY_SECONDS", 0)
    if database().name not in _indexed:
        index()
        _indexed.add(database().name)
    made = Rig(tenant, script)
    made.grant("hook", "http", {"secret": "whsec_c2VjcmV0"})
    monkeypatch.setattr("feedmill.connectors.connections.lookup", lambda: made.connections.get)
    yield made
    # Or the next test's reconciler would take them up.
    HISTORY(journal=False).delete_many({"instanceId": tenant})
