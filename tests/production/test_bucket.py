import pytest

from feedmill.model.errors import NotFound, Transient
from feedmill.stores import files
from tests.control.test_files import bucket

__all__ = ["bucket"]


def test_a_plans_table_is_downloaded_once_until_it_changes_or_goes(bucket):
    def read():
        with bucket.reading("plan/step.parquet") as path:
            return path.read_bytes()

    downloads = []
    with bucket._client("") as s3:
        s3.meta.events.register("before-call.s3.GetObject", lambda **_: downloads.append(1))
    for count, content in enumerate((b"first", b"again"), 1):
        bucket.write("plan/step.parquet", content)
        assert ([read() for _ in range(3)], len(downloads)) == ([content] * 3, count)
    bucket.delete("plan")
    with pytest.raises(NotFound):
        read()


def test_a_missing_bucket_is_named_and_creating_it_twice_keeps_its_files(bucket):
    new = files.S3FileStore("new")
    with pytest.raises(Transient, match="'new' does not exist"):
        new.check()
    new.create()
    new.write("a", b"kept")
    new.create()
    new.check()
    assert new.read("a") == b"kept"
