"""Declarations. A module here lists its feeds in FEEDS; other packages use an entry point."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from feedmill.engine.feed import Feed


@cache
def feeds() -> dict[str, Feed[Any]]:
    """Every feed, by job type."""
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    found = [feed for module in modules for feed in getattr(module, "FEEDS", ())]
    found += [point.load() for point in entry_points(group="feedmill.feeds")]
    return {feed.job_type: feed for feed in found}
