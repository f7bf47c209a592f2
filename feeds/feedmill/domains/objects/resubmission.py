"""What earlier runs have done with the rows of an error file, so that nothing is created twice.

A file's first run lists every run that has sent a part of it, from the file or from any of its error files.
Among these, an item keeps its id until it is rejected, and one that was created is not sent again.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.objects.plan import ObjectPlan
from feedmill.domains.objects.states import items
from feedmill.engine.feed import Run
from feedmill.engine.mapping.headers import fold
from feedmill.engine.problems import SHEET_SHIFT, origins
from feedmill.formats.sheet import ERRORS_HEADER, Sheet, Source
from feedmill.model.arrow.cells import Column, Mask, Positions, blank, filled, join, mask
from feedmill.model.arrow.columns import Columns, first_uses, from_table, locate, pick, select, stack, text
from feedmill.model.entity import join_key
from feedmill.model.errors import BadInput, NotFound
from feedmill.stores.files import files

NOTE = r"(?s).*\(row (?P<row>\d{1,9}) of run (?P<run>[0-9A-Za-z_-]{1,64})[^()]*\)"
SENDERS = "senders.json"


def senders(run: Run[Any], first: str) -> list[str]:
    """The runs that have sent a part of a first run's file, the latest first."""
    key = replace(run, id=first).key(SENDERS)
    return [] if files().size(key) is None else list(json.loads(files().read(key)))


def note_sender(run: Run[Any], plan: ObjectPlan) -> None:
    first = plan.first or run.id
    if run.id not in (known := senders(run, first)):
        files().write(replace(run, id=first).key(SENDERS), json.dumps([run.id, *known]).encode())


@dataclass(frozen=True)
class EarlierRuns:
    """What the earlier runs of the same file have sent. It is empty unless the file is an error file."""

    run_id: str
    first: str | None = None
    runs: list[str] = field(default_factory=list)
    # For the rows with a note, by `origin`: their `lineage`.
    rows: Columns = field(default_factory=lambda: {"origin": pa.array([], pa.int64()), "lineage": blank(0)})
    # By `name`: the `itemId` of an object that may have been sent, and the `id` of one that exists.
    objects: Columns = field(default_factory=lambda: stack([], ("name", "itemId", "id")))
    # By `key`: a link's `itemId`, which is also under `done` if it was created.
    links: Columns = field(default_factory=lambda: stack([], ("key", "itemId", "done")))

    def lineage(self, origin: Positions) -> Column:
        """A name for each row that stays the same through all error files."""
        noted = pick(self.rows["lineage"], locate(pa.array(origin), self.rows["origin"]))
        # A row that was added to an error file must not pass for one of the first file.
        return pc.coalesce(noted, join(f"{self.run_id}/" if self.first else "", text(origin)))

    def find(self, kind: str, references: Column, places: Column | None = None) -> Columns:
        """Objects by their referenceId or, if they had none then, by their place in a row."""
        kinds, nothing = pa.repeat(kind, len(references)), blank(len(references))
        at = locate(_name(kinds, references, nothing), self.objects["name"])
        if places is not None:
            at = np.where(at >= 0, at, locate(_name(kinds, nothing, places), self.objects["name"]))
        return {name: pick(self.objects[name], at) for name in ("itemId", "id")}

    def find_links(self, objects: Columns, start: Column, end: Column) -> Columns:
        keys = _link_keys(objects["type"], objects["id"], objects["earlierId"], start, end)
        return {name: pick(self.links[name], locate(keys, self.links["key"])) for name in ("itemId", "done")}


def _name(kinds: Column, references: Column, places: Column) -> Column:
    return pc.coalesce(join_key([kinds, references]), join_key([kinds, kinds, places]))


def _link_keys(kinds: Column, ids: Column, item_ids: Column, start: Column, end: Column) -> Column:
    names = pc.coalesce(join_key([kinds, ids]), item_ids)
    return join_key([names.take(start), names.take(end)])


