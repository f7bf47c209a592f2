from tests.api.rows import Row
from tests.api.site import ok, upload

PROFILE = {"profileId": "loja", "extends": "woocommerce"}
ROWS = [
    Row("POST", "/profiles", "createBatch executeBatch", PROFILE),
    Row("GET", "/profiles", "viewBatch"),
    Row("GET", "/built-in-profiles", "viewBatch"),
    Row("GET", "/profiles/{profileId}", "viewBatch"),
    Row("PATCH", "/profiles/{profileId}", "updateBatch executeBatch", {"name": "Loja"}),
    Row("DELETE", "/profiles/{profileId}", "deleteBatch"),
    Row("POST", "/batch-uploads/{uploadId}/inspect", "uploadBatchFile", {}),
    Row("GET", "/batch-uploads/{uploadId}/first-rows", "uploadBatchFile"),
]


def ids(api, made):
    ok(api.post("/profiles", json=PROFILE), 201)
    return {"profileId": "loja", "uploadId": upload(api, b"productId,name\nP1,Hat")["uploadId"]}
