from tests.api.rows import Row

ROWS = [
    Row("GET", "/me", guard="caller"),
    Row("GET", "/feeds"),
    Row("GET", "/events", "viewBatchHistory"),
    Row(
        "POST", "/events", "executeBatch updateBatch", {"type": "app.enabled", "data": {"connectorId": "erp"}}
    ),
    Row("GET", "/openapi.json", guard="public"),
    Row("GET", "/docs", guard="public"),
    Row("GET", "/docs/oauth2-redirect", guard="public"),
]
