"""A tenant's own SFTP and HTTPS sources, and the connections that it may use."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import ConfigDict

from feedmill.control.actor import Actor
from feedmill.control.paging import Listing
from feedmill.control.storage import Id
from feedmill.control.transfers import connection_checks, sources
from feedmill.control.transfers.connection_checks import ConnectionChoice, MatchingFiles, TransferTest
from feedmill.control.transfers.sources import HostKey, NewSource, SftpServer, Source
from feedmill_api.access import Airflow, Paged, needs
from feedmill_api.patches import patch_of
from feedmill_api.routes.batches import Creator, Deleter, Updater, Viewer

router = APIRouter(tags=["Remote files"])

SOURCE = "/sources/{sourceId}"
SourceId = Annotated[Id, Path(alias="sourceId")]
Editor = Annotated[Actor, needs("createBatch", "updateBatch")]


class SourceChanges(patch_of(NewSource)):  # type: ignore[misc]
    model_config = ConfigDict(extra="forbid")


@router.post("/sources", status_code=201)
def create_source(actor: Creator, airflow: Airflow, body: NewSource) -> Source:
    """Its host must be on the operator's allow-list. Its secrets are never returned."""
    return sources.create_source(airflow.connections, actor, body)


@router.get("/sources")
def list_sources(actor: Viewer, airflow: Airflow, paging: Paged) -> Listing[Source]:
    return paging.cut(sources.list_sources(airflow.connections, actor.tenant))


@router.post("/sources/host-key")
def read_host_key(_: Editor, body: SftpServer) -> HostKey:
    """The key that an SFTP server presents. Compare its fingerprint, then pin it as a source's `hostKey`."""
    return sources.offered_host_key(body)


@router.get(SOURCE)
def get_source(actor: Viewer, source: SourceId) -> Source:
    return sources.get_source(actor.tenant, source)


@router.patch(SOURCE)
def update_source(actor: Updater, airflow: Airflow, source: SourceId, body: SourceChanges) -> Source:
    """A change of address, username or host key needs the secrets again."""
    return sources.update_source(airflow.connections, actor, source, body.model_dump(exclude_unset=True))


@router.delete(SOURCE)
def delete_source(actor: Deleter, airflow: Airflow, source: SourceId) -> Source:
    return sources.delete_source(airflow.connections, actor.tenant, source)


@router.get("/connections")
def list_connections(actor: Viewer, airflow: Airflow, paging: Paged) -> Listing[ConnectionChoice]:
    """The names of the tenant's sources, and of the connections that operators granted it."""
    return paging.cut(connection_checks.list_choices(airflow.connections, actor.tenant))


@router.post("/connections/test")
def test_connection(actor: Editor, body: TransferTest) -> MatchingFiles:
    """List the files that a `fetchFrom` matches, or those in the folder of a `deliverTo`."""
    return connection_checks.matching_files(actor.tenant, body)
