"""The first step of a run with `fetchFrom`: take one whole file that its job has not imported."""

import hashlib
import posixpath
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from pymongo.errors import DuplicateKeyError

from feedmill.control.actor import Actor
from feedmill.control.definitions.policy import DAY
from feedmill.control.runs.commands.start import new_run, run_id_of, runnable, start, supersede
from feedmill.control.runs.state import transitions
from feedmill.control.runs.state.record import ENDED, HISTORY, RunState, find
from feedmill.control.storage import MongoCollection, checked, index, now, order
from feedmill.control.transfers import uploads
from feedmill.control.transfers.remote import Fetched, RemoteSource
from feedmill.model.errors import BadInput, Conflict, NotFound, ThresholdExceeded
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document

if TYPE_CHECKING:
    from feedmill.connectors.remote_folders import RemoteFile, RemoteFolder

# What became of each file that a job has taken. These never expire, since the file may stay on its host.
FETCHES = MongoCollection("batch_fetches", [index("job outcome"), index("job -at")])
# A file is not fetched again if a run has it, it or a copy was imported, or a person rejected it.
SETTLED = ("taken", "imported", "repeated", "declined")


class NothingNew(Exception):
    """There is no file to fetch. The message says why."""

    def __init__(self, why: str, *, more_to_come: bool = False) -> None:
        super().__init__(why)
        self.more_to_come = more_to_come


def _outcome(state: RunState | None) -> str:
    if not state or state.status not in ENDED:
        return "taken" if state else "open"
    if state.status == "COMPLETED":
        return "imported"
    if state.approval and state.approval.decision in ("REJECTED", "SUPERSEDED"):
        return "declined"
    return "bad" if state.error_code in (BadInput.code, ThresholdExceeded.code) else "open"


def _update_outcomes(job: str) -> None:
    """A run that had failed may have been retried since."""
    for known in FETCHES().find({"job": job, "outcome": {"$in": ["taken", "open", "bad"]}}):
        state = find({"runRequestId": known["run"]})
        if (state or known["outcome"] == "taken") and (outcome := _outcome(state)) != known["outcome"]:
            FETCHES().update_one({"_id": known["_id"], "run": known["run"]}, {"$set": {"outcome": outcome}})


def _id(state: RunState, connection: str, path: str) -> str:
    return f"{state.job_key}/{connection}/{path}"


def note(state: RunState, file: Fetched, outcome: str = "taken") -> bool:
    """False if another run has the file."""
    if state.dry_run:
        return True
    free = {"$or": [{"outcome": {"$ne": "taken"}}, {"run": state.run_request_id}]}
    values = file.model_dump(include={"sha256", "version"}) | {"job": state.job_key, "outcome": outcome}
    try:
        FETCHES().update_one(
            {"_id": _id(state, file.connection, file.path)} | free,
            {"$set": values | {"run": state.run_request_id, "at": now()}},
            upsert=True,
        )
    except DuplicateKeyError:
        return False
    return True


def _queue(
    state: RunState, source: RemoteSource, entries: list["RemoteFile"], known: dict[str, Document]
) -> list["RemoteFile"]:
    """The files to try, in order."""
    queue = []
    for entry in entries[-1:] if source.pick == "newest" or source.again else entries:
        before = known.get(entry.path)
        same = before and entry.version and before["version"] == entry.version
        # A bad file is tried again by each run, until a newer file arrives.
        unsettled = ("open", "bad") if entry is entries[-1] else ("open",)
        if (
            source.again
            or not before
            or not same
            or before["run"] == state.run_request_id
            or before["outcome"] in unsettled
        ):
            queue.append(entry)
    return queue


def _unchanged(place: "RemoteFolder", source: RemoteSource, entry: "RemoteFile") -> None:
    if not place.atomic and entry.size is not None and entry not in place.matching(source.pattern):
        raise NothingNew(f"'{entry.path}' is still being written", more_to_come=True)


def _download(
    state: RunState, place: "RemoteFolder", source: RemoteSource, entry: "RemoteFile", key: str
) -> Fetched:
    name, size, digest = posixpath.basename(entry.path), 0, hashlib.sha256()
    uploads.check_size(name, entry.size or 0, state.max_file_size)
    if not place.atomic and entry.size is not None:
        # The host's clock may be hours off, so a file counts as old only after a day.
        old = 0 < entry.modified < time.time() - DAY
        time.sleep(min(source.settle_seconds, 1) if old else source.settle_seconds)
    with files().writing(key) as path, path.open("wb") as file:
        _unchanged(place, source, entry)
        for block in place.read(entry):
            uploads.check_size(name, size := size + len(block), state.max_file_size)
            file.write(block)
            digest.update(block)
        _unchanged(place, source, entry)
    return Fetched(
        connection=source.connection,
        path=entry.path,
        size=size,
        sha256=digest.hexdigest(),
        version=entry.version,
        modified=datetime.fromtimestamp(entry.modified, UTC) if entry.modified else None,
    )


