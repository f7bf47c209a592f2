"""Object imports through /v1 and the run lifecycle, against a real service on loopback."""

import random
import time

import pytest

from feedmill.connectors.connections import Connection
from feedmill.connectors.http_services import ItemResult
from feedmill.settings import settings
from tests.api.site import ok, refusal, upload
from tests.profiles import save
from tests.services import EXAMPLE, TYPES, Faulty, chains_of, many
from tests.shop import Shop

JOB = "/batches/object-import/jobs/object-import"
FILE = (EXAMPLE / "objects.csv").read_text()
CHAINS = [("M", "21.5"), ("S", "19.9"), ("Tee", "M"), ("Tee", "S"), ("XL", "5"), ("product-77", "XL")]


@pytest.fixture
def service(api, anyone, tenant, monkeypatch):
    with Faulty() as service:
        found = Connection(
            "shop_service", "http", "127.0.0.1", service.server_port, extra={"instances": [tenant]}
        )
        monkeypatch.setattr("feedmill.connectors.connections.lookup", lambda: {found.id: found}.get)
        monkeypatch.setattr("feedmill.connectors.http_services.PAUSES", (0, 0))
        monkeypatch.setenv("CALLBACK_BASE_URL", "http://testserver")
        settings.cache_clear()
        # The app is in this process, so a callback takes its client.
        service.call_back = lambda url, results: anyone.post(url, json={"results": results})
        for name, body in TYPES.items():
            ok(api.put(f"/object-types/{name}", json=body))
        yield service


class Imported:
    def __init__(self, api, rig, text, **parameters):
        parameters["fileUrl"] = upload(api, text.encode(), "objects.csv")["fileUrl"]
        run = ok(api.post(f"{JOB}/execute", json={"parameters": parameters}), 202)["runRequestId"]
        self.api, self.rig, self.path = api, rig, f"{JOB}/history/{run}"
        assert self.get("/stage")["stage"] == "processingRawRecords"
        self.finish()

    def finish(self):
        self.rig.airflow.drain()
        self.run = self.get()
        self.result = self.run["result"]

    def get(self, path="", **query):
        return ok(self.api.get(self.path + path, params=query))

    @property
    def errors(self):
        return [
            (each["row"], f"{each['column']}: {each['message']}") for each in self.get("/errors")["items"]
        ]

    @property
    def error_file(self):
        return self.api.get(self.result["errorFileUrl"]).text


@pytest.fixture
def send(api, rig, service):
    return lambda text, **parameters: Imported(api, rig, text, **parameters)


def test_rows_become_typed_objects_and_their_links(send, service):
    done = send(FILE)
    assert (done.run["status"], done.result["successRecords"], done.result["created"]) == ("COMPLETED", 4, 13)
    assert service.chains() == CHAINS
    fields = [each["fields"] for each in service.objects.values()]
    for expected in (
        {"name": "Tee", "launch": "2026-04-17"},
        {"size": "S", "active": True},
        {"price": "5", "quantity": 1},
    ):
        assert expected in fields
    assert done.get("/stage") == {"stage": "complete", "objects": {"done": 8}, "links": {"done": 6}}
    (tee,) = done.get("/objects", referenceId="tee")["items"]
    assert (tee["id"], tee["row"], tee["state"]) == (service.objects[tee["objectId"]]["id"], 2, "done")
    assert done.get("/links", id=tee["id"])["total"] == 2
    (row,) = done.get("/records", row=3)["items"]
    assert (row["fields"]["variant.size"], [each["referenceId"] for each in row["objects"]]) == (
        "M",
        ["tee", "tee-m"],
    )


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (
            "21.50,tee-m",
            "21.50,tee-x",
            (4, "offer.link.variant: No variant in the file has the referenceId 'tee-x'"),
        ),
        (
            "tee,,,,",
            "tee,,Cap,,",
            (3, "product.referenceId: product 'tee' is already in row 2 with other values (duplicate key)"),
        ),
        ("19.90", "cheap", (2, "offer.price: 'cheap' is not a number")),
        (
            "tee,,,,",
            "Tee,,,,",
            (3, "product.name: Required field is missing: no row describes the product 'Tee'"),
        ),
    ],
)
def test_one_fault_in_the_file_means_that_nothing_is_sent(send, service, old, new, error):
    done = send(FILE.replace(old, new))
    assert (done.run["status"], done.errors, service.calls) == ("FAILED", [error], 0)
    assert (done.result["stage"], done.result["failedRecords"], done.result["skippedRecords"]) == (
        "error",
        1,
        3,
    )


