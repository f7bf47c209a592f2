"""Bad cells are corrected in place, through /v1 and the CLI."""

import json
import re

import pytest
from typer.testing import CliRunner

from feedmill.cli.main import application
from feedmill.client import Client
from feedmill.control.definitions.chain_links import JOB_ONLY
from tests.api.site import CATALOG, bearer, ok, refusal, token, upload
from tests.api.test_holds import Days
from tests.shop import Shop, workbook


class Corrector(Days):
    def cells(self, run):
        found = ok(self.api.get(f"{CATALOG}/history/{run['runRequestId']}/bad-cells"))["items"]
        return [(cell["row"], cell["column"], cell["value"], cell["alike"]) for cell in found]

    def post(self, run, *cells, headers=None, **more):
        route = f"{CATALOG}/history/{run['runRequestId']}/corrections"
        return self.api.post(route, json={"cells": cells, **more}, headers=headers)

    def correct(self, run, *cells, **more):
        return self.settled(self.post(run, *cells, **more))

    def written(self, run, field):
        found = ok(self.api.get(f"{CATALOG}/history/{run['runRequestId']}/changes"))["items"]
        return {
            next(iter(change["key"].values())): each["after"]
            for change in found
            for each in change["fields"]
            if each["name"] == field
        }


@pytest.fixture
def shop_api(api, rig):
    return Corrector(api, rig)


def test_a_run_can_be_corrected_after_its_job_only_parameters_have_changed(shop_api, api):
    ok(api.patch(CATALOG, json={"jobParams": {"expectEveryHours": 24}}))
    run = shop_api.send("productId,name,status\nP1,A,ACTIVE\nP2,B,odd\n", errorThreshold=50)
    ok(api.patch(CATALOG, json={"jobParams": {"expectEveryHours": 48}}))
    fixed = shop_api.correct(run, {"row": 3, "column": "status", "value": "DRAFT"})
    assert shop_api.written(fixed, "status") == {"P2": "DRAFT"}


def test_the_console_leaves_the_same_parameters_to_the_job(anyone):
    listed = re.search(r"const JOB_ONLY = (.*);", anyone.get("/console/shared/runs.js").text)
    assert tuple(json.loads(listed[1])) == JOB_ONLY


def test_cells_are_corrected_singly_or_alike_and_sync_deletes_nothing(shop_api, tenant):
    rows = "productId;name;status;launchDate\nP1;Café;ACTIVE;\nP2;B;odd;\nP3;;odd;\nP4;D;odd;\nP5;E;;soon\n"
    file = upload(shop_api.api, rows.encode("cp1252"))["fileUrl"]
    parameters = {"fileUrl": file, "mode": "sync", "encoding": "cp1252", "errorThreshold": 90}
    run = shop_api.settled(shop_api.api.post(f"{CATALOG}/execute", json={"parameters": parameters}))
    assert {(3, "status", "odd", 3), (6, "launchDate", "soon", 1)} <= set(shop_api.cells(run))

    alike = {"column": "status", "was": "odd", "value": "ACTIVE"}
    cells = [{"row": 5, "column": "status", "value": "DRAFT"}, alike]
    cells.append({"row": 4, "column": "name", "value": '=帽子; "x"'})
    assert shop_api.correct(run, *cells, dryRun=True)["dryRun"]
    fixed = shop_api.correct(run, *cells)
    assert shop_api.written(fixed, "status") == {"P2": "ACTIVE", "P3": "ACTIVE", "P4": "DRAFT"}
    assert shop_api.written(fixed, "name")["P3"] == '=帽子; "x"'
    assert (fixed["result"]["deleted"], fixed["result"]["failedRecords"]) == (0, 1)
    assert shop_api.correct(run, *cells)["result"]["unchanged"] == 3

    # What is left can be corrected in turn.
    [(row, column, _, _)] = shop_api.cells(fixed)
    last = shop_api.correct(fixed, {"row": row, "column": column, "value": "2026-05-01"})
    assert shop_api.written(last, "launchDate") == {"P5": "2026-05-01"}
    assert refusal(shop_api.post(last, alike)) == (409, "BATCH_NOT_CORRECTABLE")

    for cell, message in [
        ({"row": 2, "column": "name"}, "Row 2 has no error"),
        ({"row": 3, "column": "colour"}, "no such column"),
        ({"was": "even", "column": "status"}, "No bad cell holds 'even'"),
        ({"column": "status"}, "Give either"),
    ]:
        assert message in ok(shop_api.post(run, cell | {"value": "x"}), 422)["message"]
    assert shop_api.post(run, alike, headers=bearer([tenant], ["executeBatch"])).status_code == 403

    # The rows are as old as their file.
    shop_api.send("productId,name,status\nP2,Newer,INACTIVE\n")
    assert [hold["reason"] for hold in shop_api.correct(run, alike)["holds"]] == ["stale"]


