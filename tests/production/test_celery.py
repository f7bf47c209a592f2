"""Two Celery workers that share no disk, with PostgreSQL, Redis and S3, as docker/compose.yaml has them."""

import csv
import io
import json
import signal
import time
import zipfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import boto3
import httpx
import pytest

from feedmill.control.runs import slices
from feedmill.stores.mongo import database
from tests.api.site import CATALOG, ok
from tests.e2e.test_runs import until
from tests.merchant import Merchant
from tests.production.topology import WORKERS, Topology


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Topology(tmp_path_factory.mktemp("celery"), servers).up() as started:
        yield started


def exported(shop, run):
    with zipfile.ZipFile(io.BytesIO(shop.download(run, "downloadUrl"))) as archive:
        rows = csv.DictReader(io.StringIO(archive.read("products.csv").decode("utf-8-sig")))
        return sorted((row["productId"], row["name"]) for row in rows)


@pytest.fixture(scope="module", autouse=True)
def examinations(stack):
    """The doctor and the health checks. Each loads Airflow, so they run while other tests wait."""
    started = [stack.run("api-server", ["sh", "-c", "feedmill doctor --json 2>/dev/null"])]
    for name in ("scheduler", "dag-processor", WORKERS[0]):
        kind, *command = stack.described(name)["healthcheck"]["test"]
        started.append(stack.run(name, ["sh", "-c", *command] if kind == "CMD-SHELL" else command))
    with ExitStack() as running:
        yield [running.enter_context(process) for process in started]


def test_s3_takes_a_file_only_by_its_signed_link(stack, tenant):
    upload = Merchant(stack, tenant).post("/batch-uploads", fileName="a.csv", fileSize=3)
    link = upload["presignedUrl"]
    assert link.startswith(stack.env["FEEDMILL_S3_PUBLIC_URL"])
    # The console uploads from the API server's origin.
    asked = {"Origin": stack.url, "Access-Control-Request-Method": "PUT"}
    allowed = httpx.options(link, headers=asked, trust_env=False).headers["Access-Control-Allow-Origin"]
    assert allowed in (stack.url, "*")
    sent = [(link.partition("?")[0], b"abc"), (link, b"abcd"), (link, b"abc")]
    assert [httpx.put(url, content=body, trust_env=False).status_code for url, body in sent] == [
        403,
        403,
        200,
    ]


def test_a_scheduled_import_is_exported_and_its_log_outlives_the_workers_disk(stack, tenant):
    shop = Merchant(stack, tenant)
    file = shop.upload("productId,name\n" + "".join(f"P{n},Name {n}\n" for n in range(20)) + "BAD,\n")
    soon = (datetime.now(UTC) + timedelta(seconds=3)).isoformat()
    shop.post(
        f"{CATALOG}/schedules",
        scheduleId="s",
        repeatInterval="rate(1 day)",
        startDate=soon,
        parameters={"fileUrl": file},
    )
    [run] = until(lambda: ok(shop.api.get("/runs"))["items"])
    run = shop.wait(f"/runs/{run['runRequestId']}")
    assert (run["status"], run["scheduleId"], run["result"]["created"]) == ("COMPLETED", "s", 20)
    assert b"BAD" in shop.download(run)
    wanted = sorted((f"P{n}", f"Name {n}") for n in range(20))
    assert exported(shop, shop.send(batch="pim-catalog-export", format="csv")) == wanted

    # A worker uploads a log after its task ends. Before that, Airflow would look for a log server.
    s3 = boto3.Session(stack.env["AWS_ACCESS_KEY_ID"], stack.env["AWS_SECRET_ACCESS_KEY"]).client(
        "s3", endpoint_url=stack.env["AWS_ENDPOINT_URL_S3"]
    )
    folder = f"logs/dag_id={run['dagId']}/run_id={run['dagRunId']}/task_id=plan/"
    until(lambda: s3.list_objects_v2(Bucket=stack.env["S3_BUCKET_NAME"], Prefix=folder).get("Contents"))
    dag_run = f"/api/v2/dags/{run['dagId']}/dagRuns/{run['dagRunId']}"
    lines = ok(stack.operator.get(f"{dag_run}/taskInstances/plan/logs/1"))["content"]
    assert run["runRequestId"] in [line.get("runRequestId") for line in lines]

    scraper = {"Authorization": f"Bearer {stack.env['FEEDMILL_METRICS_TOKEN']}"}
    counted = (
        f'feedmill_recent_runs{{instance_id="{tenant}",job_type="CATALOG_IMPORT",status="COMPLETED"}} 1.0'
    )
    assert counted in shop.api.get("/metrics", headers=scraper).text


def test_the_doctor_and_every_health_check_find_nothing_wrong(examinations):
    outputs = [process.communicate()[0] for process in examinations]
    findings = json.loads(outputs[0])
    assert [finding for finding in findings if finding["level"] != "ok"] == []
    assert {"workers", "DAGs", "mysql tables", "api-server"} <= {finding["check"] for finding in findings}
    assert [process.returncode for process in examinations] == [0] * 4, outputs


# Last, since it leaves one worker.
def test_both_workers_apply_lanes_and_killing_one_leaves_the_result_exact(stack, stack_stores, tenant):
    shop, wanted = Merchant(stack, tenant), sorted((f"P{n}", f"Name {n}") for n in range(50_000))
    path = shop.start(
        "productId,name\n" + "".join(f"{key},{name}\n" for key, name in wanted), mapMaxConcurrency=2
    )
    run_id, held = path.rpartition("/")[2], {}

    def holders():
        """The lanes that are applying a slice, and have finished another."""
        stored = slices.every(run_id)
        held.update({one.id: one.holder for one in stored if one.holder})
        finished = {held.get(one.id) for one in stored if one.parts[0].state == "done"}
        return {one.holder for one in stored if one.holder} & finished

    def worker_of(lane):
        dag_run_id, _, number = lane.rpartition("/")
        log = f"logs/*/run_id={dag_run_id}/task_id=apply/map_index={number}"
        [worker] = [name for name in WORKERS if any((stack.folder / name).glob(log))]
        return worker

    def stall():
        """A stalled worker cannot finish the run alone, and is sure to die with a slice in hand."""
        while slices.ahead(run_id):
            for lane in holders():
                stack.signal(worker_of(lane), signal.SIGSTOP)
                if lane in holders():
                    return lane
                stack.signal(worker_of(lane), signal.SIGCONT)
            time.sleep(0.01)
        pytest.fail("The run ended before a lane could be stalled")

    until(lambda: slices.ahead(run_id))
    doomed = stall()
    other = doomed[:-1] + str(1 - int(doomed[-1]))
    # By two, since the stalled lane's last write may still be on its way.
    left = len(slices.ahead(run_id))
    until(lambda: len(slices.ahead(run_id)) <= left - 2)
    assert {worker_of(doomed), worker_of(other)} == set(WORKERS)
    stack.signal(worker_of(doomed), signal.SIGKILL)
    assert ok(shop.api.get(path))["status"] == "RUNNING"

    run = shop.wait(path)
    counts = [run["result"][name] for name in ("totalRecords", "successRecords", "created")]
    assert (run["status"], run["attemptNumber"], counts) == ("COMPLETED", 1, [len(wanted)] * 3)
    assert (run["processedChunks"], run["totalChunks"]) == (500, 500)
    stored = database("pim").products.find({"instanceId": tenant}, ["productId", "name"])
    assert sorted((one["productId"], one["name"]) for one in stored) == wanted
