"""Bring every store up to date. Safe to run at each start."""

from feedmill.domains import feeds


def migrate() -> None:
    for feed in feeds().values():
        getattr(feed, "migrate", lambda: None)()
