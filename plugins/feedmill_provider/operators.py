"""The operator that runs a Feedmill job."""

import hashlib
import json
import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from airflow.sdk import BaseOperator, Context, conf
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowTaskTimeout

from feedmill.client import Client, FeedmillError, Run
from feedmill_provider.hooks import FeedmillHook
from feedmill_provider.polling import RunPoller, Summary, stop_run
from feedmill_provider.triggers import FeedmillRunTrigger

# How long after `execution_timeout` the scheduler fails a deferred task that no triggerer has answered for.
TRIGGER_GRACE = timedelta(minutes=1)


class FeedmillRunJobOperator(BaseOperator):
    """Runs a job, waits for it, and returns the run's ids and counts. All tries of a task share one run.

    :param parameters: of this run, on top of the job's own.
    :param wait_for_approval: wait while the run is held. Otherwise a hold fails the task.
    :param fail_on_rejected_rows: fail if the run completes with rejected rows. Its good rows stay.
    :param stop_on_kill: stop the run, maybe halfway, when the task is killed or times out.
    :param idempotency_key: tasks with the same key share a run. By default it names this task instance.
    :param deferrable: wait in the triggerer, and not in a worker.
    """

    template_fields = ("batch_id", "job_id", "parameters", "feedmill_conn_id", "idempotency_key")
    template_fields_renderers = {"parameters": "json"}  # noqa: RUF012

    def __init__(
        self,
        *,
        batch_id: str,
        job_id: str,
        parameters: Mapping[str, Any] | None = None,
        feedmill_conn_id: str = FeedmillHook.default_conn_name,
        wait_for_approval: bool = True,
        fail_on_rejected_rows: bool = False,
        stop_on_kill: bool = False,
        idempotency_key: str | None = None,
        poll_interval: float = 5,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.batch_id = batch_id
        self.job_id = job_id
        self.parameters = parameters
        self.feedmill_conn_id = feedmill_conn_id
        self.wait_for_approval = wait_for_approval
        self.fail_on_rejected_rows = fail_on_rejected_rows
        self.stop_on_kill = stop_on_kill
        self.idempotency_key = idempotency_key
        self.poll_interval = poll_interval
        self.deferrable = deferrable
        self._run_id: str | None = None
        self._killed = False

    def execute(self, context: Context) -> Summary:
        began = time.time()
        with FeedmillHook(self.feedmill_conn_id).get_conn() as client:
            self._run_id = self._start_or_resume(client, context).id
            # At once, so that a task that fails still leads to its run.
            context["ti"].xcom_push("runRequestId", self._run_id)
            poller = RunPoller(client, self._run_id, self.wait_for_approval)
            while not (ended := poller.poll()):
                if self.deferrable:
                    self._defer(self._run_id, began)
                time.sleep(self.poll_interval)
        return self._outcome(ended)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> Summary:
        self._run_id = event["runRequestId"]
        if not event["run"]:
            self.on_kill()
            raise AirflowTaskTimeout(f"Run {self._run_id} did not end within {self.execution_timeout}")
        return self._outcome(event["run"])

    def on_kill(self) -> None:
        self._killed = True
        if self._run_id and self.stop_on_kill:
            with FeedmillHook(self.feedmill_conn_id).get_conn() as client:
                stop_run(client, self._run_id)
        elif self._run_id:
            self.log.info("Run %s goes on. The task's next try will wait for it", self._run_id)

    def _start_or_resume(self, client: Client, context: Context) -> Run:
        ti = context["ti"]
        identity = self.idempotency_key or [ti.dag_id, ti.run_id, ti.task_id, ti.map_index]
        key = f"airflow-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()}"
        try:
            run = client.run_job(self.batch_id, self.job_id, self.parameters, key=key, wait=False)
        except FeedmillError as error:
            if error.code != "IDEMPOTENCY_KEY_REUSED":
                raise
            raise AirflowFailException(
                f"This task has started run {error.details['runRequestId']}, with other parameters. "
                "To start another, trigger a new DAG run or change idempotency_key"
            ) from None
        # What someone else has stopped, or nobody has approved, stays stopped.
        stopped_by_task = self.stop_on_kill and run["stoppedBy"] == run["triggeredBy"]
        if run.status == "FAILED" or (run.status == "STOPPED" and stopped_by_task and not run["rejectedBy"]):
            self.log.info("Retrying what is left of run %s", run.id)
            return client.retry(run, wait=False)
        return run

    def _defer(self, run_id: str, began: float) -> None:
        # Airflow does not apply `execution_timeout` to the time that a task is deferred.
        limit = self.execution_timeout
        trigger = FeedmillRunTrigger(
            self.feedmill_conn_id,
            run_id,
            self.wait_for_approval,
            self.stop_on_kill,
            self.poll_interval,
            deadline=began + limit.total_seconds() if limit else None,
        )
        self.defer(trigger=trigger, method_name="execute_complete", timeout=limit and limit + TRIGGER_GRACE)

    def _outcome(self, run: Summary) -> Summary:
        """AirflowFailException leaves out the task's retries, where only a person can change the outcome."""
        self.log.info("Feedmill's run: %s", run)
        name, status, rejected = f"Run {run['runRequestId']}", run["status"], run["failedRecords"]
        if status == "AWAITING_APPROVAL":
            raise AirflowFailException(f"{name} is held. Approve it in Feedmill, and then clear this task")
        if status != "COMPLETED":
            kind = AirflowException if status == "FAILED" or self._killed else AirflowFailException
            raise kind(f"{name} ended as {status} ({run['errorCode']}). Its page in Feedmill says why")
        if rejected and self.fail_on_rejected_rows:
            raise AirflowFailException(f"{name} rejected {rejected:,} rows. Its good rows were applied")
        if rejected:
            self.log.warning("%s rejected %d rows", name, rejected)
        return run
