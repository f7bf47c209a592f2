from tests.api.rows import Row
from tests.api.site import ok
from tests.remote_servers import LOOPBACK

SOURCE = "/sources/{sourceId}"
# Saving a source connects to nothing.
BODY = {"sourceId": "acme", "type": "https", "host": LOOPBACK}
EDITOR = "createBatch updateBatch"
ROWS = [
    Row("POST", "/sources", "createBatch", BODY),
    Row("GET", "/sources", "viewBatch"),
    Row("POST", "/sources/host-key", EDITOR, {}, answers=422),
    Row("GET", SOURCE, "viewBatch"),
    Row("PATCH", SOURCE, "updateBatch", {"folder": "out"}),
    Row("DELETE", SOURCE, "deleteBatch"),
    Row("GET", "/connections", "viewBatch"),
    Row("POST", "/connections/test", EDITOR, {}, answers=422),
]
ENVIRONMENT = {"FEEDMILL_SOURCE_HOSTS": LOOPBACK}


def ids(api, made):
    return {"sourceId": ok(api.post("/sources", json=BODY), 201)["sourceId"]}
