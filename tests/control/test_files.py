import httpx
import pytest
from moto.server import ThreadedMotoServer

from feedmill.formats.read import read
from feedmill.model.errors import NotFound
from feedmill.stores import files


@pytest.fixture(scope="module")
def bucket():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        files._s3.cache_clear()
        found = files.S3FileStore("shop")
        with found._client("") as s3:
            s3.create_bucket(Bucket="shop")
        yield found
    files._s3.cache_clear()
    server.stop()


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    return files.LocalFileStore(tmp_path) if request.param == "folder" else request.getfixturevalue("bucket")


def test_a_copy_outlives_a_change_to_its_source_and_a_delete_spares_its_neighbours(store):
    store.write("a/1/ü x.csv", b"first")
    store.copy("a/1/ü x.csv", "a/10/copy.csv")
    store.write("a/1/ü x.csv", b"second")
    store.delete("a/1")
    assert (store.size("a/1/ü x.csv"), store.read("a/10/copy.csv")) == (None, b"first")
    for use in (store.read, lambda key: store.copy(key, "b/c")):
        with pytest.raises(NotFound):
            use("a/1/ü x.csv")


def test_a_write_that_fails_leaves_no_file(store):
    with pytest.raises(KeyError), store.writing("half/file") as path:
        path.write_text("half")
        raise KeyError
    assert store.size("half/file") is None


def test_a_link_to_s3_signs_the_length_of_a_put(bucket):
    link = bucket.link("up/a.csv", 60, "", put=3)
    assert "content-length" in httpx.URL(link).params["X-Amz-SignedHeaders"]
    httpx.put(link, content=b"abc", trust_env=False).raise_for_status()
    assert httpx.get(bucket.link("up/a.csv", 60, ""), trust_env=False).content == b"abc"


def test_a_preview_fetches_only_the_start_of_a_file_from_s3(bucket):
    bucket.write("up/long.csv", b"sku,name\n" + b"A-1,A fine hat\n" * 800_000)
    sizes = []
    with bucket._client("") as s3:
        s3.meta.events.register(
            "after-call.s3.GetObject", lambda parsed, **_: sizes.append(parsed["ContentLength"])
        )
    with bucket.opened("up/long.csv", whole=False) as file:
        assert read(file, "long.csv", knows=bool, first_rows=10).sheets[0].partial
    assert 0 < sum(sizes) < 5_000_000
    with bucket.opened("up/long.csv") as file:
        assert len(file.read()) == 12_000_009
    with pytest.raises(NotFound):
        bucket.opened("up/none.csv", whole=False)
