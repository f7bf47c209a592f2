"""From drafts to objects and links. Every reference is resolved here, before anything is sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.drafts import Draft
from feedmill.engine.mapping.values import firsts
from feedmill.engine.objects.earlier import Earlier, link_key
from feedmill.engine.objects.plan import Send
from feedmill.engine.objects.types import LINK, REFERENCE, ObjectType, ObjectTypes
from feedmill.engine.parse import MISSING, drop_repeats, parse
from feedmill.engine.problems import Problems
from feedmill.engine.records import CLEARED, Records
from feedmill.model.cells import Column, Mask, Positions, blank, filled, join, mask
from feedmill.model.columns import Columns, locate, pick, text
from feedmill.model.entity import SEPARATOR, join_key
from feedmill.model.errors import BadInput
from feedmill.stores.records import Store

OBJECTS = pa.schema(
    {"origin": pa.int64(), "existing": pa.bool_()}
    | dict.fromkeys(("type", REFERENCE, "id", "error"), pa.string())
)
LINKS = pa.schema(
    dict.fromkeys(("origin", "from", "to"), pa.int64()) | dict.fromkeys(("pair", "error"), pa.string())
)


@dataclass(frozen=True)
class _Uses:
    """One type's objects as the rows hold them."""

    origin: Positions
    # Places among all the objects.
    objects: Positions
    # By type, the referenceIds in the link column, and that column's header.
    named: Columns
    labels: dict[str, str]


