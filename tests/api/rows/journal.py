from tests.api.rows import Row

ROWS = [
    Row("GET", "/changes", "viewRecords"),
    Row("GET", "/trace", "viewBatchHistory", query={"entity": "products", "productId": "P1"}),
    Row("POST", "/rollbacks", "executeBatch", body={"to": "2026-01-01", "dryRun": True}),
]
