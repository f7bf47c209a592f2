"""Following a run, in a worker or in the triggerer."""

import logging
from typing import Any

from feedmill.client import Client, FeedmillError, Run, Transient

log = logging.getLogger(__name__)

# What XCom, trigger events and logs may hold of a run. Its messages and links could show a merchant's data.
Summary = dict[str, Any]


def summary(run: Run) -> Summary:
    ids = {name: run[name] for name in ("runRequestId", "instanceId", "batchId", "jobId")}
    return {**ids, "status": run.status, "errorCode": run["errorCode"], **run.counts}


class RunPoller:
    def __init__(self, client: Client, run_id: str, wait_for_approval: bool) -> None:
        self.client, self.run_id, self.wait_for_approval = client, run_id, wait_for_approval
        self._logged_status: str | None = None

    def poll(self) -> Summary | None:
        """The run's summary if there is no more to wait for. A server that is away is waited for too."""
        try:
            run = self.client.run(self.run_id)
        except Transient:
            log.warning("Feedmill does not answer. Still waiting for run %s", self.run_id)
            return None
        if run.status != self._logged_status:
            self._logged_status = run.status
            reasons = ", ".join(hold["reason"] for hold in run.holds) if run.is_held else ""
            log.info("Run %s is %s%s", run.id, run.status, reasons and f" ({reasons})")
        return None if run.is_active or (run.is_held and self.wait_for_approval) else summary(run)


def stop_run(client: Client, run_id: str) -> None:
    try:
        log.info("Run %s is now %s", run_id, client.stop(run_id).status)
    except FeedmillError as error:
        # It may just have ended.
        log.warning("Run %s was not stopped: %s", run_id, error.code)
