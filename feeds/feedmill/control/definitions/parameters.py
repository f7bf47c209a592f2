"""Check parameters against their feed's declaration, when a job is saved and when it is run."""

import hashlib
import json
from datetime import datetime
from types import NoneType
from typing import Any

from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from feedmill.control.actor import Actor
from feedmill.control.definitions.chain_links import JOB_ONLY, ChainParams
from feedmill.control.definitions.policy import Overrides
from feedmill.control.storage import checked, now
from feedmill.control.transfers.remote import Transfers, check_transfers
from feedmill.control.transfers.uploads import key_of
from feedmill.domains import feeds
from feedmill.domains.commerce_params import CommerceParams
from feedmill.engine.feed import Feed
from feedmill.engine.mapping.headers import nearest, slip
from feedmill.engine.mapping.profile_registry import saved
from feedmill.model.errors import BadInput, explain
from feedmill.stores.files import signer
from feedmill.stores.mongo.connection import Document

# Raising any of these parameters means that fewer runs are held.
HOLDS = ("approval", *(to_camel(name) for name in CommerceParams.model_fields if name.startswith("hold_")))
# Custom parameters that look like misspellings of ours, but are allowed.
LOOK_ALIKES = ("model", "locales", "catalogIds", "profiles", "entities", "formats", "timezones")


def find_feed(config: Document) -> Feed[Any] | None:
    """None if the `jobType` is missing or unknown, as an outside job's may be."""
    return feeds().get(str(config.get("jobType")))


def feed_of(job_type: object) -> Feed[Any]:
    if not isinstance(job_type, str) or job_type not in feeds():
        found = "Required field is missing" if job_type is None else f"{job_type!r} is not a job type"
        raise BadInput(f"jobType: {found}; use one of {', '.join(feeds())}")
    return feeds()[job_type]


def takes_file(feed: Feed[Any]) -> bool:
    file_url = feed.params.model_fields.get("file_url")
    return file_url is not None and file_url.annotation is not NoneType


def lacks_file(feed: Feed[Any], config: Document) -> bool:
    return takes_file(feed) and not (config.get("fileUrl") or config.get("fetchFrom"))


def with_file(config: Document) -> Document:
    """Add a placeholder `fileUrl` for a fetched file, since the feed's parameters require one."""
    return {"fileUrl": ""} | config if config.get("fetchFrom") else config


def merged(job_params: Document, given: Document) -> Document:
    """A run's parameters over its job's. Its `fileUrl` or `fetchFrom` replaces both of the job's."""
    given = {name: value for name, value in given.items() if value is not None}
    ways = {"fileUrl", "fetchFrom"}
    dropped = ways if ways & given.keys() else set()
    return {name: value for name, value in job_params.items() if name not in dropped} | given


def with_sender(tenant: str, config: Document) -> Document:
    """A run that names no sender takes that of its saved profile."""
    feed, profile = find_feed(config), config.get("profile")
    if not feed or "sender" not in feed.params.model_fields or config.get("sender") or not profile:
        return config
    found = saved(tenant, profileId=str(profile))
    return config | {"sender": found[0].sender} if found and found[0].sender else config


def refuse_job_only(job_params: Document, given: Document) -> None:
    """Refuse the parameters that a run or a schedule cannot change."""
    if given.get("jobType") not in (None, job_type := job_params.get("jobType")):
        raise BadInput(f"jobType: This job is a {job_type}, which only the job itself can change")
    for name in JOB_ONLY:
        if given.get(name) not in (None, job_params.get(name)):
            raise BadInput(f"{name}: Set this in the job's own jobParams, and not for a run or a schedule")


def loosened_holds(job_params: Document, config: Document) -> list[str]:
    """The hold parameters that a run sets more leniently than its job does."""

    def looseness(values: Document) -> dict[str, float]:
        own = {name: values[name] for name in HOLDS if name in values}
        found = checked(CommerceParams, own | {"fileUrl": ""}).model_dump(by_alias=True)
        return found | {"approval": ("second", "always", "auto", "never").index(found["approval"])}

    usual, asked = looseness(job_params), looseness(config)
    return [name for name in HOLDS if asked[name] > usual[name]]


def needs_second_person(config: Document) -> bool:
    return str(config.get("approval")).strip().lower() == "second"


def dated(value: Any, day: datetime) -> Any:
    """With the day in place of each `{date}`. An edit's parameters are data, and stay as they are."""
    if isinstance(value, dict):
        if (feed := find_feed(value)) and feed.direction == "edit":
            return value
        return {key: dated(one, day) for key, one in value.items()}
    if isinstance(value, list):
        return [dated(one, day) for one in value]
    return value.replace("{date}", day.date().isoformat()) if isinstance(value, str) else value


def fingerprint(given: Document) -> str:
    """A hash of a request. A personal value adds three signed characters, too few to identify anyone."""
    personal = {name for feed in feeds().values() for name in feed.personal} & given.keys()
    hints = {name: signer("request").dumps(given[name])[-3:] for name in personal}
    return hashlib.sha256(json.dumps(given | hints, sort_keys=True).encode()).hexdigest()


def permit(actor: Actor, config: Document) -> None:
    """Check privileges, even for an outside job: its batch may later move to Airflow."""
    actor.owns(config.get("instanceId"))
    if feed := find_feed(config):
        actor.require(feed.privilege)


def check_outside(actor: Actor, config: Document) -> None:
    """An outside job's parameters are free, but must not point at another tenant's data."""
    permit(actor, config)
    if config.get("fileUrl") is not None:
        key_of(actor.tenant, config["fileUrl"])
    for name in ("fetchFrom", "deliverTo", "dryRun"):
        if config.get(name):
            raise BadInput(f"{name}: Feedmill cannot do this for an outside job")


def _known_names(feed: Feed[Any]) -> list[str]:
    models = (feed.params, Overrides, Transfers, ChainParams)
    fields = [field for model in models for field in model.model_fields.values()]
    return [field.alias for field in fields if field.alias]


def without_effect(feed: Feed[Any], config: Document) -> list[str]:
    """A warning for each parameter that the feed does not read. An outside job reads its own."""
    known = [*_known_names(feed), "jobType", "instanceId", "businessId"]
    unknown = [name for name in config if name not in known and feed.job_type in feeds()]
    return [f"The parameter '{name}' has no effect on this feed{nearest(name, known)}" for name in unknown]


def check(actor: Actor, config: Document, *, whole: bool) -> Feed[Any]:
    """Validate parameters. Unless `whole` is set, required ones may be missing: a run can add them."""
    permit(actor, config)
    feed = feed_of(config.get("jobType"))
    config = with_sender(actor.tenant, dated(config, now()))
    # Unknown names are allowed, but not misspellings: ignoring `dryrun` would write for real.
    if why := slip([name for name in config if name not in LOOK_ALIKES], _known_names(feed)):
        raise BadInput(why)
    if config.get("dryRun") and "dry_run" not in feed.params.model_fields:
        raise BadInput(f"dryRun: {feed.title} has no dry run")
    checked(Overrides, config)
    check_transfers(actor.tenant, feed, config, takes_file(feed))
    if config.get("fetchFrom"):
        if whole and config.get("fileUrl") is not None:
            raise BadInput("fetchFrom: Give either this or fileUrl")
    elif takes_file(feed) and (whole or config.get("fileUrl") is not None):
        key_of(actor.tenant, config.get("fileUrl"))
    try:
        feed.params.model_validate(with_file(config))
    except ValidationError as error:
        if problems := [one for one in error.errors() if whole or (one["loc"] and one["type"] != "missing")]:
            raise explain(problems) from None
    return feed
