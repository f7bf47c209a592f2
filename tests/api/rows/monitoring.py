from tests.api.rows import Row

ROWS = [
    Row("GET", "/health", guard="public"),
    Row("GET", "/ready", guard="public"),
    Row("GET", "/metrics", "viewBatchHistory"),
]
