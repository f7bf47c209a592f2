"""An object import's plan, and what has become of each of its items.

| table     | one row for each                          |
|-----------|-------------------------------------------|
| objects   | object; those to send come first, by type |
| links     | link; those to send come first, by types  |
| uses      | object or link in a source row            |
| rows      | source row, with its cells                |
| checked   | problem that was found before sending     |
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from feedmill.engine.feed import Run, Slice
from feedmill.engine.intake import FilePlan
from feedmill.engine.objects.types import ObjectTypes
from feedmill.engine.problems import ROW_BITS, SHEET_SHIFT
from feedmill.model.cells import Column, Mask, blank, filled, join, mask
from feedmill.model.columns import Columns, from_table, text
from feedmill.stores.answers import Answers, Kind

TABLES = ("objects", "links", "uses", "rows", "checked", "problems")
NO_ANSWER = "The service has not answered. Retry the run, which sends it again under the same id"


class Send(BaseModel):
    """A range of the objects or links that goes to one service."""

    kind: Kind
    object_type: str
    to_type: str | None = None
    service: str
    offset: int
    records: int

    @property
    def name(self) -> str:
        return f"{self.object_type}.link.{self.to_type}" if self.to_type else self.object_type


class ObjectPlan(FilePlan):
    types: ObjectTypes = Field(default_factory=dict)
    sends: list[Send] = Field(default_factory=list)
    headers: list[list[str]] = Field(default_factory=list)
    # The runs whose error files led to this one, the latest first.
    earlier: list[str] = Field(default_factory=list)

    def place(self, origin: int) -> dict[str, Any]:
        return {"sheet": self.sheets[origin >> SHEET_SHIFT], "row": origin & ROW_BITS}

    def fields(self, name: str, row: dict[str, Any]) -> dict[str, Any]:
        """One of the objects' fields, as its service gets them."""
        given = ((field, rule, row.get(f"{name}.{field}")) for field, rule in self.types[name].fields.items())
        return {field: rule.sent(value) for field, rule, value in given if value is not None}

    def row_label(self, run: Run[Any]) -> str:
        # By this an error file finds what its run has already created.
        return f" of run {run.id}"


@dataclass(frozen=True)
class Items:
    """Each has `state` (pending, waiting, done, failed or skipped) and `error`; an object also has `id`."""

    objects: Columns
    links: Columns


def items(run: Run[Any], plan: ObjectPlan, slices: Sequence[Slice] = (), *, ended: bool = True) -> Items:
    objects, links = (from_table(plan.read(name)) for name in ("objects", "links"))
    unsent = None
    if plan.refusal:
        unsent = "Nothing was sent, because the file has errors"
    elif ended and not run.params.dry_run:
        unsent = "The run ended before it was sent"

    def settle(kind: Kind, table: Columns, blocked: Column, early: Mask | bool = False) -> None:
        size = len(blocked)
        answers = Answers(run.id).read(kind, range(size))
        found = [answers.get(place) for place in range(size)]
        refused = pa.array([each and each.error for each in found], pa.string())
        given = pa.array(
            [str(each.id) if each and each.id is not None else None for each in found], pa.string()
        )
        begun = np.zeros(size, dtype=bool)
        offsets = {each.name: each.offset for each in plan.sends if each.kind == kind}
        for part in slices:
            if part.step in offsets and part.state != "pending":
                begun[offsets[part.step] + part.start : offsets[part.step] + part.stop] = True
        done = np.asarray(table["existing"]) | np.array(
            [bool(each and not each.error) for each in found], bool
        )
        cases: list[tuple[Mask, str, Any]] = [
            (filled(table["error"]), "failed", table["error"]),
            (filled(refused), "failed", join("The service rejected it: ", refused)),
            (done, "done", blank(size)),
            (filled(blocked), "skipped", blocked),
            (begun, "failed" if ended else "waiting", NO_ANSWER if ended else blank(size)),
        ]
        state, error = (
            pa.repeat("skipped" if unsent else "pending", size),
            pa.repeat(pa.scalar(unsent, pa.string()), size),
        )
        for where, name, why in reversed(cases):
            state, error = pc.if_else(where, name, state), pc.if_else(where, why, error)
        table |= {"state": state, "error": error, "id": pc.coalesce(table["id"], given)}
        # What a corrected file must bring again, as against what a retry will send.
        table["lost"] = pa.array(cases[0][0] | filled(refused) | (filled(blocked) & ~done))
        # Lost before anything was sent, so its rows already say why.
        table["checked"] = pa.array(cases[0][0] | early)
        table["itemId"] = join(Answers(run.id).prefix(kind), text(np.arange(size)))

    settle("objects", objects, blank(len(objects["type"])))
    named = pc.coalesce(
        join("'", objects["referenceId"], "'"),
        join("in row ", text(np.asarray(objects["origin"]) & ROW_BITS)),
    )
    why = pc.if_else(
        objects["lost"],
        join("Skipped, because ", objects["type"], " ", named, " failed: ", objects["error"]),
        None,
    )
    ends = links["from"], links["to"]
    early = mask(objects["checked"].take(ends[0])) | mask(objects["checked"].take(ends[1]))
    settle("links", links, pc.coalesce(*map(why.take, ends)), early)
    return Items(objects, links)