def test_a_rejected_object_skips_its_links_and_its_error_file_creates_nothing_twice(send, service):
    done = send(FILE.replace("19.90", "-19.90").replace("21.50", "-21.50"))
    assert (done.run["status"], done.result["failedRecords"], done.result["links"]) == (
        "COMPLETED",
        2,
        {"done": 4, "skipped": 2},
    )
    assert done.get("/links", state="skipped")["items"][0]["errors"] == [
        "Skipped, because offer in row 2 failed: The service rejected it: A price cannot be negative"
    ]
    assert send(done.error_file.replace(",-", ",")).result["created"] == 4
    assert (service.chains(), len(service.objects)) == (CHAINS, 7)


def test_a_lenient_job_sends_the_good_objects_and_the_error_file_the_rest(send, service):
    text = many(10).replace("Product 3", "")
    done = send(text, tolerationPolicy="LENIENT")
    assert ([row for row, _ in done.errors], len(service.objects)) == ([5], 29)
    assert send(done.error_file.replace("p3,", "p3,Product 3")).result["created"] == 2
    assert (service.chains(), len(service.objects)) == (chains_of(10), 30)


def test_a_dry_run_calls_no_service_until_it_is_approved(send, service, api):
    done = send(FILE, dryRun=True)
    assert (done.result["created"], done.get("/changes")["total"], service.calls) == (13, 7, 0)
    assert api.post(f"{done.path}/approve").is_success
    done.finish()
    assert service.chains() == CHAINS


def test_timeouts_and_errors_are_retried_with_the_same_ids(send, service):
    def fault(number, proper):
        answer = proper()
        time.sleep(1.5 * (number == 5))
        return ({2: 500, 3: 429, 9: 503}.get(number, answer[0]), answer[1])

    service.fault = fault
    assert send(many(250), requestTimeout=1).result["successRecords"] == 250
    assert (service.chains(), len(service.objects), max(service.sent.values())) == (chains_of(250), 750, 3)


def test_a_retry_after_an_outage_sends_only_what_is_left(send, service, api):
    service.fault = lambda number, proper: (503, {}) if number > 2 else proper()
    done = send(many(250), retryPolicy={"maxRetries": 0})
    assert (done.run["errorCode"], done.result["skippedRecords"]) == ("SERVICE_UNAVAILABLE", 250)
    created = set(service.objects)
    service.fault = lambda number, proper: proper()
    assert api.post(f"{done.path}/retry").is_success
    done.finish()
    assert (done.run["status"], service.chains()) == ("COMPLETED", chains_of(250))
    assert {service.sent[each] for each in created} == {1}


def test_the_first_callback_stands_and_a_lost_one_is_asked_for_again(send, service):
    post, lost = service.call_back, []

    def call_back(url, results):
        if not lost:
            return lost.append(url)
        post(url, results)
        return post(url, [each | {"error": "Too late"} for each in results])

    service.later, service.call_back = True, call_back
    done = send(FILE, callbackTimeout=2)
    assert (done.errors, service.chains()) == ([], CHAINS)
    assert post(lost[0], []).json() == {"accepted": 0}
    assert refusal(post(lost[0][:-3], []))[0] == 403


def test_a_service_that_never_calls_back_ends_the_run(send, service):
    service.later, service.call_back = True, lambda url, results: None
    done = send(FILE, callbackTimeout=0.1)
    assert (done.run["errorCode"], done.result["objects"]) == (
        "SERVICE_TIMEOUT",
        {"failed": 1, "skipped": 6, "done": 1},
    )


def test_a_redirect_is_not_followed(send, service):
    service.fault = lambda number, proper: (307, {})
    assert "Redirects are not followed" in send(FILE).run["errorMessage"]
    assert service.calls == 1


def test_a_profile_maps_other_columns_to_objects(send, service, tenant):
    product = {"entity": "product", "fields": {"referenceId": "Style", "name": "Title"}}
    save(tenant, records=[product, {"entity": "variant", "fields": {"size": "Size"}}])
    assert send("Style,Title,Size\nT,Tee,S\nT,,M", profile="own").result["profile"] == "own"
    assert service.chains() == [("Tee", "M"), ("Tee", "S")]


def test_a_type_is_replaced_whole(api, service):
    body = {"service": "shop_service", "fields": {"title": {"type": "TEXT"}}}
    saved = ok(api.put("/object-types/product", json=body))
    assert (list(saved["fields"]), saved["links"], saved["identifier"]) == (["title"], {}, [])
    wrong = body | {"fields": {"count": {"type": "integer", "default": "many"}}}
    assert "is not a number" in api.put("/object-types/product", json=wrong).json()["message"]


