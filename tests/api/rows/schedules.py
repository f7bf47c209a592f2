from tests.api.rows import JOB, Row
from tests.api.site import JOB as READY
from tests.api.site import ok

SCHEDULE = JOB + "/schedules/{scheduleId}"
DAILY = {"repeatInterval": "cron(0 2 * * ? *)"}

ROWS = [
    Row("POST", JOB + "/schedules", "createBatch", DAILY),
    Row("GET", JOB + "/schedules", "viewBatch"),
    Row("GET", SCHEDULE, "viewBatch"),
    Row("PATCH", SCHEDULE, "updateBatch", {"name": "New"}),
    Row("DELETE", SCHEDULE, "deleteBatch"),
    Row("POST", SCHEDULE + "/backfills", "executeBatch", {"from": "2026-01-01", "to": "2026-01-03"}),
    Row("POST", SCHEDULE + "/backfills/preview", "viewBatch", {"from": "2026-01-01", "to": "2026-01-03"}),
    Row("POST", SCHEDULE + "/backfills/cancel", "executeBatch"),
    Row("GET", SCHEDULE + "/preview", "viewBatch"),
    Row("POST", "/schedules/{scheduleId}/state", "updateBatch", {"state": "PAUSED"}),
    Row("GET", "/schedules", "viewBatch"),
    Row("GET", "/schedules/preview", "viewBatch", query={"expression": "rate(1 day)"}),
]


def ids(api, known):
    # Only a path with a batch in it has had one made.
    job = own if api.get(own := JOB.format(**known)).is_success else READY
    return {"scheduleId": ok(api.post(f"{job}/schedules", json=DAILY), 201)["scheduleId"]}
