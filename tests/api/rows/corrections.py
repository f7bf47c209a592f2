from tests.api.rows import RUN, Row

CELLS = {"cells": [{"row": 2, "column": "name", "value": "Hat"}]}
ROWS = [
    Row("GET", RUN + "/bad-cells", "viewBatchHistory"),
    Row("POST", RUN + "/corrections", "executeBatch", body=CELLS),
]
