"""Sample customers. No feed imports people, so they go straight into the stack's databases."""

from pathlib import Path

from bson import json_util
from pymongo import MongoClient

import feedmill
from feedmill.local.home import Home
from feedmill.local.state import server_environment
from feedmill.model.errors import Conflict
from feedmill.stores.mongo.connection import Document, mongo_errors

SAMPLES = Path(feedmill.__file__).with_name("samples") / "customers.json"


def add_sample_customers(home: Home, tenant: str) -> dict[str, int]:
    """Returns how many records each collection got. Running it again restores erased customers."""
    environment, prefix = server_environment(home), f"sample:{tenant}:"
    client: MongoClient[Document] = MongoClient(environment["MONGODB_URI"], serverSelectionTimeoutMS=3000)
    with client, mongo_errors():
        samples = [
            (client[f"{service}db_{environment['STAGE']}"][name], records)
            for service, collections in json_util.loads(SAMPLES.read_text("utf-8")).items()
            for name, records in collections.items()
        ]
        for collection, _ in samples:
            if collection.find_one({"instanceId": tenant, "_id": {"$not": {"$regex": "^sample:"}}}):
                raise Conflict(
                    f"The tenant '{tenant}' has customers of its own; name another with --instance"
                )
        for collection, records in samples:
            for number, record in enumerate(records):
                collection.replace_one(
                    {"_id": f"{prefix}{number}"}, record | {"instanceId": tenant}, upsert=True
                )
    return {collection.name: len(records) for collection, records in samples}
