"""From drafts to objects and links. Every reference is resolved here, before anything is sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.objects.resubmission import EarlierRuns
from feedmill.domains.objects.types import LINK, REFERENCE, ObjectTypes
from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.mapping.field_values import places_in_groups
from feedmill.engine.problems import Problems
from feedmill.engine.validate.parse import MISSING, drop_repeats, parse
from feedmill.engine.validate.records import CLEARED, Records
from feedmill.model.arrow.cells import Column, Mask, Positions, blank, filled, join, unchunked
from feedmill.model.arrow.columns import Columns, first_uses, from_table, locate, pick, text
from feedmill.model.entity import SEPARATOR
from feedmill.model.errors import BadInput
from feedmill.stores.contract import Store

# `place` is the lineage of an object's row, and which of its type it is there.
OBJECTS = pa.schema(
    {"origin": pa.int64(), "existing": pa.bool_()}
    | dict.fromkeys(("type", REFERENCE, "id", "earlierId", "place", "error"), pa.string())
)
# `pair` is `<from>.<to>`, by their types.
LINKS = pa.schema(
    dict.fromkeys(("origin", "from", "to"), pa.int64()) | dict.fromkeys(("pair", "error"), pa.string())
)
UNFINISHED = "An earlier run has yet to create this object. Retry that run first"


@dataclass(frozen=True)
class Uses:
    """One type's objects as the rows hold them."""

    origin: Positions
    # Places among all the objects.
    objects: Positions
    # By type, the referenceIds in the link column, and that column's header.
    named: Columns
    labels: dict[str, str]


