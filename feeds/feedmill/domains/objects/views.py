"""A run's raw records, objects and links, as people look them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.objects.plan import ObjectPlan
from feedmill.domains.objects.states import Items, State
from feedmill.domains.objects.types import link_column
from feedmill.engine.feed import Page
from feedmill.engine.problems import ROW_BITS, SHEET_SHIFT, Problems
from feedmill.model.arrow.cells import Column, Mask, Positions, filled, mask
from feedmill.model.arrow.columns import Columns, select


@dataclass(frozen=True)
class Search:
    page: int = 1
    size: int = 20
    state: State | None = None
    row: int | None = None
    object_type: str | None = None
    reference_id: str | None = None
    # Ours, or the one that the service gave.
    id: str | None = None


@dataclass(frozen=True)
class ItemViews:
    """A run's plan with the present state of each object and link, to count and to search."""

    plan: ObjectPlan
    items: Items

    def _used(self, name: str) -> tuple[Positions, Positions]:
        """Each row that holds an object, or a link, and that item's place."""
        uses = self.plan.read("uses", columns=["origin", name]).drop_null()
        return np.asarray(uses["origin"]), np.asarray(uses[name])

    def _rows_with(self, objects: Mask, links: Mask) -> Positions:
        parts = [
            origin[where[at]]
            for (origin, at), where in ((self._used("object"), objects), (self._used("link"), links))
        ]
        return np.unique(np.concatenate(parts))

    def problems(self) -> pa.Table:
        """The problems found in the file, and the rejections by the services."""
        problems, checked = Problems(self.plan.sheets), self.plan.read("checked")
        problems.include(checked)
        objects, links = self.items.objects, self.items.links
        kinds = ("object", objects, objects["type"]), ("link", links, link_column(links["pair"]))
        for name, table, label in kinds:
            origin, at = self._used(name)
            reported = mask(table["checked"])[at] & np.isin(origin, checked["origin"])
            lost = mask(table["lost"])[at] & ~reported
            details = (each.take(at[lost]) for each in (table["itemId"], label, table["error"]))
            problems.add(origin[lost], f"{name}s", *details)
        return problems.table()

    def unfinished(self, problems: pa.Table) -> Positions:
        """The rows without a problem of which something has not been created."""
        open_ = (mask(pc.not_equal(each["state"], "done")) for each in (self.items.objects, self.items.links))
        return np.setdiff1d(self._rows_with(*open_), problems["origin"])

    def _fitting(self, search: Search) -> Mask:
        objects = self.items.objects
        found = _equal(objects["type"], search.object_type) & _equal(
            objects["referenceId"], search.reference_id
        )
        return found & (_equal(objects["itemId"], search.id) | _equal(objects["id"], search.id))

    def _page(
        self, name: str, table: Columns, where: Mask, search: Search
    ) -> tuple[list[dict[str, Any]], int]:
        where = where & _equal(table["state"], search.state)
        if search.row is not None:
            origin, used = self._used(name)
            where &= np.isin(np.arange(len(where)), used[origin & ROW_BITS == search.row])
        at = np.flatnonzero(where)
        at = at[np.argsort(np.asarray(table["origin"])[at], kind="stable")]
        return pa.table(select(table, _cut(at, search))).to_pylist(), len(at)

    def objects(self, search: Search) -> Page:
        rows, total = self._page("object", self.items.objects, self._fitting(search), search)
        found = [
            _identity(each)
            | self._outcome(each)
            | {"existing": each["existing"], "fields": self.plan.fields(each["type"], each)}
            for each in rows
        ]
        return Page(found, total)

    def links(self, search: Search) -> Page:
        links, fitting = self.items.links, pa.array(self._fitting(search))
        where = mask(fitting.take(links["from"])) | mask(fitting.take(links["to"]))
        where |= _equal(links["itemId"], search.id) if search.id else False
        rows, total = self._page("link", links, where, search)
        ends = {side: self._objects_at([each[side] for each in rows]) for side in ("from", "to")}
        found = [
            {"linkId": each["itemId"]} | {side: ends[side][at] for side in ends} | self._outcome(each)
            for at, each in enumerate(rows)
        ]
        return Page(found, total)

    def _objects_at(self, places: Sequence[int | None] | Positions) -> list[dict[str, Any]]:
        found = pa.table(select(self.items.objects, pa.array(places, pa.int64())))
        return list(map(_identity, found.to_pylist()))

    def _outcome(self, item: dict[str, Any]) -> dict[str, Any]:
        errors = [item["error"]] if item["error"] else []
        return {"state": item["state"], "errors": errors} | self.plan.place(item["origin"])

    def records(self, search: Search, *, ended: bool) -> Page:
        origin, problems = np.asarray(self.plan.read("rows", columns=["origin"])["origin"]), self.problems()
        state = np.full(len(origin), "done", dtype="U7")
        state[np.isin(origin, self.unfinished(problems))] = "skipped" if ended else "pending"
        state[np.isin(origin, problems["origin"])] = "failed"
        where = _equal(pa.array(state), search.state) & _equal(pa.array(origin & ROW_BITS), search.row)
        if search.object_type or search.reference_id or search.id:
            where &= np.isin(
                origin, self._rows_with(self._fitting(search), ~filled(self.items.links["state"]))
            )
        at = _cut(np.flatnonzero(where), search)
        cells = self.plan.take("rows", at).to_pylist()
        on_page = problems.filter(np.isin(problems["origin"], origin[at])).to_pylist()
        rows, used = self._used("object")
        here = np.isin(rows, origin[at])
        objects = list(zip(rows[here].tolist(), self._objects_at(used[here]), strict=True))
        found = []
        for row, now in zip(cells, state[at].tolist(), strict=True):
            own = row["origin"]
            headers = self.plan.headers[own >> SHEET_SHIFT]
            record = {
                "state": now,
                "errors": [f"{p['column']}: {p['message']}" for p in on_page if p["origin"] == own],
                "fields": {header: row[str(place)] for place, header in enumerate(headers)},
                "objects": [each for where, each in objects if where == own],
            }
            found.append(self.plan.place(own) | record)
        return Page(found, int(np.count_nonzero(where)))


def _equal(column: Column, value: object) -> Mask:
    return np.ones(len(column), dtype=bool) if value is None else mask(pc.equal(column, value))


def _cut(at: Positions, search: Search) -> Positions:
    return at[(search.page - 1) * search.size : search.page * search.size]


def _identity(item: dict[str, Any]) -> dict[str, Any]:
    return {
        "objectId": item["itemId"],
        "objectType": item["type"],
        "referenceId": item["referenceId"],
        "id": item["id"],
    }
