"""A tenant's records, read straight from MongoDB and MySQL."""

from feedmill.stores.mongo.connection import database
from feedmill.stores.sql.connection import connected


def documents(tenant, collection):
    """Without tenant ids and times."""
    mine = {"_id": {"$gt": f"{tenant}:", "$lt": f"{tenant};"}}
    return list(
        database("pim")[collection].find(mine, {"_id": 0, "instanceId": 0, "updatedAt": 0}, sort=["_id"])
    )


def names(tenant):
    return {product["productId"]: product["name"] for product in documents(tenant, "products")}


def rows(tenant, columns, table, where="TRUE"):
    with connected() as connection:
        query = f"SELECT {columns} FROM {table} WHERE instance_id = %s AND {where}"
        return sorted(map(tuple, connection.exec_driver_sql(query, (tenant,))))


def count(tenant, table, where="TRUE"):
    return rows(tenant, "COUNT(*)", table, where)[0][0]


def on_hand(tenant):
    return dict(rows(tenant, "sku_id, on_hand", "inventory_positions"))
