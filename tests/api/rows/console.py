from tests.api.rows import Row

ROWS = [
    Row("GET", "/console", guard="public"),
    Row("GET", "/console/{name}", guard="public"),
    Row("POST", "/console/session", guard="caller"),
    Row("GET", "/overview", "viewBatchHistory"),
    Row("GET", "/tenants", guard="caller"),
]


def ids(api, made):
    return {"name": "app.js"}
