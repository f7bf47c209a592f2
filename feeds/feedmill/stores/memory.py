"""Entities in a dictionary, for quick tests. It has no ledger, so a movement changes no position."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from feedmill.model.arrow.cells import Column
from feedmill.model.arrow.columns import Columns
from feedmill.model.entity import KEY, Entity
from feedmill.stores.contract import NO_LIMIT, Changes, Store

# A record's filled cells, with its KEY and the time of its last write.
Row = dict[str, Any]
UPDATED = "_updatedAt"


class MemoryStore(Store):
    """One tenant's records, which last as long as this object."""

    def __init__(self, name: str = "memory") -> None:
        self.name = name
        self.records: dict[str, dict[str, Row]] = defaultdict(dict)

    def pages(
        self, entity: Entity, fields: Sequence[str] | None, by: str = KEY, among: Column | None = None
    ) -> Iterator[Columns]:
        records = self._since(entity, None)
        if among is not None:
            wanted = set(among.drop_null().to_pylist())
            records = [record for record in records if record.get(by) in wanted]
        return _page(entity, records, fields)

    def scan(self, entity: Entity, since: datetime | None) -> Iterator[Columns]:
        return _page(entity, self._since(entity, since), None)

    def count(self, entity: Entity, since: datetime | None = None, limit: int = NO_LIMIT) -> int:
        return min(len(self._since(entity, since)), limit)

    def _since(self, entity: Entity, since: datetime | None) -> list[Row]:
        part = self.range_of(entity)
        in_key_order = sorted(
            one for one in self.records[entity.name].items() if not part or part.holds(one[0])
        )
        return [record for _, record in in_key_order if since is None or record[UPDATED] >= since]

    def write(self, changes: Changes) -> None:
        stored, now = self.records[changes.entity.name], datetime.now(UTC)
        keys = {KEY: changes.keys} | changes.entity.split(changes.keys)
        befores = pa.table(keys | changes.before).to_pylist()
        afters = pa.table(keys | changes.after).to_pylist()
        for before, after in zip(befores, afters, strict=True):
            key = after[KEY]
            if changes.action == "delete":
                stored.pop(key, None)
            elif changes.action == "create":
                stored[key] = stored.get(key, {}) | _filled(after) | {UPDATED: now}
            elif key in stored:
                changed = {name: value for name, value in after.items() if value != before[name]}
                stored[key] = _filled(
                    stored[key] | changed | ({} if changes.only_ownership else {UPDATED: now})
                )


def _filled(record: Row) -> Row:
    return {name: value for name, value in record.items() if value is not None}


def _page(entity: Entity, records: list[Row], fields: Sequence[str] | None) -> Iterator[Columns]:
    if fields is None:
        fields = sorted(set().union(*records) - {KEY, UPDATED, *entity.key})
    if records:
        yield {name: pa.array([each.get(name) for each in records], pa.string()) for name in (KEY, *fields)}
