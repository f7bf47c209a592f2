"""Waits for a run in the triggerer, so that its task needs no worker meanwhile."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from feedmill_provider.hooks import FeedmillHook
from feedmill_provider.polling import RunPoller, stop_run


class FeedmillRunTrigger(BaseTrigger):
    """Fires with the run's summary as `run`, which is None if `deadline`, a Unix time, came first."""

    def __init__(
        self,
        feedmill_conn_id: str,
        run_request_id: str,
        wait_for_approval: bool,
        stop_on_kill: bool,
        poll_interval: float,
        deadline: float | None,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.feedmill_conn_id = feedmill_conn_id
        self.run_request_id = run_request_id
        self.wait_for_approval = wait_for_approval
        self.stop_on_kill = stop_on_kill
        self.poll_interval = poll_interval
        self.deadline = deadline

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.FeedmillRunTrigger", {
            "feedmill_conn_id": self.feedmill_conn_id,
            "run_request_id": self.run_request_id,
            "wait_for_approval": self.wait_for_approval,
            "stop_on_kill": self.stop_on_kill,
            "poll_interval": self.poll_interval,
            "deadline": self.deadline,
        }

    async def run(self) -> AsyncIterator[TriggerEvent]:
        with await FeedmillHook(self.feedmill_conn_id).aget_conn() as client:
            poller = RunPoller(client, self.run_request_id, self.wait_for_approval)
            while not (ended := await asyncio.to_thread(poller.poll)):
                left = self.deadline - time.time() if self.deadline else self.poll_interval
                if left < 0:
                    break
                await asyncio.sleep(min(left, self.poll_interval))
        event = {"runRequestId": self.run_request_id, "run": ended}
        yield TriggerEvent(event)  # type: ignore[no-untyped-call]

    async def on_kill(self) -> None:
        """Airflow calls this when a person clears or marks the task, and not when the triggerer restarts."""
        if self.stop_on_kill:
            with await FeedmillHook(self.feedmill_conn_id).aget_conn() as client:
                await asyncio.to_thread(stop_run, client, self.run_request_id)
