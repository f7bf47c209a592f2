"""A channel run's changes and left-out items, as the API lists them."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from feedmill.domains.channels.batch_file import new_file, stored_batches
from feedmill.domains.channels.channel import HIDDEN, PRODUCT, SKU
from feedmill.domains.channels.comparison import ACTIONS, BEFORE, changes_key
from feedmill.domains.channels.plan import ChannelPlan, ChannelRun, problems_key
from feedmill.engine.feed import Page
from feedmill.engine.report.changes import CHANGE_COLUMNS
from feedmill.formats.csv.writer import csv_bytes
from feedmill.formats.output import Heading, OutputTable
from feedmill.model.arrow.cells import blank
from feedmill.model.arrow.columns import Columns, differ, select
from feedmill.model.arrow.strings import among
from feedmill.model.entity import KEY, SEPARATOR, show_key
from feedmill.stores.files import files

ENTITY = "items"
# Items come from no file.
NO_PLACE = {"sheet": None, "row": None}


def _each_row(batches: Iterator[Columns], limit: int) -> Iterator[dict[str, Any]]:
    return islice(chain.from_iterable(pa.table(each).slice(0, limit).to_pylist() for each in batches), limit)


def _counts(run: ChannelRun, entity: str | None, action: str | None) -> dict[str, int]:
    counts = ChannelPlan.load(run).changes if entity in (None, ENTITY) else {}
    return {each: counts[each] for each in ACTIONS if counts.get(each) and action in (None, each)}


def _field_names(row: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(name.removeprefix(BEFORE) for name in row if name not in HIDDEN))


def changes_page(run: ChannelRun, page: int, size: int, entity: str | None, action: str | None) -> Page:
    items: list[dict[str, Any]] = []
    skip, counts = (page - 1) * size, _counts(run, entity, action)
    for each, count in counts.items():
        for row in _each_row(stored_batches(changes_key(run.key(), each), skip), size - len(items)):
            sides = ((name, row.get(BEFORE + name), row.get(name)) for name in _field_names(row))
            fields = [{"name": name, "before": old, "after": new} for name, old, new in sides if old != new]
            key = {"skuId": row[SKU]} if row[SKU] else {"row": row[KEY].replace(SEPARATOR, " ")}
            change = {
                "entity": ENTITY,
                "action": each,
                "key": key,
                "productId": row[PRODUCT],
                "fields": fields,
            }
            items.append(change | NO_PLACE)
        skip = max(skip - count, 0)
    return Page(items, sum(counts.values()))


def changes_file(run: ChannelRun, entity: str | None, action: str | None) -> str:
    actions = list(_counts(run, entity, action))

    def lines() -> Iterator[pa.Table]:
        for each in actions:
            for rows in stored_batches(changes_key(run.key(), each)):
                none, parts = blank(len(rows[KEY])), []
                for name in _field_names(rows):
                    before, after = rows.get(BEFORE + name, none), rows.get(name, none)
                    entities, verbs, names = (pa.repeat(text, len(none)) for text in (ENTITY, each, name))
                    columns = [entities, verbs, show_key(rows[KEY]), none, none, names, before, after]
                    parts.append(pa.table(columns, names=list(CHANGE_COLUMNS)).filter(differ(before, after)))
                yield from [pa.concat_tables(parts).sort_by("key")] if parts else ()

    # A retry plans again, so the name also says which file the changes belong to.
    key = run.key(
        f"{ChannelPlan.load(run).edition.as_of:%j%H%M%S%f}/{'-'.join(actions) or 'none'}/changes.csv"
    )
    if files().size(key) is None:
        with new_file(key) as file:
            file.writelines(csv_bytes(OutputTable("changes", list(map(Heading, CHANGE_COLUMNS)), lines())))
    return key


def errors_page(run: ChannelRun, page: int, size: int, cause: int | None) -> Page:
    causes, skip = ChannelPlan.load(run).causes, (page - 1) * size
    if not (causes := causes if cause is None else causes[cause : cause + 1]):
        return Page()

    def of_cause(skip: int) -> Iterator[Columns]:
        for rows in stored_batches(problems_key(run)):
            at = np.flatnonzero(
                among(rows["column"], [causes[0].column]) & among(rows["cause"], [causes[0].advice])
            )
            yield select(rows, at[skip:])
            skip = max(skip - len(at), 0)

    found = stored_batches(problems_key(run), skip) if cause is None else of_cause(skip)
    items = [{"entity": ENTITY, "key": row["skuId"]} | NO_PLACE | row for row in _each_row(found, size)]
    return Page(items, sum(each.count for each in causes))
