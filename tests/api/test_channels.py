import csv
import io
import json
from types import SimpleNamespace

import pytest

from feedmill.connectors import remote_folders
from feedmill.control.events.digest import digest, digest_email
from feedmill.control.events.webhooks import WEBHOOKS
from feedmill.control.operations.housekeeping import sweep
from feedmill.control.outbox import Event
from feedmill.control.runs.commands import start
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.storage import now
from feedmill.domains.catalog.product_view import ProductView
from feedmill.domains.channels import comparison
from feedmill.model.errors import BadInput
from feedmill.stores.files import LocalFileStore, files
from tests.api.site import bearer, ok, refusal
from tests.remote_servers import LOOPBACK, sftp  # noqa: F401

JOBS = "/batches/channel-export/jobs"
JOB = f"{JOBS}/shop"
PARAMETERS = {"channel": "custom", "fields": {"id": "[skuId]", "price": "[price]"}}
IDS = [f"S{number:02}" for number in range(20)]


def prices(content):
    return {row["id"]: row["price"] for row in csv.DictReader(io.StringIO(content.decode()))}


@pytest.fixture
def feed(api, anyone, importer, rig, monkeypatch):
    """The job `shop`, over 20 products that are read 8 at a time and compared in several partitions."""
    monkeypatch.setattr(comparison, "PARTITION_BYTES", 200)
    monkeypatch.setattr(ProductView.batches, "__defaults__", (8,))

    def change(**sheets):
        assert not importer.catalog.send(sheets=sheets).errors

    def finish(reply):
        rig.airflow.drain()
        return ok(api.get(f"/runs/{reply.json()['runRequestId']}"))

    change(
        products=[["productId", "name", "status"], *([id, id, "ACTIVE"] for id in IDS)],
        skus=[["skuId", "productId"], *([id, id] for id in IDS)],
        prices=[["skuId", "currency", "amount"], *([id, "EUR", 10] for id in IDS)],
    )
    ok(api.post(JOBS, json={"jobId": "shop", "name": "Shop", "jobParams": PARAMETERS}), 201)
    return SimpleNamespace(
        change=change,
        reprice=lambda ids, to: change(
            prices=[["skuId", "currency", "amount"], *([id, "EUR", to] for id in ids)]
        ),
        deactivate=lambda ids: change(products=[["productId", "status"], *([id, "INACTIVE"] for id in ids)]),
        run=lambda **parameters: finish(api.post(f"{JOB}/execute", json={"parameters": parameters})),
        act=lambda run, verb, **body: finish(
            api.post(f"{JOB}/history/{run['runRequestId']}/{verb}", json=body)
        ),
        changes=lambda run, **query: api.get(f"{JOB}/history/{run['runRequestId']}/changes", params=query),
        served=lambda run: prices(anyone.get(run["result"]["feedUrl"]).content),
    )


def test_the_address_stays_answers_conditional_requests_and_ends_with_its_job(feed, api, anyone, rig, tenant):
    first = feed.run()
    url = first["result"]["feedUrl"]
    served = anyone.get(url)
    assert served.content == anyone.get(first["result"]["downloadUrl"]).content
    assert anyone.head(url).headers["content-length"] == str(len(served.content))
    conditions = [
        {"If-None-Match": served.headers["etag"]},
        {"If-Modified-Since": served.headers["last-modified"]},
    ]
    assert feed.run()["result"]["unchanged"] == 20
    assert [anyone.get(url, headers=each).status_code for each in conditions] == [304, 304]
    feed.reprice(IDS[:1], 11)
    last = feed.run()
    assert (last["result"]["feedUrl"], feed.served(first)["S00"]) == (url, "11")
    assert [anyone.get(url, headers=each).status_code for each in conditions] == [200, 200]

    # The secret is only in replies to those who may run jobs.
    secret, analyst = url.partition("token=")[2], bearer([tenant], ["viewBatch", "viewBatchHistory"])
    assert ok(api.get("/channels"))["items"][0]["published"]["feedUrl"] == url
    for path in ("/channels", "/runs", f"/runs/{last['runRequestId']}", JOB):
        assert secret not in json.dumps(ok(anyone.get(path, headers=analyst)))
    assert secret not in str([rig.events(), *HISTORY().find({"instanceId": tenant})])
    assert refusal(anyone.get(url[:-1] + "é")) == (403, "LINK_INVALID")

    HISTORY().delete_many({"instanceId": tenant})
    sweep()
    assert anyone.get(last["result"]["downloadUrl"]).status_code == 404
    assert feed.served(last)["S00"] == "11"

    replaced = ok(api.post(f"{JOB}/replace-feed-url"))["feedUrl"]
    assert (anyone.get(url).status_code, anyone.get(replaced).status_code) == (403, 200)
    assert feed.run()["result"]["feedUrl"] == replaced
    assert len(list((files().root / "published").rglob("*.csv"))) == 2

    ok(api.delete(JOB))
    ok(api.post(JOBS, json={"jobId": "shop", "name": "Shop", "jobParams": PARAMETERS}), 201)
    assert not list((files().root / "published").rglob("*.csv"))
    assert feed.run()["result"]["created"] == 20
    assert anyone.get(replaced).status_code == 403