def earlier_runs(run: Run[Any], source: Source, warnings: list[str]) -> EarlierRuns:
    notes = {
        at: pc.extract_regex(sheet.columns[place].text, NOTE)
        for at, sheet in enumerate(source.sheets)
        for place, header in enumerate(sheet.headers)
        if fold(header) == fold(ERRORS_HEADER)
    }
    if lacking := sum(each.null_count for each in notes.values()):
        warnings.append(f"{lacking:,} rows have no note in {ERRORS_HEADER}, and are taken as new rows")
    named = {name for each in notes.values() for name in pc.struct_field(each, "run").unique().to_pylist()}
    named.discard(None)
    if not named:
        return EarlierRuns(run.id)
    if len(named) > 1:
        raise BadInput("The file holds rows from the error files of several runs. Send each one by itself")
    last = replace(run, id=named.pop())
    try:
        plan = ObjectPlan.load(last)
        first = plan.first or last.id
        # This fails if the first run has expired, and its list of senders with it.
        ObjectPlan.load(replace(run, id=first))
        runs = senders(run, first)
        rows = from_table(plan.read("rows", columns=["origin", "lineage"]))
        noted = [_noted(plan, rows, at, source.sheets[at], each) for at, each in notes.items()]
        return EarlierRuns(
            run.id, first, runs, stack(noted), *_sent([replace(run, id=each) for each in runs])
        )
    except NotFound:
        raise BadInput(
            f"This is the error file of run {last.id}, but what that run created is not known. "
            f"Remove the {ERRORS_HEADER} column to import all of it"
        ) from None


def _noted(plan: ObjectPlan, rows: Columns, at: int, sheet: Sheet, notes: Column) -> Columns:
    used = {plan.sheets[each]: each for each in np.unique(np.asarray(rows["origin"]) >> SHEET_SHIFT).tolist()}
    # A CSV file's sheet is named after the file, and that name has changed.
    if sheet.name not in used and len(used) > 1:
        raise BadInput(f"'{sheet.name}' must keep the name that it has in the error file: {', '.join(used)}")
    numbers = pc.struct_field(notes, "row").cast(pa.int64()).fill_null(0)
    then = origins(used.get(sheet.name, min(used.values())), np.asarray(numbers))
    lineage = pick(rows["lineage"], locate(pa.array(then), rows["origin"]))
    # A row that was copied, note and all, is a new one.
    return {
        "origin": pa.array(origins(at, sheet.rows)),
        "lineage": pc.if_else(first_uses(lineage), lineage, None),
    }


def _sent(runs: list[Run[Any]]) -> tuple[Columns, Columns]:
    """EarlierRuns's `objects` and `links`. Where several have one name, the first is the one that counts."""
    found = [items(run, ObjectPlan.load(run)) for run in runs]
    tables = [table for each in found for table in (each.objects, each.links)]
    rejected = pa.concat_arrays([blank(0), *(table["itemId"].filter(table["rejected"]) for table in tables)])

    def standing(table: Columns) -> Mask:
        done = mask(pc.equal(table["state"], "done"))
        return done | (~mask(table["checked"]) & (locate(table["itemId"], rejected) < 0))

    parts = []
    for objects in (each.objects for each in found):
        part = {"name": _name(objects["type"], objects["referenceId"], objects["place"]), "id": objects["id"]}
        # An object that a row named by its identifier was never sent. Only its referenceId and id are kept.
        part["itemId"] = pc.if_else(objects["existing"], objects["earlierId"], objects["itemId"])
        named = filled(part["itemId"]) | filled(objects["referenceId"])
        parts.append(select(part, np.flatnonzero(standing(objects) & named)))
    known = stack(parts, ("name", "itemId", "id"))
    known = select(known, np.lexsort((~filled(known["itemId"]), ~filled(known["id"]))))

    parts = []
    for each in found:
        objects, links = each.objects, each.links
        # A later run may have learnt an id that this one never heard.
        ids = pc.coalesce(objects["id"], pick(known["id"], locate(objects["itemId"], known["itemId"])))
        keys = _link_keys(objects["type"], ids, objects["itemId"], links["from"], links["to"])
        done = pc.if_else(pc.equal(links["state"], "done"), links["itemId"], None)
        part = {"key": keys, "itemId": links["itemId"], "done": done}
        parts.append(select(part, np.flatnonzero(standing(links))))
    linked = stack(parts, ("key", "itemId", "done"))
    return known, select(linked, np.argsort(~filled(linked["done"]), kind="stable"))
