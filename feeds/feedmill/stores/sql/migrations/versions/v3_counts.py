"""Whether a count has absorbed a movement, senders' ownership, customs data and longer tenant ids."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import VARCHAR

revision = "3"
down_revision = "2"

BY_SKU = "feedmill_by_sku"
TABLES = (
    "locations",
    "skus",
    "lots",
    "location_channel_policy",
    "replenishment_policy",
    "reservations",
    "inventory_positions",
    "inventory_transactions",
    "transfers",
)


def upgrade() -> None:
    added: tuple[tuple[str, sa.Column[Any]], ...] = (
        ("inventory_positions", sa.Column("moved", sa.Numeric(18, 4))),
        ("inventory_transactions", sa.Column("balance", sa.Numeric(18, 4))),
        ("inventory_transactions", sa.Column("baseline", sa.String(48))),
        ("skus", sa.Column("hs_code", sa.String(32))),
        ("skus", sa.Column("country_of_origin", sa.String(2))),
        # ASCII, so that it takes little of the row's size limit, which other applications' columns share.
        *(
            (table, sa.Column("_ownership", VARCHAR(8000, charset="ascii")))
            for table in TABLES
            if table != "inventory_transactions"
        ),
    )
    for table, column in added:
        # MySQL commits each change on its own, so a crash may leave some of them made.
        if column.name not in {each["name"] for each in sa.inspect(op.get_bind()).get_columns(table)}:
            op.add_column(table, column)
    for table in TABLES:
        op.alter_column(
            table, "instance_id", type_=sa.String(100), existing_type=sa.String(64), existing_nullable=False
        )
    # The tables that refer to a SKU, and whose key does not start with it.
    for table in ("reservations", "inventory_transactions", "transfers"):
        if BY_SKU not in {each["name"] for each in sa.inspect(op.get_bind()).get_indexes(table)}:
            op.create_index(BY_SKU, table, ["instance_id", "sku_id"])
