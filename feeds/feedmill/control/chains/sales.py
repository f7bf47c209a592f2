"""Start the channel jobs that have `onSaleChange` when a dated price starts or ends."""

import logging

from feedmill.control.definitions.batches import Job, find_jobs
from feedmill.control.runs.commands.start import run_id_of
from feedmill.control.runs.state import chain_starts, journal
from feedmill.control.runs.state.chain_starts import ChainStart
from feedmill.control.runs.state.record import StartedBy
from feedmill.control.storage import MongoCollection, index, now, retention
from feedmill.domains.catalog.entities import catalog_store
from feedmill.domains.catalog.sale_times import next_sale_change, sales_in_force

log = logging.getLogger(__name__)

# For each such job: `checkedUntil`, and the `nextChange` that was found at one `version` of its catalog.
SALE_WATCHES = MongoCollection("sale_watches", [index("ttl", expireAfterSeconds=0)])


def _watch(job: Job) -> None:
    key, moment = f"{job.instance_id}/{job.path}", now()
    catalog = catalog_store(job.instance_id, job.job_params.get("catalogId") or "master")
    entry = journal.first_entry({"store": f"{job.instance_id}/{catalog.name}"}, "-at")
    # The prices are read again only after a run has written to the catalog, and when a change is due.
    version = [catalog.name, entry and entry.number]
    watch = SALE_WATCHES().find_one({"_id": key}) or {}
    checked = max(filter(None, (watch.get("checkedUntil"), job.chain.since if job.chain else None)))
    change, in_force = watch.get("nextChange"), watch.get("inForce")
    if watch.get("version") != version or (change and change <= moment):
        change, in_force = next_sale_change(catalog, checked), sales_in_force(catalog, moment)
    due = change and change <= moment and change.isoformat()
    # A sale that is written after its start, or called off, passes no date.
    if due or in_force != watch.get("inForce", in_force):
        start = ChainStart(
            id=run_id_of(f"sale {due or version}", key),
            **job.identity,
            started_by=StartedBy(reason="sale"),
        )
        chain_starts.add(start)
        change = next_sale_change(catalog, moment)
    values = {"checkedUntil": moment, "nextChange": change, "version": version, "ttl": moment + retention()}
    values["inForce"] = in_force
    SALE_WATCHES(journal=False).update_one({"_id": key}, {"$set": values}, upsert=True)


def watch_sales() -> None:
    for job in find_jobs({"chain.onSaleChange": True}):
        try:
            _watch(job)
        except Exception:
            log.exception("Could not look for the sales of job %s/%s", job.instance_id, job.path)
