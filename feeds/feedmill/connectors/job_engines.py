"""The services that run a job which a user brings. Each can start, find, watch and stop one attempt."""

import base64
import json
import math
from abc import ABC, abstractmethod
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from threading import Thread
from typing import Any, ClassVar, Literal

from pydantic import Field

from feedmill.connectors import clients
from feedmill.connectors.connections import Connection
from feedmill.model.errors import FeedmillError, Transient
from feedmill.settings import Environment
from feedmill.stores.files import files

TIMEOUT = "BATCH_EXECUTION_TIMEOUT"


@dataclass(frozen=True)
class JobOutcome:
    """How a job has ended."""

    status: Literal["COMPLETED", "FAILED", "STOPPED"]
    message: str | None = None
    code: str | None = None
    retryable: bool = False
    # The JSON that it returned.
    output: str | bytes | None = None


@dataclass
class JobEngine(ABC):
    """One attempt of a user's job, on an outside service. `target` is the job's name or ARN there."""

    connection: Connection
    target: str
    # Unique to this attempt, so that its job can be found again.
    name: str

    default_connection: ClassVar[str] = "aws_default"
    # How long after an unanswered start request the job may still appear or report.
    doubt_seconds: ClassVar[float] = 60

    @abstractmethod
    def start(self, message: dict[str, Any]) -> str | None:
        """Returns the service's id for the job, if it gives one."""

    @abstractmethod
    def find(self) -> str | None:
        """The same id, when the reply to `start` was lost."""

    @abstractmethod
    def look(self, job: str) -> JobOutcome | None:
        """How the job ended, or None while it runs."""

    @abstractmethod
    def stop(self, job: str) -> None: ...


class _Aws(JobEngine):
    service: ClassVar[str]
    seconds: ClassVar[float] = clients.SECONDS

    @cached_property
    def client(self) -> Any:
        region = self.target.split(":")[3] if self.target.startswith("arn:") else None
        return clients.aws(self.connection, self.service, region, self.seconds)

    def call(self, operation: str, **arguments: Any) -> Any:
        with clients.aws_faults(self.connection):
            return getattr(self.client, operation)(**arguments)


class LambdaSettings(Environment):
    # For development, where the functions do not exist.
    skip: bool = Field(default=False, validation_alias="SKIP_LAMBDA_INVOCATION")


class Lambda(_Aws):
    """Invoked synchronously, since Lambda itself repeats an asynchronous invocation that fails."""

    service = "lambda"
    # A function runs for 15 minutes at most.
    seconds = doubt_seconds = 930
    _reply: Future[JobOutcome] | None = None

    def start(self, message: dict[str, Any]) -> None:
        reply = self._reply = Future()

        def invoke() -> None:
            try:
                reply.set_result(self._invoke(message))
            except Exception as error:
                reply.set_exception(error)

        Thread(target=invoke, daemon=True).start()

    def _invoke(self, message: dict[str, Any]) -> JobOutcome:
        if LambdaSettings().skip:
            warning = "The function was not invoked, because SKIP_LAMBDA_INVOCATION is set"
            return JobOutcome("COMPLETED", output=json.dumps({"skipped": True, "warnings": [warning]}))
        try:
            answer = self.call("invoke", FunctionName=self.target, Payload=json.dumps(message))
            with clients.aws_faults(self.connection):
                output = answer["Payload"].read()
        except FeedmillError as error:
            return JobOutcome("FAILED", error.message, error.code, isinstance(error, Transient))
        if not answer.get("FunctionError"):
            return JobOutcome("COMPLETED", output=output)
        said = json.loads(output)
        return JobOutcome("FAILED", f"{said.get('errorType', 'Error')}: {said.get('errorMessage')}")

    def find(self) -> str | None:
        """Only the process that invoked the function gets its reply."""
        return self.name if self._reply else None

    def look(self, job: str) -> JobOutcome | None:
        return self._reply.result() if self._reply and self._reply.done() else None

    def stop(self, job: str) -> None:
        """Lambda cannot stop an invocation. The function learns of it from the 409 to its next callback."""


class StepFunction(_Aws):
    service = "stepfunctions"

    def start(self, message: dict[str, Any]) -> str:
        asked = {"stateMachineArn": self.target, "name": self.name, "input": json.dumps(message)}
        return str(self.call("start_execution", **asked)["executionArn"])

    def find(self) -> str | None:
        # An execution's ARN leaves out the state machine's alias or version.
        parts = self.target.split(":")
        arn = ":".join([*parts[:5], "execution", parts[6], self.name])
        with clients.aws_faults(self.connection):
            try:
                return str(self.client.describe_execution(executionArn=arn)["executionArn"])
            except self.client.exceptions.ExecutionDoesNotExist:
                return None

    def look(self, job: str) -> JobOutcome | None:
        found = self.call("describe_execution", executionArn=job)
        why = ": ".join(filter(None, (found.get("error"), found.get("cause"))))
        return {
            "SUCCEEDED": JobOutcome("COMPLETED", output=found.get("output")),
            "FAILED": JobOutcome("FAILED", why or "The execution failed"),
            "TIMED_OUT": JobOutcome("FAILED", "The state machine's own timeout passed", TIMEOUT),
            "ABORTED": JobOutcome("STOPPED", "Stopped in Step Functions"),
        }.get(found["status"])

    def stop(self, job: str) -> None:
        self.call("stop_execution", executionArn=job, cause="Its run has ended in Feedmill")


