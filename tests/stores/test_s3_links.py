"""Signing needs no server, so these links are only read."""

import httpx
import pytest

from feedmill.stores import files


@pytest.fixture(autouse=True)
def fresh_clients():
    files._s3.cache_clear()
    yield
    files._s3.cache_clear()


@pytest.mark.parametrize(
    ("bucket", "endpoint", "start"),
    [
        ("shop", None, "https://shop.s3.eu-central-2.amazonaws.com/a.csv?"),
        # S3's certificate does not cover a bucket name with a dot.
        ("my.shop", None, "https://s3.eu-central-2.amazonaws.com/my.shop/a.csv?"),
        ("shop", "http://localhost:8333", "http://localhost:8333/shop/a.csv?"),
    ],
)
def test_a_link_is_addressed_and_signed_for_the_region_in_aws_region(monkeypatch, bucket, endpoint, start):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("AWS_REGION", "eu-central-2")
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)
    if endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", endpoint)
    link = files.S3FileStore(bucket).link("a.csv", 60, "")
    assert link.startswith(start)
    assert "/eu-central-2/s3/" in httpx.URL(link).params["X-Amz-Credential"]
