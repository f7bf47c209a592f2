from tests.api.rows import JOB, Row

ROWS = [
    Row("GET", "/channels", "viewBatch"),
    Row("POST", JOB + "/replace-feed-url", "updateBatch"),
    Row("GET", "/published/{feedId}/{name}", guard="link"),
]


def ids(api, made):
    return {"feedId": "0" * 24, "name": "google.xml"}
