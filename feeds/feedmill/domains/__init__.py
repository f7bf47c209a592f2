"""Each domain declares its entities, rules and feeds. Other packages add feeds by an entry point."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from feedmill.engine.feed import Feed
from feedmill.engine.mapping.profile_registry import register

DOMAINS = ("catalog", "inventory", "objects", "privacy")


@cache
def feeds() -> dict[str, Feed[Any]]:
    """Every feed, by job type."""
    from feedmill.domains.catalog.mapping import COMMERCE

    register(COMMERCE)
    found = [feed for name in DOMAINS for feed in import_module(f"{__name__}.{name}.declarations").FEEDS]
    found += [point.load() for point in entry_points(group="feedmill.feeds")]
    return {feed.job_type: feed for feed in found}
