"""What the tasks of a feed's DAG do. Each may run twice, and does nothing for a run that has moved on."""

import time
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import JOBS
from feedmill.control.runs.commands.start import dag_id, draft, run_id_of, start
from feedmill.control.runs.state import journal, lease, slices, tenant_quota, transitions, turns
from feedmill.control.runs.state.cleanup_list import list_for_cleanup
from feedmill.control.runs.state.ending import conclude, ending_for, settle
from feedmill.control.runs.state.record import ACTIVE, HISTORY, Ending, RunState, find, get_run
from feedmill.control.storage import Id, Record, checked, now
from feedmill.control.transfers import remote, uploads
from feedmill.control.worker import fetching
from feedmill.control.worker.lanes import Lane
from feedmill.control.worker.outside_jobs import follow
from feedmill.control.worker.partitions import plan_partitions, queue_partitions
from feedmill.control.worker.store_history import StoreHistory
from feedmill.engine.feed import Feed, Work
from feedmill.engine.result import RunResult
from feedmill.model.errors import BadInput
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document

# A run that kills its worker every time must end too.
MAX_RECOVERIES = 5
# A run that the reconciler has not looked at for this much longer has been through an outage.
OUTAGE_SECONDS = 20


def _current(run_id: str, dag_run_id: str) -> RunState | None:
    return find({"runRequestId": run_id, "dagRunId": dag_run_id, "status": {"$in": ACTIVE}})


class _TriggerForm(Record):
    instance_id: Id
    batch_id: Id | None = None
    job_id: Id | None = None


def adopt(feed: Feed[Any], dag_run_id: str, conf: Document, user: str | None) -> None:
    """Give a history record to a DAG run that an operator triggered in Airflow."""
    run_id = run_id_of(dag_id(feed), dag_run_id)
    if dag_run_id.startswith(run_id) or find({"runRequestId": run_id}):
        return
    if personal := [name for name in feed.personal if conf.get(name) is not None]:
        raise BadInput(f"{personal[0]}: Airflow keeps a trigger's conf. Give a userId, or use /v1")
    form = checked(_TriggerForm, conf)
    if not any(table().find_one({"instanceId": form.instance_id}) for table in (JOBS.table, uploads.UPLOADS)):
        raise BadInput(
            f"instanceId: There is no tenant '{form.instance_id}'. A new one starts in the console or /v1"
        )
    batch_id = form.batch_id or feed.batch_id
    given = {name: value for name, value in conf.items() if name not in ("batchId", "jobId", "runRequestId")}
    actor = Actor((user or "airflow").strip(), form.instance_id)
    if feed is not remote.OUTSIDE:
        given["jobType"] = feed.job_type
    state = draft(actor, batch_id, form.job_id or batch_id, given, run_id=run_id)
    if state.dag_id != dag_id(feed):
        raise BadInput(f"batchId: This batch's jobs run in the DAG {state.dag_id}")
    state.dag_run_id = dag_run_id
    start(state)


def plan(run_id: str, dag_run_id: str) -> int:
    """Plan the run, unless that is done. Returns how many lanes to start."""
    owner = f"{dag_run_id}/plan"
    if not (state := _begin(run_id, dag_run_id, owner)):
        return 0
    where = {"runRequestId": run_id}
    with lease.kept(HISTORY, where, owner):
        list_for_cleanup(state)
        if state.target and not state.ending:
            try:
                follow(state, state.target)
            except Exception as error:
                transitions.halt(state, ending_for(error))
            state = _current(run_id, dag_run_id)
        elif not (state.ending or state.partition_folder) and (state.processed_chunks or not state.must_wait):
            state = _plan(state) or _current(run_id, dag_run_id)
        # It may have failed, be held, or have nothing to apply. With partitions left to plan, it goes on.
        if state and (state.ending or state.must_wait or not state.total_chunks) and conclude(state):
            return 0
    lease.release(HISTORY, where, owner)
    if not state:
        return 0
    if state.partition_folder and not state.ending:
        return state.lanes
    if state.lanes and not state.ending and (left := len(slices.ahead(run_id))):
        return min(state.lanes, left)
    Lane(state, owner).work()
    return 0


def _begin(run_id: str, dag_run_id: str, owner: str) -> RunState | None:
    """Mark the run as RUNNING and take its lease, once no earlier planner can write to its folder."""
    while state := _current(run_id, dag_run_id):
        if begun := transitions.begin(state, owner):
            return begun
        time.sleep(0.5)
    return None


def _plan(state: RunState) -> RunState | None:
    """Make the run's plan, or check again one that has waited. None if the run has moved on."""
    try:
        if not (ready := _prepare(state)):
            return None
        state = ready
        work = _work(state)
    except fetching.NothingNew as why:
        result = RunResult(warnings=[str(why)], no_new_file=True).to_json()
        report = {"result": result, "moreToCome": why.more_to_come}
        transitions.end(state, None, report | lease.RELEASED, where=transitions.NOT_HALTED)
        return None
    except Exception as error:
        return transitions.halt(state, ending_for(error))
    if work and work.partitions:
        return queue_partitions(state, work.partitions, _most_lanes(state))
    return transitions.mark_planned(state, _save(state, work) if work else _reopen(state))


