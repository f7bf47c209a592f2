from tests.api.rows import Row

ROWS = [
    Row("GET", "/gdpr/map", "gdprExport gdprDelete"),
    Row("GET", "/gdpr/receipts", "gdprDelete"),
    Row("GET", "/gdpr/exports", "gdprExport"),
    Row("GET", "/gdpr/exports/{runRequestId}/{name}", guard="link"),
]


def ids(api, made):
    return {"name": "gdpr-export.xlsx"}