def _take(state: RunState, source: RemoteSource, place: "RemoteFolder") -> Fetched:
    entries = place.matching(source.pattern)
    if not entries:
        raise NothingNew(f"No file matches '{source.pattern}'")
    paths = {_id(state, source.connection, entry.path): entry.path for entry in entries}
    known = {paths[one["_id"]]: one for one in FETCHES().find({"_id": {"$in": list(paths)}})}
    latest = FETCHES().find_one({"job": state.job_key}, sort=order("-at"))
    queue = _queue(state, source, entries, known)
    for at, entry in enumerate(queue):
        try:
            file = _download(state, place, source, entry, f"{state.prefix}/source/{_name(entry.path)}")
        except BadInput:
            too_large = Fetched(
                connection=source.connection, path=entry.path, size=0, sha256="", version=entry.version
            )
            note(state, too_large)
            raise
        file.waiting = len(queue) - at - 1
        others = (
            one for one in (known.get(entry.path), latest) if one and one["run"] != state.run_request_id
        )
        same = next(
            (one for one in others if one["outcome"] in SETTLED and one["sha256"] == file.sha256), None
        )
        if same and not source.again:
            if same["_id"] == _id(state, file.connection, file.path):
                FETCHES().update_one({"_id": same["_id"]}, {"$set": {"version": file.version}})
            elif same["outcome"] != "taken":
                note(state, file, "repeated")
        elif note(state, file):
            return file
        files().delete(f"{state.prefix}/source")
    raise NothingNew(f"Every file that matches '{source.pattern}' has been taken before")


def _name(path: str) -> str:
    return posixpath.basename(path).encode()[-200:].decode(errors="ignore")


def fetch(state: RunState) -> RunState | None:
    """The run with its file, or None if it has ended meanwhile. Raises NothingNew."""
    from feedmill.connectors.remote_folders import open_folder  # Other runs need none of its imports.

    source = checked(RemoteSource, state.job_config["fetchFrom"])
    _update_outcomes(state.job_key)
    waiting = state.job_identity | {"status": "AWAITING_APPROVAL"}
    try:
        # A stale file is out of order already, and must not hold up newer ones.
        in_order = {"holds.reason": {"$ne": "stale"}}
        if source.pick == "oldest" and (held := HISTORY().find_one(waiting | in_order)):
            raise NothingNew(f"Files go in order, and run {held['runRequestId']} waits for approval")
        with open_folder(source.connection, state.instance_id) as place:
            file = _take(state, source, place)
    except NothingNew as why:
        if source.required:
            raise NotFound(f"fetchFrom: {why}", code="BATCH_NO_NEW_FILE") from None
        why.more_to_come |= HISTORY().find_one(waiting, ["_id"]) is not None
        raise
    if state.unattended:
        supersede(state)
    return transitions.attach_fetched_file(state, file, _name(file.path), _as_of(state, file))


def _as_of(state: RunState, file: Fetched) -> datetime | None:
    """The file's own time. A host's clock may be ahead, and a backfill's file may have been copied since."""
    if state.stated_as_of or not file.modified:
        return state.as_of
    backfill = state.logical_date if state.backfilled else None
    return min(file.modified, backfill or now())


def start_next_file(state: RunState) -> None:
    """After a run that fetched has ended: note how, and start the run for the next file."""
    _update_outcomes(state.job_key)
    if state.status != "COMPLETED" or state.dry_run or not state.source or not state.source.waiting:
        return
    actor = Actor(state.triggered_by or "feedmill", state.instance_id)
    config = state.job_config | {"fetchFrom": state.job_config["fetchFrom"] | {"required": False}}
    following = new_run(actor, state, config, state, run_id_of("next file", state.run_request_id))
    following.file_name, following.schedule_id, following.inherited = None, state.schedule_id, state.inherited
    following.started_by, following.backfilled = state.started_by, state.backfilled
    following.logical_date, following.timezone = state.logical_date, state.timezone
    if state.backfilled or state.stated_as_of:
        following.as_of = state.as_of
    try:
        runnable(state.instance_id, state.batch_id, state.job_id)
        start(following)
    except (Conflict, NotFound):  # The job is busy, off or gone. Any later run takes the file.
        return
