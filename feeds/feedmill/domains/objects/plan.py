"""An object import's plan.

| table     | one row for each                                                  |
|-----------|-------------------------------------------------------------------|
| objects   | object; those to send come first, by type                         |
| links     | link; those to send come first, by types                          |
| uses      | object or link in a source row                                    |
| rows      | source row, with its cells and its `lineage` through error files  |
| checked   | problem that was found before sending                             |

An item's id is made of the run's id and its place in its table, unless it has an `earlierId`.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from feedmill.domains.objects.answers import Answers, Kind
from feedmill.domains.objects.types import LINK, ObjectTypes
from feedmill.engine.feed import Run
from feedmill.engine.plan.plan import Plan
from feedmill.model.arrow.cells import Column, Positions, join
from feedmill.model.arrow.columns import text

TABLES = ("objects", "links", "uses", "rows", "checked", "problems")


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
        return f"{self.object_type}.{LINK}.{self.to_type}" if self.to_type else self.object_type


class ObjectPlan(Plan):
    """A plan whose records are objects and links to send, in place of steps to write."""

    types: ObjectTypes = Field(default_factory=dict)
    sends: list[Send] = Field(default_factory=list)
    headers: list[list[str]] = Field(default_factory=list)
    # The run that planned the original file, if this one has its error file or approves it.
    first: str | None = None
    # The runs that had sent something of that file by then, the latest first.
    earlier: list[str] = Field(default_factory=list)

    def fields(self, name: str, row: dict[str, Any]) -> dict[str, Any]:
        """One of the objects' fields, as its service gets them."""
        given = ((field, rule, row.get(f"{name}.{field}")) for field, rule in self.types[name].fields.items())
        return {field: rule.sent(value) for field, rule, value in given if value is not None}

    def take(self, name: str, at: Positions, columns: list[str] | None = None) -> pa.Table:
        """These rows of a table, read without those before and after them."""
        start = int(at.min()) if len(at) else 0
        return self.read(name, start, int(at.max(initial=-1)) + 1, columns).take(at - start)

    def row_label(self, run: Run[Any]) -> str:
        # When the error file is imported, this note names the run that may have created its objects.
        return f" of run {run.id}, keep this note"


def item_ids(run: Run[Any], kind: Kind, places: Positions, earlier_ids: Column) -> Column:
    return pc.coalesce(earlier_ids, join(Answers(run.id).prefix(kind), text(np.asarray(places))))
