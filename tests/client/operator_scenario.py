"""Run by test_provider.py in a process of its own, since importing Airflow changes logging.

It does what Airflow's task runner and triggerer do with a deferral, against the real API.
"""

import asyncio
import json
import logging
import tempfile
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowTaskTimeout, TaskDeferred
from airflow.sdk.module_loading import import_string

from feedmill_provider.hooks import FeedmillHook
from feedmill_provider.operators import FeedmillRunJobOperator

JOB = "pim-catalog-import"
client, xcom = FeedmillHook().get_conn(), {}
logging.getLogger("feedmill_provider").setLevel(logging.INFO)


def uploaded(rows):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "day.csv")).write_text(f"productId,name,status\n{rows}\n")
        return {"fileUrl": client.upload(file)["fileUrl"]}


def task(name, parameters, **options):
    options = {"deferrable": True, "poll_interval": 0.05} | options
    return FeedmillRunJobOperator(task_id=name, batch_id=JOB, job_id=JOB, parameters=parameters, **options)


def execute(operator):
    ids = {"dag_id": "own", "run_id": "manual", "task_id": operator.task_id, "map_index": -1}
    return operator.execute({"ti": SimpleNamespace(**ids, xcom_push=xcom.__setitem__)})


def deferred(operator):
    """The trigger, as the triggerer makes it again from the database."""
    with pytest.raises(TaskDeferred) as deferral:
        execute(operator)
    path, arguments = deferral.value.trigger.serialize()
    return import_string(path)(**json.loads(json.dumps(arguments)))


def resumed(operator, trigger, meanwhile=lambda: None):
    async def first_event():
        waiting = asyncio.ensure_future(anext(trigger.run()))
        await asyncio.to_thread(meanwhile)
        return await waiting

    return operator.execute_complete({}, json.loads(json.dumps(asyncio.run(first_event()).payload)))


def set_working(state):
    httpx.post(f"{client.url}/working/{state}", trust_env=False).raise_for_status()


def latest():
    return client.run(xcom["runRequestId"])


assert isinstance(BaseHook.get_hook("feedmill_default"), FeedmillHook)
assert FeedmillHook().test_connection() == (True, "Connected as ann")
assert import_string("nightly_prices.nightly_prices")().get_task("import_prices").deferrable

# A held run is waited for, by any number of tries, and its rejected row is only counted.
held = uploaded("P1,Hat,ACTIVE\nP2,Cap,SECRET") | {"approval": "always", "errorThreshold": 50}
with pytest.raises(AirflowFailException, match="is held"):
    execute(task("held", held, wait_for_approval=False))
done = resumed(
    task("held", held), deferred(task("held", held)), lambda: client.approve(latest(), accept_holds=True)
)
assert (done["status"], done["created"], done["failedRecords"]) == ("COMPLETED", 1, 1)
assert execute(task("held", held, deferrable=False)) == done
print(done)
with pytest.raises(AirflowFailException, match="rejected 1 rows"):
    execute(task("held", held, fail_on_rejected_rows=True))
with pytest.raises(AirflowFailException, match=f"{done['runRequestId']}, with other parameters"):
    execute(task("held", held | {"errorThreshold": 60}))
assert len(client.items("/runs")) == 1

# The next try of a failed task retries its run.
bad = uploaded("P3,Fez,SECRET")
for attempt in (1, 2):
    with pytest.raises(AirflowException, match="BATCH_ERROR_THRESHOLD_EXCEEDED") as failure:
        execute(task("bad", bad, deferrable=False))
    print(failure.value)
    assert (failure.type, latest()["attemptNumber"]) == (AirflowException, attempt)

# A timeout or a kill stops the run only if asked to, and the next try carries it on.
set_working("off")
slow, brief = uploaded("P4,Top,ACTIVE"), {"execution_timeout": timedelta(seconds=1)}
with pytest.raises(AirflowTaskTimeout):
    resumed(task("slow", slow, **brief), trigger := deferred(task("slow", slow, **brief)))
asyncio.run(trigger.on_kill())
assert latest().is_active
asyncio.run(deferred(task("slow", slow, stop_on_kill=True)).on_kill())
assert latest().status == "STOPPED"
with pytest.raises(AirflowFailException, match="STOPPED"):
    execute(task("slow", slow))
set_working("on")
assert execute(task("slow", slow, stop_on_kill=True, deferrable=False))["created"] == 1
assert len(client.items("/runs")) == 3
