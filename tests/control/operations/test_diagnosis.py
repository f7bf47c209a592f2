import boto3
import pytest
from botocore.stub import Stubber

from feedmill.control.events import eventbridge
from feedmill.control.operations import diagnosis
from feedmill.model.errors import FeedmillError
from feedmill.settings import settings
from tests.control.test_files import bucket
from tests.remote_servers import web

__all__ = ["bucket"]


def test_a_link_that_is_refused_is_an_error_and_the_test_file_is_removed(stores, bucket, monkeypatch):
    def levels():
        return {finding.check: finding.level for finding in diagnosis.signed_links()}

    monkeypatch.setenv("S3_BUCKET_NAME", bucket.bucket)
    monkeypatch.setenv("CALLBACK_BASE_URL", "http://127.0.0.1:8080")
    settings.cache_clear()
    assert levels()["signed link"] == "ok"
    with web(lambda _: (403, b"")) as wrong_host:
        monkeypatch.setenv("FEEDMILL_S3_PUBLIC_URL", wrong_host.url)
        assert levels() == {"signed link": "error", "bucket CORS": "warning"}
    with bucket._client("") as s3:
        assert s3.list_objects_v2(Bucket=bucket.bucket, Prefix="results/")["KeyCount"] == 0


def test_the_bus_is_sent_a_test_event(monkeypatch):
    monkeypatch.setenv("EVENT_BUS_NAME", "shop")
    client = boto3.client("events")
    monkeypatch.setattr(eventbridge, "_client", lambda: client)
    with Stubber(client) as bus:
        bus.add_response("describe_event_bus", {})
        bus.add_response("put_events", {"Entries": [{"EventId": "1"}]})
        bus.add_client_error("describe_event_bus", "AccessDeniedException")
        bus.add_response("put_events", {"Entries": [{"EventId": "2"}]})
        assert [next(diagnosis.event_bus()).level for _ in range(2)] == ["ok", "warning"]
        bus.add_response("describe_event_bus", {})
        bus.add_client_error("put_events", "AccessDeniedException")
        with pytest.raises(FeedmillError, match="AccessDeniedException"):
            next(diagnosis.event_bus())
