"""Erase a chunk of people with a few writes, in an order that a second try can always finish."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from feedmill.domains.privacy import export_register
from feedmill.domains.privacy.base_feed import listed, unclassified
from feedmill.domains.privacy.data_map import DELETED_AT, ERASED_AT, STATUS, TENANT, Holder, Keep, at
from feedmill.domains.privacy.people import NOWHERE, Directory, Person, Subject, is_held, moment
from feedmill.domains.privacy.receipts import Receipts, ReceiptStatus
from feedmill.model.errors import Refused
from feedmill.stores.mongo.connection import Document, mongo_errors

DELETED = "DELETED"
# The email is replaced, not removed: a unique index would allow only one user without an email.
RANDOM_EMAIL = {"$concat": [{"$toString": {"$toLong": {"$multiply": [{"$rand": {}}, 2**62]}}}, NOWHERE]}


class Unfinished(Exception):
    """A person could not be erased. Unlike MongoDB's own errors, its message quotes no stored value."""


def is_deleted(user: Document) -> bool:
    return str(user.get(STATUS)).strip().upper() == DELETED


def is_erased(user: Document) -> bool:
    """An account that was reopened and deleted again after its erasure counts as not erased."""
    erased, deleted = moment(user.get(ERASED_AT)), moment(user.get(DELETED_AT))
    return erased is not None and (deleted is None or deleted <= erased)


def is_due(user: Document, cutoff: datetime) -> bool:
    deleted = moment(user.get(DELETED_AT))
    return is_deleted(user) and deleted is not None and deleted < cutoff


def remains(holder: Holder, people: Iterable[Person]) -> list[Document]:
    """The records that still hold something of these people."""
    return [record for person in people for record in person[holder] if _is_personal(holder, record)]


def _is_personal(holder: Holder, record: Document) -> bool:
    return holder.erasure == "delete" or any(
        not isinstance(rule, Keep) and not (holder.holds_email(path) and _is_stand_in(at(record, path)))
        for path, rule in holder.classified(record)
    )


def _is_stand_in(value: Any) -> bool:
    """A random email, or an object that has nothing else."""
    if isinstance(value, dict):
        return len(value) == 1 and _is_stand_in(*value.values())
    return str(value).endswith(NOWHERE)


def to_classify(fields: Iterable[str]) -> str:
    return (
        f"The map of personal data does not classify {listed(fields)}. Such records may have to be kept, so "
        "classify each field as export, mask, erase or keep, in the map or with the parameter `classify`"
    )