@dataclass
class Graph:
    """A file's objects and the links between them, built up one type at a time."""

    types: ObjectTypes
    problems: Problems
    earlier: EarlierRuns
    warnings: list[str]
    objects: pa.Table = field(default_factory=OBJECTS.empty_table)
    links: pa.Table = field(default_factory=LINKS.empty_table)
    uses: dict[str, Uses] = field(default_factory=dict)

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
        stated = np.any([records.bad, *map(filled, given.values())], axis=0)
        # A profile may take several objects of one type from a row.
        nth = places_in_groups(pa.array(origin))
        place = join(self.earlier.lineage(origin), "#", text(nth))
        before = self.earlier.find(name, reference, place)
        known = self._known(name, records, given, before, stated)

        # An object without a referenceId is keyed by its row. Trailing separators keep that key unique:
        # no referenceId has them, and messages do not show them.
        unnamed = join(self.problems.name_rows(origin), pc.binary_repeat(SEPARATOR, nth + 2))
        records.key = keys = pc.coalesce(reference, join(known, SEPARATOR), unnamed)
        records.given = {each: pc.if_else(filled(known), None, values) for each, values in given.items()}
        records.given |= {REFERENCE: reference, ".id": known}
        # A referenceId alone stands for the object that another row describes.
        bare = ~stated & (locate(keys, keys.filter(stated)) < 0)
        unsent = bare & filled(reference) & filled(before["itemId"]) & ~filled(known)
        records.reject(unsent & bool(kind.fields), REFERENCE, UNFINISHED)
        records.keep(kept := np.flatnonzero(stated | bare))
        drop_repeats(records)
        kept = kept[first_uses(keys.take(kept))]

        values = self._values(name, records, bare[kept])
        at, start = locate(keys, records.key), self.objects.num_rows
        self._add(
            origin=records.origin,
            existing=filled(records.given[".id"]),
            type=pa.repeat(name, len(records)),
            referenceId=records.given[REFERENCE],
            id=records.given[".id"],
            earlierId=before["itemId"].take(kept),
            place=place.take(kept),
            error=self._reasons(records),
            **values,
        )
        # A row that gives a referenceId to a second object must not link the first.
        sound = records.bad[at] | ~np.isin(origin, self.problems.rows_of(name))
        named = {other: each.filter(sound) for other, each in named.items()}
        headers = {
            other: records.labels[0].get(f"{LINK}.{other}", f"{name}.{LINK}.{other}") for other in named
        }
        self.uses[name] = Uses(origin[sound], start + at[sound], named, headers)

    def _add(self, **columns: Any) -> None:
        self.objects = pa.concat_tables([self.objects, pa.table(columns)], promote_options="default")

    def _known(self, name: str, records: Records, given: Columns, before: Columns, stated: Mask) -> Column:
        """The ids of the objects that exist already."""
        identifier = self.types[name].identifier
        parts = [given.get(each, blank(len(records))) for each in identifier]
        known = pc.binary_join_element_wise(*parts, ":") if parts else blank(len(records))
        some = np.any([filled(known), *map(filled, parts)], axis=0)
        for each, part in zip(identifier, parts, strict=True):
            records.reject(some & ~filled(part), each, "Fill all of the identifier's fields, or none of them")
        others = [filled(values) for each, values in given.items() if each not in identifier]
        if others and (ignored := np.count_nonzero(filled(known) & np.any(others, axis=0))):
            self.warnings.append(
                f"{ignored:,} {name} objects exist already, so their other fields were not sent"
            )
        created = filled(before["id"]) & filled(before["itemId"]) & ~filled(known)
        if count := len(before["id"].filter(created).unique()):
            self.warnings.append(
                f"{count:,} {name} objects were created by an earlier run, and are not sent again"
            )
        # A row that now describes an object no longer means the one that its identifier once named.
        return pc.coalesce(known, pc.if_else(created | ~stated, before["id"], None))

    def _values(self, name: str, records: Records, bare: Mask) -> Columns:
        """The fields of the objects to create, with their defaults."""
        kind, new, values = self.types[name], ~filled(records.given[".id"]), {}
        undescribed = join(f"{MISSING}: no row describes the {name} '", records.given[REFERENCE], "'")
        why = pc.if_else(bare, undescribed, None).fill_null(MISSING)
        for each, rule in kind.fields.items():
            if each not in kind.identifier:
                given = records.given.get(each, blank(len(records)))
                column = pc.fill_null(given, pa.scalar(rule.fallback, pa.string()))
                missing = new & ~filled(column) & rule.required
                records.reject(missing, each, why.filter(missing))
                values[f"{name}.{each}"] = pc.if_else(new, column, None)
        return values

    def _reasons(self, records: Records) -> Column:
        found = self.problems.table()
        found = found.filter(pc.fill_null(pc.equal(found["entity"], records.entity.name), True))
        why = unchunked(join(found["column"], ": ", found["message"]))
        at = locate(pa.array(records.origin), found["origin"].combine_chunks())
        return pc.if_else(records.bad, pick(why, at), None)

    def add_links(self) -> None:
        for name, uses in self.uses.items():
            for other in self.types[name].links:
                if other != name and other in self.uses:
                    self._link(name, other, *_in_one_row(uses, self.uses[other]))
            for other, references in uses.named.items():
                stated = filled(references)
                self._follow(name, other, uses.origin[stated], uses.objects[stated], references.drop_null())

    def _follow(self, name: str, other: str, origin: Positions, own: Positions, references: Column) -> None:
        forward = other in self.types[name].links
        if other not in self.types or not (forward or name in self.types[other].links):
            raise BadInput(f"The object types '{name}' and '{other}' declare no link between them")
        before = self.earlier.find(other, references)
        new = (self._find(other, references) < 0) & filled(before["id"]) & first_uses(references)
        self._add(
            origin=origin[new],
            existing=new[new],
            type=pa.repeat(other, np.count_nonzero(new)),
            referenceId=references.filter(new),
            id=before["id"].filter(new),
            earlierId=before["itemId"].filter(new),
        )
        found = self._find(other, references)
        missing = join(f"No {other} in the file has the referenceId '", references, "'")
        why = pc.if_else(found < 0, pc.if_else(filled(before["itemId"]), UNFINISHED, missing), None)
        why = pc.if_else(found == own, "An object cannot be linked to itself", why)
        self.problems.add(origin[filled(why)], name, None, self.uses[name].labels[other], why.drop_null())
        if forward:
            self._link(name, other, origin, own, found, why)
        else:
            self._link(other, name, origin, found, own, why)

    def _find(self, name: str, references: Column) -> Positions:
        objects = from_table(self.objects.select(["type", REFERENCE]))
        return locate(references, pc.if_else(pc.equal(objects["type"], name), objects[REFERENCE], None))

    def _link(
        self,
        name: str,
        other: str,
        origin: Positions,
        start: Positions,
        end: Positions,
        why: Column | None = None,
    ) -> None:
        ends = [pa.array(each, pa.int64(), mask=each < 0) for each in (start, end)]
        error = blank(len(origin)) if why is None else why
        more = pa.table([origin, *ends, pa.repeat(f"{name}.{other}", len(origin)), error], schema=LINKS)
        self.links = pa.concat_tables([self.links, more])


def _in_one_row(ours: Uses, theirs: Uses) -> tuple[Positions, Positions, Positions]:
    """The row, our object and theirs, for every two that share a row."""
    left = pa.table({"origin": ours.origin, "from": ours.objects})
    right = pa.table({"origin": theirs.origin, "to": theirs.objects})
    names = ("origin", "from", "to")
    pairs = left.join(right, "origin", join_type="inner", use_threads=False)
    pairs = pairs.sort_by([(name, "ascending") for name in names])
    return np.asarray(pairs["origin"]), np.asarray(pairs["from"]), np.asarray(pairs["to"])
