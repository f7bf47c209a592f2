"""Entities as tables, whose primary keys start with the tenant."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pydantic.alias_generators import to_snake

from feedmill.model.arrow.cells import Column, blank
from feedmill.model.arrow.columns import Columns, differ
from feedmill.model.entity import KEY, Entity, is_foreign, join_key
from feedmill.model.types import Boolean, FieldType, Timestamp
from feedmill.stores.contract import NO_LIMIT, Action, Changes, Store, read_ahead
from feedmill.stores.sql.connection import Duplicate, insert, listed, literal, select, transact
from feedmill.stores.sql.foreign_columns import LONG_TEXT, ForeignColumn, foreign_columns

PAGE = 100_000


def table_of(entity: Entity) -> str:
    return f"`{to_snake(entity.name)}`"


def column_of(name: str) -> str:
    return to_snake(name)


def quoted(name: str) -> str:
    return f"`{column_of(name)}`"


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class SqlStore(Store):
    name = "inventory"

    def __init__(self, tenant: str) -> None:
        self.tenant = tenant
        self.ours = f"t.instance_id = {literal(tenant)}"

    def pages(
        self, entity: Entity, fields: Sequence[str] | None, by: str = KEY, among: Column | None = None
    ) -> Iterator[Columns]:
        where = [self.ours, *(self.referring(entity) if by != KEY else [])]
        # Past these sizes, reading all of the tenant's rows is quicker than looking each one up.
        many = among is None or len(among) > 2000
        if among is not None and len(among) <= PAGE:
            if by == KEY:
                by, among = entity.key[0], entity.split(among.drop_null())[entity.key[0]]
            values = pc.unique(among).drop_null().to_pylist()
            if len(values) <= 20_000:
                where.append(f"{quoted(by)} IN ({', '.join(map(literal, values)) or 'NULL'})")
        # A ledger's rows are never deleted, so nothing that was added to them can be lost.
        carrying = not entity.append_only and (fields is None or any(map(is_foreign, fields)))
        foreign = _foreign(entity) if carrying else {}

        def sql_of(name: str) -> str:
            if is_foreign(name):
                return foreign[name].read if name in foreign else "NULL"
            return quoted(name)

        return _pages(
            entity, [*_values(entity), *foreign] if fields is None else fields, sql_of, where, many=many
        )

    def referring(self, entity: Entity) -> list[str]:
        """Conditions on the rows that keep what they refer to from being deleted."""
        return []

    def exported(self, name: str) -> str:
        """The SQL for a field of the row `t` in an export."""
        return quoted(name)

    def scan(self, entity: Entity, since: datetime | None) -> Iterator[Columns]:
        return _pages(entity, _values(entity), self.exported, [self.ours, *_since(since)], many=True)

    def count(self, entity: Entity, since: datetime | None = None, limit: int = NO_LIMIT) -> int:
        rows = f"SELECT 1 FROM {table_of(entity)} t WHERE {' AND '.join([self.ours, *_since(since)])}"
        return int(select(f"SELECT COUNT(*) FROM ({rows} LIMIT {limit}) found", many=False)[0][0].as_py())

    def round_trip(self, entity: Entity, action: Action) -> int:
        return 50_000 if action == "create" else 20_000

    def write(self, changes: Changes) -> None:
        step = {"create": self._create, "update": self._update, "delete": self._delete}[changes.action]
        ours = replace(
            changes, after={name: each for name, each in changes.after.items() if not is_foreign(name)}
        )
        restoring = changes.action == "create" and len(ours.after) < len(changes.after)
        foreign = _foreign(changes.entity) if restoring else {}

        def work(connection: sa.Connection) -> None:
            step(connection, ours)
            for name in foreign.keys() & changes.after.keys():
                rows = rows_of(replace(changes, after={})) | {"foreign_value": changes.after[name]}
                stage(connection, changes.entity, rows, foreign_value=LONG_TEXT)
                connection.exec_driver_sql(
                    f"UPDATE {self.joined(changes.entity)} SET {foreign[name].restore} "
                    "WHERE s.foreign_value IS NOT NULL"
                )

        transact(work)

    def _create(self, connection: sa.Connection, changes: Changes) -> None:
        table, rows = table_of(changes.entity), rows_of(changes)
        try:
            insert(connection, table, rows, {"instance_id": self.tenant, "updated_at": now()})
        except Duplicate:
            # An earlier try or another run made some of these. Our values go on top.
            connection.rollback()
            stage(connection, changes.entity, rows)
            names = [column_of(name) for name in changes.after]
            merged = "".join(f"`{name}` = COALESCE(VALUES(`{name}`), {table}.`{name}`), " for name in names)
            connection.exec_driver_sql(
                f"{self.copy_staged(changes.entity, list(rows))} "
                f"ON DUPLICATE KEY UPDATE {merged} updated_at = VALUES(updated_at)"
            )

    def _update(self, connection: sa.Connection, changes: Changes) -> None:
        # One bit for each column, so that a row writes only the cells that it changes.
        bits = {name: 1 << at for at, name in enumerate(changes.after)}
        changed = np.zeros(len(changes.keys), dtype=np.int64)
        for name, bit in bits.items():
            changed[differ(changes.before[name], changes.after[name])] |= bit
        stage(
            connection,
            changes.entity,
            rows_of(changes) | {"changed": pa.array(changed)},
            changed="CAST(0 AS SIGNED)",
        )
        cells = "".join(
            "t.`{0}` = IF(s.changed & {1}, s.`{0}`, t.`{0}`), ".format(column_of(name), bit)
            for name, bit in bits.items()
        )
        connection.exec_driver_sql(
            f"UPDATE {self.joined(changes.entity)} SET {cells} t.updated_at = '{now()}'"
        )

    def _delete(self, connection: sa.Connection, changes: Changes) -> None:
        stage(connection, changes.entity, rows_of(changes))
        connection.exec_driver_sql(f"DELETE t FROM {self.joined(changes.entity)}")

    def joined(self, entity: Entity) -> str:
        """The staged rows `s` beside the stored rows `t` with their keys, which are locked in key order."""
        same = [f"t.{quoted(name)} = s.{quoted(name)}" for name in entity.key]
        return f"staged s STRAIGHT_JOIN {table_of(entity)} t ON {' AND '.join([self.ours, *same])}"

    def copy_staged(self, entity: Entity, names: list[str]) -> str:
        return (
            f"INSERT INTO {table_of(entity)} (instance_id, updated_at, {listed(names)}) "
            f"SELECT {literal(self.tenant)}, '{now()}', {listed(names)} FROM staged"
        )


def rows_of(changes: Changes) -> Columns:
    """Keys and new values, as the server reads them. A blank key part is empty text, never NULL."""
    entity = changes.entity
    keys = {name: pc.fill_null(part, "") for name, part in entity.split(changes.keys).items()}
    return {
        column_of(name): _to_sql(entity.field(name).type, each)
        for name, each in (keys | changes.after).items()
    }


def stage(connection: sa.Connection, entity: Entity, rows: Columns, **extra: str) -> None:
    """Fill the temporary table `staged`. Expressions in `extra` type the columns that the entity lacks."""
    columns = ", ".join(f"{extra.get(name, f'`{name}`')} AS `{name}`" for name in rows)
    connection.exec_driver_sql("DROP TEMPORARY TABLE IF EXISTS staged")
    # Managed servers require a primary key even here. A counter keeps the rows in the order they were sent.
    connection.exec_driver_sql(
        "CREATE TEMPORARY TABLE staged (staged_row INT AUTO_INCREMENT PRIMARY KEY) "
        f"SELECT {columns} FROM {table_of(entity)} LIMIT 0"
    )
    insert(connection, "staged", rows, {})


def _values(entity: Entity) -> list[str]:
    return [field.name for field in entity.fields if field.name not in entity.key]


def _foreign(entity: Entity) -> dict[str, ForeignColumn]:
    ours = {"instance_id", "updated_at", *(column_of(field.name) for field in entity.fields)}
    return foreign_columns(table_of(entity), ours)


def _real_date(column: str) -> str:
    """A lax SQL mode lets other applications write "no date" as 0000-00-00, which no driver can convert."""
    return f"IF(MONTH({column}) AND DAYOFMONTH({column}) AND YEAR({column}), {column}, NULL)"


def _pages(
    entity: Entity,
    fields: Sequence[str],
    sql_of: Callable[[str], str],
    where: list[str],
    *,
    many: bool,
) -> Iterator[Columns]:
    """A page at a time, since reading and converting take several times the memory of their result."""
    names = list(dict.fromkeys([*entity.key, *fields]))
    cells = (
        _real_date(sql_of(name)) if entity.field(name).type.kind == "date" else sql_of(name) for name in names
    )
    query = f"SELECT {', '.join(cells)} FROM {table_of(entity)} t WHERE {' AND '.join(where)}"
    for found in read_ahead(_in_key_order(query, [*map(quoted, entity.key)], many=many)):
        texts = {name: _to_text(entity.field(name).type, found.pop(0)) for name in names}
        keys = join_key([texts[name] for name in entity.key])
        if set(fields) & set(entity.key):
            texts |= entity.split(keys)
        yield {KEY: keys} | {name: texts[name] for name in fields}


def _in_key_order(query: str, key: list[str], *, many: bool) -> Iterator[list[Any]]:
    """Pages of a query whose first columns are the key."""
    past = "TRUE"
    while past:
        page = select(f"{query} AND {past} ORDER BY {', '.join(key)} LIMIT {PAGE}", many=many)
        past = ""
        # Spelled out, since MariaDB cannot use an index to compare whole rows.
        for name, column in reversed(list(zip(key, page, strict=False))) if len(page[0]) == PAGE else ():
            last = literal(column[-1].as_py())
            past = f"({name} > {last} OR {name} = {last} AND {past})" if past else f"{name} > {last}"
        yield page


def _since(since: datetime | None) -> list[str]:
    return [] if since is None else [f"updated_at >= '{since.astimezone(UTC).replace(tzinfo=None)}'"]


def _to_sql(kind: FieldType, column: Column) -> Any:
    if isinstance(kind, Boolean):
        return kind.to_arrow(column).cast(pa.int8())
    return pc.ascii_rtrim(column, "Z") if isinstance(kind, Timestamp) else column


def _to_text(kind: FieldType, found: Any) -> Column:
    return blank(len(found)) if found.null_count == len(found) else kind.from_arrow(found)