@dataclass
class Graph:
    types: ObjectTypes
    problems: Problems
    earlier: Earlier
    warnings: list[str]
    _objects: list[Any] = field(default_factory=lambda: [OBJECTS.empty_table()])
    _links: list[Any] = field(default_factory=lambda: [LINKS.empty_table()])
    _uses: dict[str, _Uses] = field(default_factory=dict)

    @property
    def objects(self) -> Any:
        return pa.concat_tables(self._objects, promote_options="default").combine_chunks()

    def add_objects(self, name: str, drafts: Sequence[Draft]) -> None:
        kind = self.types[name]
        # Objects are never compared with a store.
        records = parse(drafts, cast(Store, None), self.problems, blank_clears=False)
        labels = {each: f"{name}.{each}" for each in (*kind.fields, *kind.identifier)}
        records.labels = [labels | each for each in records.labels]
        given = {
            each: pc.if_else(pc.equal(values, CLEARED), None, values)
            for each, values in records.given.items()
        }
        named = {
            each.partition(".")[2]: given.pop(each) for each in list(given) if each.startswith(f"{LINK}.")
        }
        reference, origin = given.pop(REFERENCE), records.origin

        known = self._known(name, kind, records, given, reference)
        stated = np.any([records.bad, *map(filled, given.values())], axis=0)
        records.given = {each: pc.if_else(filled(known), None, values) for each, values in given.items()}
        records.given |= {REFERENCE: reference, ".id": known}
        # No referenceId ends in the separator, and a message leaves it out.
        keys = pc.coalesce(
            reference, join(known, SEPARATOR), join(self.problems.name_rows(origin), SEPARATOR * 2)
        )
        records.key = keys
        # A referenceId alone stands for the object that another row describes.
        records.keep(np.flatnonzero(stated | (locate(keys, keys.filter(stated)) < 0)))
        drop_repeats(records)

        known = records.given[".id"]
        values: Columns = {}
        for each, rule in kind.fields.items():
            if each not in kind.identifier:
                column = pc.fill_null(
                    records.given.get(each, blank(len(records))), pa.scalar(rule.fallback, pa.string())
                )
                records.reject(~filled(column) & ~filled(known) & rule.required, each, MISSING)
                values[f"{name}.{each}"] = pc.if_else(filled(known), None, column)

        at, start = locate(keys, records.key), sum(each.num_rows for each in self._objects)
        table = {"origin": records.origin, "existing": filled(known), "type": pa.repeat(name, len(records))}
        table |= {REFERENCE: records.given[REFERENCE], "id": known, "error": self._reasons(records)}
        self._objects.append(pa.table(table | values))
        # A row that gives a referenceId to a second object must not link the first.
        sound = records.bad[at] | ~np.isin(origin, self.problems.rows_of(name))
        named = {other: each.filter(sound) for other, each in named.items()}
        headers = {
            other: records.labels[0].get(f"{LINK}.{other}", f"{name}.{LINK}.{other}") for other in named
        }
        self._uses[name] = _Uses(origin[sound], start + at[sound], named, headers)

    def _known(
        self, name: str, kind: ObjectType, records: Records, given: Columns, reference: Column
    ) -> Column:
        """The ids of the objects that exist already."""
        parts = [given.get(each, blank(len(records))) for each in kind.identifier]
        known = pc.binary_join_element_wise(*parts, ":") if parts else blank(len(records))
        some = np.any([filled(known), *map(filled, parts)], axis=0)
        for each, part in zip(kind.identifier, parts, strict=True):
            records.reject(some & ~filled(part), each, "Fill all of the identifier's fields, or none of them")
        others = [filled(values) for each, values in given.items() if each not in kind.identifier]
        if others and (ignored := np.count_nonzero(filled(known) & np.any(others, axis=0))):
            self.warnings.append(
                f"{ignored:,} {name} objects exist already, so their other fields were not sent"
            )
        before = pc.if_else(
            filled(reference),
            self.earlier.by_reference(name, reference),
            self.earlier.by_row(name, records.origin),
        )
        if count := np.count_nonzero(filled(before) & ~filled(known)):
            self.warnings.append(
                f"{count:,} {name} objects were created by an earlier run, and are not sent again"
            )
        return pc.coalesce(known, before)

    def _reasons(self, records: Records) -> Column:
        found = self.problems.table()
        found = found.filter(pc.fill_null(pc.equal(found["entity"], records.entity.name), True))
        why = join(found["column"], ": ", found["message"]).combine_chunks()
        at = locate(pa.array(records.origin), found["origin"].combine_chunks())
        return pc.if_else(records.bad, pick(why, at), None)

    def add_links(self) -> None:
        for name, uses in self._uses.items():
            for other in self.types[name].links:
                if other != name and (theirs := self._uses.get(other)):
                    at = locate(pa.array(uses.origin), pa.array(theirs.origin))
                    self._link(
                        name, other, uses.origin[at >= 0], uses.objects[at >= 0], theirs.objects[at[at >= 0]]
                    )
            for other, references in uses.named.items():
                stated = filled(references)
                self._follow(name, other, uses.origin[stated], uses.objects[stated], references.drop_null())

    def _follow(self, name: str, other: str, origin: Positions, own: Positions, references: Column) -> None:
        forward = other in self.types[name].links
        if other not in self.types or not (forward or name in self.types[other].links):
            raise BadInput(f"The object types '{name}' and '{other}' declare no link between them")
        found = self._find(other, references)
        before = self.earlier.by_reference(other, references)
        if (new := (found < 0) & filled(before) & firsts(references)).any():
            table = {
                "origin": origin,
                "existing": new,
                "type": pa.repeat(other, len(new)),
                REFERENCE: references,
            }
            self._objects.append(pa.table(table | {"id": before}).filter(new))
            found = self._find(other, references)
        why = pc.if_else(
            found < 0, join(f"No {other} in the file has the referenceId '", references, "'"), None
        )
        why = pc.if_else(found == own, "An object cannot be linked to itself", why)
        self.problems.add(origin[filled(why)], name, None, self._uses[name].labels[other], why.drop_null())
        if forward:
            self._link(name, other, origin, own, found, why)
        else:
            self._link(other, name, origin, found, own, why)

    def _find(self, name: str, references: Column) -> Positions:
        objects = self.objects
        return locate(
            references, pc.if_else(pc.equal(objects["type"], name), objects[REFERENCE], None).combine_chunks()
        )

    def _link(
        self, name: str, other: str, origin: Positions, start: Positions, end: Positions, why: Column = None
    ) -> None:
        ends = [pa.array(each, pa.int64(), mask=each < 0) for each in (start, end)]
        error = blank(len(origin)) if why is None else why
        self._links.append(
            pa.table([origin, *ends, pa.repeat(f"{name}.{other}", len(origin)), error], schema=LINKS)
        )

    def tables(self) -> tuple[dict[str, Any], list[Send]]:
        """The plan's objects, links and uses, with those to send first."""
        objects, links = self.objects, pa.concat_tables(self._links).combine_chunks()
        columns = {name: objects[name].combine_chunks() for name in OBJECTS.names}
        bad = filled(columns["error"])
        waiting = ~bad & ~mask(columns["existing"])
        order = np.argsort(~waiting, kind="stable")
        # Two referenceIds for one existing object are one end of a link.
        names = join_key([columns["type"], columns["id"]])
        same = np.where(filled(names), locate(names, names), np.arange(len(bad)))
        place = pa.array(np.argsort(order)[same])
        start, end = (links[name].combine_chunks() for name in ("from", "to"))
        origin, pairs = np.asarray(links["origin"]), links["pair"].combine_chunks()
        for name, uses in self._uses.items():
            self._note_bad(columns, uses.origin, pa.array(uses.objects), name)
        for each in (start, end):
            self._note_bad(columns, origin, each, pc.replace_substring(pairs, ".", f".{LINK}."))

        made = locate(link_key(columns, start, end), self.earlier.made["link"]) >= 0
        sound = ~filled(links["error"].combine_chunks()) & ~made
        sound &= ~mask(pa.array(bad).take(start)) & ~mask(pa.array(bad).take(end))
        start, end = place.take(start), place.take(end)
        keys = pc.coalesce(join(text(start), "/", text(end)), text(np.arange(len(origin))))
        once = np.flatnonzero(firsts(keys))
        ranks = np.asarray(pc.rank(pairs, tiebreaker="dense"))
        once = once[np.lexsort((ranks[once], ~sound[once]))]
        listed = {
            "origin": origin,
            "from": start,
            "to": end,
            "pair": pairs,
            "error": links["error"],
            "existing": made,
        }
        listed = pa.table(listed | {"id": blank(len(made))}).take(once)

        used = [
            pa.table({"origin": each.origin, "object": place.take(each.objects)})
            for each in self._uses.values()
        ]
        used.append(pa.table({"origin": origin, "link": locate(keys, keys.take(once))}))
        uses = pa.concat_tables([_NO_USES, *used], promote_options="default")
        sends = self._sends(columns["type"].filter(waiting), pairs.take(once[sound[once]]))
        return {"objects": objects.take(order), "links": listed, "uses": uses}, sends

    def _note_bad(self, objects: Columns, origin: Positions, at: Column, label: Any) -> None:
        row = np.asarray(objects["origin"].take(at).fill_null(0))
        told: Mask = filled(objects["error"].take(at)) & ~np.isin(origin, self.problems.table()["origin"])
        named = join(objects["type"].take(at), " '", objects[REFERENCE].take(at).fill_null(""), "'")
        why = join(named, " was rejected in ", self.problems.name_rows(row)).filter(told)
        self.problems.add(
            origin[told], "objects", None, label if isinstance(label, str) else label.filter(told), why
        )

    def _sends(self, types: Column, pairs: Column) -> list[Send]:
        sends = []
        for column in (types, pairs):
            offset = 0
            for each in pc.value_counts(column).to_pylist():
                name, _, other = each["values"].partition(".")
                own = self.types[name]
                sends.append(
                    Send(
                        kind="links" if other else "objects",
                        object_type=name,
                        to_type=other or None,
                        service=(other and own.links[other].service) or own.service,
                        offset=offset,
                        records=each["counts"],
                    )
                )
                offset += each["counts"]
        return sends


_NO_USES = pa.schema(dict.fromkeys(("origin", "object", "link"), pa.int64())).empty_table()
