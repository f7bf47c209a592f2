"""API keys: named bearer tokens of one tenant, which can be revoked. Only a hash of each is stored."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, computed_field
from pymongo.errors import DuplicateKeyError

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import JOBS
from feedmill.control.outbox import event, push_events
from feedmill.control.paging import Listing, Paging, listing
from feedmill.control.storage import Id, MongoCollection, Record, index, now
from feedmill.model.errors import BadInput, Conflict, Forbidden, NotFound

KEYS = MongoCollection(
    "api_keys",
    [
        index("tokenHash", unique=True),
        index("instanceId -createdAt"),
        # A revoked key's name can be used again.
        index("instanceId name", unique=True, partialFilterExpression={"revoked": False}),
    ],
    outbox=True,
)
TOKEN_PREFIX = "fmk_"
# Runs, traces and events show a key as this, and then its name.
NAME_PREFIX = "key:"


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("The year is out of range") from None


def _job(text: str) -> str:
    if text.count("/") != 1:
        raise ValueError("Write a job as batchId/jobId")
    return text


Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\P{C}+$", max_length=100)]


class NewKey(Record):
    # A misspelt `jobs` or `expiresAt` must not give a key without that limit.
    model_config = ConfigDict(extra="forbid")

    instance_id: Id | None = None
    name: Name
    privileges: list[str] = Field(min_length=1, max_length=50, description="Only ones that you have.")
    jobs: list[Annotated[str, AfterValidator(_job)]] | None = Field(
        default=None, min_length=1, max_length=100, description="Limit it to these, each as `batchId/jobId`."
    )
    expires_at: Annotated[datetime, AfterValidator(_in_utc)] | None = Field(
        default=None, description="UTC, unless it has an offset. By default never."
    )


class Key(NewKey):
    model_config = ConfigDict(extra="ignore")

    instance_id: Id
    key_id: str
    created_at: datetime
    created_by: str
    last_used_at: datetime | None = None
    revoked_at: datetime | None = None
    revoked_by: str | None = None
    # The user who made it, as the host identifies them. None if it was made with a tenant's token.
    account: str | None = Field(default=None, exclude=True)
    # That user has been removed or has left the tenant. It is not stored: only the host knows its users.
    suspended: bool = Field(default=False, exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Literal["ACTIVE", "SUSPENDED", "EXPIRED", "REVOKED"]:
        """A key is SUSPENDED while its maker has no access to the tenant."""
        if self.revoked_at:
            return "REVOKED"
        if self.expires_at and self.expires_at <= now():
            return "EXPIRED"
        return "SUSPENDED" if self.suspended else "ACTIVE"


class KeyWithToken(Key):
    token: str = Field(repr=False, description="Shown only this once.")


def _hash(token: str) -> str:
    # A token is 256 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(token.encode()).hexdigest()


def create_key(actor: Actor, account: str | None, asked: NewKey) -> KeyWithToken:
    if actor.name.startswith(NAME_PREFIX):
        raise Forbidden("A key cannot make keys, since those would outlive its revocation")
    for privilege in asked.privileges:
        if not actor.may(privilege):
            raise Forbidden(f"privileges: You cannot give foundation:{privilege}, which you do not have")
    if asked.expires_at and asked.expires_at <= now():
        raise BadInput("expiresAt: This time has passed")
    for job in asked.jobs or ():
        JOBS.get(actor.tenant, *job.split("/"))
    key = KeyWithToken(
        instance_id=actor.tenant,
        key_id=secrets.token_hex(8),
        name=asked.name,
        privileges=sorted(set(asked.privileges)),
        jobs=asked.jobs and sorted(set(asked.jobs)),
        expires_at=asked.expires_at,
        created_at=now(),
        created_by=actor.name,
        token=TOKEN_PREFIX + secrets.token_urlsafe(32),
    )
    told = key.model_dump(include={"key_id", "name", "privileges", "jobs", "expires_at", "created_by"})
    hidden = {"tokenHash": _hash(key.token), "account": account, "revoked": False}
    document = key.model_dump(exclude={"token", "status"}) | hidden
    try:
        KEYS().insert_one(document | {"outbox": [event("key.created", actor.tenant, **told)]})
    except DuplicateKeyError:
        raise Conflict(
            f"A key named '{key.name}' exists already. Revoke it, or choose another name",
            code="KEY_ALREADY_EXISTS",
        ) from None
    return key


def list_keys(tenant: str, paging: Paging) -> Listing[Key]:
    return listing(KEYS, Key, {"instanceId": tenant}, "-createdAt -_id", paging)


def get_key(tenant: str, key_id: str) -> Key:
    if not (found := KEYS().find_one({"instanceId": tenant, "keyId": key_id})):
        raise NotFound(f"Key '{key_id}' does not exist", code="KEY_NOT_FOUND")
    return Key.model_validate(found)


def revoke_key(actor: Actor, key_id: str) -> Key:
    """The record stays, to say whose runs those were. Revoking it again changes nothing."""
    name = get_key(actor.tenant, key_id).name
    revoked = event("key.revoked", actor.tenant, keyId=key_id, name=name, revokedBy=actor.name)
    KEYS().update_one(
        {"instanceId": actor.tenant, "keyId": key_id, "revoked": False},
        {"$set": {"revoked": True, "revokedAt": now(), "revokedBy": actor.name}} | push_events(revoked),
    )
    return get_key(actor.tenant, key_id)


def use_key(token: str) -> Key | None:
    """The key of this token, if it is in force. Never cached, so a revocation holds at once everywhere."""
    found = KEYS(journal=False).find_one_and_update(
        {"tokenHash": _hash(token), "revoked": False, "expiresAt": {"$not": {"$lte": now()}}},
        {"$set": {"lastUsedAt": now()}},
    )
    return Key.model_validate(found) if found else None


def same_person(tenant: str, one: str, other: str | None) -> bool:
    """A key counts as whoever made it, or one user could be their own second person."""

    def people(name: str) -> set[str]:
        keys = {"instanceId": tenant, "name": name.removeprefix(NAME_PREFIX)}
        return {name, *(KEYS().distinct("createdBy", keys) if name.startswith(NAME_PREFIX) else ())}

    return other is not None and not people(one).isdisjoint(people(other))
