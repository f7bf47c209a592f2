"""What a job may name outside Feedmill: a folder to fetch from or deliver to, or an engine's target."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field

from feedmill.connectors.connections import granted, own_or_granted
from feedmill.control.storage import Id, Record, checked
from feedmill.engine.feed import Feed, Params, Report, Run, Slice, Work
from feedmill.engine.result import RunResult
from feedmill.model.errors import BadInput, Forbidden
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document

# The name of the extra slice that delivers an export's file.
DELIVER = "deliverTo"


def _relative(path: str) -> str:
    if path.startswith("/") or "//" in path or {".", ".."} & {part.strip() for part in path.split("/")}:
        raise ValueError("Write a path inside the connection's folder, such as daily/stock.csv")
    if re.search(r"[\\:\x00-\x1f\x7f]", path):
        raise ValueError("A path may hold no backslash, colon or control character, and is no address")
    return path


def _pattern(path: str) -> str:
    folder, name = posixpath.split(path)
    if not name or re.search(r"[*?]", folder):
        raise ValueError("End with a file's name, which alone may hold * and ?, such as daily/*.csv")
    return path


Relative = Annotated[str, Field(max_length=500), AfterValidator(_relative)]


class RemoteSource(Record):
    """A job's `fetchFrom`: which remote files to import, and in which order."""

    model_config = ConfigDict(extra="forbid")

    connection: Id
    pattern: Annotated[Relative, AfterValidator(_pattern)]
    pick: Literal["oldest", "newest"] = "oldest"
    settle_seconds: float = Field(default=30, ge=0, le=3600)
    required: bool = False
    again: bool = False


class Destination(Record):
    model_config = ConfigDict(extra="forbid")

    connection: Id
    path: Relative = ""

    def path_of(self, key: str) -> str:
        return self.path if posixpath.basename(self.path) else self.path + posixpath.basename(key)


class Transfers(Record):
    """Parameters that any feed's job may have."""

    fetch_from: RemoteSource | None = None
    deliver_to: Destination | None = None


class Fetched(Record):
    connection: str
    path: str
    size: int
    sha256: str
    version: str | None = None
    modified: datetime | None = None
    waiting: int = Field(default=0, description="Newer files, which further runs take.")


def check_transfers(tenant: str, feed: Feed[Any], config: Document, takes_file: bool) -> None:
    asked = checked(Transfers, config)
    if asked.fetch_from and not takes_file:
        raise BadInput(f"fetchFrom: {feed.title} takes no file")
    if asked.deliver_to and feed.download_privilege:
        raise Forbidden("deliverTo: Personal data is never delivered, since no erasure could reach the copy")
    if asked.deliver_to and feed.direction != "export":
        raise BadInput("deliverTo: Only an export has a file to deliver")
    for name in [end.connection for end in (asked.fetch_from, asked.deliver_to) if end]:
        # Most runs need no HTTP client, which is slow to import.
        from feedmill.connectors.remote_folders import folder_of

        folder_of(own_or_granted(name, tenant), tenant)


def with_delivery(work: Work, config: Document) -> Sequence[Slice]:
    """As a slice, a delivery is retried, resumed and stopped like the rest of the run."""
    last = max((part.stage for part in work.slices), default=0)
    return [*work.slices, Slice(last + 1, DELIVER, 0, 1)] if config.get(DELIVER) else work.slices


def report(feed: Feed[Any], run: Run[Any], parts: Sequence[Slice], config: Document) -> Report:
    own = feed.report(run, [part for part in parts if part.step != DELIVER])
    if any(part.step == DELIVER and part.state == "done" for part in parts):
        to = checked(Destination, config[DELIVER])
        own.result.delivered = {"connection": to.connection, "path": to.path_of(own.files["downloadUrl"])}
    return own


def deliver(feed: Feed[Any], run: Run[Any], parts: Sequence[Slice], config: Document) -> dict[str, int]:
    from feedmill.connectors.remote_folders import open_folder

    to, made = checked(Destination, config[DELIVER]), report(feed, run, parts, config)
    if made.failure or not (key := made.files.get("downloadUrl")):
        raise made.failure or BadInput("deliverTo: The export made no file")
    with files().reading(key) as path, open_folder(to.connection, run.tenant) as place:
        place.write(to.path_of(key), path, run.id)
    return {}


class Target(Record):
    """The outside engine that runs a job, and the connection that reaches it."""

    execution_type: str
    connection: str
    job_endpoint: str

    def check(self, tenant: str) -> None:
        if self.job_endpoint not in granted(self.connection, tenant).listed("targets", "outside jobs"):
            raise Forbidden(
                f"jobEndpoint: It is not granted. An operator lists it under `targets` in '{self.connection}'"
            )


def target(execution_type: str, cluster: str | None, endpoint: str | None) -> Target:
    from feedmill.connectors.job_engines import ENGINES

    if not endpoint:
        raise BadInput(f"jobEndpoint: A {execution_type} batch must name what it runs")
    connection = cluster or ENGINES[execution_type].default_connection
    return Target(execution_type=execution_type, connection=connection, job_endpoint=endpoint)


@dataclass(frozen=True, kw_only=True)
class _Outside(Feed[Params]):
    """Gives outside jobs a DAG. They have no plan and no slices: the `plan` task follows the job."""

    direction: ClassVar[Literal["import"]] = "import"
    why_no_undo: ClassVar[str] = "Feedmill does not know what it wrote"

    def plan(self, run: Run[Params]) -> Work:
        return Work()

    def apply(self, run: Run[Params], part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        return {}

    def report(self, run: Run[Params], slices: Sequence[Slice]) -> Report:
        return Report(RunResult())


# Not among `feeds()`, so no tenant has a ready batch for it.
OUTSIDE = _Outside(
    job_type="OUTSIDE",
    batch_id="feedmill-outside",
    name="outside",
    title="An outside job",
    doc="Starts a job on Lambda, Step Functions, Glue or Spring Batch, and follows it to its end.",
    service_type="outside",
    params=Params,
    max_lanes=1,
)
