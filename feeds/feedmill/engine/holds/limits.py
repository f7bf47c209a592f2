"""Holds on changes so large that a person should approve them before anything is written.

Rules count the records that one kind of change affects, a partition at a time. The sums are compared with
each part of the store by itself, so that damage to one part is not hidden by the size of the others.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.engine.feed import History, Hold, Run
from feedmill.engine.params import ImportParams
from feedmill.engine.plan.plan import Plan
from feedmill.engine.problems import Problems
from feedmill.engine.schema import Schema
from feedmill.engine.validate.deletes import replaced
from feedmill.engine.validate.measures import Counts, Limit, Measure, count_parts
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, join
from feedmill.model.arrow.columns import Columns, select
from feedmill.model.entity import KEY, OWNERSHIP, show_key
from feedmill.model.ownership import listed_by
from feedmill.stores.contract import NO_LIMIT

Import = Run[ImportParams]

# How long the deletes that nobody approved keep adding up.
WEEK = timedelta(days=7)
DELETES = "deletes"
# Stands for all parts together. No part's name has a control character.
WHOLE = "\0"


def growing_counts(stored_pages: Iterable[Column]) -> Iterator[Counts]:
    """The parts' sizes so far, page by page. Each page names the part of its records."""
    stored = Counts()
    for parts in stored_pages:
        stored += count_parts(parts)
        yield stored


def floats(numbers: Column) -> NDArray[np.float64]:
    """Good enough to measure a change. A blank is NaN, which fails every comparison."""
    return np.asarray(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False))


def show_changes(keys: Column, before: Column, after: Column) -> Column:
    return join(show_key(keys), ": ", before.fill_null("(none)"), " → ", after.fill_null("(none)"))


@dataclass(frozen=True)
class Deletes(Rule):
    """How an entity's deletes are measured. One that lists no such rule is divided by its `scope`, if any."""

    def fields(self, records: Records) -> list[str]:
        """The fields that say which part a record is in."""
        return [records.entity.scope] if records.entity.scope else []

    def parts(self, values: Columns) -> Column:
        scope = [column for name, column in values.items() if name != KEY]
        return scope[0].fill_null("") if scope else pa.repeat("", len(values[KEY]))

    def place(self, records: Records) -> str:
        return f" with {records.entity.scope} '{{}}'" if records.entity.scope else ""

    def lost(self, records: Records, planner: Planner) -> Mask:
        """The deletes that count."""
        return records.going & ~replaced(records)

    def measure(self, records: Records, lost: Mask, limits: ImportParams) -> Measure:
        change, keys = f"delete {{}} stored {self.entity}", records.key.filter(lost)
        limit = Limit(DELETES, self.entity, change, limits.hold_delete_percent, self.place(records))
        found = Measure.of(
            limit, self._parts_of(records, lost), records.origin[lost], lambda at: show_key(keys.take(at))
        )
        found.created = count_parts(self._parts_of(records, records.kept & ~records.exists))
        if lost.any():
            found.sizes = count_parts(self._parts_of(records, records.exists))
        return found

    def _parts_of(self, records: Records, where: Mask) -> Column:
        values = {name: _stored_or_new(records, name) for name in self.fields(records)}
        return self.parts(select({KEY: records.key} | values, np.flatnonzero(where)))

    def stored_sizes(self, measure: Measure, records: Records, enough: int) -> Iterator[Counts]:
        if (fields := self.fields(records)) or records.sender:
            yield from growing_counts(map(self.parts, records.all_stored(fields)))
        else:
            yield Counts({"": records.store.count(records.entity, limit=enough)})


def _stored_or_new(records: Records, name: str) -> Column:
    if name in records.entity.key:
        return records.given[name]
    return pc.coalesce(records.before(name), records.stated(name))


def _rules(schema: Schema, entity: str) -> tuple[Deletes, *tuple[Rule, ...]]:
    """The entity's rule for deletes, and then all its rules."""
    rules = schema.rules_of(schema[entity])
    return next((rule for rule in rules if isinstance(rule, Deletes)), Deletes(entity)), *rules


def measure_changes(planner: Planner, limits: ImportParams) -> Iterator[Measure]:
    """What a file does towards each limit: in the whole store, and in its sender's part of it."""
    for whole in list(planner.records.values()):
        deletes, *rules = _rules(planner.schema, whole.entity.name)
        # An entity with no records in the file is measured too: movements change positions that no row lists.
        for records in (whole, *filter(None, [_part_of_sender(whole, limits)])):
            found: list[Iterable[Measure]] = [()]
            # What one partition creates makes up for what another deletes.
            if records.going.any() or planner.store.key_range:
                found[0] = [deletes.measure(records, deletes.lost(records, planner), limits)]
            if limits.approval != "never":
                found += [rule.measures(records, planner, limits) for rule in rules]
            for rule, measures in enumerate(found):
                for number, each in enumerate(measures):
                    each.order, each.sender = (rule, number), records.sender
                    yield each


