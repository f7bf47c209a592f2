"""Check parameters against their feed's declaration, when a job is saved and when it is run."""

import hashlib
import json
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from feedmill.control.actor import Actor
from feedmill.control.policy import Overrides
from feedmill.control.records import checked, explain, now
from feedmill.control.uploads import key_of
from feedmill.domains import feeds
from feedmill.engine.feed import Feed
from feedmill.model.errors import BadInput
from feedmill.stores.files import signer
from feedmill.stores.mongo import Document


def feed_of(job_type: object) -> Feed[Any]:
    if not isinstance(job_type, str) or job_type not in feeds():
        found = "Required field is missing" if job_type is None else f"{job_type!r} is not a job type"
        raise BadInput(f"jobType: {found}; use one of {', '.join(feeds())}")
    return feeds()[job_type]


def takes_file(feed: Feed[Any]) -> bool:
    return "file_url" in feed.params.model_fields


def dated(value: Any, day: datetime) -> Any:
    """With the day in place of each `{date}`."""
    if isinstance(value, dict):
        return {key: dated(one, day) for key, one in value.items()}
    if isinstance(value, list):
        return [dated(one, day) for one in value]
    return value.replace("{date}", day.date().isoformat()) if isinstance(value, str) else value


def fingerprint(given: Document) -> str:
    """Tells requests apart. A personal value adds three signed characters, too few to identify anyone."""
    personal = {name for feed in feeds().values() for name in feed.personal} & given.keys()
    hints = {name: signer("request").dumps(given[name])[-3:] for name in personal}
    return hashlib.sha256(json.dumps(given | hints, sort_keys=True).encode()).hexdigest()


def check(actor: Actor, config: Document, *, whole: bool) -> Feed[Any]:
    """Unless they are `whole`, a schedule or a run may still add what is missing."""
    actor.owns(config.get("instanceId"))
    feed = feed_of(config.get("jobType"))
    actor.require(feed.privilege)
    config = dated(config, now())
    # Unknown names are left alone, but a `dryrun` that was ignored would write.
    fields = (*feed.params.model_fields.values(), *Overrides.model_fields.values())
    known = {field.alias.lower(): field.alias for field in fields if field.alias}
    for name in config:
        if (meant := known.get(name.lower().replace("_", "").replace("-", ""), name)) != name:
            raise BadInput(f"{name}: Unknown parameter; write '{meant}'")
    checked(Overrides, config)
    if takes_file(feed) and (whole or config.get("fileUrl") is not None):
        key_of(actor.tenant, config.get("fileUrl"))
    try:
        feed.params.model_validate(config)
    except ValidationError as error:
        if problems := [one for one in error.errors() if whole or (one["loc"] and one["type"] != "missing")]:
            raise explain(problems) from None
    return feed
