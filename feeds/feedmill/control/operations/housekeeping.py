"""Remove what outlives its history record, which MongoDB expires by itself."""

from dataclasses import dataclass

from feedmill.control.definitions.batches import JOBS
from feedmill.control.definitions.crud import LIVE
from feedmill.control.definitions.published_feeds import withdraw_orphans
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.outbox import EVENTS
from feedmill.control.runs.state import journal
from feedmill.control.runs.state.cleanup_list import CLEANUP_LIST
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.runs.state.slices import SLICES, partition_queue
from feedmill.control.scheduling.schedules import ON_AIRFLOW, SCHEDULES
from feedmill.control.storage import now, retention
from feedmill.control.transfers.uploads import UPLOADS
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document


@dataclass(frozen=True)
class Swept:
    runs: int
    uploads: int
    events: int


def _named_files() -> set[str]:
    """A job may run the same upload for years, and so may a schedule that can still fire or be backfilled."""
    urls = [
        *JOBS.table().distinct("jobParams.fileUrl", LIVE),
        *SCHEDULES.table().distinct("parameters.fileUrl", ON_AIRFLOW),
    ]
    return {str(url).removeprefix(files().url("")) for url in urls}


def sweep() -> Swept:
    before = now() - retention()
    record = {"from": HISTORY.name, "localField": "_id", "foreignField": "runRequestId", "as": "record"}
    expired: list[Document] = [{"$match": {"swept": None}}, {"$lookup": record}, {"$match": {"record": []}}]
    runs = uploads = 0
    for remains in CLEANUP_LIST().aggregate(expired):
        journal.expire(remains["_id"])
        files().delete(remains["folder"])
        # An event may give its run the id of an upload. Their shared folder then goes with the upload.
        if (prefix := remains.get("prefix")) and not UPLOADS().find_one({"uploadId": remains["_id"]}):
            files().delete(prefix)
        SLICES(journal=False).delete_many({"run": {"$in": [remains["_id"], partition_queue(remains["_id"])]}})
        CLEANUP_LIST(journal=False).update_one({"_id": remains["_id"]}, {"$set": {"swept": True}})
        runs += 1
    withdraw_orphans()  # A run may have published while its job was being deleted.
    in_use = _named_files()
    for upload in UPLOADS().find({"createdAt": {"$lt": before}}):
        if upload["s3Key"] not in in_use:
            files().delete(upload["s3Key"].rpartition("/")[0])
            uploads += UPLOADS(journal=False).delete_one({"_id": upload["_id"]}).deleted_count
    return Swept(runs, uploads, EVENTS().delete_many({"timestamp": {"$lt": before}}).deleted_count)


def forget_dag_runs(orchestrator: Orchestrator) -> None:
    """A task may not reach Airflow's own tables, so the reconciler finishes what `sweep` began."""
    swept = list(CLEANUP_LIST().find({"swept": True}, limit=500))
    orchestrator.forget([one for remains in swept for one in remains["dagRunIds"]], now() - retention())
    if swept:
        CLEANUP_LIST().delete_many({"_id": {"$in": [remains["_id"] for remains in swept]}})
