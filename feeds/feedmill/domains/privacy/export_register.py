"""The register of exports, by which their files are found when they expire or their person is erased."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from feedmill.domains.privacy.params import PrivacySettings
from feedmill.domains.privacy.people import Directory, Person, Subject
from feedmill.engine.feed import Run
from feedmill.model.errors import Conflict
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document, database

REGISTER = "gdpr_exports"
# Within a run's folder. No personal data is written outside it.
FOLDER = "personal"


def register(run: Run[Any], subject: Subject) -> None:
    now = datetime.now(UTC)
    entry = {
        "instanceId": run.tenant,
        "runRequestId": run.id,
        "userId": subject.user_id,
        "requestedBy": run.triggered_by,
        "folder": run.key(FOLDER),
        "createdAt": now,
        "expiresAt": now + timedelta(days=PrivacySettings().gdpr_export_days),
    }
    records = {"records": {"$each": list(subject.records)}}
    database()[REGISTER].update_one(
        {"_id": run.id}, {"$setOnInsert": entry, "$addToSet": records}, upsert=True
    )


def available() -> Document:
    """A filter for the exports that may still be fetched."""
    return {"withdrawnAt": None, "expiresAt": {"$gt": datetime.now(UTC)}}


def check(run: Run[Any]) -> None:
    """Delete the export's files if it was withdrawn. Call it after each write.

    An erasure marks the export as withdrawn and then deletes its files, so in a race one side deletes them.
    """
    if not database()[REGISTER].find_one({"_id": run.id} | available(), {"_id": 1}):
        files().delete(run.key(FOLDER))
        raise Conflict("The person was erased meanwhile, or the export expired", code="GDPR_EXPORT_GONE")


def of(directory: Directory, people: Sequence[Person]) -> list[list[Document]]:
    """Each person's exports that still have files."""
    names, ours = list(map(directory.names, people)), {"instanceId": directory.tenant}
    users = {"userId": {"$in": [person.user_id for person in people if person.user_id]}}
    guests = {"records": {"$in": list(set().union(*names))}}
    found = _stored({"$or": [ours | users, ours | guests]})
    return [
        [
            entry
            for entry in found
            if (person.user_id and entry["userId"] == person.user_id) or own.intersection(entry["records"])
        ]
        for person, own in zip(people, names, strict=True)
    ]


def withdraw(directory: Directory, people: Sequence[Person]) -> None:
    _remove([entry for own in of(directory, people) for entry in own])


def expire() -> None:
    _remove(_stored({"expiresAt": {"$lte": datetime.now(UTC)}}))


def _stored(where: Document) -> list[Document]:
    return list(database()[REGISTER].find(where | {"removedAt": None}, {"downloads": 0}))


def _remove(entries: Sequence[Document]) -> None:
    if not entries:
        return
    these = {"_id": {"$in": [entry["_id"] for entry in entries]}}
    database()[REGISTER].update_many(these, {"$min": {"withdrawnAt": datetime.now(UTC)}})
    for entry in entries:
        files().delete(entry["folder"])
    database()[REGISTER].update_many(these, {"$set": {"removedAt": datetime.now(UTC)}})
