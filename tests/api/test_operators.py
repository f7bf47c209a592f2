"""What a store would read as an operator, a path or SQL stays text, or is refused."""

import pytest

from feedmill.stores.sql.migrations import migrate
from tests.api.site import CATALOG, ok, upload
from tests.shop import Shop

TEXTS = [
    "$name",
    "$$ROOT",
    "a.b",
    "a:b",
    '{"$ne": null}',
    "'); DROP TABLE skus; --",
    "\\",
    "%s",
    "100%",
    "NULL",
]


@pytest.mark.parametrize("job_type", ["CATALOG_IMPORT", "INVENTORY_MULTI_SHEET_IMPORT"])
def test_keys_and_values_are_created_updated_and_deleted_as_they_are(stores, tenant, job_type):
    migrate()
    shop = Shop(tenant, job_type)
    entity, key = ("products", "productId") if job_type == "CATALOG_IMPORT" else ("skus", "skuId")
    for names in (TEXTS, TEXTS[::-1]):
        assert shop.send(sheets={entity: [(key, "name"), *zip(TEXTS, names, strict=True)]}).errors == []
        assert {key: each["name"] for key, each in shop.stored(entity).items()} == dict(
            zip(TEXTS, names, strict=True)
        )
    shop.send(sheets={entity: [[key], *([text] for text in TEXTS[1:])]}, mode="delete")
    assert list(shop.stored(entity)) == TEXTS[:1]


def test_a_header_never_names_a_stored_field_of_its_own_choosing(stores, tenant):
    shop, headers = Shop(tenant), ["$set", "name.$x", "name.a.b", "_id", "instanceId", "brand.0"]
    done = shop.send(f"productId,name,{','.join(headers)}\nP1,Hat{',x' * len(headers)}")
    assert shop.stored("products") == {"P1": {"name": "Hat", "status": "DRAFT"}}
    assert all(header in str(done["warnings"]) for header in headers)


def test_json_names_with_dots_and_values_with_dollars_come_back_as_they_went(api, rig):
    odd = {"a.b": "$name", "a": {"b": "$$ROOT"}, "": ".", "c$": '{"$gt": ""}'}
    ok(api.patch(CATALOG, json={"metadata": odd, "jobParams": odd, "name": "$name"}))
    job = ok(api.patch(CATALOG, json={"metadata": {"a.b": "$other"}}))
    assert (job["name"], job["metadata"]) == ("$name", odd | {"a.b": "$other"})
    parameters = {"fileUrl": upload(api, b"productId,name\nP1,Hat")["fileUrl"], "x.y": "$z"}
    run = ok(api.post(f"{CATALOG}/execute", json={"parameters": parameters}), 202)
    rig.airflow.drain()
    run = ok(api.get(f"/runs/{run['runRequestId']}"))
    assert run["status"] == "COMPLETED" and run["jobConfig"].items() >= (odd | parameters).items()
    [event] = ok(api.get("/events?type=batch.job.initiated"))["items"]
    assert event["data"]["jobConfig"] == run["jobConfig"]
    assert ok(api.get("/trace", params={"entity": "products", "productId": '{"$ne": ""}'}))["total"] == 0
    for entity in ("$where", "products.", "a..b", "a\0"):
        assert api.get("/trace", params={"entity": entity, "productId": "P1"}).status_code in (200, 422)
