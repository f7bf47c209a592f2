"""Soft-delete a definition with all that is under it: a batch's jobs, and a job's schedules."""

from collections.abc import Sequence
from typing import Any

from feedmill.control.actor import Actor
from feedmill.control.definitions.batches import BATCHES, JOBS, predecessors
from feedmill.control.definitions.crud import D, DefinitionKind
from feedmill.control.definitions.published_feeds import withdraw_orphans
from feedmill.control.registry import KINDS
from feedmill.model.errors import Conflict
from feedmill.stores.mongo.connection import Document


def delete_definition(kind: DefinitionKind[D], actor: Actor, *ids: str) -> D:
    if kind.seed:  # Otherwise a built-in child would be created later, under a deleted parent.
        kind.seed(actor.tenant)
    if kind is BATCHES or kind is JOBS:
        _keep_chains_whole(actor.tenant, "/".join(ids))
    deleted = _delete(kind, actor, kind.get(actor.tenant, *ids).model_dump())
    withdraw_orphans(instanceId=actor.tenant)
    return deleted


def _keep_chains_whole(tenant: str, deleted: str) -> None:
    """Without the job before it, a job would stop running and nobody would be told."""

    def is_deleted(path: str) -> bool:
        return f"{path}/".startswith(f"{deleted}/")

    for job, after in predecessors(tenant).items():
        if is_deleted(after) and not is_deleted(job):
            message = f"Job '{job}' runs after '{after}'. Change or delete that job first"
            raise Conflict(message, code="BATCH_JOB_IN_CHAIN")


def _delete(kind: DefinitionKind[D], actor: Actor, document: Document) -> D:
    ids = [document[field] for field in kind.id_fields]
    # Children go first, so that a crash leaves none without its parent.
    deleted = kind.mark_deleted(actor, document, **_delete_children(kind, actor, ids))
    _delete_children(kind, actor, ids)  # Any that were created meanwhile.
    return deleted


def _delete_children(parent: DefinitionKind[Any], actor: Actor, ids: Sequence[str]) -> Document:
    counts = {}
    for kind in (kind for kind in KINDS if kind.parent is parent):
        children = list(kind.table().find(kind.where(actor.tenant, ids)))
        for child in children:
            _delete(kind, actor, child)
        counts[f"cascaded{kind.noun.title()}s"] = len(children)
    return counts
