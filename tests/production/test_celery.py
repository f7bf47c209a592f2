"""Two Celery workers that share no disk, with PostgreSQL, Redis and S3, as docker/compose.yaml has them."""

import csv
import io
import json
import re
import signal
import time
import zipfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import boto3
import httpx
import pytest

from feedmill.control.runs.state import slices
from feedmill.stores.mongo.connection import database
from tests.api.site import CATALOG, ok
from tests.console.browser import Console, chromium
from tests.customers import Customer, unpacked
from tests.e2e.test_runs import until
from tests.merchant import Merchant
from tests.production.proxy import proxy
from tests.production.topology import WORKERS, Topology
from tests.remote_servers import self_signed


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Topology(tmp_path_factory.mktemp("celery"), servers).up() as started:
        yield started


def exported(shop, run):
    with zipfile.ZipFile(io.BytesIO(shop.download(run, "downloadUrl"))) as archive:
        rows = csv.DictReader(io.StringIO(archive.read("products.csv").decode("utf-8-sig")))
        return sorted((row["productId"], row["name"]) for row in rows)


def in_bucket(stack, part):
    """The content of each file whose key holds `part`."""
    s3 = boto3.Session(stack.env["AWS_ACCESS_KEY_ID"], stack.env["AWS_SECRET_ACCESS_KEY"]).resource(
        "s3", "us-east-1", endpoint_url=stack.env["AWS_ENDPOINT_URL_S3"]
    )
    every = s3.Bucket(stack.env["S3_BUCKET_NAME"]).objects.all()
    return {each.key: each.get()["Body"].read() for each in every if part in each.key}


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
    folder = f"logs/dag_id={run['dagId']}/run_id={run['dagRunId']}/task_id=plan/"
    until(lambda: in_bucket(stack, folder))
    dag_run = f"/api/v2/dags/{run['dagId']}/dagRuns/{run['dagRunId']}"
    lines = ok(stack.operator.get(f"{dag_run}/taskInstances/plan/logs/1"))["content"]
    assert run["runRequestId"] in [line.get("runRequestId") for line in lines]

    scraper = {"Authorization": f"Bearer {stack.env['FEEDMILL_METRICS_TOKEN']}"}
    counted = (
        f'feedmill_recent_runs{{instance_id="{tenant}",job_type="CATALOG_IMPORT",status="COMPLETED"}} 1.0'
    )
    assert counted in shop.api.get("/metrics", headers=scraper).text


def test_a_file_dropped_on_the_console_goes_to_s3_and_is_imported(stack, tenant, tmp_path):
    (file := tmp_path / "hüte 1.csv").write_text("productId,name\nP1,Hat\nP2,Cap\n")
    with chromium() as browser:
        console, puts = Console(browser, stack.url), []
        console.page.on("response", lambda reply: reply.request.method == "PUT" and puts.append(reply))
        console.use_token(stack.token(tenant))
        console.open(f"{tenant}/import")
        # The browser's own drag, as from a file manager. A scripted event would not reach the input.
        zone = console.page.locator(".drop").bounding_box()
        drag = {"x": zone["x"] + zone["width"] / 2, "y": zone["y"] + zone["height"] / 2}
        drag["data"] = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
        devtools = console.context.new_cdp_session(console.page)
        for step in ("dragEnter", "dragOver", "drop"):
            devtools.send("Input.dispatchDragEvent", drag | {"type": step})
        console.press("Check file")
        console.press("Apply")
        console.sees("created 2 records")
        assert [(put.url.startswith(stack.env["FEEDMILL_S3_PUBLIC_URL"]), put.ok) for put in puts] == [
            (True, True)
        ]
        assert console.faults == []
    [upload] = ok(stack.client(tenant).get("/batch-uploads"))["items"]
    assert in_bucket(stack, upload["s3Key"]) == {upload["s3Key"]: file.read_bytes()}


