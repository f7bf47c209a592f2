"""Each domain declares its entities, rules and feeds. Other packages add feeds by an entry point."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from feedmill.engine.feed import Feed
from feedmill.engine.mapping.profile_registry import register


@cache
def feeds() -> dict[str, Feed[Any]]:
    """Every feed, by job type."""
    # Imported here, so that importing one module of a domain does not load them all.
    from feedmill.domains.catalog.feeds import FEEDS as CATALOG
    from feedmill.domains.catalog.mapping import COMMERCE
    from feedmill.domains.channels.feed import CHANNEL_EXPORT
    from feedmill.domains.inventory.feeds import FEEDS as INVENTORY
    from feedmill.domains.objects.feed import OBJECT_IMPORT
    from feedmill.domains.privacy.declarations import FEEDS as PRIVACY

    register(COMMERCE)
    found: list[Feed[Any]] = [*CATALOG, *INVENTORY, CHANNEL_EXPORT, OBJECT_IMPORT, *PRIVACY]
    found += [point.load() for point in entry_points(group="feedmill.feeds")]
    return {feed.job_type: feed for feed in found}
