"""What a key that is limited to jobs may do. Any route or parameter that is not listed here is refused."""

from fastapi import Request

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import JOBS
from feedmill.control.definitions.parameters import find_feed, takes_file
from feedmill.control.transfers import uploads
from feedmill.model.errors import Forbidden
from feedmill.stores.mongo.connection import Document
from feedmill_api.paths import JOB, RUN

ROUTES = {
    # These hold none of the tenant's data.
    *(("GET", path) for path in ("/me", "/feeds", "/feeds/{name}/template")),
    ("POST", "/batch-uploads"),
    # These two filter by `Actor.jobs` themselves.
    *(("GET", path) for path in ("/runs", "/runs/{runRequestId}")),
    # These name the job in their path.
    *(("GET", JOB + ending) for ending in ("", "/history", "/metrics")),
    ("POST", JOB + "/execute"),
    *(("GET", RUN + ending) for ending in ("", "/errors", "/changes", "/bad-cells")),
    *(("GET", RUN + ending) for ending in ("/stage", "/records", "/objects", "/links")),
    *(("POST", f"{RUN}/{action}") for action in ("stop", "retry", "approve", "reject", "undo")),
}
# A run may set these where its job does not. They say how to read the key's own file.
READING = ("asOf", "encoding", "locale", "timezone")
# And these, for an export that goes to nobody else.
DOWNLOADING = ("format", "since")
PLAIN_EXPORTS = ("PIM_CATALOG_EXPORT", "INVENTORY_EXPORT")


def _refusal(why: str) -> Forbidden:
    return Forbidden(why, code="KEY_LIMITED_TO_JOBS")


def check_route(request: Request, jobs: frozenset[str]) -> None:
    ids = request.path_params
    other_job = "jobId" in ids and f"{ids.get('batchId')}/{ids['jobId']}" not in jobs
    if other_job or (request.method, request.scope["route"].path) not in ROUTES:
        raise _refusal(f"This key may only run and follow {', '.join(sorted(jobs))}")


def _free_parameters(saved: Document, given: Document) -> tuple[str, ...]:
    if saved.get("jobType") in PLAIN_EXPORTS and not saved.get("deliverTo"):
        return DOWNLOADING
    feed = find_feed(saved)
    # A feed that reads no file ignores `fileUrl`, and may mean something else by `locale` or `timezone`.
    reads_file = not feed or takes_file(feed)
    return READING if reads_file and given.get("fileUrl") not in (None, saved.get("fileUrl")) else ()


def check_parameters(actor: Actor, batch_id: str, job_id: str, given: Document) -> None:
    """Otherwise a run could name another catalog, sender, mode, source or destination than its job does."""
    if actor.jobs is None:
        return
    saved = JOBS.get(actor.tenant, batch_id, job_id).job_params
    free = _free_parameters(saved, given)
    for name, value in given.items():
        if value is None or value == saved.get(name) or name == "instanceId":
            continue
        if name == "fileUrl":
            # A dry run of someone else's upload would show its rows.
            if not uploads.is_upload_of(actor, value):
                raise _refusal("fileUrl: This key may only import a file that it has uploaded")
        elif saved.get(name) or name not in (*free, "dryRun"):
            raise _refusal(f"{name}: This key must leave that parameter to the job")
