"""The inventory tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import DATETIME

revision = "1"
down_revision = None

ID, WORD, NAME, QUANTITY = sa.String(191), sa.String(255), sa.String(1000), sa.Numeric(18, 4)


def _table(
    table: str, key: list[str], required: dict[str, Any], *extra: sa.Column[Any], **optional: Any
) -> None:
    # The usual collations merge abc with ABC, or ignore trailing spaces.
    exact = "utf8mb4_nopad_bin" if getattr(op.get_bind().dialect, "is_mariadb", False) else "utf8mb4_0900_bin"
    op.create_table(
        table,
        sa.Column("instance_id", sa.String(64), primary_key=True),
        *(sa.Column(column, ID, primary_key=True) for column in key),
        *(sa.Column(column, kind, nullable=False) for column, kind in required.items()),
        *(sa.Column(column, kind) for column, kind in optional.items()),
        *extra,
        sa.Column("updated_at", DATETIME(fsp=3), nullable=False),
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate=exact,
        # MySQL commits each table on its own, so a crash may leave some of them made.
        if_not_exists=True,
    )


def upgrade() -> None:
    stock = {"sku_id": ID, "location_code": ID, "quantity": QUANTITY}
    _table("locations", ["location_code"], {"name": NAME}, type=WORD, country=sa.String(2), status=WORD)
    _table("skus", ["sku_id"], {}, name=NAME, unit=WORD)
    _table("lots", ["sku_id", "lot_code"], {}, manufacture_date=sa.Date, expiry_date=sa.Date)
    _table(
        "location_channel_policy",
        ["location_code", "channel"],
        {},
        enabled=sa.Boolean,
        priority=sa.BigInteger,
    )
    _table(
        "replenishment_policy",
        ["sku_id", "location_code"],
        {"reorder_point": QUANTITY, "reorder_quantity": QUANTITY},
    )
    _table("reservations", ["reservation_id"], stock, order_id=ID, expires_at=sa.DateTime)
    _table(
        "inventory_positions",
        ["sku_id", "location_code", "lot_code"],
        {"on_hand": QUANTITY},
        reserved=QUANTITY,
        safety_stock=QUANTITY,
        bin=ID,
        counted_at=sa.DateTime,
    )
    _table(
        "inventory_transactions",
        ["transaction_id"],
        stock | {"effect": QUANTITY},
        sa.Column("reversed", sa.Boolean, nullable=False, server_default="0"),
        lot_code=ID,
        type=WORD,
        occurred_at=sa.DateTime,
        opens=sa.Boolean,
    )
    _table(
        "transfers",
        ["transfer_id"],
        {"sku_id": ID, "from_location_code": ID, "to_location_code": ID, "quantity": QUANTITY},
        status=WORD,
    )