def test_a_fetch_gets_the_whole_file_while_an_identical_one_replaces_it(feed, anyone, monkeypatch):
    url = feed.run()["result"]["feedUrl"]
    whole, opened = anyone.get(url).content, LocalFileStore.opened

    def open_after_a_run(store, key, **how):
        monkeypatch.setattr(LocalFileStore, "opened", opened)
        feed.run()
        return opened(store, key, **how)

    monkeypatch.setattr(LocalFileStore, "opened", open_after_a_run)
    served = anyone.get(url, headers={"Accept-Encoding": "identity"})
    assert (served.content, served.headers["content-length"]) == (whole, str(len(whole)))


def test_left_out_items_are_no_rejected_rows_in_the_digest_or_the_overview(feed, api, tenant):
    for _ in range(2):
        run = feed.run(fields={"id": "[skuId]", "price": 'IF([skuId] = "S00", 1 / 0, [price])'})
        assert (run["status"], run["result"]["failedRecords"]) == ("COMPLETED", 1)
    ok(api.post("/webhooks", json={"webhookId": "daily", "connection": "hook"}), 201)
    subject, text = digest_email(Event.model_validate(digest(WEBHOOKS.get(tenant, "daily"), now(1))))
    assert subject.endswith("(items left out: 1)") and "2 completed; 40 rows; its last run left out 1" in text
    assert ok(api.get("/overview"))["rejectedRows"] == 0


def test_a_run_shows_its_changes_and_sweeping_ones_wait_while_the_old_file_stays(feed, anyone, tenant):
    feed.run()
    feed.deactivate(IDS[:4])
    feed.reprice(IDS[4:], 5)
    feed.change(skus="skuId,productId\nNEW,S05\nS06,S19", prices="skuId,currency,amount\nS06,EUR,10")
    sale = feed.run()
    assert sale["result"]["planned"] == {"created": 1, "updated": 15, "deleted": 4}
    pages = [ok(feed.changes(sale, page=page, pageSize=7))["items"] for page in (1, 2, 3)]
    changes = {each["key"]["skuId"]: (each["action"], each["fields"]) for page in pages for each in page}
    assert changes.keys() == {*IDS, "NEW"} - {"S06"}
    assert changes["S07"] == ("update", [{"name": "price", "before": "10", "after": "5"}])
    assert changes["NEW"] == ("create", [{"name": "id", "before": None, "after": "NEW"}])
    assert "items,delete,S00,,,price,10,\n" in feed.changes(sale, action="delete", format="csv").text
    before = feed.served(sale)

    feed.deactivate(IDS[7:11])
    feed.reprice(IDS[4:], 500)
    held = feed.run()
    assert (held["status"], feed.served(held)) == ("AWAITING_APPROVAL", before)
    assert [each["reason"] for each in held["holds"]] == ["items", "prices"]
    assert "remove 4 of 17 published items" in held["holds"][0]["message"]
    runner = bearer([tenant], ["executeBatch"])
    assert (
        anyone.post(f"{JOB}/execute", json={"parameters": {"approval": "never"}}, headers=runner).status_code
        == 403
    )

    # Other files than the job's own are neither held against its feed nor published.
    for other in ({"publish": False, "where": "FALSE"}, {"format": "jsonl"}, {"dryRun": True}):
        run = feed.run(**other)
        assert (run["status"], run["result"]["published"], feed.served(run)) == ("COMPLETED", False, before)
    assert [each["reason"] for each in run["holds"]] == ["items", "prices"]

    # An approval publishes what was shown, whatever has changed since.
    feed.reprice(IDS[4:], 600)
    applied = feed.act(run, "approve")
    assert (feed.served(applied)["S19"], ok(feed.changes(applied))["total"]) == ("500", 16)
    late = feed.act(held, "approve")
    assert (late["status"], late["errorCode"]) == ("FAILED", "CHANNEL_SUPERSEDED")

    assert feed.act(sale, "undo")["errorCode"] == "BATCH_UNDO_REFUSED"
    feed.reprice(IDS[4:], 500)
    assert feed.run()["result"]["unchanged"] == 13
    undo = feed.act(feed.act(applied, "undo", dryRun=True), "approve")
    assert (undo["result"]["created"], feed.served(undo)) == (4, before)
    assert feed.served(feed.act(feed.run(), "approve"))["S19"] == "500"


