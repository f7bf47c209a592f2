"""A lane claims slices, lowest stage first, until none is left. Any one lane can finish a run."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from feedmill.control.runs.state import journal, lease, slices, transitions
from feedmill.control.runs.state.ending import OUTAGES, ending_for, over_threshold, settle
from feedmill.control.runs.state.record import Ending, RunState, find
from feedmill.control.runs.state.slices import OPEN, SLICES, StoredSlice
from feedmill.control.transfers import remote
from feedmill.engine.feed import Slice
from feedmill.model.errors import FeedmillError, Refused

SECOND_TRY_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 0.5


@dataclass
class Lane:
    """One Airflow task that applies a run's slices, in parallel with the run's other lanes."""

    state: RunState
    owner: str
    _failed: list[Slice] = field(default_factory=list)
    # The stage and the count of failed chunks at which `_failed` was read.
    _failed_as_of: tuple[int, int] | None = None
    # Chunks that this lane has ended and not yet added to the run's progress.
    _ended: list[Slice] = field(default_factory=list)

    def work(self) -> None:
        wait = 0.02
        while (
            not self.state.ending
            and not self.state.must_wait
            and (ahead := slices.ahead(self.state.run_request_id))
        ):
            ready = [one for one in ahead if one.stage == ahead[0].stage]
            free = (one for one in ready if one.holder in (None, self.owner))
            mine = next((one for one in free if slices.claim(one, self.owner)), None)
            # Claim first, then read the run. A stop halts first, then reads claims, so one sees the other.
            going = self._check_in()
            if mine and going:
                if not self._take(mine):
                    # Stop, or two lanes too busy to renew a lease would keep taking it from each other.
                    return
                wait = 0.02
            elif mine:
                slices.put_back(mine, mine.parts, self.owner)
            elif going and all((one.holder or "").startswith(f"{self.state.dag_run_id}/") for one in ahead):
                # Other lanes hold all that is left, and the last of them ends the run.
                return
            elif going:
                time.sleep(wait)
                wait = min(wait * 1.5, LONGEST_WAIT_SECONDS)
            if not going:
                break
        if settle(self.state, self.owner):
            # The run has ended, so nobody waits for this. Otherwise the journal's next user does it.
            with suppress(*OUTAGES):
                journal.complete(runRequestId=self.state.run_request_id)

    def _check_in(self) -> bool:
        """Publish progress, and learn whether to go on."""
        counts = slices.tally(self._ended, self.state.chunk_size)
        del counts["totalChunks"]
        state = self.state
        found = transitions.add_progress(state, counts) if self._ended else find(state.this_launch())
        self.state, self._ended = found or state, []
        return bool(found) and not self.state.ending

    def _take(self, stored: StoredSlice) -> bool:
        """False if the lease ran out, and another lane has the slice now."""
        if self._failed_as_of != (as_of := (stored.stage, self.state.failed_chunks)):
            self._failed, self._failed_as_of = slices.failed(self.state.run_request_id), as_of
        parts = list(stored.parts)
        with lease.kept(SLICES, {"_id": stored.id}, self.owner):
            ending = self._apply(parts)
            if ending:
                halted = transitions.halt(self.state, ending)
                self.state = halted or self.state.model_copy(update={"ending": ending})
            kept = slices.put_back(stored, parts, self.owner)
        self._ended += [part for part in parts if part.state not in OPEN and part not in stored.parts]
        return kept

    def _apply(self, parts: list[Slice]) -> Ending | None:
        """Apply the open parts, and note in the list what became of each."""
        size, at, first = self.state.chunk_size, 0, True
        while not (ending := over_threshold(self.state, self._failed)) and at < len(parts):
            if parts[at].state not in OPEN:
                at += 1
                continue
            if not first and not self._check_in():
                break
            first = False
            part = parts[at] = replace(parts[at], state="started")
            try:
                parts[at] = replace(part, state="done", counts=self._twice(part, tuple(self._failed)))
            except Refused as error:
                if (count := slices.chunks([part], size)) > 1:
                    # Bisect, to find the refused chunks in few round trips.
                    middle = part.start + count // 2 * size
                    parts[at : at + 1] = replace(part, stop=middle), replace(part, start=middle)
                else:
                    parts[at] = replace(part, state="failed", error=error.message)
                    self._failed.append(parts[at])
            except Exception as error:
                return ending_for(error)
        return ending

    def _twice(self, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        feed, run = self.state.feed, self.state.run
        if part.step == remote.DELIVER:
            return remote.deliver(feed, run, slices.parts_of(slices.every(run.id)), self.state.job_config)
        try:
            counts = feed.apply(run, part, failed)
        except Exception as error:
            if isinstance(error, OUTAGES):
                time.sleep(SECOND_TRY_SECONDS)
            elif isinstance(error, FeedmillError) and not isinstance(error, Refused):
                raise
            counts = feed.apply(run, part, failed)
        # NumPy's integers cannot be stored.
        return {name: int(count) for name, count in counts.items()}
