from tests.api.rows import Row

ROWS = [Row("GET", "/feeds/{name}/template", guard="caller")]


def ids(api, made):
    return {"name": "catalog"}
