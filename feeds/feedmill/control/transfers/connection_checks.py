"""What a form needs to set up remote files or alerts: the connections to choose from, and a test of one."""

import posixpath
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from pydantic import ConfigDict, Field

from feedmill.connectors.connections import Connection, ConnectionStore, airflow_id, as_source
from feedmill.control.storage import Id, Record, now
from feedmill.control.transfers.remote import Transfers
from feedmill.model.errors import BadInput, FeedmillError, Forbidden

MOST_SHOWN = 100
Use = Literal["files", "webhook", "email"]


class ConnectionChoice(Record):
    connection: str
    uses: list[Use]
    own: bool = Field(description="The tenant's own source, and not an operator's connection.")


class TransferTest(Transfers):
    """Give one of `fetchFrom` and `deliverTo`."""

    model_config = ConfigDict(extra="forbid")

    instance_id: Id | None = None


class MatchingFile(Record):
    path: str
    size: int | None
    modified: datetime | None


class MatchingFiles(Record):
    pattern: str = Field(description="With today in place of `{date}`.")
    total: int
    files: list[MatchingFile] = Field(description=f"The newest {MOST_SHOWN}, newest first.")


def _uses(connection: Connection, tenant: str) -> list[Use]:
    from feedmill.connectors.remote_folders import folder_of

    uses: list[Use] = []
    with suppress(Forbidden):
        folder_of(connection, tenant)
        uses.append("files")
    if connection.kind == "smtp":
        uses.append("email")
    elif connection.kind in ("http", "https") and connection.extra.get("secret"):
        uses.append("webhook")
    return uses


def list_choices(store: ConnectionStore, tenant: str) -> list[ConnectionChoice]:
    """Names only. Connections in the environment or in a secrets backend work, but cannot be listed."""
    choices = []
    for found in store.listed(airflow_id(tenant, "")):
        usable = as_source(found, tenant) or (found if found.is_granted_to(tenant) else None)
        if usable and (uses := _uses(usable, tenant)):
            choices.append(ConnectionChoice(connection=usable.id, uses=uses, own=bool(usable.owner)))
    return choices


def matching_files(tenant: str, test: TransferTest) -> MatchingFiles:
    """List what a fetch would match, or what the folder of a delivery holds. Nothing is written."""
    from feedmill.connectors.remote_folders import HttpsFolder, open_folder

    if test.fetch_from and not test.deliver_to:
        name, pattern = test.fetch_from.connection, test.fetch_from.pattern
    elif test.deliver_to and not test.fetch_from:
        name = test.deliver_to.connection
        pattern = posixpath.join(posixpath.dirname(test.deliver_to.path), "*")
    else:
        raise BadInput("Give either fetchFrom or deliverTo")
    pattern = pattern.replace("{date}", now().date().isoformat())
    try:
        with open_folder(name, tenant) as folder:
            if test.deliver_to and isinstance(folder, HttpsFolder):
                raise BadInput("HTTPS lists no folder, so only a run can test a delivery")
            found = folder.matching(pattern)
    except (BadInput, Forbidden):
        raise
    except FeedmillError as error:
        # The other host's 404 or outage is the test's result, and not a fault of this server.
        raise BadInput(error.message, code="CONNECTION_TEST_FAILED") from None
    files = [
        MatchingFile(
            path=file.path,
            size=file.size,
            modified=datetime.fromtimestamp(file.modified, UTC) if file.modified else None,
        )
        for file in reversed(found[-MOST_SHOWN:])
    ]
    return MatchingFiles(pattern=pattern, total=len(found), files=files)
