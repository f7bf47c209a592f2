"""A large run's lanes first plan its partitions. The one that finds them all planned joins them."""

import time
from collections.abc import Callable
from functools import cache

from feedmill.control.runs.state import lease, slices, transitions
from feedmill.control.runs.state.ending import ending_for
from feedmill.control.runs.state.record import HISTORY, RunState, find
from feedmill.control.runs.state.slices import SLICES, StoredSlice, partition_queue
from feedmill.engine.feed import Partitions, Slice, Work
from feedmill.stores.mongo.connection import Document

WAIT_SECONDS = 0.2


def queue_partitions(state: RunState, partitions: Partitions, lanes: int) -> RunState | None:
    """Lanes claim partitions as they claim slices, so that another takes over from one that dies."""
    each = [Slice(0, "partition", number, number + 1) for number in range(partitions.count)]
    slices.save_plan(partition_queue(state.run_request_id), each)
    return transitions.mark_partitioned(state, partitions.folder, min(lanes, partitions.count))


def plan_partitions(
    first: RunState,
    owner: str,
    work_of: Callable[[RunState], Work | None],
    save: Callable[[RunState, Work], Document],
) -> RunState | None:
    """Returns the run once it is planned or halted, and None if it has moved on."""

    @cache
    def partitions() -> Partitions:
        work = work_of(first)
        assert work and work.partitions
        return work.partitions

    def going(state: RunState | None) -> bool:
        return bool(state and state.partition_folder and not state.ending)

    queue = partition_queue(first.run_request_id)
    while True:
        ahead = slices.ahead(queue)
        mine = next((one for one in ahead if one.holder in (None, owner) and slices.claim(one, owner)), None)
        # Read the run after the queue, which a later DAG run may have filled anew.
        state = find(first.this_launch())
        if not state or not going(state):
            if mine:
                slices.put_back(mine, mine.parts, owner)
            return state
        try:
            if mine:
                _plan_one(mine, owner, partitions)
            elif not ahead and (leased := transitions.take_lease(state, owner)):
                where = {"runRequestId": state.run_request_id}
                with lease.kept(HISTORY, where, owner):
                    if going(leased):
                        transitions.mark_planned(leased, save(leased, partitions().join()))
                lease.release(HISTORY, where, owner)
            else:
                time.sleep(WAIT_SECONDS)
        except Exception as error:
            transitions.halt(state, ending_for(error))


def _plan_one(claimed: StoredSlice, owner: str, partitions: Callable[[], Partitions]) -> None:
    (part,) = claimed.parts
    with lease.kept(SLICES, {"_id": claimed.id}, owner):
        partitions().plan(part.start)
        slices.put_back(claimed, [Slice(0, part.step, part.start, part.stop, "done")], owner)
