import pytest

from feedmill.control.storage import now
from feedmill.control.transfers.uploads import UPLOADS
from feedmill.stores.files import files
from tests.api.site import CATALOG, bearer, ok, refusal, upload


def announce(api, size=3, name="a.csv"):
    return api.post("/batch-uploads", json={"fileName": name, "fileSize": size})


def test_a_link_takes_exactly_the_announced_bytes(api, anyone, tenant):
    made = ok(announce(api, name="Größe #1 100%?.csv"), 201)
    path = f"/batch-uploads/{made['uploadId']}"
    assert ok(api.get(path))["uploadStatus"] == "PENDING"
    assert anyone.put(made["presignedUrl"], content=iter([b"ab", b"cd"])).status_code == 413
    assert anyone.put(made["presignedUrl"], content=b"ab").status_code == 422
    assert (ok(api.get(path))["uploadStatus"], files().size(made["s3Key"])) == ("FAILED", None)
    assert anyone.put(made["presignedUrl"], content=b"abc").status_code == 200
    assert (ok(api.get(path))["uploadStatus"], files().read(made["s3Key"])) == ("COMPLETED", b"abc")
    assert ok(anyone.get(path, headers=bearer([tenant], ["viewBatchUpload"])))["presignedUrl"] is None
    assert "token=" not in str(UPLOADS().find_one({"instanceId": tenant}))


def test_an_upload_that_never_came_has_failed(api, tenant):
    ok(announce(api), 201)
    UPLOADS().update_one({"instanceId": tenant}, {"$set": {"urlExpiry": now(-1)}})
    assert ok(api.get("/batch-uploads?uploadStatus=FAILED"))["total"] == 1


def test_an_expired_or_altered_link_is_refused(api, anyone):
    made, other = upload(api, b"abc"), upload(api, b"def")
    link, key = made["presignedUrl"], made["s3Key"]
    for altered in (link.replace(made["uploadId"], other["uploadId"]), link[:-1] + chr(ord(link[-1]) + 1)):
        assert refusal(anyone.put(altered, content=b"xyz")) == (403, "LINK_INVALID")
    assert refusal(anyone.get(link)) == (403, "LINK_INVALID")
    assert refusal(anyone.get(files().link(key, -1, "http://testserver"))) == (403, "LINK_EXPIRED")
    reading = files().link(key, 60, "http://testserver")
    assert refusal(anyone.put(reading, content=b"")) == (403, "LINK_INVALID")
    assert anyone.get(reading).content == b"abc"


@pytest.mark.parametrize("name", ["../a.csv", "a/b.csv", "..", "a\\b.csv", "a\n.csv", "", "é" * 200])
def test_a_file_name_is_only_a_name(api, name):
    assert refusal(announce(api, name=name))[0] == 422


def test_a_large_workbook_needs_a_batch_that_takes_it_and_text_may_have_2_gb(api):
    ok(announce(api, 2**31), 201)
    assert ok(announce(api, 2**31 + 2**20), 422)["message"].endswith("limit of 2,048 MB. Split the file")
    assert "size limit of 200 MB" in ok(announce(api, 201 * 2**20, name="a.xlsx"), 422)["message"]
    ok(api.patch("/batches/pim-catalog-import", json={"maxFileSize": 2**30}))
    ok(announce(api, 201 * 2**20, name="a.xlsx"), 201)


def test_a_run_takes_only_its_tenants_own_uploaded_files(api, anyone, tenant):
    def execute(url, tenants):
        return anyone.post(
            f"{CATALOG}/execute", json={"parameters": {"fileUrl": url}}, headers=bearer(tenants)
        )

    made, other = upload(api, b"abc"), f"{tenant}-other"
    assert refusal(execute(made["fileUrl"], [other])) == (403, "FORBIDDEN")
    assert execute(made["fileUrl"].replace(tenant, f"{other}/../{tenant}"), [other]).status_code == 422
    for url in (
        None,
        7,
        made["presignedUrl"],
        made["fileUrl"].replace("imports", "results"),
        made["fileUrl"] + "x",
    ):
        reply = execute(url, [tenant])
        assert ok(reply, 422)["message"].startswith("fileUrl: ")
        assert "token=" not in reply.text


@pytest.mark.parametrize(
    ("name", "headers", "encoding"),
    [
        ("a.xml", {}, "gzip"),
        ("a.xml", {"Accept-Encoding": "identity"}, None),
        ("a.xml", {"Range": "bytes=0-"}, None),
        ("a.xlsx", {}, "identity"),
        ("a.zip", {}, None),
    ],
)
def test_only_text_is_gzipped_on_its_way_down(api, anyone, tenant, name, headers, encoding):
    files().write(key := f"exports/{tenant}/run/{name}", content := b"<item/>" * 500_000)
    link = files().link(
        key, 60, announce(api).json()["presignedUrl"].partition("/files/")[0].removesuffix("/v1")
    )
    served = anyone.get(link, headers=headers)
    assert (served.headers.get("content-encoding"), served.content) == (encoding, content)