def test_a_service_that_is_not_granted_to_the_tenant_is_never_called(send, service, monkeypatch):
    theirs = Connection(
        "shop_service", "http", "127.0.0.1", service.server_port, extra={"instances": ["another"]}
    )
    monkeypatch.setattr("feedmill.connectors.connections.lookup", lambda: {theirs.id: theirs}.get)
    assert (send(FILE).run["errorCode"], service.calls) == ("FORBIDDEN", 0)


def test_a_row_with_slipped_cells_stops_the_import(send, service):
    assert [row for row, _ in send(many(3) + "p9,Hat, felt,M,5\n").errors] == [5]
    assert service.calls == 0


def test_an_upload_is_inspected_against_the_object_types(api, service):
    def look(content):
        path = f"/batch-uploads/{upload(api, content)['uploadId']}/inspect"
        return ok(api.post(path, json={"jobType": "OBJECT_IMPORT"}))["sheets"][0]["columns"]

    assert [each["mapsTo"] for each in look(b"Product Name,colour\nHat,red")] == [["product.name"], []]
    assert [each["suggestion"] for each in look(b"Name,Size\nHat,M")] == [["product.name"], ["variant.size"]]


def each_result(service, change):
    """Have the service do its work, and then alter or (with None) drop each result."""

    def fault(number, proper):
        status, reply = proper()
        return status, {"results": [new for each in reply["results"] if (new := change(each))]}

    service.fault = fault


@pytest.mark.parametrize("reply", [None, {"id": {"oid": 1}}], ids=["no result", "no usable id"])
def test_an_item_that_may_exist_keeps_its_id_in_the_error_file(send, service, reply):
    def change(each):
        doubtful = each.get("id") == "variant-5" or each.get("linkId", "").endswith("_l0")
        return each if not doubtful else reply and "id" in each and each | reply

    each_result(service, change)
    done = send(many(3), callbackTimeout=0.05)
    assert (done.run["status"], done.result["failedRecords"]) == ("COMPLETED", 2)
    (link,) = done.get("/links", state="skipped", objectType="product")["items"]
    assert link["errors"][0].startswith("Skipped, because variant in row 3 failed")
    service.fault, service.later = lambda number, proper: proper(), True
    assert send(done.error_file).result["created"] == 4
    assert (len(service.objects), service.chains()) == (9, chains_of(3))


def test_one_error_file_can_be_corrected_and_sent_again_and_again(send, service):
    first = send(many(4).replace(",1.5", ",-1.5").replace(",2.5", ",-2.5").replace(",3.5", ",-3.5"))
    second = send(first.error_file.replace(",-1.5", ",1.5"))
    third = send(first.error_file.replace(",-1.5", ",1.5").replace(",-2.5", ",2.5"))
    fourth = send(second.error_file.replace(",-", ","))
    assert [each.result["created"] for each in (second, third, fourth)] == [2, 2, 2]
    assert (len(service.objects), service.chains()) == (12, chains_of(4))


def test_a_row_that_is_added_to_an_error_file_is_new_even_with_a_copied_note(send, service):
    header, row = send(many(1).replace(",0.5", ",-0.5") + "p1,Product 1,size 1,1.5\n").error_file.splitlines()
    row = row.replace(",-", ",")
    added = [row.replace("size 0", "copied"), "p0,,typed,7,"]
    done = send("\n".join([header, row, *added]))
    assert "1 rows have no note in _importErrors, and are taken as new rows" in done.result["warnings"]
    new = [("Product 0", "copied"), ("Product 0", "typed"), ("copied", "0.5"), ("typed", "7")]
    assert service.chains() == sorted(chains_of(2) + new)


def test_the_error_file_and_the_retry_of_an_interrupted_run_create_nothing_twice(send, service, api):
    service.fault = lambda number, proper: (503, {}) if number > 1 else proper()
    text = many(10).replace("Product 3", "")
    done = send(text, tolerationPolicy="LENIENT", retryPolicy={"maxRetries": 0})
    service.fault = lambda number, proper: proper()
    assert send(done.error_file.replace("p3,", "p3,Product 3")).result["created"] == 5
    assert api.post(f"{done.path}/retry").is_success
    done.finish()
    assert (len(service.objects), service.chains()) == (30, chains_of(10))


def test_a_dry_run_of_an_error_file_is_not_applied_once_that_file_is_in(send, service, api):
    corrected = send(FILE.replace("19.90", "-19.90")).error_file.replace(",-", ",")
    shown, _ = send(corrected, dryRun=True), send(corrected)
    shown.path = f"{JOB}/history/{ok(api.post(f'{shown.path}/approve'))['runRequestId']}"
    shown.finish()
    assert "has since sent rows of its file" in shown.run["errorMessage"]
    assert service.chains() == CHAINS


