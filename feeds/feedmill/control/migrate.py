"""Bring every store up to date. Safe to run at each start."""

from feedmill.control.declared import declared
from feedmill.domains import feeds


def index() -> None:
    for table in declared("TABLES"):
        table().create_indexes(list(table.indexes))


def migrate() -> None:
    index()
    for feed in feeds().values():
        feed.migrate()
