"""Stock movements: each posts once, in the same transaction as its effect on the position."""

import secrets

import pyarrow.compute as pc
import sqlalchemy as sa

from feedmill.model.arrow.cells import blank, join
from feedmill.model.arrow.columns import text
from feedmill.model.entity import Entity
from feedmill.model.errors import Refused
from feedmill.stores.contract import Action, Changes
from feedmill.stores.sql.connection import duplicates, literal, transact
from feedmill.stores.sql.tables import SqlStore, column_of, now, rows_of, stage

POSITION = "sku_id, location_code, lot_code"


class LedgerStore(SqlStore):
    """Tables in which the append-only entity is `inventory_transactions`."""

    def referring(self, entity: Entity) -> list[str]:
        # A reversed movement and its counter-entry cancel out, so they need no SKU or location.
        return ["NOT reversed"] if entity.append_only else []

    def exported(self, name: str) -> str:
        if name != "recordOnly":
            return super().exported(name)
        # Imported elsewhere, the movements of a deleted position must not open it again.
        return """IF(EXISTS(
            SELECT 1 FROM inventory_positions p WHERE (p.instance_id, p.sku_id, p.location_code, p.lot_code)
                = (t.instance_id, t.sku_id, t.location_code, COALESCE(t.lot_code, ''))
        ), record_only, TRUE)"""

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
        stated = {column_of(field.name) for field in entity.columns} & set(rows) - {"record_only"}
        same = " AND ".join(f"(s.`{name}` IS NULL OR s.`{name}` <=> t.`{name}`)" for name in stated)
        # An earlier try or another run may have posted some. If one does just now, we start again.
        run(f"DELETE s FROM {self.joined(entity)} WHERE {same}")
        if clash := run(
            f"SELECT s.transaction_id FROM {self.joined(entity)} WHERE NOT ({same}) LIMIT 1"
        ).scalar():
            raise Refused(f"Transaction '{clash}' has just been posted with other values")
        with duplicates():
            run(self.copy_staged(entity, list(rows)))
        run(f"""
            INSERT INTO inventory_positions (instance_id, updated_at, {POSITION}, on_hand, moved)
            SELECT {literal(self.tenant)}, '{now()}', {POSITION}, total, NULLIF(total, 0)
            FROM {_totals("staged")} ORDER BY {POSITION}
            ON DUPLICATE KEY UPDATE on_hand = on_hand + VALUES(on_hand), updated_at = VALUES(updated_at),
                moved = NULLIF(COALESCE(moved, 0) + VALUES(on_hand), 0)
        """)

    def _reverse(self, connection: sa.Connection, changes: Changes) -> None:
        """The movement stays under a new id, which frees its own, beside a counter-entry."""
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
        undone = (
            f"staged s STRAIGHT_JOIN inventory_transactions t ON {self.ours} AND t.transaction_id = s.kept_id"
        )
        run(f"""
            INSERT INTO inventory_transactions (instance_id, updated_at, transaction_id, {POSITION},
                quantity, effect, type, occurred_at, reversed)
            SELECT t.instance_id, t.updated_at, CONCAT(s.kept_id, '~reversal'), {POSITION},
                -quantity, -effect, 'REVERSAL', '{now().replace(microsecond=0)}', 1
            FROM {undone}
        """)
        run(f"""
            UPDATE {_totals(undone)} STRAIGHT_JOIN inventory_positions t ON {self.ours}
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