class Glue(_Aws):
    service = "glue"
    LONGEST_MINUTES = 7 * 24 * 60 - 1

    def start(self, message: dict[str, Any]) -> str:
        # Glue may log its arguments, so the token travels as a file, in a folder that no `fileUrl` can name.
        token_key = f"results/{message['instanceId']}/{message['runRequestId']}/callback-token-{self.name}"
        message = dict(message)
        files().write(token_key, message.pop("callbackToken").encode())
        message["callbackTokenFile"] = files().url(token_key)
        arguments = {f"--{key}": _text(value) for key, value in message.items() if value is not None}
        minutes = min(math.ceil(message["maxRuntime"] / 60), self.LONGEST_MINUTES)
        started = self.call("start_job_run", JobName=self.target, Arguments=arguments, Timeout=minutes)
        return str(started["JobRunId"])

    def find(self) -> str | None:
        newest = self.call("get_job_runs", JobName=self.target, MaxResults=200)["JobRuns"]
        ours = (run["Id"] for run in newest if run.get("Arguments", {}).get("--attemptId") == self.name)
        return next(ours, None)

    def look(self, job: str) -> JobOutcome | None:
        found = self.call("get_job_run", JobName=self.target, RunId=job)["JobRun"]
        state = found["JobRunState"]
        why = found.get("ErrorMessage") or f"The Glue job ended as {state}"
        return {
            "SUCCEEDED": JobOutcome("COMPLETED"),
            "FAILED": JobOutcome("FAILED", why),
            "ERROR": JobOutcome("FAILED", why, retryable=True),
            "EXPIRED": JobOutcome("FAILED", why, retryable=True),
            "TIMEOUT": JobOutcome("FAILED", why, TIMEOUT),
            "STOPPED": JobOutcome("STOPPED", "Stopped in Glue"),
        }.get(state)

    def stop(self, job: str) -> None:
        if errors := self.call("batch_stop_job_run", JobName=self.target, JobRunIds=[job]).get("Errors"):
            raise clients.fault(self.connection, 400, errors[0]["ErrorDetail"]["ErrorCode"])


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


class SpringBatch(JobEngine):
    """Through the REST API of Spring Cloud Data Flow, 2.11 or later. An id is `<execution> <schema>`."""

    default_connection = "spring_batch_default"

    def call(self, method: str, path: str, **options: Any) -> Any:
        with clients.http(self.connection) as client:
            reply = client.request(method, f"{self.connection.url}/{path}", **options).raise_for_status()
            return reply.json() if reply.content else None

    def about(self, method: str, kind: str, job: str) -> Any:
        execution, _, schema = job.partition(" ")
        return self.call(
            method, f"{kind}/executions/{execution}", params={"schemaTarget": schema} if schema else None
        )

    @staticmethod
    def _id(execution: dict[str, Any]) -> str:
        return f"{execution['executionId']} {execution.get('schemaTarget') or ''}".strip()

    def start(self, message: dict[str, Any]) -> str:
        # Arguments are split at spaces, so a tenant's text could otherwise add `--spring.…` options.
        config = base64.urlsafe_b64encode(json.dumps(message["jobConfig"]).encode()).decode().rstrip("=")
        arguments = " ".join(f"{key}={one}" for key, one in (message | {"jobConfig": config}).items() if one)
        form = {"name": self.target, "arguments": arguments}
        return self._id(self.call("POST", "tasks/executions/launch", data=form))

    def find(self) -> str | None:
        page = self.call("GET", "tasks/executions", params={"name": self.target, "size": 200})
        newest = page.get("_embedded", {}).get("taskExecutionResourceList", ())
        return next((self._id(one) for one in newest if f"attemptId={self.name}" in one["arguments"]), None)

    def look(self, job: str) -> JobOutcome | None:
        task = self.about("GET", "tasks", job)
        if task["taskExecutionStatus"] == "ERROR":
            why = task.get("errorMessage") or task.get("exitMessage")
            return JobOutcome("FAILED", why or f"The task exited with {task.get('exitCode')}")
        if task["taskExecutionStatus"] != "COMPLETE":
            return None
        # That only means exit code 0, which by default a task has even when its batch job fails.
        for number in task.get("jobExecutionIds") or ():
            batch = self.about("GET", "jobs", self._id(task | {"executionId": number}))["jobExecution"]
            if batch["status"] != "COMPLETED":
                status: Literal["STOPPED", "FAILED"] = "STOPPED" if batch["status"] == "STOPPED" else "FAILED"
                return JobOutcome(status, f"Spring Batch job execution {number} ended as {batch['status']}")
        return JobOutcome("COMPLETED")

    def stop(self, job: str) -> None:
        self.about("POST", "tasks", job)


ENGINES: dict[str, type[JobEngine]] = {
    "LAMBDA": Lambda,
    "STEP_FUNCTION": StepFunction,
    "GLUE": Glue,
    "SPRING_BATCH": SpringBatch,
}
