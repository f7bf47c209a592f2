"""Create, read, update and delete, the same for batches, jobs and schedules."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, StringConstraints, model_validator
from pydantic_core import to_json
from pymongo import ReturnDocument
from pymongo.errors import DuplicateKeyError

from feedmill.control.actor import Actor
from feedmill.control.definitions.policy import RetryPolicy
from feedmill.control.outbox import event, push_events
from feedmill.control.paging import Listing, Paging, listing
from feedmill.control.storage import Id, MongoCollection, Record, checked, index, now
from feedmill.engine.mapping.headers import slip
from feedmill.model.errors import BadInput, Conflict, NotFound
from feedmill.stores.mongo.connection import Document

LIVE = {"isDeleted": False}
# The size limit of one record. Without it, updates could grow a record until MongoDB refuses it.
MAX_BYTES = 2 * 2**20


class Written(Record):
    """A request body. Unknown fields are ignored, so that users can send back a record that they read."""

    @model_validator(mode="before")
    @classmethod
    def _without_slips(cls, given: Any) -> Any:
        if isinstance(given, dict) and "_id" not in given:
            fields = cls.model_fields
            if why := slip(given, [*(str(field.alias) for field in fields.values()), *fields]):
                raise ValueError(why)
        return given

    @model_validator(mode="before")
    @classmethod
    def _gather_retry_policy(cls, given: Any) -> Any:
        """`maxRetries` and the other parts of a `retryPolicy` may also stand beside it."""
        if "retry_policy" not in cls.model_fields or not isinstance(given, dict):
            return given
        names = [field.alias for field in RetryPolicy.model_fields.values()]
        flat, policy = {name: given[name] for name in names if name in given}, given.get("retryPolicy") or {}
        return given | {"retryPolicy": policy | flat} if flat and isinstance(policy, dict) else given


class Definition(Written):
    """The fields that all definitions share, such as batches, jobs and schedules."""

    instance_id: Id | None = None
    business_id: str | None = Field(default=None, max_length=100, description="Deprecated; use instanceId.")
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    description: str | None = Field(default=None, max_length=5000)
    metadata: dict[str, Any] = Field(default={})


class Stamps(Record):
    """The fields that Feedmill adds when it stores a definition."""

    instance_id: Id
    is_deleted: bool = False
    deleted_at: datetime | None = None
    created_at: datetime
    updated_at: datetime
    created_by: str
    updated_by: str


D = TypeVar("D", bound=Stamps)


def touched(actor: Actor, last: datetime) -> Document:
    """`updatedAt` is also the record's version, so it always moves on."""
    return {"updatedAt": max(now(), last + timedelta(milliseconds=1)), "updatedBy": actor.name}


def _merged(stored: Document, changes: Document) -> Document:
    values = stored | changes
    for name, value in changes.items():
        if isinstance(value, dict) and isinstance(stored[name], dict):
            values[name] = {key: one for key, one in (stored[name] | value).items() if one is not None}
    return values


def definition_table(name: str, ids: str, *indexes: str) -> MongoCollection:
    # Only live records are unique, so that a deleted id can be used again.
    unique = index(f"{ids} instanceId", unique=True, partialFilterExpression=LIVE)
    return MongoCollection(name, [unique, *map(index, indexes)], outbox=True)