@dataclass(frozen=True)
class Erasure:
    """Erases people's records, verifies that they are gone, and keeps a receipt for each person."""

    directory: Directory
    receipts: Receipts
    # A sweep erases users who were deleted before this. A request has none.
    cutoff: datetime | None

    def read(self, subjects: Collection[Subject]) -> list[Person]:
        # A user who is also due has no claim to a shared email, or its guest orders would never be erased.
        return self.directory.read(
            subjects,
            has_claim=lambda user: not self.cutoff or is_held(user) or not is_due(user, self.cutoff),
            # A sweep keeps guest orders made after the account was deleted: that customer is active again.
            until_deleted=bool(self.cutoff),
        )

    def obstacle(self, person: Person) -> ReceiptStatus | None:
        if person.held:
            return "HELD"
        if self.cutoff and not all(is_due(user, self.cutoff) for user in person[self.directory.map.users]):
            return "RESTORED"
        return None

    def counts(self, person: Person) -> dict[str, int]:
        return {holder.name: len(remains(holder, [person])) for holder in self.directory.map.holders}

    def erase(self, subjects: Mapping[int, Subject]) -> list[str]:
        """Returns why each failed person failed. A chunk that fails is halved until they are found."""
        try:
            self._erase(subjects)
        except Unfinished as error:
            if len(subjects) == 1:
                self.receipts.close(subjects, "FAILED", str(error))
                return [str(error)]
            entries = list(subjects.items())
            middle = len(entries) // 2
            return self.erase(dict(entries[:middle])) + self.erase(dict(entries[middle:]))
        return []

    def _erase(self, subjects: Mapping[int, Subject]) -> None:
        data_map, users = self.directory.map, self.directory.map.users
        places = self._admit(subjects)
        if not (people := list(places.values())):
            return
        if unknown := unclassified(data_map, people, "redact"):
            raise Unfinished(to_classify(unknown))
        named = [person.subject for person in people]
        # Delete exports first: they are registered under guest orders, which are about to be erased.
        export_register.withdraw(self.directory, people)
        accounts = [user for person in people for user in person[users]]
        closed = {"$set": {STATUS: DELETED, DELETED_AT: datetime.now(UTC)}}
        self._write(users, [user for user in accounts if not is_deleted(user)], closed)
        for holder in data_map.related:
            redaction = [{"$unset": holder.paths(kept=False)}] if holder.erasure == "redact" else None
            self._write(holder, remains(holder, people), redaction)
        again = self.read(named)
        if any(map(self.obstacle, again)):
            raise Unfinished("A legal hold was placed, or the account restored, during the erasure")
        self._verify(data_map.related, again)
        # Erase the email after the other records, since a second try needs it to find the guest orders.
        kept = dict.fromkeys(users.paths(kept=True), 1)
        self._write(
            users, remains(users, people), [{"$project": kept}, {"$set": {users.email_field: RANDOM_EMAIL}}]
        )
        self._verify([users], self.directory.read([Subject(each.user_id) for each in named], holders=()))
        # An export may have begun meanwhile.
        export_register.withdraw(self.directory, people)
        self.receipts.close(places, "ERASED")
        # Set this last, since later sweeps skip a user who has it.
        stamp = {"$set": {ERASED_AT: datetime.now(UTC)}}
        self._write(users, [user for user in accounts if not (is_deleted(user) and is_erased(user))], stamp)

    def _admit(self, subjects: Mapping[int, Subject]) -> dict[int, Person]:
        """Read people afresh, open their receipts, and leave out those who may no longer be erased."""
        people = dict(zip(subjects, self.read(subjects.values()), strict=True))
        known = self.receipts.outcomes(subjects)
        new = {place: person for place, person in people.items() if place not in known}
        exports = export_register.of(self.directory, list(new.values()))
        self.receipts.open(
            {place: self._receipt(new[place], own) for place, own in zip(new, exports, strict=True)}
        )
        obstacles = {place: self.obstacle(person) for place, person in people.items()}
        for outcome in filter(None, set(obstacles.values())):
            self.receipts.close([place for place in people if obstacles[place] == outcome], outcome)
        return {place: person for place, person in people.items() if not obstacles[place]}

    def _receipt(self, person: Person, exports: Sequence[Document]) -> Document:
        return {
            "userId": person.user_id,
            "records": self.counts(person),
            "exports": [entry["runRequestId"] for entry in exports],
            "guestRecordsLeft": person.contested + person.later,
            "emailLeftWith": [] if self.cutoff else sorted(person.email_also_with),
        }

    def _write(
        self, holder: Holder, records: Sequence[Document], update: Document | list[Document] | None
    ) -> None:
        """Without an update, the records are deleted."""
        if not records:
            return
        these = {TENANT: self.directory.tenant, "_id": {"$in": [record["_id"] for record in records]}}
        try:
            with mongo_errors():
                if update:
                    holder.collection.update_many(these, update)
                else:
                    holder.collection.delete_many(these)
        except Refused as error:
            code = getattr(error.__cause__, "code", None)
            raise Unfinished(f"MongoDB refused the change to {holder.name} (error {code})") from None

    def _verify(self, holders: Sequence[Holder], people: Sequence[Person]) -> None:
        if left := [holder.name for holder in holders if remains(holder, people)]:
            raise Unfinished(f"Personal data was still in {', '.join(left)} when it was read again")
