import pytest

from feedmill.control.actor import Actor
from feedmill.control.runs.commands import actions, start
from feedmill.control.runs.commands.queue import dispatch_waiting
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now
from feedmill.control.worker import tasks


@pytest.fixture
def six(rig):
    rig.job({"allowParallelExecution": True})
    return [rig.execute() for _ in range(6)]


def statuses(rig, runs):
    return [rig.read(run).status for run in runs]


def test_runs_past_a_tenants_share_wait_in_order_and_hold_up_no_other_tenant(rig, six, tenant):
    dispatch_waiting(rig.airflow)
    assert statuses(rig, six) == ["PENDING"] * 4 + ["INITIATED"] * 2
    other = start.execute(rig.airflow, Actor("bob", f"{tenant}-other"), "counting", "counting", {})
    assert other.dag_run_id in rig.airflow.states

    actions.stop(rig.airflow, rig.actor, six[0])
    dispatch_waiting(rig.airflow)
    assert statuses(rig, six[4:]) == ["PENDING", "INITIATED"]
    # The wait is no part of maxRuntime.
    assert [bool(rig.read(run).deadline) for run in six[4:]] == [True, False]
    rig.airflow.drain()
    dispatch_waiting(rig.airflow)
    assert rig.finish(six[5]).status == "COMPLETED"


def test_a_waiting_run_can_be_stopped(rig, six):
    assert actions.stop(rig.airflow, rig.actor, rig.read(six[5])).status == "STOPPED"


@pytest.mark.parametrize("why", ["nextRetryAt", "target"])
def test_a_wait_for_a_retry_or_for_an_outside_job_holds_up_no_import(rig, six, why):
    glue = {"executionType": "GLUE", "connection": "aws", "jobEndpoint": "job"}
    value = glue if why == "target" else now(60)
    HISTORY().update_one({"runRequestId": six[0].run_request_id}, {"$set": {why: value}})
    dispatch_waiting(rig.airflow)
    assert statuses(rig, six[4:]) == ["PENDING", "INITIATED"]


def test_a_tenants_runs_share_their_lanes(rig):
    rig.job({"allowParallelExecution": True})
    runs = [rig.execute(stages=[3000], lanes=15) for _ in range(3)]
    assert [tasks.plan(run.run_request_id, run.dag_run_id) for run in runs] == [15, 5, 1]
