"""The MongoDB connection."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from pymongo import MongoClient
from pymongo.database import Database
from pymongo.errors import BulkWriteError, DocumentTooLarge, PyMongoError, WriteError

from feedmill.model.errors import FeedmillError, Refused, Transient
from feedmill.settings import settings

Document = dict[str, Any]


@cache
def _client(uri: str, pid: int) -> MongoClient[Document]:
    # One for each process, since Airflow forks. What we report as written must be in the journal.
    if not uri:
        raise FeedmillError("MONGODB_URI is not set")
    # A socket timeout would also cut a long query on a healthy server. The driver's monitor notices a frozen
    # one within a heartbeat and a connect timeout, and then cancels whatever waits for it.
    return MongoClient(
        uri,
        tz_aware=True,
        journal=True,
        serverSelectionTimeoutMS=3000,
        connectTimeoutMS=3000,
        heartbeatFrequencyMS=1000,
    )


def database(service: str = "foundation") -> Database[Document]:
    """The database of a service (foundation, pim, user, oms) at this stage."""
    found = settings()
    chosen = found.mongodb_database if service == "foundation" else ""
    return _client(found.mongodb_uri.get_secret_value(), os.getpid())[chosen or f"{service}db_{found.stage}"]


@contextmanager
def translated() -> Iterator[None]:
    """Tell a write that MongoDB will never take from one that is worth another try."""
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
