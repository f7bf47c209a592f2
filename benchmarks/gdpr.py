"""Sweep deleted users in one process, and count the commands that MongoDB is sent.

    MONGODB_URI=mongodb://127.0.0.1:27017/ python benchmarks/gdpr.py

It works in databases of its own, which it drops. It fails if a command count grows faster than the chunks.
"""

import argparse
import os
import sys
import tempfile
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime

from pymongo import monitoring

from feedmill.control.operations.migrate import index
from feedmill.domains.privacy.declarations import DEFAULT_MAP, GDPR_DELETE
from feedmill.domains.privacy.params import ErasureParams
from feedmill.engine.feed import Run
from feedmill.stores.mongo.connection import database


class Commands(monitoring.CommandListener):
    """Each statement of a bulk write counts, so that a bulk cannot hide one for each user."""

    count = 0

    def started(self, event: monitoring.CommandStartedEvent) -> None:
        self.count += len(event.command.get("updates") or event.command.get("deletes") or [event])

    def succeeded(self, event: object) -> None: ...

    def failed(self, event: object) -> None: ...


def seed(tenant: str, users: int) -> None:
    """Each user has one record in every collection, and a guest order."""
    owners = [{"instanceId": tenant, "userId": f"u{n}", "email": f"u{n}@example.com"} for n in range(users)]
    deleted = {"firstName": "Sample", "status": "DELETED", "deletedAt": datetime(2020, 1, 1, tzinfo=UTC)}
    order = {"total": 10, "items": [{"skuId": "1", "quantity": 1}], "shippingAddress": {"city": "Sample"}}
    order["orderDate"] = datetime(2019, 1, 1, tzinfo=UTC)
    DEFAULT_MAP.users.collection.insert_many(owner | deleted for owner in owners)
    for holder in DEFAULT_MAP.others:
        holder.collection.insert_many(map(dict, owners))
    DEFAULT_MAP.orders.collection.insert_many(
        owner | order | guest for owner in owners for guest in ({}, {"userId": None})
    )
    GDPR_DELETE.migrate()


def sweep(commands: Commands, users: int, chunk_size: int) -> float:
    """Returns the commands for each chunk."""
    tenant = uuid.uuid4().hex
    seed(tenant, users)
    run = Run(str(uuid.uuid4()), tenant, ErasureParams(retention_days=30, chunk_size=chunk_size))
    commands.count, began = 0, time.monotonic()
    planned = GDPR_DELETE.plan(run).slices
    done = [replace(part, state="done", counts=GDPR_DELETE.apply(run, part, [])) for part in planned]
    result = GDPR_DELETE.report(run, done).result.to_json()
    seconds, sent, chunks = time.monotonic() - began, commands.count, -(-users // chunk_size)
    left = DEFAULT_MAP.orders.collection.count_documents({"instanceId": tenant, "email": {"$exists": True}})
    if left or result["usersAnonymized"] != users or not result["verified"]:
        sys.exit(f"The sweep left {left:,} orders unerased: {result}")
    print(f"{users:>7,} {chunks:>7,} {sent:>9,} {sent / chunks:>8.1f} {seconds:>8.1f}", flush=True)
    return sent / chunks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=10_000)
    users = parser.parse_args().users
    monitoring.register(commands := Commands())
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(STAGE=f"bench{uuid.uuid4().hex[:8]}", FEEDMILL_FILES=folder)
        # These would name a database or a bucket that is not ours to drop.
        os.environ.update(
            MONGODB_DATABASE="", S3_BUCKET_NAME="", BATCH_UPLOAD_BUCKET="", FEEDMILL_GDPR_MAP=""
        )
        try:
            index()
            print("  users  chunks  commands  a chunk  seconds")
            few = sweep(commands, users // 10, 100)
            many = [sweep(commands, users, chunk_size) for chunk_size in (100, 1000)]
        finally:
            for service in ("user", "oms", "foundation"):
                database(service).client.drop_database(database(service))
    # Planning reads a thousand users at a time, which adds a few commands to a large chunk.
    if max(many) > 1.5 * few:
        sys.exit("The commands for each chunk grow with the users")


if __name__ == "__main__":
    main()
