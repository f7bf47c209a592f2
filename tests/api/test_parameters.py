from tests.api.site import CATALOG, ok, upload


def test_parameters_of_ones_own_are_accepted_with_a_warning(api, rig):
    own = {"model": "x", "locales": ["fr"], "catalogIds": ["a"]}
    parameters = {"fileUrl": upload(api, b"productId,name\nP1,Hat")["fileUrl"], "mode": "create"} | own
    run = ok(api.post(f"{CATALOG}/execute", json={"parameters": parameters}), 202)["runRequestId"]
    rig.airflow.drain()
    warnings = ok(api.get(f"{CATALOG}/history/{run}"))["result"]["warnings"]
    assert [each.partition(" has no effect")[0] for each in warnings] == [
        f"The parameter '{name}'" for name in own
    ]
    for slip in ("dryRuns", "catlogId"):
        ok(api.post(f"{CATALOG}/execute", json={"parameters": parameters | {slip: "a"}}), 422)
