from tests.api.rows import Row

ROWS = [Row("GET", "/feeds/{name}/template")]


def ids(api, made):
    return {"name": "catalog"}
