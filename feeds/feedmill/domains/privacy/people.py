"""Find people's records, with the same few queries for one person or a thousand."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from bson import ObjectId, json_util
from pymongo.collation import Collation

from feedmill.domains.privacy.data_map import DELETED_AT, HOLD, TENANT, DataMap, Holder, at
from feedmill.stores.mongo.connection import Document

# This collation ignores case and spaces, also in the tenant's id, so its matches are checked again.
LOOSELY = Collation("en", strength=2, alternate="shifted", maxVariable="space")
BATCH = 10_000
# What stands in for an erased user's email. The domain is reserved.
NOWHERE = "@erased.invalid"


@dataclass(frozen=True)
class Subject:
    """Identifies a person by ids alone, so that it can be stored without personal data."""

    user_id: str | None = None
    # Records that have no user: each is a collection's name, a colon, and an `_id` as JSON.
    records: Sequence[str] = ()


@dataclass
class Person:
    """One person's stored records, by collection."""

    user_id: str | None
    found: dict[str, list[Document]]
    emails: set[str] = field(default_factory=set)
    guest_records: set[str] = field(default_factory=set)
    # Records without a user that were left out, since another account has the same email.
    contested: int = 0
    # Those that a sweep left out, since they were made after the account was deleted.
    later: int = 0
    # Other users whose records hold one of this person's emails.
    email_also_with: set[str] = field(default_factory=set)

    def __getitem__(self, holder: Holder) -> list[Document]:
        return self.found[holder.name]

    @property
    def subject(self) -> Subject:
        return Subject(self.user_id, sorted(self.guest_records))

    @property
    def held(self) -> bool:
        return any(is_held(record) for records in self.found.values() for record in records)

    def add_guest_record(self, holder: Holder, record: Document) -> None:
        if (name := record_name(holder, record)) not in self.guest_records:
            self.guest_records.add(name)
            self[holder].append(record)


def is_held(record: Document) -> bool:
    """Whether it is under a legal hold. Erasure is final, so any value but a plain "no" counts as one."""
    flags = (value for name, value in record.items() if name.lower().replace("_", "") == HOLD.lower())
    return any(flag and str(flag).strip().lower() not in ("", "false", "no", "0") for flag in flags)


def moment(value: Any) -> datetime | None:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            return None
    # Programs write "never" as the year 1 or 1970.
    if not isinstance(value, datetime) or value.year <= 1970:
        return None
    return value.replace(tzinfo=value.tzinfo or UTC)


def made_at(holder: Holder, record: Document) -> datetime | None:
    """Without a date of its own, a record is as old as its ObjectId."""
    dates = (moment(at(record, path)) for path in holder.date_fields)
    inserted = record["_id"].generation_time if isinstance(record["_id"], ObjectId) else None
    return next(filter(None, dates), inserted)


def user_of(holder: Holder, record: Document) -> str | None:
    value = at(record, holder.user_field)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (str(value) or None) if isinstance(value, str | int | ObjectId) else None


def is_guests(holder: Holder, record: Document) -> bool:
    return at(record, holder.user_field) in (None, "")


def email_of(holder: Holder, record: Document) -> str | None:
    value = at(record, holder.email_field)
    return (value.strip().lower() or None) if isinstance(value, str) and not value.endswith(NOWHERE) else None


def record_name(holder: Holder, record: Document) -> str:
    return f"{holder.name}:{json_util.dumps(record['_id'])}"


def _spellings(user_id: str) -> Iterator[Any]:
    yield user_id
    if re.fullmatch("0|[1-9][0-9]{0,17}", user_id):
        yield int(user_id)
    if re.fullmatch("[0-9a-f]{24}", user_id):
        yield ObjectId(user_id)


@dataclass(frozen=True)
class Directory:
    """Looks up one tenant's people in the collections of the data map."""

    map: DataMap
    tenant: str

    def find(self, holder: Holder, where: Document, **options: Any) -> Iterator[Document]:
        found = holder.collection.find({TENANT: self.tenant} | where, batch_size=BATCH, **options)
        return (record for record in found if record[TENANT] == self.tenant)

    def with_email(self, holder: Holder, emails: Collection[str]) -> list[Document]:
        if not emails or not holder.email_field:
            return []
        found = self.find(holder, {holder.email_field: {"$in": list(emails)}}, collation=LOOSELY)
        return [record for record in found if email_of(holder, record) in emails]

    def read(
        self,
        subjects: Collection[Subject],
        holders: Sequence[Holder] | None = None,
        has_claim: Callable[[Document], bool] = lambda user: True,
        *,
        until_deleted: bool = False,
    ) -> list[Person]:
        """Each one's user record, and their records in `holders`, by default all.

        Guest records are left out where another user with the same email `has_claim` to them and,
        with `until_deleted`, where they were made after the last account with that email was deleted.
        """
        holders = self.map.related if holders is None else holders
        people = [Person(each.user_id, {one.name: [] for one in self.map.holders}) for each in subjects]
        users = {person.user_id: person for person in people if person.user_id}
        ids = [stored for user_id in users for stored in _spellings(user_id)]
        for holder in (self.map.users, *holders) if ids else ():
            for record in self.find(holder, {holder.user_field: {"$in": ids}}):
                if owner := users.get(user_of(holder, record) or ""):
                    owner[holder].append(record)
        for person in people:
            person.emails.update(
                filter(None, (email_of(self.map.users, one) for one in person[self.map.users]))
            )
        named = zip(subjects, people, strict=True)
        self._add_named({name: person for subject, person in named for name in subject.records})
        self._add_guests(people, holders, has_claim, until_deleted)
        return people

    def names(self, person: Person) -> set[str]:
        """The names of all records that an email can find, since a guest order may join an account later."""
        holders = (holder for holder in self.map.related if holder.email_field)
        return {record_name(holder, record) for holder in holders for record in person[holder]}

    def _add_named(self, owners: dict[str, Person]) -> None:
        for holder in self.map.related:
            names = (name.partition(":") for name in owners)
            if ids := [json_util.loads(id) for name, _, id in names if name == holder.name]:
                for record in self.find(holder, {"_id": {"$in": ids}}):
                    if is_guests(holder, record) and (owner := owners.get(record_name(holder, record))):
                        owner.add_guest_record(holder, record)
                        owner.emails.update(filter(None, [email_of(holder, record)]))

    def _add_guests(
        self,
        people: list[Person],
        holders: Sequence[Holder],
        has_claim: Callable[[Document], bool],
        until_deleted: bool,
    ) -> None:
        owners = {email: person for person in people for email in person.emails}
        found = []
        for holder in holders:
            for record in self.with_email(holder, owners):
                owner = owners[str(email_of(holder, record))]
                if is_guests(holder, record):
                    found.append((holder, record))
                elif (user_id := user_of(holder, record)) and user_id != owner.user_id:
                    owner.email_also_with.add(user_id)
        emails = {str(email_of(holder, record)) for holder, record in found}
        shared, closed = set(), dict[str, datetime]()
        for user in self.with_email(self.map.users, emails):
            email = str(email_of(self.map.users, user))
            if user not in owners[email][self.map.users] and has_claim(user):
                shared.add(email)
            if until_deleted and (deleted := moment(user.get(DELETED_AT))):
                closed[email] = max(deleted, closed.get(email, deleted))
        for holder, record in found:
            email = str(email_of(holder, record))
            if email in shared:
                owners[email].contested += 1
            elif email in closed and (made := made_at(holder, record)) and made > closed[email]:
                owners[email].later += 1
            else:
                owners[email].add_guest_record(holder, record)
