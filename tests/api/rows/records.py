from tests.api.rows import Row

ROWS = [
    Row("GET", "/records/{entity}", "viewRecords", names_record=False),
    Row("GET", "/product-view", "viewRecords", query={"productId": "none"}, answers=404),
    Row(
        "POST", "/edits", "executeBatch", body={"entity": "products", "where": "TRUE", "set": {"brand": "1"}}
    ),
]


def ids(api, made):
    return {"entity": "products"}
