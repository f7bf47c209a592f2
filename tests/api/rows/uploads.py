from tests.api.rows import Row
from tests.api.site import upload

ROWS = [
    Row("POST", "/batch-uploads", "uploadBatchFile", {"fileName": "a.csv", "fileSize": 1}),
    Row("GET", "/batch-uploads", "viewBatchUpload"),
    Row("GET", "/batch-uploads/{uploadId}", "viewBatchUpload"),
    Row("PUT", "/files/{key}", guard="link"),
    Row("GET", "/files/{key}", guard="link"),
]


def ids(api, made):
    found = upload(api, b"x")
    return {"uploadId": found["uploadId"], "key": found["s3Key"]}
