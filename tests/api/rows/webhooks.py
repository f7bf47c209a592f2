from tests.api.rows import Row
from tests.api.site import ok

WEBHOOK = "/webhooks/{webhookId}"
BODY = {"webhookId": "ops", "connection": "hook"}
ROWS = [
    Row("POST", "/webhooks", "createBatch", BODY),
    Row("GET", "/webhooks", "viewBatch"),
    Row("GET", WEBHOOK, "viewBatch"),
    Row("PATCH", WEBHOOK, "updateBatch", {"name": "Ops"}),
    Row("DELETE", WEBHOOK, "deleteBatch"),
    Row("POST", WEBHOOK + "/test", "updateBatch"),
    Row("GET", WEBHOOK + "/deliveries", "viewBatchHistory"),
    Row("POST", WEBHOOK + "/deliveries/{deliveryId}/retry", "updateBatch"),
]


def ids(api, made):
    ok(api.post("/webhooks", json=BODY), 201)
    return {"webhookId": "ops", "deliveryId": ok(api.post("/webhooks/ops/test"), 202)["deliveryId"]}