@dataclass(frozen=True, kw_only=True)
class DefinitionKind(Generic[D]):
    """Stores one kind of definition. A record's `ids` are those of its parents, then its own."""

    noun: str
    # `batch.job` names the events `batch.job.created` and the errors BATCH_JOB_NOT_FOUND.
    prefix: str
    table: MongoCollection
    model: type[D]
    parent: "DefinitionKind[Any] | None" = None
    # The fields to put in the `created` event, and those to put in every event.
    announced: Sequence[str] = ()
    always_announced: Sequence[str] = ()
    # Checks a record that is about to be saved, and returns it with what derives from it.
    prepare: Callable[[Actor, D], D] = lambda actor, record: record
    # Held around checking and saving, for checks that read other records. It is given what was written.
    lock: Callable[[str, Document], AbstractContextManager[None]] = lambda tenant, values: nullcontext()
    # Creates a tenant's built-in records, if it has none yet.
    seed: Callable[[str], None] | None = None

    @property
    def id_fields(self) -> list[str]:
        return [*(self.parent.id_fields if self.parent else ()), f"{self.noun}Id"]

    def where(self, tenant: str, ids: Sequence[str]) -> Document:
        return {"instanceId": tenant, **dict(zip(self.id_fields, ids, strict=False)), **LIVE}

    def get(self, tenant: str, *ids: str) -> D:
        found = self.table().find_one(self.where(tenant, ids))
        if not found and self.seed:
            self.seed(tenant)
            found = self.table().find_one(self.where(tenant, ids))
        if not found:
            if self.parent:
                self.parent.get(tenant, *ids[:-1])
            raise NotFound(f"{self.noun.title()} '{ids[-1]}' does not exist", code=self._code("NOT_FOUND"))
        return self.model.model_validate(found)

    def page(self, tenant: str, parents: Sequence[str], paging: Paging, filters: Document) -> Listing[D]:
        if self.seed:
            self.seed(tenant)
        if self.parent:
            self.parent.get(tenant, *parents)
        return listing(
            self.table, self.model, filters | self.where(tenant, parents), "-createdAt -_id", paging
        )

    def stamped(self, actor: Actor, parents: Sequence[str], values: Document) -> D:
        stamps = {"createdAt": now(), "updatedAt": now(), "createdBy": actor.name, "updatedBy": actor.name}
        return checked(self.model, values | self.where(actor.tenant, parents) | stamps)

    def create(self, actor: Actor, parents: Sequence[str], body: Definition) -> D:
        if self.parent:
            self.parent.get(actor.tenant, *parents)
        values = body.model_dump(exclude_unset=True)
        with self.lock(actor.tenant, values):
            return self._insert(actor, self.prepare(actor, self.stamped(actor, parents, values)))

    def _insert(self, actor: Actor, record: D) -> D:
        document = record.model_dump()
        ids = [document[field] for field in self.id_fields]
        created = self._event("created", document, self.announced, createdBy=actor.name)
        try:
            # This replaces a built-in record with the same id, unless someone has changed that.
            self.table().update_one(
                self.where(actor.tenant, ids) | {"ready": True},
                {"$set": document | {"ready": False}} | push_events(created),
                upsert=True,
            )
        except DuplicateKeyError:
            raise Conflict(
                f"{self.noun.title()} '{ids[-1]}' exists already", code=self._code("ALREADY_EXISTS")
            ) from None
        return record

    def update(self, actor: Actor, ids: Sequence[str], patch: Record | Document) -> D:
        """Objects are merged one level deep, where a null removes its key."""
        changes = patch.model_dump(exclude_unset=True) if isinstance(patch, Record) else patch
        named = {name: one for name, one in changes.items() if name not in ("instanceId", *self.id_fields)}
        for name, own in zip(self.id_fields, ids, strict=True):
            if changes.get(name, own) != own:
                raise BadInput(f"{name}: An id cannot be changed")
        with self.lock(actor.tenant, named):
            return self._update(actor, ids, named)

    def _update(self, actor: Actor, ids: Sequence[str], named: Document) -> D:
        # Of two updates at once, the second starts again from what the first has saved.
        while True:
            before = self.get(actor.tenant, *ids).model_dump()
            record = checked(self.model, _merged(before, named))
            # Switching off skips the checks, so it works even after a connection's grant was withdrawn.
            after = (record if named == {"status": "INACTIVE"} else self.prepare(actor, record)).model_dump()
            if len(to_json(after)) > MAX_BYTES:
                raise BadInput(f"The {self.noun} would be over the limit of {MAX_BYTES:,} bytes")
            changed = {name: value for name, value in after.items() if value != before[name]}
            updated = self._event("updated", after, updatedFields=list(named), updatedBy=actor.name)
            if saved := self.table().find_one_and_update(
                self.where(actor.tenant, ids) | {"updatedAt": before["updatedAt"]},
                {"$set": changed | touched(actor, before["updatedAt"]) | {"ready": False}}
                | push_events(updated),
                return_document=ReturnDocument.AFTER,
            ):
                return self.model.model_validate(saved)

    def mark_deleted(self, actor: Actor, document: Document, **cascaded: int) -> D:
        """Soft-delete this one record. `delete_definition` also deletes its children."""
        ids = [document[field] for field in self.id_fields]
        stamps = {"isDeleted": True, "deletedAt": now(), "updatedAt": now(), "updatedBy": actor.name}
        deleted = self._event("deleted", document, (), deletedBy=actor.name, **cascaded)
        self.table().update_one(self.where(actor.tenant, ids), {"$set": stamps} | push_events(deleted))
        return self.model.model_validate(document | stamps)

    def _event(self, verb: str, document: Document, fields: Sequence[str] = (), **more: Any) -> Document:
        named = {name: document[name] for name in (*self.id_fields, *self.always_announced, *fields)}
        return event(f"{self.prefix}.{verb}", document["instanceId"], **named, **more)

    def _code(self, ending: str) -> str:
        return f"{self.prefix.upper().replace('.', '_')}_{ending}"