def _prepare(state: RunState) -> RunState | None:
    """The run with its file and its turn, and with no lane of an earlier DAG run still writing."""
    if state.replaces_file:
        files().delete(f"{state.prefix}/source")
        transitions.mark_old_file_deleted(state)
    if state.must_fetch:
        if not (fetched := fetching.fetch(state)):
            return None
        state = fetched
    if not turns.take(state):
        transitions.requeue(state)
        return None
    if state.planned:
        while any(one.holder for one in slices.every(state.run_request_id)):
            time.sleep(0.25)
        # After a crash, the run has kept its turn and has yet to enter what it wrote.
        journal.append(state, slices.parts_of(slices.every(state.run_request_id)))
    if state.store and not state.dry_run:
        journal.complete(store=state.store)
    return transitions.begin_recheck(state) if state.planned else state


def _most_lanes(state: RunState) -> int:
    return int(
        min(state.run.params.map_max_concurrency, state.feed.max_lanes, tenant_quota.spare_lanes(state))
    )


def _save(state: RunState, work: Work) -> Document:
    params = state.run.params
    # An export that is held or a dry run has no slices, and delivers nothing.
    parts = remote.with_delivery(work, state.job_config) if work.slices else []
    slices.save_plan(state.run_request_id, parts)
    lanes = min(work.lanes, _most_lanes(state), len(work.slices))
    values: Document = {"lanes": lanes, "tolerated": int(work.tolerated)}
    values["chunkSize"] = params.chunk_size
    holds = to_jsonable_python(list(work.holds))
    # An approval counts only for the holds that were shown with it. `stale` comes again for a newer file.
    approved = set(state.approved_holds) - {"stale"}
    if not state.undo_of and any(hold["reason"] not in approved for hold in holds):
        values |= {"holds": holds, "approval": None, "approvedBy": None}
    elif not state.approval and not state.undo_of:
        values["holds"] = holds
    return values | slices.tally(parts, params.chunk_size)


def _reopen(state: RunState) -> Document:
    if state.reopen:
        slices.reopen(state.run_request_id)
    # A lane that died may not have published its progress.
    return slices.tally(slices.parts_of(slices.every(state.run_request_id)), state.chunk_size)


def _work(state: RunState) -> Work | None:
    """None if the run goes on with the slices that it has."""
    feed, run = state.feed, replace(state.run, history=StoreHistory(state))
    if state.planned:
        return feed.resume(run, slices.parts_of(slices.every(run.id)))
    if state.approval_of and not state.held_in:
        dry = get_run(run.tenant, state.approval_of)
        shown = dry.run
        if dry.source:
            fetching.note(state, dry.source)
            transitions.inherit_fetched_file(state, dry.source)
        if run.file and shown.file and files().size(run.file) is None:
            files().copy(shown.file, run.file)
        if state.approval:
            return feed.confirm(run, shown)
    elif state.approval:
        return feed.confirm(run, run)
    if state.undo_of:
        done = get_run(run.tenant, state.undo_of).run
        return feed.undo(run, done, slices.parts_of(slices.every(done.id)))
    # An upload's link can be used again, so the run keeps a copy of its own.
    if run.file and files().size(run.file) is None:
        source = uploads.key_of(run.tenant, state.job_config["fileUrl"])
        uploads.check_size(str(state.file_name), uploads.size_of(source), run.max_file_size)
        files().copy(source, run.file)
    return feed.plan(run)


def apply(run_id: str, dag_run_id: str, lane: int) -> None:
    """After an outage it does nothing, so that `finalize` has the plan checked again."""
    if not (state := _current(run_id, dag_run_id)) or outage_seconds(state):
        return
    owner = f"{dag_run_id}/{lane}"
    if not state.partition_folder or (state := plan_partitions(state, owner, _work, _save)):
        Lane(state, owner).work()


def outage_seconds(state: RunState) -> float:
    """For how long the reconciler has been unable to look at an active run."""
    late = (now() - state.wake_at).total_seconds() if state.wake_at else 0
    return late if late > OUTAGE_SECONDS else 0


def finalize(run_id: str, dag_run_id: str) -> str | None:
    """End or hand on a run that its lanes left unfinished. Returns why this DAG run has failed, if it has."""
    if state := _current(run_id, dag_run_id):
        recover(state)
    if not (state := find({"runRequestId": run_id})):
        return "This DAG run has no history record"
    if state.job_config.get("fetchFrom"):
        fetching.start_next_file(state)
    completed = dag_run_id == state.dag_run_id and state.status == "COMPLETED"
    if completed or dag_run_id in (state.held_in, state.queued_in):
        return None
    if dag_run_id != state.dag_run_id:
        return f"Run {run_id} goes on in the DAG run {state.dag_run_id}"
    # The message may quote the file, so it stays in the history record.
    return f"Run {run_id} is {state.status} ({state.error_code}); its history record says why"


def recover(state: RunState) -> None:
    """Continue in a new DAG run, since the present one is lost. This does not count as a retry."""
    if settle(state) or state.ending:
        return
    if state.recoveries < MAX_RECOVERIES:
        transitions.recover(state)
        return
    message = f"The run lost its worker {MAX_RECOVERIES + 1} times; it may need more memory than a worker has"
    if halted := transitions.halt(state, Ending(code="BATCH_WORKER_LOST", message=message)):
        settle(halted)
