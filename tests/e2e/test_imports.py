"""Imports and exports through HTTP, the real scheduler and the real stores."""

import re

import pytest
from pymongo import MongoClient

from tests.conftest import CONFIGURED
from tests.engine.test_importing import ERROR_FILE, THREE_ROWS
from tests.merchant import Merchant
from tests.shop import workbook


class Observer(Merchant):
    """Also looks into MongoDB."""

    def __init__(self, stack, tenant):
        super().__init__(stack, tenant)
        self.mongo = MongoClient(stack.settings["MONGODB_URI"])
        self.products = self.mongo[f"pimdb_{stack.settings['STAGE']}"].products

    def stored(self):
        return {
            each["productId"]: each["updatedAt"] for each in self.products.find({"instanceId": self.tenant})
        }


@pytest.fixture
def merchant(stack, tenant):
    return Observer(stack, tenant)


@pytest.fixture
def failpoint(merchant):
    """Makes MongoDB itself slow or failing, for inserts of products only."""
    if CONFIGURED["MONGODB_URI"]:
        pytest.skip("Faults are injected only into a MongoDB that the tests started")

    def configure(mode, **data):
        data |= {"failCommands": ["insert"], "namespace": merchant.products.full_name}
        merchant.mongo.admin.command("configureFailPoint", "failCommand", mode=mode, data=data)

    yield configure
    configure("off")


def products(count):
    return "productId,name,status\n" + "".join(f"P{n:06},Product {n},ACTIVE\n" for n in range(count))


def test_three_rows_fail_at_the_default_threshold_and_store_one_product_at_100(merchant):
    merchant.send("categoryCode,name\nCAT-TOPS,Tops")
    run = merchant.send(THREE_ROWS)
    assert (run["status"], merchant.download(run), merchant.stored()) == ("FAILED", ERROR_FILE, {})
    run = merchant.send(THREE_ROWS, errorThreshold=100)
    assert (run["status"], merchant.download(run), list(merchant.stored())) == (
        "COMPLETED",
        ERROR_FILE,
        ["PRD-001"],
    )


def test_5000_rows_are_50_chunks_and_then_unchanged(merchant):
    run = merchant.send(products(5000))
    assert (run["totalChunks"], run["processedChunks"], run["result"]["created"]) == (50, 50, 5000)
    before = merchant.stored()
    run = merchant.send(products(5000))
    assert (run["totalChunks"], run["progress"], run["result"]["unchanged"]) == (0, 100, 5000)
    assert merchant.stored() == before


def test_lanes_overlap_on_a_slow_store_and_keep_to_their_cap(merchant, failpoint, stack):
    failpoint("alwaysOn", blockConnection=True, blockTimeMS=1500)
    writing, progress = [], set()
    for run in merchant.watch(merchant.start(products(20_000), mapMaxConcurrency=3)):
        operations = merchant.mongo.admin.command({"currentOp": 1, "command.insert": "products"})["inprog"]
        # Other tests write to the same server.
        writing.append(sum(each["command"]["$db"] == merchant.products.database.name for each in operations))
        progress.add(run["progress"])
    assert (run["status"], 2 <= max(writing) <= 3, len(progress) > 2) == ("COMPLETED", True, True)
    tasks = stack.login().get(f"/api/v2/dags/{run['dagId']}/dagRuns/{run['dagRunId']}/taskInstances").json()
    assert sorted(each["map_index"] for each in tasks["task_instances"] if each["task_id"] == "apply") == [
        0,
        1,
        2,
    ]


def test_after_a_store_fault_only_the_unfinished_chunks_are_written_again(merchant, failpoint):
    failpoint({"skip": 2}, closeConnection=True)
    path = merchant.start(products(10_000), mapMaxConcurrency=1, retryPolicy={"maxRetries": 0})
    run = merchant.wait(path)
    assert (run["status"], run["processedChunks"], run["result"]["skippedRecords"]) == ("FAILED", 50, 5000)
    first = merchant.stored()

    failpoint("off")
    merchant.post(f"{path}/retry")
    run, stored = merchant.wait(path), merchant.stored()
    assert (run["status"], run["result"]["created"], len(stored)) == ("COMPLETED", 10_000, 10_000)
    assert (len(first), {key: stored[key] for key in first}) == (5000, first)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        ("name,status,categoryCode\nHat,ACTIVE,TOPS", "Required column 'productId' missing"),
        (workbook(products="productId,name\nP1,Hat")[:-200], "damaged|corrupt"),
    ],
    ids=["empty", "no key", "corrupt"],
)
def test_a_bad_file_fails_at_the_first_attempt_and_names_the_cause(merchant, content, cause):
    run = merchant.send(content)
    assert (run["status"], run["errorCode"], run["attemptNumber"]) == ("FAILED", "BATCH_VALIDATION_FAILED", 1)
    assert re.search(cause, run["errorMessage"])
    assert merchant.stored() == {}


def test_a_file_over_its_batchs_limit_is_refused(merchant):
    merchant.api.patch("/batches/pim-catalog-import", json={"maxFileSize": 1000}).raise_for_status()
    run = merchant.send(products(100))
    assert (run["status"], "maxFileSize" in run["errorMessage"], merchant.stored()) == ("FAILED", True, {})


def test_stock_goes_in_comes_out_and_is_traced_and_undone(merchant, stack, tenant, tmp_path):
    def feedmill(*arguments):
        return stack.cli(*arguments, "--instance", tenant, check=True).stdout

    masters = {
        "locations": "locationCode,name\nW1,North",
        "skus": "skuId\n" + "\n".join(f"{n:05}" for n in range(3000)),
    }
    stock = "skuId,locationCode,onHand\n" + "".join(f"{n:05},W1,{n}\n" for n in range(3000))
    assert (
        merchant.send(workbook(**masters, positions=stock), "inventory-import")["result"]["created"] == 6001
    )
    feedmill("export", "inventory", "-o", tmp_path / "stock.xlsx")

    counted = merchant.send("skuId,locationCode,onHand\n00017,W1,3", "inventory-import")
    assert "onHand: 17 → 3" in feedmill("trace", "inventoryPositions", "locationCode=W1", "00017")
    feedmill("runs", "undo", counted["runRequestId"])
    again = merchant.send((tmp_path / "stock.xlsx").read_bytes(), "inventory-import", mode="sync")
    assert (again["result"]["unchanged"], again["totalChunks"]) == (6001, 0)


def test_a_sync_file_cut_to_a_tenth_waits_for_approval(merchant):
    merchant.send(products(100))
    path = merchant.start(products(10), mode="sync")
    assert (merchant.wait(path)["status"], len(merchant.stored())) == ("AWAITING_APPROVAL", 100)
    merchant.post(f"{path}/approve")
    assert (merchant.wait(path)["result"]["deleted"], len(merchant.stored())) == (90, 10)