@pytest.mark.parametrize("nothing", ["", None, False, 0, [], {}])
def test_an_empty_error_is_no_error(nothing):
    assert ItemResult.model_validate({"objectId": "o", "id": 7, "error": nothing}).error is None


def test_a_service_may_acknowledge_each_item_before_it_calls_back(send, service):
    def fault(number, proper):
        ids = [{"objectId": each["objectId"]} for each in service.body.get("objects", [])]
        return proper()[0], {"results": ids}

    service.later, service.fault = True, fault
    assert (send(FILE).errors, service.chains()) == ([], CHAINS)


def test_a_call_that_is_too_large_is_sent_in_halves(send, service):
    def fault(number, proper):
        return (413, {}) if len(service.body.get("objects", [])) > 2 else proper()

    service.fault = fault
    assert (send(many(5)).errors, service.chains()) == ([], chains_of(5))


def test_a_refusal_that_quotes_the_request_does_not_show_the_callback_token(send, service):
    service.fault = lambda number, proper: (422, {"input": service.body["callbackUrl"]})
    done = send(many(1))
    assert "refused with 422" in done.run["errorMessage"]
    assert service.body["callbackUrl"].partition("=")[2][:20] not in f"{done.run} {done.error_file}"


def test_approval_always_holds_the_run_and_other_modes_are_refused(send, service, api):
    done = send(FILE, approval="always")
    assert (done.run["status"], done.result["planned"]["created"]) == ("AWAITING_APPROVAL", 13)
    assert (done.result["created"], service.calls) == (0, 0)
    assert api.post(f"{done.path}/approve").is_success
    done.finish()
    assert (done.run["status"], service.chains()) == ("COMPLETED", CHAINS)
    given = {"fileUrl": done.run["jobConfig"]["fileUrl"], "mode": "delete"}
    assert "only creates" in api.post(f"{JOB}/execute", json={"parameters": given}).json()["message"]


def test_each_of_a_rows_objects_of_one_type_is_created_and_linked(send, service, tenant):
    offers = [{"entity": "offer", "fields": {"price": column}} for column in ("Retail", "Trade")]
    save(tenant, records=[{"entity": "variant", "fields": {"size": "Size"}}, *offers])
    done = send("Size,Retail,Trade\nS,5,5\nM,9,-7", profile="own")
    send(done.error_file.replace(",-", ","), profile="own")
    assert service.chains() == [("M", "7"), ("M", "9"), ("S", "5"), ("S", "5")]


def test_error_files_in_any_order_end_with_each_item_once(service, tenant):
    """The service loses and rejects items by chance, and answers a repeated id as it did before."""
    chance, rejected, shop = random.Random(0), set(), Shop(tenant, "OBJECT_IMPORT")

    def fault(number, proper):
        kind, label = ("objects", "objectId") if "objects" in service.body else ("links", "linkId")
        listed = service.body[kind]
        new = [each[label] for each in listed if each[label] not in getattr(service, kind)]
        rejected.update(each for each in new if chance.random() < risk)
        refusals = [{label: each[label], "error": "No"} for each in listed if each[label] in rejected]
        listed[:] = [each for each in listed if each[label] not in rejected]
        first, *rest = refusals + proper()[1]["results"]
        return 200, {"results": [first, *(each for each in rest if chance.random() >= 3 * risk)]}

    service.fault, risk = fault, 0.2
    variants = "variant.size,variant.link.product,offer.price\n"
    sheets = {
        "A": "product.referenceId,product.name\n" + "".join(f"p{n},Product {n}\n" for n in range(8)),
        "B": variants + "".join(f"size {n},p{n},{n}.5\n" for n in range(8)),
    }
    options = {"callbackTimeout": 0.001, "name": "objects.xlsx"}
    error_files = [shop.send(sheets=sheets, **options).file()]
    for _ in range(3):
        done = shop.send(chance.choice(error_files), **options)
        error_files += [done.file()] if done.errors else []
    risk = 0
    assert shop.send(error_files[0], **options).errors == []
    assert (len(service.objects), service.chains()) == (24, chains_of(8))


def test_an_uncorrected_duplicate_in_an_error_file_is_refused_again(send, service):
    first = send(many(1) + "p0,Another product,size 9,9.5\n")
    assert first.result["failedRecords"] == 1
    assert send(first.error_file).result["failedRecords"] == 1
