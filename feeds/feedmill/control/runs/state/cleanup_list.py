"""The folders and DAG runs that each run has used. Housekeeping deletes only what is listed here."""

from feedmill.control.runs.state.record import RunState
from feedmill.control.storage import MongoCollection, index

CLEANUP_LIST = MongoCollection("batch_remains", [index("swept", sparse=True)])


def list_for_cleanup(state: RunState) -> None:
    CLEANUP_LIST(journal=False).update_one(
        {"_id": state.run_request_id},
        {
            "$set": {"folder": state.folder, "prefix": state.key_prefix},
            "$addToSet": {"dagRunIds": state.dag_run_id},
        },
        upsert=True,
    )
