"""API keys."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from feedmill.control.definitions import api_keys
from feedmill.control.definitions.api_keys import Key, KeyWithToken, NewKey
from feedmill.control.paging import Listing
from feedmill.model.errors import BadInput
from feedmill_api.access import Paged, Who, key_privileges
from feedmill_api.caller import PRIVILEGES
from feedmill_api.routes.batches import Creator, Deleter, Viewer

router = APIRouter(tags=["API keys"])

KEY = "/keys/{keyId}"
KeyId = Annotated[str, Path(alias="keyId")]


def _with_status(request: Request, key: Key) -> Key:
    return key.model_copy(update={"suspended": key_privileges(request, key) is None})


@router.post("/keys", status_code=201)
def create_key(actor: Creator, caller: Who, body: NewKey, response: Response) -> KeyWithToken:
    """The reply has the `token`, which cannot be read again."""
    if unknown := [name for name in body.privileges if name not in PRIVILEGES]:
        raise BadInput(f"privileges: {unknown[0][:50]!r} is not one of {', '.join(PRIVILEGES)}")
    response.headers["Cache-Control"] = "no-store"
    return api_keys.create_key(actor, caller.account, body)


@router.get("/keys")
def list_keys(request: Request, actor: Viewer, paging: Paged) -> Listing[Key]:
    """Newest first, with those that have expired or were revoked."""
    found = api_keys.list_keys(actor.tenant, paging)
    return found.model_copy(update={"items": [_with_status(request, key) for key in found.items]})


@router.get(KEY)
def get_key(request: Request, actor: Viewer, key: KeyId) -> Key:
    return _with_status(request, api_keys.get_key(actor.tenant, key))


@router.delete(KEY)
def revoke_key(actor: Deleter, key: KeyId) -> Key:
    """Its next request fails. Runs that it has started go on."""
    return api_keys.revoke_key(actor, key)