def _part_of_sender(records: Records, limits: ImportParams) -> Records | None:
    """The new records, and those that the run's sender has listed before."""
    if not limits.sender or limits.approval == "never" or records.entity.append_only:
        return None
    part = copy(records)
    part.sender = limits.sender
    if records.exists.any():
        theirs = ~records.exists | listed_by(limits.sender, records.before(OWNERSHIP))
        if not theirs.all():
            part.keep(np.flatnonzero(theirs))
    return part


def add_holds(plan: Plan, measures: Sequence[Measure], run: Import, schema: Schema) -> None:
    """Judge a whole file's measures. Also notes the plan's `shrinkage`, for the runs of the coming week."""
    plan.holds += run.params.holds
    entities, held = [entity.name for entity in schema.in_load_order], set()
    for each in sorted(
        measures, key=lambda one: (entities.index(one.limit.entity), bool(one.sender), one.order)
    ):
        limit, shrinkage = each.limit, each.affected.copy()
        shrinkage.subtract(each.created)
        if limit.reason == DELETES and each.affected and not each.sender:
            plan.shrinkage[limit.entity] = dict(shrinkage)
        if run.params.approval == "never" or (limit.entity, limit.reason) in held:
            continue
        hold = _judge(each, run, schema, _with_total(each.affected), Counts())
        if not hold and limit.reason == DELETES:
            hold = _judge_week(each, run, schema, shrinkage)
        if hold:
            if each.sender:
                hold["message"] += f". This counts only what the sender '{each.sender}' lists"
            held.add((limit.entity, limit.reason))
            plan.holds.append(hold)


def measure_deletes(plan: Plan, planner: Planner, limits: ImportParams) -> Iterator[Measure]:
    """For a plan that has waited: other runs may have deleted more since it was judged."""
    for name in plan.shrinkage:
        if (records := planner.records.get(name)) is not None and records.going.any():
            yield _rules(planner.schema, name)[0].measure(records, records.going, limits)


def holds_of_week(plan: Plan, measures: Sequence[Measure], run: Import, schema: Schema) -> list[Hold]:
    """Judge what `measure_deletes` has found."""
    approved = run.params.approval == "never" or run.history.has_approved(DELETES)
    if approved or any(step.applied for step in plan.steps):
        return []
    holds = (_judge_week(each, run, schema, Counts(plan.shrinkage[each.limit.entity])) for each in measures)
    return list(filter(None, holds))


def _judge_week(measure: Measure, run: Import, schema: Schema, shrinkage: Counts) -> Hold | None:
    name = measure.limit.entity
    if measure.affected.total() < run.params.hold_minimum:
        return None
    if not (earlier := _shrinkage_of_week(name, measure.sender, run.history)):
        return None
    limit = replace(measure.limit, change=f"bring the {name} lost within {WEEK.days} days to {{}}")
    affected = _with_total(earlier) + _with_total(shrinkage)
    return _judge(measure.model_copy(update={"limit": limit}), run, schema, affected, earlier)


def _with_total(counts: Counts) -> Counts:
    return Counts({WHOLE: counts.total(), **counts})


def _judge(measure: Measure, run: Import, schema: Schema, affected: Counts, earlier: Counts) -> Hold | None:
    """A hold if `affected` is too large a share of a part, or of all parts together.

    `earlier` are the records that are gone already, and still count towards each part's size.
    """
    limit, ours = measure.limit, _with_total(measure.affected)
    if not (over := sorted(part for part in ours if ours[part] >= run.params.hold_minimum)):
        return None
    records = Planner(schema, schema.store(run), Problems([])).records_of(schema[limit.entity])
    records.sender, size = measure.sender, Counts()
    most = max(affected.values(), default=0)
    enough = min(int(most * 100 / limit.percent) + 1, NO_LIMIT) if limit.percent else NO_LIMIT
    rule = _rules(schema, limit.entity)[measure.order[0]]
    for stored in chain([Counts()], rule.stored_sizes(measure, records, enough)):
        size = _with_total((measure.sizes | stored) + earlier)
        if not (over := [part for part in over if affected[part] * 100 > limit.percent * size[part]]):
            return None
    named = [part for part in over if part != WHOLE] if limit.place else []
    worst = max(named, key=affected.__getitem__, default=WHOLE if WHOLE in over else over[0])
    message = f"The run would {limit.change.format(f'{affected[worst]:,} of {size[worst]:,}')}"
    message += limit.place.format(worst) if named else ""
    message += f", which is more than {limit.percent:g}%" if limit.percent else ""
    if len(named) > 1:
        message += f". The same goes for {len(named) - 1:,} more"
    examples = measure.first_examples(worst if named else None)
    return {"reason": limit.reason, "entity": limit.entity, "message": message, "examples": examples}


def _shrinkage_of_week(entity: str, sender: str | None, history: History) -> Counts:
    """By how many records each part has shrunk, through runs that deleted there and that nobody approved.

    Whoever approves deletes accepts the part as it then is, so the count starts again.
    """
    total = Counts()
    for run, approved in history.deleters_since(datetime.now(UTC) - WEEK, entity):
        if sender and getattr(run.params, "sender", None) != sender:
            continue
        for part, count in Plan.load(run).shrinkage.get(entity, {}).items():
            accepted = approved or run.params.approval == "never"
            total[part] = 0 if accepted else max(total[part] + count, 0)
    return +total