def test_a_persons_export_is_kept_on_s3_until_they_are_erased(stack, stack_stores, tenant):
    def files_about(person):
        found = in_bucket(stack, "").items()
        return {key.rpartition("/")[2] for key, data in found if person.marker.encode() in unpacked(data)}

    shop, ada = Merchant(stack, tenant), Customer(tenant, "u1", deleted=31)
    export = shop.send(batch="gdpr-export", email=ada.email)
    assert f"shipTo-{ada.marker}".encode() in unpacked(shop.download(export, "downloadUrl"))
    assert files_about(ada) == {"gdpr-export.xlsx", "gdpr-export.json"}

    erasure = shop.send(batch="gdpr-delete", retentionDays=30)
    assert (erasure["status"], erasure["result"]["exportsDeleted"]) == ("COMPLETED", 1)
    assert files_about(ada) == set()
    assert httpx.get(export["result"]["downloadUrl"], trust_env=False).status_code == 404


def test_a_worker_fetches_with_the_connections_keys_and_not_with_its_own(stack, tenant):
    shop, source = Merchant(stack, tenant), {"connection": tenant, "pattern": "*.csv"}
    assert shop.api.post(f"{CATALOG}/execute", json={"parameters": {"fetchFrom": source}}).status_code == 403
    extra = {
        "instances": [tenant],
        "folder": "s3://feedmill/in",
        "endpoint_url": stack.env["AWS_ENDPOINT_URL_S3"],
    }
    body = {"connection_id": tenant, "conn_type": "aws", "login": "unknown", "password": "unknown"}
    ok(stack.operator.post("/api/v2/connections", json=body | {"extra": json.dumps(extra)}), 201)
    assert shop.send(fetchFrom=source)["errorMessage"] == f"'{tenant}' answered InvalidAccessKeyId"


def test_behind_a_proxy_wrong_passwords_lock_out_only_their_sender_and_cookies_are_secure(stack, tmp_path):
    right = {"username": "admin", "password": stack.services["migrate"]["environment"]["FEEDMILL_PASSWORD"]}
    with (
        proxy(tmp_path, stack.url, self_signed(tmp_path).ca_file) as client_at,
        client_at("127.0.0.2") as forgetful,
        client_at("127.0.0.3") as other,
    ):
        tries = [forgetful.post("/auth/token", json=right | {"password": "wrong"}) for _ in range(6)]
        assert [reply.status_code for reply in tries] == [401] * 5 + [429]

        # The console's form, and then Airflow's.
        token = ok(other.post("/auth/token", json=right), 201)["access_token"]
        replies = [other.post("/v1/console/session", headers={"Authorization": f"Bearer {token}"})]
        other.cookies.clear()
        form = other.get("/auth/login/")
        [csrf] = re.findall(r'name="csrf_token"[^>]* value="([^"]+)"', form.text)
        sent = other.post(
            "/auth/login/", data=right | {"csrf_token": csrf}, headers={"Referer": str(form.url)}
        )
        replies.append(other.send(sent.next_request))
        for reply in replies:
            [cookie] = [one for one in reply.headers.get_list("set-cookie") if one.startswith("_token=")]
            assert "; Secure" in cookie
        assert ok(other.get("/v1/me"))


def test_the_doctor_and_every_health_check_find_nothing_wrong(examinations):
    outputs = [process.communicate()[0] for process in examinations]
    findings = json.loads(outputs[0])
    assert [finding for finding in findings if finding["level"] != "ok"] == []
    tried = {"signed link", "bucket CORS", "mysql TLS", "mysql temporary table"}
    assert {"workers", "DAGs", "mysql tables", "api-server", *tried} <= {one["check"] for one in findings}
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
    # Unless the executor hears that the dead task has ended, it keeps a slot for it for ever.
    ended = re.compile(f"executor event with state failed .*task_id='apply', run_id='{run_id}__1'")
    until(lambda: ended.search(stack.started["scheduler"].log.read_text()))