def test_only_the_newest_approved_file_is_delivered(feed, api, rig, sftp, monkeypatch):  # noqa: F811
    rig.grant("drop", "sftp", sftp.extra, host=LOOPBACK, port=sftp.port, login="shop")
    ok(api.patch(JOB, json={"jobParams": {"deliverTo": {"connection": "drop", "path": "feed.csv"}}}))
    for other in ({"dryRun": True}, {"approval": "always"}, {"publish": False}):
        feed.run(**other)
    assert not list(sftp.folder.iterdir())

    def refuse(*_):
        raise BadInput("The folder is closed")

    with monkeypatch.context() as patch:
        patch.setattr(remote_folders, "open_folder", refuse)
        failed = feed.run()
    assert (failed["status"], failed["result"]["published"]) == ("FAILED", True)
    feed.reprice(IDS[:1], 11)
    assert feed.run()["result"]["delivered"] == {"connection": "drop", "path": "feed.csv"}
    assert feed.act(failed, "retry")["errorCode"] == "CHANNEL_SUPERSEDED"
    assert "delivered" not in feed.run(format="jsonl")["result"]
    assert prices((sftp.folder / "feed.csv").read_bytes())["S00"] == "11"


def test_a_feed_waits_for_an_import_and_for_another_run_of_its_job(feed, api, importer):
    importing = importer.start("pim-price-import", "skuId,currency,amount\nS00,EUR,11\nS19,EUR,11\n")
    runs = [ok(api.post(f"{JOB}/execute"), 202)["runRequestId"] for _ in range(2)]
    assert ok(api.get(f"/runs/{runs[0]}"))["waitingFor"]["runRequestId"] == importing.run_request_id
    importer.finish(SimpleNamespace(run_request_id=runs[1]))
    first, second = (ok(api.get(f"/runs/{id}")) for id in runs)
    assert (first["result"]["created"], second["result"]["unchanged"]) == (20, 20)
    assert feed.served(second)["S19"] == "11"


def test_a_feed_and_a_stock_import_wait_for_each_other(feed, api, importer, rig):
    def count(quantity):
        job = {"jobId": f"count-{quantity}", "name": "Count", "jobParams": {"locationCode": "A"}}
        ok(api.post("/batches/inventory-import/jobs", json=job), 201)
        rows = f"skuId,onHand\nS00,{quantity}\nS19,{quantity}\n"
        given = {"fileUrl": importer.upload(rows)}
        return start.execute(rig.airflow, rig.actor, "inventory-import", job["jobId"], given)

    def waits_for(run_id):
        return ok(api.get(f"/runs/{run_id}"))["waitingFor"]["runRequestId"]

    ok(api.patch(JOB, json={"jobParams": {"fields": {"id": "[skuId]", "price": "[available]"}}}))
    earlier = count(1)
    publishing = ok(api.post(f"{JOB}/execute"), 202)["runRequestId"]
    later = count(2)
    assert waits_for(publishing) == earlier.run_request_id
    importer.finish(later)
    served = feed.served(ok(api.get(f"/runs/{publishing}")))
    assert (served["S00"], served["S19"]) == ("1", "1")

    publishing = ok(api.post(f"{JOB}/execute"), 202)["runRequestId"]
    assert waits_for((last := count(3)).run_request_id) == publishing
    assert importer.finish(last).status == "COMPLETED"


def reasons(run):
    return [hold["reason"] for hold in run["holds"]]


def test_a_run_that_replaces_its_jobs_own_settings_only_makes_a_file(feed, api, importer):
    assert not importer.inventory.send("skuId,onHand\nS00,1", locationCode="A").errors
    assert not importer.inventory.send("skuId,onHand\nS00,1", locationCode="B").errors
    feed.run()
    more = PARAMETERS["fields"] | {"name": "[name]"}
    for added in ({"where": '[skuId] <> "S01"'}, {"locationCodes": "A"}, {"fields": more}):
        assert feed.run(**added)["result"]["published"], added

    own = {"where": '[skuId] <> "S00"', "locationCodes": "A, B"}
    ok(api.patch(JOB, json={"jobParams": own}))
    before = feed.served(feed.run())
    doubled = PARAMETERS["fields"] | {"price": "[price] * 2"}
    for name, value in (
        ("where", '[skuId] <> "S01"'),
        ("where", ""),
        ("locationCodes", ["A"]),
        ("fields", {"id": "[skuId]"}),
        ("fields", doubled),
    ):
        run = feed.run(**{name: value})
        assert (run["status"], run["result"]["published"], feed.served(run)) == ("COMPLETED", False, before)
        assert f"this run's {name}" in run["result"]["warnings"][0]
    assert feed.run(**own | {"locationCodes": ["B", "A"]})["result"]["published"]
    assert feed.served(feed.run(fields=doubled, publish=True))["S01"] == "20"


