"""A claim on a document that lasts as long as the process that holds it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pymongo.errors import PyMongoError

from feedmill.control.storage import MongoCollection, now
from feedmill.stores.mongo.connection import Document

SECONDS = 20.0
RELEASED = {"lease": None}


def taken_by(owner: str) -> Document:
    return {"lease": {"owner": owner, "until": now(SECONDS)}}


def free_for(owner: str) -> Document:
    """A filter for a lease that is absent, expired, or this owner's from before a restart."""
    return {"$or": [{"lease.until": {"$not": {"$gt": now()}}}, {"lease.owner": owner}]}


def holder(document: Document) -> str | None:
    lease = document.get("lease")
    return lease["owner"] if lease and lease["until"] > now() else None


@contextmanager
def kept(table: MongoCollection, where: Document, owner: str) -> Iterator[None]:
    """Renew a lease while the context lasts. An error releases it; otherwise the last write should."""
    mine = where | {"lease.owner": owner}
    done = threading.Event()

    def renew() -> None:
        while not done.wait(SECONDS / 7):
            with suppress(PyMongoError):
                table(journal=False).update_one(mine, {"$set": taken_by(owner)})

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    except Exception:
        with suppress(PyMongoError):
            release(table, where, owner)
        raise
    finally:
        done.set()


def release(table: MongoCollection, where: Document, owner: str) -> None:
    table(journal=False).update_one(where | {"lease.owner": owner}, {"$set": RELEASED})
