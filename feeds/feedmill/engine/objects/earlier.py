"""What earlier runs have created for the rows of an error file, so that none of it is created again."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.feed import Run
from feedmill.engine.headers import fold
from feedmill.engine.objects.plan import ObjectPlan, items
from feedmill.engine.problems import origins
from feedmill.formats.sheet import ERRORS_HEADER, Source
from feedmill.model.cells import Column, Positions, blank, join, mask
from feedmill.model.columns import Columns, from_table, locate, pick, select, stack, text
from feedmill.model.entity import join_key
from feedmill.model.errors import BadInput, NotFound

MARK = r"\(row (?P<row>\d{1,9}) of run (?P<run>[0-9A-Za-z_-]{1,64})\)\s*$"
NAMES = ("type", "referenceId", "id", "link", "place")


@dataclass(frozen=True)
class Earlier:
    runs: list[str] = field(default_factory=list)
    # Created objects by `type` and `referenceId`, or by their `place` in this file, and created links.
    made: Columns = field(default_factory=lambda: stack([], NAMES))

    def by_reference(self, name: str, references: Column) -> Column:
        theirs = join_key([self.made["type"], self.made["referenceId"]])
        return pick(self.made["id"], locate(join_key([pa.repeat(name, len(references)), references]), theirs))

    def by_row(self, name: str, origin: Positions) -> Column:
        return pick(self.made["id"], locate(join(name, "/", text(origin)), self.made["place"]))


def link_key(objects: Columns, start: Any, end: Any) -> Column:
    return join_key([objects[name].take(at) for at in (start, end) for name in ("type", "id")])


def earlier_runs(run: Run[Any], source: Source) -> Earlier:
    marks = [
        (at, pc.extract_regex(sheet.columns[place].text, MARK))
        for at, sheet in enumerate(source.sheets)
        for place, header in enumerate(sheet.headers)
        if fold(header) == fold(ERRORS_HEADER)
    ]
    named = {
        each
        for _, found in marks
        for each in pc.unique(pc.struct_field(found, "run")).drop_null().to_pylist()
    }
    if not named:
        return Earlier()
    if len(named) > 1:
        raise BadInput("The file holds rows from the error files of several runs. Send each one by itself")
    last = replace(run, id=named.pop())
    try:
        plan = ObjectPlan.load(last)
        runs = [last.id, *plan.earlier]
        found = [items(each, ObjectPlan.load(each)) for each in (replace(run, id=one) for one in runs)]
        uses = from_table(plan.read("uses"))
    except NotFound:
        raise BadInput(
            f"This is the error file of run {last.id}, but what that run created is not known. "
            f"Remove the {ERRORS_HEADER} column to import all of it"
        ) from None

    parts: list[Columns] = []
    for each in found:
        done = np.flatnonzero(mask(pc.equal(each.objects["state"], "done")))
        parts.append(select({name: each.objects[name] for name in ("type", "referenceId", "id")}, done))
        links = select(each.links, np.flatnonzero(mask(pc.equal(each.links["state"], "done"))))
        parts.append({"link": link_key(each.objects, links["from"], links["to"])})
    objects = found[0].objects
    for at, mark in marks:
        sheet = source.sheets[at]
        # A CSV file's sheet is named after the file, and that name has changed.
        theirs = plan.sheets.index(sheet.name) if sheet.name in plan.sheets else 0
        then = origins(theirs, np.asarray(pc.struct_field(mark, "row").cast(pa.int64()).fill_null(0)))
        row = locate(uses["origin"], pa.array(then))
        used = select(
            objects, np.asarray(uses["object"].filter(ours := (row >= 0) & mask(uses["object"].is_valid())))
        )
        place = join(used["type"], "/", text(origins(at, sheet.rows)[row[ours]]))
        parts.append(
            {"place": pc.if_else(used["referenceId"].is_valid(), blank(len(place)), place), "id": used["id"]}
        )
    return Earlier(runs, stack(parts, NAMES))
