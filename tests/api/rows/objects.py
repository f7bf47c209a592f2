from tests.api.rows import RUN, Row
from tests.api.site import ok

TYPE = "/object-types/{objectType}"
ROWS = [
    Row("PUT", TYPE, "createBatch updateBatch", {"service": "shop_service"}),
    Row("GET", "/object-types", "viewBatch"),
    Row("GET", TYPE, "viewBatch"),
    Row("DELETE", TYPE, "deleteBatch"),
    *(Row("GET", f"{RUN}/{name}", "viewBatchHistory") for name in ("stage", "records", "objects", "links")),
    Row("POST", "/object-results/{runRequestId}", body={"results": []}, guard="link"),
]


def ids(api, made):
    ok(api.put("/object-types/product", json={"service": "shop_service"}))
    return {"objectType": "product"}
