"""The versions of what is stored. A release opens all that earlier ones wrote, and refuses what is newer."""

from feedmill.model.errors import Conflict
from feedmill.stores.mongo import database

# Of every document in our own databases. The SQL schema's is its Alembic revision.
DOCUMENTS = 1
PLANS = 2


class NewerFormat(Conflict):
    code = "STORED_FORMAT_TOO_NEW"

    def __init__(self, what: str, found: object, known: object) -> None:
        super().__init__(
            f"{what} has format {found}, and this release of Feedmill reads up to {known}. "
            "Use the release that wrote it, or a later one"
        )


def stamp(service: str) -> None:
    """Note the format of a database's documents, unless it is newer than ours."""
    versions, where = database(service)["feedmill_version"], {"_id": "documents"}
    if (found := versions.find_one(where)) and found["format"] > DOCUMENTS:
        raise NewerFormat(f"The MongoDB database {versions.database.name}", found["format"], DOCUMENTS)
    versions.update_one(where, {"$max": {"format": DOCUMENTS}}, upsert=True)
