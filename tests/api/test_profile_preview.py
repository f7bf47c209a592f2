"""A profile of the tenant's own, tried on an upload."""

from tests.api.site import ok, upload
from tests.api.test_profiles import inspect


def test_a_profile_is_previewed_before_and_after_it_is_saved(api):
    made = upload(api, "List\n\nNr;Stück;EK\n1;3;20,00\n2;1;\n3;0;5\n".encode("cp1252"))
    where = {"headerRow": 3, "encoding": "windows-1252"}
    sheet = inspect(api, made, profile=where)["sheets"][0]
    assert ([each["header"] for each in sheet["columns"]], sheet["preview"]) == (["Nr", "Stück", "EK"], [])

    def profile(formula, **fields):
        fields = {"amount": {"formula": formula}, "currency": {"constant": "EUR"}} | fields
        return where | {"skip": "ISBLANK([EK])", "records": [{"entity": "prices", "fields": fields}]}

    seen = inspect(api, made, profile=profile("[EK] / [Stück]"))
    assert "needs its key field 'skuId'" in seen["problem"]
    good, filtered, bad = seen["sheets"][0]["preview"]
    assert (good["row"], good["values"][0]) == (
        4,
        {"entity": "prices", "field": "amount", "value": "6.67", "problem": None}
        | {"cells": {"Stück": "3", "EK": "20,00"}},
    )
    assert (filtered["row"], filtered["filtered"], filtered["values"]) == (5, True, [])
    assert "divides by zero" in bad["values"][0]["problem"]
    assert "no column [VK]" in inspect(api, made, profile=profile("[VK]", skuId="Nr"))["problem"]

    refused = ok(api.post("/profiles", json=profile("[EK] * 1,8", skuId="Nr") | {"profileId": "p"}), 422)
    assert [(each["field"], each["position"]) for each in refused["details"]] == [
        ("records.0.fields.amount.formula", 8)
    ]
    for rule, why in (({"match": "ean"}, "'ean' is no other field"), ({"createOnly": True}, "cannot be")):
        body = profile("1", skuId={"column": "Nr"} | rule) | {"profileId": "p"}
        assert why in ok(api.post("/profiles", json=body), 422)["message"]
    ok(api.post("/profiles", json=profile("[EK]", skuId="Nr") | {"profileId": "p"}), 201)
    assert ok(api.patch("/profiles/p", json={"skip": "[Nr] = 1"}))["skip"] == "[Nr] = 1"
    seen = inspect(api, made, parameters={"profile": "p"})
    assert (seen["problem"], [each["filtered"] for each in seen["sheets"][0]["preview"]]) == (
        None,
        [True, False, False],
    )
