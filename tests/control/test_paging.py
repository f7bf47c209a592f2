from pymongo.collection import Collection

from feedmill.control import paging
from feedmill.control.paging import Paging, Period
from feedmill.control.runs.queries.responses import list_runs
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now


def test_a_long_list_counts_its_old_records_once_and_its_new_ones_each_time(rig, tenant, monkeypatch):
    def add(*numbers, when):
        run = {"instanceId": tenant, "batchId": "b", "jobId": "j", "status": "COMPLETED", "startTime": when}
        HISTORY().insert_many(run | {"runRequestId": f"{tenant}-{number}"} for number in numbers)

    def total():
        return list_runs(rig.actor, {}, Period(), Paging(1, 2), "").total

    monkeypatch.setattr(paging, "EXACT_TOTAL", 5)
    add(*range(30), when=now(-60))
    assert total() == 30
    counted, count = [], Collection.count_documents
    monkeypatch.setattr(
        Collection,
        "count_documents",
        lambda *given, **named: counted.append(count(*given, **named)) or counted[-1],
    )
    add(30, 31, when=now())
    assert (total(), counted) == (32, [6, 2])
