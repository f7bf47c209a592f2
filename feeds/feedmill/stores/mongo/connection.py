"""The MongoDB connection."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import parse_qs

from pymongo import MongoClient, ReadPreference
from pymongo.database import Database
from pymongo.errors import BulkWriteError, DocumentTooLarge, PyMongoError, WriteError

from feedmill.model.errors import FeedmillError, Refused, Transient
from feedmill.settings import settings

Document = dict[str, Any]


def _defaults(uri: str) -> dict[str, Any]:
    """Our values for the options that the URI leaves out."""
    address, _, query = uri.partition("?")
    named = {name.lower() for name in parse_qs(query)}
    replicated = "replicaset" in named or "+srv:" in address or "," in address.rpartition("@")[2]
    defaults = {
        # An election can take 12 seconds. A lone server that is down has no successor to wait for.
        "serverSelectionTimeoutMS": 30_000 if replicated else 3000,
        # A socket timeout would also cut a long query on a healthy server. The driver's monitor notices a
        # frozen one within a heartbeat and a connect timeout, and then cancels whatever waits for it.
        "connectTimeoutMS": 3000,
        "heartbeatFrequencyMS": 1000,
        # A write that only the old primary has is rolled back after an election.
        "w": "majority",
    }
    return {name: value for name, value in defaults.items() if name.lower() not in named}


@cache
def _client(uri: str, pid: int) -> MongoClient[Document]:
    # Cached by process id, since Airflow forks. With `journal`, an acknowledged write survives a crash.
    if not uri:
        raise FeedmillError("MONGODB_URI is not set")
    return MongoClient(uri, tz_aware=True, journal=True, **_defaults(uri))


def database(service: str = "foundation") -> Database[Document]:
    """The database of a service (foundation, pim, user, oms) at this stage."""
    found = settings()
    chosen = found.mongodb_database if service == "foundation" else ""
    client = _client(found.mongodb_uri.get_secret_value(), os.getpid())
    # A URI that is shared with other services may prefer secondaries, but a plan must not see stale data.
    return client.get_database(chosen or f"{service}db_{found.stage}", read_preference=ReadPreference.PRIMARY)


@contextmanager
def mongo_errors() -> Iterator[None]:
    """Raise the driver's errors as Refused (permanent) or Transient (worth a retry)."""
    try:
        yield
    except BulkWriteError as error:
        if refusals := error.details["writeErrors"]:
            raise Refused(f"MongoDB refused the write: {refusals[0]['errmsg']}") from error
        raise Transient("MongoDB could not confirm the write") from error
    except (WriteError, DocumentTooLarge) as error:
        raise Refused(f"MongoDB refused the write: {error}") from error
    except PyMongoError as error:
        raise Transient(f"MongoDB is not available ({type(error).__name__})") from error