@pytest.mark.parametrize("remedy", ["retry", "undo", "import", "rollback", "approve"])
def test_half_an_import_is_not_published(feed, importer, remedy):
    before, moment = feed.served(feed.run()), now()
    text = "skuId,currency,amount\n" + "".join(f"{id},EUR,11\n" for id in IDS[:6])
    with importer.interrupted(after=1):
        half = importer.send("pim-price-import", text)
    # Neither another job nor a dry run completes it.
    importer.send("pim-catalog-import", "productId,brand\nS00,Acme")
    importer.send("pim-price-import", text, dryRun=True)
    held = feed.run()
    assert (held["status"], reasons(held), feed.served(held)) == ("AWAITING_APPROVAL", ["unfinished"], before)
    assert half.run_request_id in held["holds"][0]["examples"][0]
    assert feed.run(publish=False)["status"] == "COMPLETED"
    {
        "retry": lambda: importer.retry(half),
        "undo": lambda: importer.undo(half),
        "import": lambda: importer.send("pim-price-import", text),
        "rollback": lambda: importer.send("pim-catalog-rollback", to=moment.isoformat()),
        "approve": lambda: feed.act(held, "approve"),
    }[remedy]()
    assert [feed.run()["status"] for _ in range(2)] == ["COMPLETED"] * 2


def test_a_stock_import_that_awaits_a_retry_holds_a_feed_only_if_it_has_written(feed, importer):
    text = "skuId,onHand\n" + "".join(f"{id},1\n" for id in IDS[:6])
    assert importer.send("inventory-import", text.replace(",1", ",x"), locationCode="A").status == "FAILED"
    assert feed.run()["status"] == "COMPLETED"
    with importer.interrupted(after=1, how="outage"):
        assert importer.send("inventory-import", text, locationCode="A").next_retry_at
    assert reasons(feed.run()) == ["unfinished"]


def test_a_feed_in_which_many_items_sell_out_at_once_is_held(feed, api, importer):
    def count(ids, quantity):
        rows = "".join(f"{id},{quantity}\n" for id in ids)
        assert not importer.inventory.send(f"skuId,onHand\n{rows}", locationCode="A").errors

    ok(api.patch(JOB, json={"jobParams": {"fields": PARAMETERS["fields"] | {"sold": "[inStock]"}}}))
    feed.run()
    count(IDS[:2], 5)
    [hold] = feed.run()["holds"]
    assert (hold["reason"], "18 of 20 published items" in hold["message"]) == ("stock", True)
    assert feed.run(dryRun=True, holdDeletePercent=90)["holds"] == []
    count(IDS, 5)
    assert feed.run()["status"] == "COMPLETED"
    count(IDS[:9], 0)
    assert feed.run()["status"] == "COMPLETED"


def test_a_few_absurd_prices_hold_a_feed_or_warn(feed):
    feed.run()
    feed.reprice(IDS[:2], 0)
    feed.reprice(IDS[2:3], 1000)
    assert reasons(feed.run(dryRun=True, holdMinimum=3)) == ["prices"]
    for raised in ({"holdPricePercent": 30}, {"holdPriceFactor": 500}):
        assert feed.run(dryRun=True, holdMinimum=3, **raised)["holds"] == []
    run = feed.run()
    [warning] = run["result"]["warnings"]
    assert (run["status"], "(3)" in warning, "S02: 10 → 1000" in warning) == ("COMPLETED", True, True)


def test_a_price_list_must_exist_unless_the_feed_has_had_it(feed, api, importer):
    trade = "skuId,currency,priceListId,amount\nS00,EUR,TRADE,8"
    feed.change(prices=trade)
    mistyped = feed.run(priceListId="TRAED")
    assert (mistyped["status"], "'TRADE'" in mistyped["errorMessage"]) == ("FAILED", True)
    ok(api.patch(JOB, json={"jobParams": {"priceListId": "TRADE"}}))
    assert feed.served(feed.run())["S00"] == "8"
    importer.catalog.send(sheets={"prices": trade}, mode="delete")
    emptied = feed.run()
    assert (feed.served(emptied)["S00"], len(emptied["result"]["warnings"])) == ("10", 1)
