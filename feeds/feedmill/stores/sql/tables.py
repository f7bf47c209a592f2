"""Entities as SQL tables, whose primary keys start with the tenant.

Reads and inserts use SQLAlchemy Core. Other writes take the measured bulk path: the rows are loaded into the
temporary table `staged`, which is joined to the stored table. Those joins are SQL text, because they need
STRAIGHT_JOIN to lock rows in key order, and Core cannot write that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pydantic.alias_generators import to_snake

from feedmill.model.arrow.cells import AnyArray, Column, mask
from feedmill.model.arrow.columns import Columns, differ
from feedmill.model.arrow.strings import only, transform_distinct
from feedmill.model.entity import KEY, OWNERSHIP, SEPARATOR, Entity, is_foreign, join_key
from feedmill.model.types import Boolean, FieldType, Timestamp
from feedmill.stores.browsing import BrowsableStore, Query
from feedmill.stores.contract import NO_LIMIT, Action, Changes, read_ahead
from feedmill.stores.many_keys import first_part, first_parts, in_batches, scan_or_look_up
from feedmill.stores.sql.connection import DuplicateKey, HexText, insert, literal, select, transact
from feedmill.stores.sql.foreign_columns import LONG_TEXT, ForeignColumn, foreign_columns
from feedmill.stores.sql.packed_rows import key_of, pack, unpack

PAGE = 100_000
# Up to this many keys are looked up without trying a scan, and one query looks up at most that many.
FEW, MOST_VALUES = 2000, 20_000
# How many rows are scanned in the time that it takes to look up one key.
LOOKUP_COST = 16
Expression: TypeAlias = sa.ColumnElement[Any]


@cache
def table_of(entity: Entity) -> sa.TableClause:
    """Values are converted a column at a time, so no column needs its own SQL type here."""
    names = ["instance_id", *(to_snake(field.name) for field in entity.stored_fields)]
    columns = (sa.column(name, HexText) for name in names)
    return sa.table(to_snake(entity.name), *columns, sa.column("updated_at", sa.DateTime))


@cache
def column_of(entity: Entity, field: str) -> Expression:
    return table_of(entity).c[to_snake(field)]


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class SqlStore(BrowsableStore):
    """One tenant's records in MySQL or MariaDB, with a table for each entity."""

    name = "inventory"

    def __init__(self, tenant: str) -> None:
        self.tenant = tenant
        self.is_ours = f"t.instance_id = {literal(tenant)}"

    def pages(
        self, entity: Entity, fields: Sequence[str] | None, by: str = KEY, among: Column | None = None
    ) -> Iterator[Columns]:
        where = self._where(entity) + (self.blocking_deletes(entity) if by != KEY else [])
        # A ledger's rows are never deleted, so their foreign columns never need restoring.
        with_foreign = not entity.append_only and (fields is None or any(map(is_foreign, fields)))
        foreign = _foreign(entity) if with_foreign else {}

        def cell(name: str) -> Expression:
            if is_foreign(name):
                return foreign[name].read if name in foreign else sa.null()
            return column_of(entity, name)

        names = [*_non_key_fields(entity), *foreign] if fields is None else fields
        cells, whole_keys = {name: cell(name) for name in names}, by == KEY
        if among is None:
            return _pages(entity, cells, where, many=True)
        column, among = column_of(entity, entity.key[0] if whole_keys else by), among.drop_null()
        # Each value of a scope has many records.
        many = len(among) > FEW or by == entity.scope

        def scan(lowest: str, highest: str, size: int) -> Iterator[Columns]:
            in_range = column.between(first_part(lowest), first_part(highest))
            return _pages(entity, cells, [*where, in_range], many=many, first_page=size)

        def look_up(wanted: Column) -> Iterator[Columns]:
            values = pc.unique(first_parts(wanted) if whole_keys else wanted)
            for part in in_batches(values.take(pc.sort_indices(values)), MOST_VALUES):
                yield from _pages(entity, cells, [*where, column.in_(part.to_pylist())], many=many)

        if len(among) <= FEW:
            return look_up(among)
        if by in (KEY, entity.key[0]):
            return scan_or_look_up(among, scan, look_up, whole_keys=whole_keys, lookup_cost=LOOKUP_COST)
        # Where this field has no index, each further query would read the whole table.
        if pc.count_distinct(among).as_py() > MOST_VALUES:
            return _pages(entity, cells, where, many=True)
        return look_up(among)

    def browse(self, entity: Entity, query: Query) -> Column:
        key, where = [column_of(entity, name) for name in entity.key], self._where(entity)
        for name, value in query.equal.items():
            stored = _to_sql(entity.field(name).type, pa.array([value], pa.string()))[0].as_py()
            where.append(column_of(entity, name) == ((stored or "") if name in entity.key else stored))
        if query.text:
            ways = [key[0].startswith(start, autoescape=True) for start in query.key_starts]
            for cell in (column_of(entity, name) for name in entity.searched):
                ways.append(sa.and_(*(cell.icontains(each, autoescape=True) for each in query.text.split())))
            where.append(sa.or_(*ways))
        if query.after:
            where.append(_after(key, query.after.split(SEPARATOR)))
        (rows,) = select(pack(key, []).where(*where).order_by(*key).limit(query.limit), many=False)
        parts = zip(entity.key, unpack(rows, len(key)), strict=True)
        return join_key([_canonical(entity.field(name).type, part) for name, part in parts])

    def blocking_deletes(self, entity: Entity) -> list[Expression]:
        """The conditions under which a row keeps the records that it refers to from being deleted."""
        return []

    def exported(self, entity: Entity, field: str) -> Expression:
        """What an export shows for a field."""
        return column_of(entity, field)

    def scan(self, entity: Entity, since: datetime | None) -> Iterator[Columns]:
        cells = {name: self.exported(entity, name) for name in _non_key_fields(entity) if name != OWNERSHIP}
        return _pages(entity, cells, self._where(entity, since), many=True)

    def count(self, entity: Entity, since: datetime | None = None, limit: int = NO_LIMIT) -> int:
        rows = sa.select(1).where(*self._where(entity, since)).limit(limit).subquery()
        return int(select(sa.select(sa.func.count()).select_from(rows), many=False)[0][0].as_py())

    def _where(self, entity: Entity, since: datetime | None = None) -> list[Expression]:
        columns = table_of(entity).c
        recent = [columns.updated_at >= since.astimezone(UTC).replace(tzinfo=None)] if since else []
        where = [columns.instance_id == self.tenant, *recent]
        if part := self.range_of(entity):
            first = column_of(entity, part.field)
            where += [first >= part.low] if part.high is None else [first >= part.low, first < part.high]
        return where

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
        table, rows = table_of(changes.entity).name, rows_of(changes)
        try:
            insert(connection, table, rows, {"instance_id": self.tenant, "updated_at": now()})
        except DuplicateKey:
            # An earlier try or another run made some of these. Update them with our filled cells.
            connection.rollback()
            stage(connection, changes.entity, rows)
            names = map(to_snake, changes.after)
            merged = "".join(f"`{name}` = COALESCE(VALUES(`{name}`), `{table}`.`{name}`), " for name in names)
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
        rows = rows_of(changes) | {"changed": pa.array(changed)}
        stage(connection, changes.entity, rows, changed="CAST(0 AS SIGNED)")
        cells = "".join(
            "t.`{0}` = IF(s.changed & {1}, s.`{0}`, t.`{0}`), ".format(to_snake(name), bit)
            for name, bit in bits.items()
        )
        stamp = "t.updated_at" if changes.only_ownership else f"'{now()}'"
        connection.exec_driver_sql(f"UPDATE {self.joined(changes.entity)} SET {cells} t.updated_at = {stamp}")

    def _delete(self, connection: sa.Connection, changes: Changes) -> None:
        stage(connection, changes.entity, rows_of(changes))
        connection.exec_driver_sql(f"DELETE t FROM {self.joined(changes.entity)}")

    def joined(self, entity: Entity) -> str:
        """The staged rows `s` joined by key to the tenant's stored rows `t`."""
        same = " AND ".join(f"t.`{name}` = s.`{name}`" for name in map(to_snake, entity.key))
        return f"staged s STRAIGHT_JOIN `{table_of(entity).name}` t ON {self.is_ours} AND {same}"

    def copy_staged(self, entity: Entity, names: list[str]) -> str:
        columns = ", ".join(f"`{name}`" for name in names)
        return (
            f"INSERT INTO `{table_of(entity).name}` (instance_id, updated_at, {columns}) "
            f"SELECT {literal(self.tenant)}, '{now()}', {columns} FROM staged"
        )


