"""The versions of what is stored. A release opens all that earlier ones wrote, and refuses what is newer."""

from feedmill.model.errors import Conflict
from feedmill.stores.mongo.connection import database

# The format of our MongoDB documents, and of saved plans. The SQL schema's version is its Alembic revision.
DOCUMENTS = 2
PLANS = 3


class NewerFormat(Conflict):
    code = "STORED_FORMAT_TOO_NEW"

    def __init__(self, what: str, found: object, known: object) -> None:
        super().__init__(
            f"{what} has format {found}, and this release of Feedmill reads up to {known}. "
            "Use the release that wrote it, or a later one"
        )


def stored_format(service: str) -> int:
    """The format of a database's documents, or 0 for a new one. Raises NewerFormat."""
    found = database(service)["feedmill_version"].find_one({"_id": "documents"}) or {"format": 0}
    if found["format"] > DOCUMENTS:
        raise NewerFormat(f"The MongoDB database {database(service).name}", found["format"], DOCUMENTS)
    return int(found["format"])


def stamp(service: str) -> None:
    """Note that a database's documents have our format."""
    raised = {"$max": {"format": DOCUMENTS}}
    database(service)["feedmill_version"].update_one({"_id": "documents"}, raised, upsert=True)
