"""What MongoDB has to read for an action."""

import pytest
from pymongo.collection import Collection

from feedmill.stores.mongo.connection import database


def documents_examined(action):
    """How many documents and index keys the server examines to answer the action's catalog queries again."""
    cursors = []

    def spy(real):
        def find(self, query=None, *arguments, **options):
            cursor = real(self, query, *arguments, **options)
            if self.database.name == database("pim").name and not self.name.endswith("_words"):
                cursors.append((self, query, cursor))
            return cursor

        return find

    with pytest.MonkeyPatch.context() as patch:
        for name in ("find", "find_raw_batches"):
            patch.setattr(Collection, name, spy(getattr(Collection, name)))
        action()
    assert cursors
    total = 0
    for collection, query, cursor in cursors:
        # A raw cursor counts batches. One that was left unfinished has read only those.
        limit = cursor.retrieved * cursor._batch_size if cursor.alive else cursor._limit
        options = {"sort": cursor._ordering, "hint": cursor._hint, "limit": limit}
        find = {"find": collection.name, "filter": query} | {
            name: each for name, each in options.items() if each
        }
        stats = collection.database.command("explain", find, verbosity="executionStats")["executionStats"]
        total += stats["totalDocsExamined"] + stats["totalKeysExamined"]
    return total
