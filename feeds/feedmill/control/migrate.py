"""Bring every store up to date. Safe to run at each start."""

from feedmill.control.declared import declared
from feedmill.domains import feeds
from feedmill.stores.versions import stamp


def index() -> None:
    for table in declared("TABLES"):
        table().create_indexes(list(table.indexes))


def migrate() -> None:
    # The other databases hold personal data, whose form is their own services' to choose.
    for service in ("foundation", "pim"):
        stamp(service)
    index()
    for feed in feeds().values():
        feed.migrate()
