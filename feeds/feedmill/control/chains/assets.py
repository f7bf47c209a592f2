"""Airflow's assets for tenants' jobs, catalogs and inventories: their URIs, their updates, and their map."""

from collections import defaultdict

from feedmill.control.definitions.batches import HAS_AFTER, Job, find_jobs
from feedmill.control.definitions.parameters import find_feed
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.state.record import RunState
from feedmill.control.storage import MongoCollection, Record, index, now, order, retention
from feedmill.engine.feed import Run

# What each completed run has updated. It has a `nextTryAt` until Airflow has been told.
ASSET_UPDATES = MongoCollection(
    "asset_updates", [index("nextTryAt", sparse=True), index("ttl", expireAfterSeconds=0)]
)
RETRY_SECONDS = 30
COUNTS = ("created", "updated", "deleted")


def job_uri(tenant: str, path: str) -> str:
    return f"feedmill://{tenant}/jobs/{path}"


def store_uri(store: str) -> str:
    """From a run's `store`, such as shop/pim/master or shop/inventory."""
    return "feedmill://" + store.replace("/pim/", "/catalog/", 1)


def note_updates(run: RunState, *, job_has_worked: bool) -> None:
    """A second call for the same run does nothing."""
    # A channel's export takes the catalog's turn too, but its counts are of the items in its file.
    writes = run.store and run.feed.direction != "export"
    counts = {name: (run.result or {}).get(name, 0) for name in COUNTS} if writes else {}
    uris = [job_uri(run.instance_id, f"{run.batch_id}/{run.job_id}")] if job_has_worked else []
    if run.store and any(counts.values()):
        uris.append(store_uri(run.store))
    if uris:
        ids = run.model_dump(include={"run_request_id", "instance_id", "batch_id", "job_id"})
        values = {"uris": uris, "extra": ids | counts, "nextTryAt": now(), "ttl": now() + retention()}
        ASSET_UPDATES().update_one({"_id": run.run_request_id}, {"$setOnInsert": values}, upsert=True)


def send_updates(orchestrator: Orchestrator) -> None:
    due, claimed = {"nextTryAt": {"$lte": now()}}, {"$set": {"nextTryAt": now(RETRY_SECONDS)}}
    while found := ASSET_UPDATES(journal=False).find_one_and_update(due, claimed, sort=order("nextTryAt")):
        orchestrator.update_assets(found["uris"], found["extra"])
        ASSET_UPDATES(journal=False).update_one({"_id": found["_id"]}, {"$unset": {"nextTryAt": ""}})


class MappedJob(Record):
    """One job of a chain, with the assets that it waits for and those that it updates."""

    path: str
    after: str | None
    inlets: list[str]
    outlets: list[str]


def _store_uris(job: Job) -> list[str]:
    if not (feed := find_feed(job.job_params)):
        return []
    try:
        params = feed.params.model_validate({"fileUrl": ""} | job.job_params)
    except ValueError:  # The job leaves some parameters to its runs, or belongs to an outside engine.
        return []
    name = feed.store_name(Run("", job.instance_id, params))
    return [store_uri(f"{job.instance_id}/{name}")] if name else []


def chain_maps() -> dict[str, list[MappedJob]]:
    """The jobs that are part of a chain, by tenant."""
    followed = {(job.instance_id, job.after) for job in find_jobs(HAS_AFTER)}
    jobs = find_jobs({"instanceId": {"$in": [tenant for tenant, _ in followed]}}) if followed else []
    maps: dict[str, list[MappedJob]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.path):
        tenant = job.instance_id
        if job.after or (tenant, job.path) in followed:
            inlets = [job_uri(tenant, job.after)] if job.after else []
            outlets = [job_uri(tenant, job.path)]
            (inlets if job.exports else outlets).extend(_store_uris(job))
            maps[tenant].append(MappedJob(path=job.path, after=job.after, inlets=inlets, outlets=outlets))
    return maps
