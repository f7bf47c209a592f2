"""The four engines as one local server, with their documented protocols. Tests end the jobs."""

import base64
import json
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from feedmill.stores.files import files

ACCOUNT = "us-east-1:123456789012"
TARGETS = {
    "LAMBDA": f"arn:aws:lambda:{ACCOUNT}:function:sync",
    "STEP_FUNCTION": f"arn:aws:states:{ACCOUNT}:stateMachine:sync",
    "GLUE": "sync",
    "SPRING_BATCH": "sync",
}


@dataclass
class Job:
    # What it was given, as Lambda would be.
    message: dict
    raw: object = None
    state: str = "running"
    ended: threading.Event = field(default_factory=threading.Event)

    def end(self, state):
        self.state = state
        self.ended.set()

    def called(self, running, done, failed, stopped):
        return {"running": running, "done": done, "failed": failed, "stopped": stopped}[self.state]


class Engines:
    def __init__(self):
        self.jobs, self.ends, self.busy, self.lose_reply = [], None, 0, False
        # What a busy Lambda answers, and how many looks miss a new execution.
        self.lambda_refusal, self.unseen = (429, "TooManyRequestsException"), 0

    def __call__(self, request):
        before = len(self.jobs)
        if operation := request.headers.get("x-amz-target"):
            answer = getattr(self, operation.partition(".")[2])(json.loads(request.body))
        else:
            answer = (
                self.invoke(request) if request.path.endswith("/invocations") else self.data_flow(request)
            )
        return None if self.lose_reply and len(self.jobs) > before else answer

    def begin(self, message, raw=None):
        if self.busy:
            self.busy -= 1
            return None
        self.jobs.append(job := Job(message, raw))
        if self.ends:
            job.end(self.ends)
        return job

    def invoke(self, request):
        if not (job := self.begin(json.loads(request.body))):
            return self.lambda_refusal[0], {}, {"x-amzn-ErrorType": self.lambda_refusal[1]}
        job.ended.wait(120)
        if job.state == "failed":
            error = {"errorType": "ValueError", "errorMessage": f"Broke on {job.message}"}
            return 200, error, {"X-Amz-Function-Error": "Unhandled"}
        return 200, {"totalRecords": 7, "echo": job.message}

    def execution(self, arn):
        return next((job for job in self.jobs if job.raw == arn), None)

    def StartExecution(self, body):
        arn = f"{body['stateMachineArn'].replace('stateMachine', 'execution')}:{body['name']}"
        if not self.begin(json.loads(body["input"]), arn):
            return 400, {"__type": "ExecutionLimitExceeded"}
        return 200, {"executionArn": arn, "startDate": 1}

    def DescribeExecution(self, body):
        self.unseen -= 1
        if self.unseen >= 0 or not (job := self.execution(body["executionArn"])):
            return 400, {"__type": "ExecutionDoesNotExist"}
        status = job.called("RUNNING", "SUCCEEDED", "FAILED", "ABORTED")
        more = {"done": {"output": json.dumps(job.message)}, "failed": {"error": "Oops", "cause": "Broke"}}
        return 200, body | {"status": status} | more.get(job.state, {})

    def StopExecution(self, body):
        self.execution(body["executionArn"]).end("stopped")
        return 200, {"stopDate": 1}

    def StartJobRun(self, body):
        message = {name[2:]: value for name, value in body["Arguments"].items()}
        token = files().read(message["callbackTokenFile"].removeprefix(files().url(""))).decode()
        if not self.begin(
            message | {"jobConfig": json.loads(message["jobConfig"]), "callbackToken": token}, body
        ):
            return 400, {"__type": "ConcurrentRunsExceededException"}
        return 200, {"JobRunId": str(len(self.jobs) - 1)}

    def job_run(self, number):
        job = self.jobs[number]
        state = job.called("RUNNING", "SUCCEEDED", "FAILED", "STOPPED")
        error = {"ErrorMessage": "Broke"} if job.state == "failed" else {}
        return {"Id": str(number), "Arguments": job.raw["Arguments"], "JobRunState": state} | error

    def GetJobRun(self, body):
        return 200, {"JobRun": self.job_run(int(body["RunId"]))}

    def GetJobRuns(self, body):
        return 200, {"JobRuns": [self.job_run(number) for number in reversed(range(len(self.jobs)))]}

    def BatchStopJobRun(self, body):
        self.jobs[int(body["JobRunIds"][0])].end("stopped")
        return 200, {"Errors": []}

    def task(self, number):
        job = self.jobs[number]
        # A failed batch job leaves its task with exit code 0.
        status = job.called("RUNNING", "COMPLETE", "COMPLETE", "ERROR")
        ids = {"executionId": number, "schemaTarget": "boot3", "jobExecutionIds": [number]}
        return ids | {"taskExecutionStatus": status, "arguments": job.raw}

    def data_flow(self, request):
        url = urlsplit(request.path)
        if url.path == "/tasks/executions/launch":
            arguments = parse_qs(request.body.decode())["arguments"][0].split(" ")
            message = dict(one.split("=", 1) for one in arguments)
            config = json.loads(base64.urlsafe_b64decode(message["jobConfig"] + "=="))
            if not self.begin(message | {"jobConfig": config}, arguments):
                return 500, {}
            return 201, {"executionId": len(self.jobs) - 1, "schemaTarget": "boot3"}
        if url.path == "/tasks/executions":
            tasks = [self.task(number) for number in range(len(self.jobs))]
            return 200, {"_embedded": {"taskExecutionResourceList": tasks}} if tasks else {}
        if url.query != "schemaTarget=boot3":
            return 404, {}
        number = int(url.path.rpartition("/")[2])
        if url.path.startswith("/jobs/"):
            return 200, {
                "jobExecution": {
                    "status": self.jobs[number].called("STARTED", "COMPLETED", "FAILED", "STOPPED")
                }
            }
        if request.method == "POST":
            self.jobs[number].end("stopped")
            return 200, b""
        return 200, self.task(number)
