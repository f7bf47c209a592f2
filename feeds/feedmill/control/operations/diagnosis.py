"""What `feedmill doctor` learns by trying the outside services, as a run would use them."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import httpx
import pyarrow as pa
import sqlalchemy as sa

from feedmill.control.events import eventbridge
from feedmill.control.operations import health
from feedmill.domains.inventory.entities import INVENTORY
from feedmill.model.errors import FeedmillError
from feedmill.settings import settings
from feedmill.stores.files import S3FileStore, files
from feedmill.stores.mongo.connection import database
from feedmill.stores.sql.connection import address, connected, encrypted, select
from feedmill.stores.sql.tables import stage

Level = Literal["ok", "warning", "error"]
ELECTION_SECONDS = 15
CONTENT = b"feedmill doctor"


@dataclass(frozen=True)
class Finding:
    level: Level
    check: str
    advice: str = ""


def need(holds: object, check: str, advice: str, level: Level = "error") -> Finding:
    return Finding("ok", check) if holds else Finding(level, check, advice)


def mysql_tls() -> Iterator[Finding]:
    with connected() as connection:
        private = encrypted(connection) or address().host in ("127.0.0.1", "::1", "localhost")
    yield need(private, "mysql TLS", "Data travels unencrypted. Give the server a certificate", "warning")
    try:
        select(sa.select(1), many=True)
    except FeedmillError as error:
        advice = f"{error.message}. Add `?charset=utf8mb4` to FEEDMILL_MYSQL_URL, to read through PyMySQL"
        yield Finding("error", "mysql large reads", advice)
    else:
        yield Finding("ok", "mysql large reads")


def mysql_temporary_table() -> Iterator[Finding]:
    try:
        with connected() as connection:
            stage(connection, INVENTORY["skus"], {"sku_id": pa.array(["doctor"])})
    except FeedmillError as error:
        yield Finding("error", "mysql temporary table", error.message)
    else:
        yield Finding("ok", "mysql temporary table")


def mongodb_elections() -> Iterator[Finding]:
    if replica_set := database().command("hello").get("setName"):
        seconds = database().client.options.server_selection_timeout
        advice = (
            f"A new primary is awaited for only {seconds:g} seconds. In MONGODB_URI, set "
            f"replicaSet={replica_set}, and no serverSelectionTimeoutMS below {ELECTION_SECONDS * 1000}"
        )
        yield need(seconds >= ELECTION_SECONDS, "mongodb elections", advice, "warning")


def signed_links() -> Iterator[Finding]:
    store, server = files(), settings().base_url.rstrip("/")
    if not (server or isinstance(store, S3FileStore)):
        return
    # No tenant's id starts with an underscore.
    folder = f"results/_doctor/{uuid.uuid4()}"
    key = f"{folder}/link.txt"
    store.write(key, CONTENT)
    try:
        with httpx.Client(timeout=20) as client:
            replies = [client.get(store.link(key, 60, server))]
            if isinstance(store, S3FileStore):
                upload = store.link(key, 60, server, put=len(CONTENT))
                replies.append(client.put(upload, content=CONTENT))
                yield _cors(client, upload, server)
        refusal = next((reply.status_code for reply in replies if not reply.is_success), None)
        suspects = (
            "AWS_REGION, FEEDMILL_S3_PUBLIC_URL and the bucket's policy"
            if isinstance(store, S3FileStore)
            else "that the API server has the same FEEDMILL_SECRET_KEY and FEEDMILL_FILES"
        )
        yield need(not refusal, "signed link", f"It was answered with {refusal}. Check {suspects}")
    except httpx.HTTPError as error:
        # Only a warning, since the clients' address need not work from this machine.
        advice = f"Not tried: its host cannot be reached from this machine ({health.reason(error)})"
        yield Finding("warning", "signed link", advice)
    finally:
        store.delete(folder)


def _cors(client: httpx.Client, upload: str, server: str) -> Finding:
    origin = "/".join(server.split("/")[:3])
    asked = client.options(upload, headers={"Origin": origin, "Access-Control-Request-Method": "PUT"})
    allowed = asked.headers.get("Access-Control-Allow-Origin") in (origin, "*")
    return need(allowed, "bucket CORS", f"Allow PUT from {origin}, or the console cannot upload", "warning")


def event_bus() -> Iterator[Finding]:
    if eventbridge.enabled():
        advice = "Allow events:DescribeEventBus, or events to a misnamed bus are lost without notice"
        yield need(eventbridge.send_test_event(), "event bus", advice, "warning")