def rows_of(changes: Changes) -> Columns:
    """Keys and new values, as the server reads them. A blank key part is empty text, never NULL."""
    entity = changes.entity
    keys = {name: pc.fill_null(part, "") for name, part in entity.split(changes.keys).items()}
    return {
        to_snake(name): _to_sql(entity.field(name).type, each)
        for name, each in (keys | changes.after).items()
    }


def stage(connection: sa.Connection, entity: Entity, rows: Columns, **extra: str) -> None:
    """Fill the temporary table `staged`. `extra` gives each further column's type, as an expression."""
    columns = ", ".join(f"{extra.get(name, f'`{name}`')} AS `{name}`" for name in rows)
    connection.exec_driver_sql("DROP TEMPORARY TABLE IF EXISTS staged")
    # Managed servers require a primary key even here. A counter keeps the rows in the order they were sent.
    connection.exec_driver_sql(
        "CREATE TEMPORARY TABLE staged (staged_row INT AUTO_INCREMENT PRIMARY KEY) "
        f"SELECT {columns} FROM `{table_of(entity).name}` LIMIT 0"
    )
    insert(connection, "staged", rows, {})


def _non_key_fields(entity: Entity) -> list[str]:
    return [field.name for field in entity.stored_fields if field.name not in entity.key]


