"""The hold that keeps an old file from overwriting the data of a newer one."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from feedmill.engine.feed import Hold, Run
from feedmill.engine.plan.plan import Plan
from feedmill.engine.validate.measures import Limit, Measure
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.model.arrow.cells import Positions
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import show_key
from feedmill.model.errors import NotFound


def measure_outdated(run: Run[Any], planner: Planner) -> list[Measure]:
    """The records that the run would change and a newer file listed or deleted, for the first such file."""
    changing = None
    for age, newer in enumerate(run.history.newer_files()):
        changing = changing or _changing(planner)
        with suppress(NotFound):  # Its files have just expired.
            plan = Plan.load(newer)
            for records, at in changing:
                keys, listed = records.key.take(at), np.zeros(len(at), dtype=bool)
                for part in plan.parts(planner.store.key_range) if len(at) else ():
                    listed |= locate(keys, part.listed_keys(records.entity.name)) >= 0
                if listed.any():
                    measure = _measure(run, newer, records, at[listed])
                    measure.order = age, planner.schema.in_load_order.index(records.entity)
                    return [measure]
    return []


def _measure(run: Run[Any], newer: Run[Any], records: Records, at: Positions) -> Measure:
    change = (
        f"change {{:,}} {records.entity.name} with data of {run.as_of:%F %T} UTC, "
        f"but run {newer.id} has applied newer data for them, of {newer.as_of:%F %T} UTC"
    )
    limit, parts = Limit("stale", records.entity.name, change, 0), pa.repeat("", len(at))
    return Measure.of(limit, parts, records.origin[at], lambda some: show_key(records.key.take(at[some])))


def stale_holds(measures: Sequence[Measure]) -> list[Hold]:
    """No limit turns this hold off."""
    if not measures:
        return []
    first = min(measures, key=lambda each: each.order)
    limit, examples = first.limit, first.first_examples()
    message = f"The run would {limit.change.format(first.affected.total())}"
    return [{"reason": limit.reason, "entity": limit.entity, "message": message, "examples": examples}]


def _changing(planner: Planner) -> list[tuple[Records, Positions]]:
    """The records to write, in load order. An append-only record replaces nothing."""
    every = (planner.records.get(each.name) for each in planner.schema.in_load_order if not each.append_only)
    return [
        (records, np.flatnonzero(records.going | records.kept & records.changed(*records.fields)))
        for records in filter(None, every)
    ]
