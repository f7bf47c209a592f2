"""Two of the drills and the search for leaks, on the session's stack. `make drills` has the rest."""

from functools import partial

import pytest

from tests.customers import Customer
from tests.drills.drill import Drill, Drills
from tests.drills.faults import LocalFaults
from tests.drills.leaks import leaks
from tests.drills.workloads import DrilledMerchant, Erasure, StockImport, StockUndo


@pytest.fixture(scope="module")
def drills(stack):
    return Drills(stack, partial(LocalFaults, stack), seed=1)


@pytest.mark.parametrize(
    ("fault", "kinds"), [("lane", (StockImport, StockUndo)), ("scheduler", (StockImport, Erasure))]
)
def test_runs_survive_the_death_of(fault, kinds, drills, stack_stores):
    assert drills.run(Drill(0, fault, kinds)).broken == []


def test_no_secret_link_or_row_reaches_a_log_an_event_or_airflows_tables(stack, stack_stores):
    merchant = DrilledMerchant(stack)
    person, cell = Customer(merchant.tenant), f"cell-{merchant.tenant}"
    run = merchant.send(f"productId,name,status\nP1,{cell},ACTIVE\nP2,Hat,{cell}")
    assert cell.encode() in merchant.download(run)
    merchant.download(merchant.send(batch="gdpr-export", email=person.email), "downloadUrl")

    # A signed link where a fileUrl belongs, an altered one, and a login.
    link = run["result"]["errorFileUrl"]
    job = "/batches/pim-catalog-import/jobs/pim-catalog-import"
    assert merchant.api.post(f"{job}/execute", json={"parameters": {"fileUrl": link}}).status_code == 422
    assert merchant.api.get(f"{link}x").status_code == 403
    stack.login().get("/v1/me").raise_for_status()

    assert leaks(stack, cell, person.marker, person.secret) == []
    # The search does find what is there.
    places = " ".join(leaks(stack, run["runRequestId"]))
    assert all(
        place in places for place in ("airflow/logs", "airflow.db", "logs/airflow-", "batch.job.initiated")
    )