def test_a_workbook_is_corrected_by_sheet_once_its_good_rows_are_in(shop_api):
    book = workbook(
        categories="categoryCode,name\nC1,Hats\n",
        products="productId,name,status\nP1,Hat,odd\nP2,Cap,ACTIVE\n",
        skus="skuId,productId,status\nS1,P1,ACTIVE\nS2,P2,odd\n",
    )
    cell = {"column": "status", "was": "odd", "value": "ACTIVE"}
    for unwritten in (shop_api.send(book), shop_api.send(book, errorThreshold=100, dryRun=True)):
        assert refusal(shop_api.post(unwritten, cell)) == (409, "BATCH_NOT_CORRECTABLE")
    run = shop_api.send(book, errorThreshold=100)
    assert "one of products, skus" in shop_api.post(run, cell).json()["message"]
    fixed = shop_api.correct(run, cell | {"sheet": "products"}, cell | {"sheet": "skus"})
    assert shop_api.written(fixed, "status") == {"P1": "ACTIVE", "S1": "ACTIVE", "S2": "ACTIVE"}


def test_the_command_corrects_the_columns_of_a_profile(shop_api, monkeypatch, tenant):
    fields = {"productId": {"column": "Art"}, "name": {"column": "Title"}, "status": {"column": "State"}}
    profile = {"profileId": "acme", "name": "Acme", "records": [{"entity": "products", "fields": fields}]}
    ok(shop_api.api.post("/profiles", json=profile), 201)
    rows = "Art,Title,State\nA,Hat,a=b\nB,Cap,a=b\nC,Fez,odd\nD,Top,ACTIVE\n"
    run = shop_api.send(rows, profile="acme", errorThreshold=100)
    client = Client(None, "http://testserver", token([tenant]))
    client._http = shop_api.api
    monkeypatch.setattr("feedmill.cli.corrections.connect", lambda _: client)
    assert "a=b" in CliRunner().invoke(application(), ["runs", "correct", run["runRequestId"]]).output
    alike, one = ("--alike", "2:State=ACTIVE"), ("--cell", "4:State=DRAFT")
    done = CliRunner().invoke(
        application(), ["runs", "correct", run["runRequestId"], *alike, *one, "--no-wait"]
    )
    assert done.exit_code == 0, done.output
    shop_api.rig.airflow.drain()
    fixed = ok(shop_api.api.get("/runs"))["items"][0]
    assert shop_api.written(fixed, "status") == {"A": "ACTIVE", "B": "ACTIVE", "C": "DRAFT"}


def test_correcting_one_list_of_a_json_file_leaves_the_others_lists(shop_api, tenant):
    records = [
        {"productId": "P1", "name": "Hat", "status": "odd", "tags": ["red, dark"]},
        {"productId": "P2", "name": "Cap", "status": "odd", "tags": ["a", "b"]},
        {"productId": "P3", "name": "Fez", "status": "ACTIVE"},
    ]
    run = shop_api.send(json.dumps(records), errorThreshold=100)
    alike = {"column": "status", "was": "odd", "value": "ACTIVE"}
    shop_api.correct(run, alike, {"row": 2, "column": "tags", "value": "a|c"})
    stored = Shop(tenant).stored("products")
    assert [stored[key]["tags"] for key in ("P1", "P2")] == ["red, dark|", "a|c"]
