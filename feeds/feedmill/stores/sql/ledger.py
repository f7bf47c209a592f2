"""Stock movements: each posts once, in the same transaction as its effect on the position.

The writes are staged joins, so they are SQL text: see `tables`.
"""

import secrets

import pyarrow.compute as pc
import sqlalchemy as sa
from pydantic.alias_generators import to_snake

from feedmill.model.arrow.cells import blank, join
from feedmill.model.arrow.columns import text
from feedmill.model.entity import Entity
from feedmill.model.errors import Refused
from feedmill.stores.contract import Action, Changes
from feedmill.stores.sql.connection import duplicates, literal, transact
from feedmill.stores.sql.tables import Expression, SqlStore, now, rows_of, stage, table_of

POSITION = "sku_id, location_code, lot_code"


class LedgerStore(SqlStore):
    """A SqlStore in which writing to `inventory_transactions` also changes `inventory_positions`."""

    def blocking_deletes(self, entity: Entity) -> list[Expression]:
        # A reversed movement and its counter-entry cancel out, so they need no SKU or location.
        return [~sa.column("reversed")] if entity.append_only else []

    def exported(self, entity: Entity, field: str) -> Expression:
        if field != "recordOnly":
            return super().exported(entity, field)
        # If its position was deleted, a movement must not create it again when the export is imported.
        movement, key = table_of(entity).c, ("instance_id", "sku_id", "location_code")
        position = sa.table("inventory_positions", *map(sa.column, (*key, "lot_code"))).c
        same_lot = position.lot_code == sa.func.coalesce(movement.lot_code, sa.literal_column("''"))
        has_position = sa.exists().where(same_lot, *(position[name] == movement[name] for name in key))
        return sa.func.IF(has_position, movement.record_only, sa.true())

    def round_trip(self, entity: Entity, action: Action) -> int:
        return 20_000 if entity.append_only else super().round_trip(entity, action)

    def write(self, changes: Changes) -> None:
        if not changes.entity.append_only:
            return super().write(changes)
        step = {"create": self._post, "delete": self._reverse}[changes.action]
        return transact(lambda connection: step(connection, changes))

    def _post(self, connection: sa.Connection, changes: Changes) -> None:
        entity, run = changes.entity, connection.exec_driver_sql
        rows = {"lot_code": blank(len(changes.keys))} | rows_of(changes)
        stage(connection, entity, rows)
        stated = {to_snake(field.name) for field in entity.columns} & set(rows) - {"record_only"}
        same = " AND ".join(f"(s.`{name}` IS NULL OR s.`{name}` <=> t.`{name}`)" for name in stated)
        # Skip what an earlier try or another run has posted. If one posts meanwhile, `transact` retries.
        run(f"DELETE s FROM {self.joined(entity)} WHERE {same}")
        if clash := run(
            f"SELECT s.transaction_id FROM {self.joined(entity)} WHERE NOT ({same}) LIMIT 1"
        ).scalar():
            raise Refused(f"Transaction '{clash}' has just been posted with other values")
        with duplicates():
            run(self.copy_staged(entity, list(rows)))
        if not changes.with_effects:
            return
        run(f"""
            INSERT INTO inventory_positions (instance_id, updated_at, {POSITION}, on_hand, moved)
            SELECT {literal(self.tenant)}, '{now()}', {POSITION}, total, NULLIF(total, 0)
            FROM {_totals("staged")} ORDER BY {POSITION}
            ON DUPLICATE KEY UPDATE on_hand = on_hand + VALUES(on_hand), updated_at = VALUES(updated_at),
                moved = NULLIF(COALESCE(moved, 0) + VALUES(on_hand), 0)
        """)

    def _reverse(self, connection: sa.Connection, changes: Changes) -> None:
        """Rename each movement, so that its id can be posted again, and add a counter-entry."""
        entity, run = changes.entity, connection.exec_driver_sql
        mark = join(f"~undone-{secrets.token_hex(4)}-", text(range(len(changes.keys))))
        rows = rows_of(changes) | {"kept_id": join(pc.utf8_slice_codeunits(changes.keys, 0, 150), mark)}
        posting = changes.before.get("posting", blank(len(changes.keys)))
        stage(connection, entity, rows | {"posting": posting}, kept_id="transaction_id")
        # On a second try, the id may already belong to a later posting.
        run(f"""
            UPDATE {self.joined(entity)}
            SET t.transaction_id = s.kept_id, t.reversed = 1, t.updated_at = '{now()}'
            WHERE t.posting <=> s.posting
        """)
        renamed = f"{self.is_ours} AND t.transaction_id = s.kept_id"
        undone = f"staged s STRAIGHT_JOIN inventory_transactions t ON {renamed}"
        run(f"""
            INSERT INTO inventory_transactions (instance_id, updated_at, transaction_id, {POSITION},
                quantity, effect, type, occurred_at, reversed)
            SELECT t.instance_id, t.updated_at, CONCAT(s.kept_id, '~reversal'), {POSITION},
                -quantity, -effect, 'REVERSAL', '{now().replace(microsecond=0)}', 1
            FROM {undone}
        """)
        if not changes.with_effects:
            return
        run(f"""
            UPDATE {_totals(undone)} STRAIGHT_JOIN inventory_positions t ON {self.is_ours}
                AND (t.sku_id, t.location_code, t.lot_code) = (m.sku_id, m.location_code, m.lot_code)
            SET t.on_hand = t.on_hand - m.total, t.updated_at = '{now()}',
                t.moved = NULLIF(COALESCE(t.moved, 0) - m.total, 0)
        """)


def _totals(movements: str) -> str:
    """The table `m`: what these movements add to each position."""
    return f"""(
        SELECT sku_id, location_code, COALESCE(lot_code, '') AS lot_code, SUM(effect) AS total
        FROM {movements} WHERE effect <> 0 GROUP BY 1, 2, 3
    ) m"""
