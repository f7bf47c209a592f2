from tests.api.rows import BATCH, JOB, Row

ROWS = [
    Row("POST", "/batches", "createBatch", {"batchId": "new", "name": "New"}),
    Row("GET", "/batches", "viewBatch"),
    Row("GET", BATCH, "viewBatch"),
    Row("PATCH", BATCH, "updateBatch", {"name": "New"}),
    Row("DELETE", BATCH, "deleteBatch"),
    Row(
        "POST",
        BATCH + "/jobs",
        "createBatch",
        {"jobId": "new", "name": "New", "jobParams": {"jobType": "COUNTING"}},
    ),
    Row("GET", BATCH + "/jobs", "viewBatch"),
    Row("GET", JOB, "viewBatch"),
    Row("PATCH", JOB, "updateBatch", {"name": "New"}),
    Row("DELETE", JOB, "deleteBatch"),
]
