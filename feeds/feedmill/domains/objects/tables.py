"""A checked graph as a plan's tables: each link once, and what is to be sent first."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.objects.graph import OBJECTS, Graph
from feedmill.domains.objects.plan import Send
from feedmill.domains.objects.types import REFERENCE, ObjectTypes, link_column
from feedmill.engine.problems import Problems
from feedmill.model.arrow.cells import Column, Positions, blank, filled, join, mask
from feedmill.model.arrow.columns import Columns, first_uses, from_table, locate, text
from feedmill.model.entity import join_key

USES = pa.schema(dict.fromkeys(("origin", "object", "link"), pa.int64()))


def tables(graph: Graph) -> tuple[dict[str, Any], list[Send]]:
    """The plan's objects, links and uses. Rows that need a rejected object are noted as problems."""
    objects, links = from_table(graph.objects.select(OBJECTS.names)), from_table(graph.links)
    origin, pairs, ends = np.asarray(links["origin"]), links["pair"], (links["from"], links["to"])
    for name, uses in graph.uses.items():
        _note_rejected(graph.problems, objects, uses.origin, uses.objects, pa.repeat(name, len(uses.origin)))
    for end in ends:
        _note_rejected(graph.problems, objects, origin, end, link_column(pairs))

    to_send = ~filled(objects["error"]) & ~mask(objects["existing"])
    order = np.argsort(~to_send, kind="stable")
    # Two referenceIds for one existing object are one end of a link.
    names = join_key([objects["type"], objects["id"]])
    same = np.where(filled(names), locate(names, names), np.arange(len(names)))
    place = pa.array(np.argsort(order)[same])

    before = graph.earlier.find_links(objects, *ends)
    errors = links["error"], *map(objects["error"].take, ends), before["done"]
    to_link = ~filled(pc.coalesce(*errors))
    start, end = map(place.take, ends)
    keys = pc.coalesce(join(text(start), "/", text(end)), text(np.arange(len(origin))))
    once = np.flatnonzero(first_uses(keys))
    once = once[np.lexsort((np.asarray(pc.rank(pairs, tiebreaker="dense"))[once], ~to_link[once]))]
    links |= {"from": start, "to": end, "id": blank(len(origin))}
    links |= {"existing": before["done"].is_valid(), "earlierId": before["itemId"]}

    used = [
        pa.table({"origin": one.origin, "object": place.take(one.objects)}) for one in graph.uses.values()
    ]
    used.append(pa.table({"origin": origin, "link": locate(keys, keys.take(once))}))
    found = {
        "objects": graph.objects.take(order),
        "links": pa.table(links).take(once),
        "uses": pa.concat_tables([USES.empty_table(), *used], promote_options="default"),
    }
    waiting = objects["type"].filter(to_send), pairs.take(once[to_link[once]])
    return found, [send for names in waiting for send in _sends(graph.types, names)]


def _note_rejected(problems: Problems, objects: Columns, origin: Positions, at: Any, label: Column) -> None:
    """Add a problem to each row that needs a rejected object and has no problem yet."""
    told = filled(objects["error"].take(at)) & ~np.isin(origin, problems.table()["origin"])
    at = pa.array(at).filter(told)
    named = join(objects["type"].take(at), " '", objects[REFERENCE].take(at).fill_null(""), "'")
    why = join(named, " was rejected in ", problems.name_rows(np.asarray(objects["origin"].take(at))))
    problems.add(origin[told], "objects", None, label.filter(told), why)


def _sends(types: ObjectTypes, names: Column) -> Iterator[Send]:
    """`names` has the type, or the pair of types, of each item to send. Equal ones stand together."""
    offset = 0
    for each in pc.value_counts(names).to_pylist():
        name, _, other = each["values"].partition(".")
        own = types[name]
        yield Send(
            kind="links" if other else "objects",
            object_type=name,
            to_type=other or None,
            service=(other and own.links[other].service) or own.service,
            offset=offset,
            records=each["counts"],
        )
        offset += each["counts"]
