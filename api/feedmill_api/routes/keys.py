"""API keys."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from feedmill.control.definitions import api_keys
from feedmill.control.definitions.api_keys import Key, KeyWithToken, NewKey
from feedmill.control.paging import Listing
from feedmill.model.errors import BadInput
from feedmill_api.access import Paged, Who
from feedmill_api.caller import PRIVILEGES
from feedmill_api.routes.batches import Creator, Deleter, Viewer

router = APIRouter(tags=["API keys"])

KEY = "/keys/{keyId}"
KeyId = Annotated[str, Path(alias="keyId")]


@router.post("/keys", status_code=201)
def create_key(actor: Creator, caller: Who, body: NewKey, response: Response) -> KeyWithToken:
    """The reply has the `token`, which cannot be read again."""
    if unknown := [name for name in body.privileges if name not in PRIVILEGES]:
        raise BadInput(f"privileges: {unknown[0][:50]!r} is not one of {', '.join(PRIVILEGES)}")
    response.headers["Cache-Control"] = "no-store"
    return api_keys.create_key(actor, caller.account, body)


@router.get("/keys")
def list_keys(actor: Viewer, paging: Paged) -> Listing[Key]:
    """Newest first, with those that have expired or were revoked."""
    return api_keys.list_keys(actor.tenant, paging)


@router.get(KEY)
def get_key(actor: Viewer, key: KeyId) -> Key:
    return api_keys.get_key(actor.tenant, key)


@router.delete(KEY)
def revoke_key(actor: Deleter, key: KeyId) -> Key:
    """Its next request fails. Runs that it has started go on."""
    return api_keys.revoke_key(actor, key)
