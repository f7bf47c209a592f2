from tests.api.rows import Row
from tests.api.site import ok

KEY = "/keys/{keyId}"
BODY = {"name": "erp", "privileges": ["createBatch"]}
ROWS = [
    Row("POST", "/keys", "createBatch", BODY),
    Row("GET", "/keys", "viewBatch"),
    Row("GET", KEY, "viewBatch"),
    Row("DELETE", KEY, "deleteBatch"),
]


def ids(api, made):
    return {"keyId": ok(api.post("/keys", json=BODY), 201)["keyId"]}
