from tests.api.rows import JOB, RUN, Row

ROWS = [
    Row("POST", JOB + "/execute", "executeBatch"),
    Row("GET", JOB + "/history", "viewBatchHistory"),
    Row("GET", JOB + "/metrics", "viewBatchHistory"),
    Row("GET", "/runs", "viewBatchHistory"),
    Row("GET", "/runs/{runRequestId}", "viewBatchHistory"),
    Row("GET", RUN, "viewBatchHistory"),
    Row("GET", RUN + "/errors", "viewBatchHistory"),
    Row("GET", RUN + "/changes", "viewBatchHistory"),
    Row("POST", RUN + "/stop", "executeBatch"),
    Row("POST", RUN + "/retry", "executeBatch"),
    Row("POST", RUN + "/undo", "executeBatch"),
    Row("POST", RUN + "/approve", "approveBatch"),
    Row("POST", RUN + "/reject", "approveBatch"),
    Row("POST", RUN + "/status", body={"status": "FAILED"}, guard="callback"),
    Row("POST", RUN + "/progress", body={"progress": 1}, guard="callback"),
]