def _foreign(entity: Entity) -> dict[str, ForeignColumn]:
    return foreign_columns(table_of(entity).name, set(table_of(entity).c.keys()))


def _pages(
    entity: Entity,
    fields: dict[str, Expression],
    where: list[Expression],
    *,
    many: bool,
    first_page: int = PAGE,
) -> Iterator[Columns]:
    """A page at a time, since reading and converting take several times the memory of their result."""
    key = {name: column_of(entity, name) for name in entity.key}
    others = {name: cell for name, cell in fields.items() if name not in key}
    names, query = [*key, *others], pack([*key.values()], [*others.values()]).where(*where)
    for rows in read_ahead(_in_key_order(query, [*key.values()], min(first_page, PAGE), many=many)):
        columns = zip(names, unpack(rows, len(names)), strict=True)
        texts = {name: _canonical(entity.field(name).type, column) for name, column in columns}
        keys = join_key([texts[name] for name in key])
        if fields.keys() & key.keys():
            texts |= entity.split(keys)
        yield {KEY: keys} | {name: texts[name] for name in fields}


def _in_key_order(
    query: sa.Select[Any], key: list[Expression], size: int, *, many: bool
) -> Iterator[AnyArray]:
    """Keyset pagination of packed rows whose first cells are the key."""
    query = query.order_by(*key)
    (rows,) = select(query.limit(size), many=many)
    while len(rows) == size:
        later, size = _after(key, key_of(rows[-1].as_py(), len(key))), min(2 * size, PAGE)
        yield rows
        (rows,) = select(query.where(later).limit(size), many=many)
    yield rows


def _after(key: list[Expression], parts: Sequence[Any]) -> Expression:
    """Compared column by column, since MariaDB cannot use an index for `(a, b) > (x, y)`."""
    *leading, (column, last) = zip(key, parts, strict=False)
    later: Expression = column > last
    for column, last in reversed(leading):
        later = (column > last) | ((column == last) & later)
    return later


def _to_sql(kind: FieldType, column: Column) -> pa.Array:
    if isinstance(kind, Boolean):
        return kind.to_arrow(column).cast(pa.int8())
    return pc.ascii_rtrim(column, "Z") if isinstance(kind, Timestamp) else column


def _canonical(kind: FieldType, text: Column) -> Column:
    """Canonical text from the server's, such as 7 from 7.0000."""

    def convert(values: Column) -> Column:
        if kind.kind == "date":
            # A lax SQL mode lets other applications write "no date" as 0000-00-00.
            real = ~mask(pc.match_substring(values, "-00")) & ~mask(pc.starts_with(values, "0000"))
            values = only(real, values).cast(pa.timestamp("us"))
        return kind.from_arrow(values.cast(pa.int64()) if isinstance(kind, Boolean) else values)

    if kind.kind not in ("number", "date", "boolean") or text.null_count == len(text):
        return text
    return transform_distinct(text, convert)
