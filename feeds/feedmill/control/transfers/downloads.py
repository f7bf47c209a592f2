"""Links to a person's exported data. They lead to this server even from S3, so that each use is recorded."""

import time
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from feedmill.control.actor import Actor
from feedmill.control.outbox import event, push_events
from feedmill.control.storage import MongoCollection, index, now
from feedmill.domains.privacy import export_register
from feedmill.domains.privacy.params import PrivacySettings
from feedmill.model.errors import NotFound
from feedmill.stores.files import files, signer, verify_link

EXPORTS = MongoCollection(
    export_register.REGISTER,
    [
        index("instanceId -createdAt"),
        index("instanceId userId"),
        index("instanceId records"),
        index("removedAt expiresAt"),
    ],
    outbox=True,
)
LONGEST_LINK = 7 * 86400
PURPOSE = "personal file"


def link(actor: Actor, run_id: str, key: str, server: str) -> str:
    """A signed link that names its reader, whose privilege the caller has checked."""
    name = PurePosixPath(key).name
    expiry = int(time.time()) + min(PrivacySettings().gdpr_link_seconds, LONGEST_LINK)
    token = signer(PURPOSE).dumps([run_id, name, actor.tenant, actor.name, expiry])
    return f"{server}/v1/gdpr/exports/{run_id}/{name}?token={token}"


def removed(run_ids: Sequence[str]) -> set[str]:
    """Which of these exports have lost their files, by expiry or by an erasure."""
    gone = {"_id": {"$in": run_ids}, "$nor": [export_register.available()]}
    return set(EXPORTS().distinct("_id", gone)) if run_ids else set()


def download(run_id: str, name: str, token: str, signed_in: Callable[[str], str | None]) -> bytes:
    """`signed_in` checks the caller against a tenant and gives their name, if the request has one."""
    tenant, by = verify_link(PURPOSE, token, lambda signed: signed[:2] == [run_id, name])[2:4]
    by = signed_in(tenant) or by
    if found := EXPORTS().find_one(where := {"_id": run_id} | export_register.available(), {"folder": 1}):
        content = files().read(f"{found['folder']}/{name}")
        downloaded = event("gdpr.export.downloaded", tenant, runRequestId=run_id, file=name, downloadedBy=by)
        pushed = push_events(downloaded)["$push"] | {"downloads": {"file": name, "by": by, "at": now()}}
        # Record the download before returning the file.
        if EXPORTS().update_one(where, {"$push": pushed}).matched_count:
            return content
    raise NotFound("This export has expired, or its person was erased", code="GDPR_EXPORT_GONE")
