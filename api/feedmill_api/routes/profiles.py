"""Profiles, which map a merchant's own columns."""

from typing import Annotated

from fastapi import APIRouter, Path

from feedmill.control.actor import Actor
from feedmill.control.definitions import profiles
from feedmill.control.definitions.profiles import PROFILES, BuiltIn, InspectRequest, NewProfile, SavedProfile
from feedmill.control.operations.deletion import delete_definition
from feedmill.control.paging import Listing
from feedmill.engine.inspection import Inspection
from feedmill_api.access import Paged, needs
from feedmill_api.patches import patch_of
from feedmill_api.routes.batches import Deleter, Viewer

router = APIRouter(tags=["Profiles"])

PROFILE = "/profiles/{profileId}"
ProfileId = Annotated[str, Path(alias="profileId")]
ProfilePatch = patch_of(NewProfile)
# Whoever may import a file may also say how its columns map.
Creator = Annotated[Actor, needs("createBatch", "executeBatch")]
Updater = Annotated[Actor, needs("updateBatch", "executeBatch")]


@router.post("/profiles", status_code=201)
def create_profile(actor: Creator, body: NewProfile) -> SavedProfile:
    return PROFILES.create(actor, (), body)


@router.get("/profiles")
def list_profiles(actor: Viewer, paging: Paged) -> Listing[SavedProfile]:
    return PROFILES.page(actor.tenant, (), paging, {})


@router.get("/built-in-profiles")
def list_built_in_profiles(actor: Viewer, paging: Paged) -> Listing[BuiltIn]:
    return paging.cut(profiles.built_in())


@router.get(PROFILE)
def get_profile(actor: Viewer, profile: ProfileId) -> SavedProfile:
    return PROFILES.get(actor.tenant, profile)


@router.patch(PROFILE)
def update_profile(actor: Updater, profile: ProfileId, body: ProfilePatch) -> SavedProfile:  # type: ignore[valid-type]
    """`headers` and `values` are merged into what is stored, and `records` is replaced."""
    return PROFILES.update(actor, (profile,), body)


@router.delete(PROFILE)
def delete_profile(actor: Deleter, profile: ProfileId) -> SavedProfile:
    return delete_definition(PROFILES, actor, profile)


@router.post("/batch-uploads/{uploadId}/inspect")
def inspect_upload(
    actor: Annotated[Actor, needs("uploadBatchFile")],
    upload: Annotated[str, Path(alias="uploadId")],
    body: InspectRequest | None = None,
) -> Inspection:
    """What an import would make of the file's headers. Nothing is written."""
    return profiles.inspect_upload(actor, upload, body or InspectRequest())
