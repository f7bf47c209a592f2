"""A copy of a tenant's stores that is kept from `GET /changes` alone, and compared with the real ones."""

from collections import defaultdict
from decimal import Decimal

from tests.drills import stored

PAGE = 1000


def _in_stores(tenant):
    """For each store and entity: a key field, a value field with its type, and what is stored in them."""
    skus = {sku["skuId"]: sku["productId"] for sku in stored.documents(tenant, "skus")}
    standing = stored.rows(tenant, "transaction_id, quantity", "inventory_transactions", "NOT reversed")
    return {
        ("catalog", "products"): ("productId", "name", str, stored.names(tenant)),
        ("catalog", "skus"): ("skuId", "productId", str, skus),
        ("inventory", "inventoryPositions"): ("skuId", "onHand", Decimal, stored.on_hand(tenant)),
        ("inventory", "inventoryTransactions"): ("transactionId", "quantity", Decimal, dict(standing)),
    }


class Replica:
    def __init__(self, api, tenant):
        self.api, self.tenant, self.cursor = api, tenant, ""
        self.records = defaultdict(dict)

    def apply(self, change):
        """Stricter than a real reader: a change must start from what the changes before it have left."""
        table, key = self.records[change["store"], change["entity"]], tuple(change["key"].items())
        assert (key in table) != (change["action"] == "create"), f"The feed repeats or misses one: {change}"
        record = table.setdefault(key, dict(key))
        if change["action"] == "delete":
            del table[key]
            return
        for field in change["fields"]:
            follows = change["action"] == "create" or record.get(field["name"]) == field["before"]
            assert follows, f"The feed has left {record}, and goes on with {change}"
            record[field["name"]] = field["after"]

    def check(self):
        """Follow the feed from the last cursor to its end."""
        while True:
            reply = self.api.get("/changes", params={"after": self.cursor, "pageSize": PAGE})
            page = reply.raise_for_status().json()
            for change in page["items"]:
                self.apply(change)
            self.cursor = page["next"]
            if len(page["items"]) < PAGE:
                break
        for table, (key, field, kind, real) in _in_stores(self.tenant).items():
            copy = {record[key]: kind(record[field]) for record in self.records[table].values()}
            wrong = sorted(copy.items() ^ real.items())
            assert not wrong, f"The change feed and the store differ in {len(wrong)} {table[1]}: {wrong[:2]}"
