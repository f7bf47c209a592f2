from tests.api.rows import Row

ROWS = [Row("GET", "/suppliers", "viewBatchHistory")]
