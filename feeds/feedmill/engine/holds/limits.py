"""Holds on changes so large that a person should approve them before anything is written.

A rule counts the records that one kind of change affects. A `Limit` compares that with each part of the
store by itself, so that damage to one part is not hidden by the size of the others.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.engine.feed import History, Hold
from feedmill.engine.params import ImportParams
from feedmill.engine.plan.plan import Plan
from feedmill.engine.validate.deletes import replaced
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.cells import Column, Mask, Positions, join, mask
from feedmill.model.arrow.columns import Columns, select
from feedmill.model.entity import KEY, OWNERSHIP, show_key
from feedmill.model.ownership import listed_by

# How long the deletes that nobody approved keep adding up.
WEEK = timedelta(days=7)
EXAMPLES = 5
# Stands for all parts together.
WHOLE = None

# Numbers of records, by part of the store.
Counts = Counter[str | None]


def count_parts(parts: Column) -> Counts:
    """`parts` names the part of each record."""
    counts = Counts({each["values"]: each["counts"] for each in pc.value_counts(parts).to_pylist()})
    counts[WHOLE] = len(parts)
    return counts


def growing_counts(in_file: Column, stored_pages: Iterable[Column]) -> Iterator[Counts]:
    """Lower bounds on the parts' sizes: first from the file, which is usually enough, then page by page."""
    yield (known := count_parts(in_file))
    stored = Counts()
    for parts in stored_pages:
        stored += count_parts(parts)
        yield known | stored


def floats(numbers: Column) -> NDArray[np.float64]:
    """Good enough to measure a change. A blank is NaN, which fails every comparison."""
    return np.asarray(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False))


def show_changes(keys: Column, before: Column, after: Column) -> Column:
    return join(show_key(keys), ": ", before.fill_null("(none)"), " → ", after.fill_null("(none)"))


@dataclass(frozen=True)
class Limit:
    """The share of records that one kind of change may affect before the run is held."""

    reason: str
    entity: str
    # The words of the message after "The run would", with `{}` for "20 of 50".
    change: str
    percent: float
    minimum: int
    # The words after those, with `{}` for the name of the part.
    place: str = ""

    def judge(
        self,
        parts: Column,
        sizes: Iterable[Counts],
        examples: Callable[[Positions], Column],
        affected: Counts | None = None,
    ) -> Iterator[Hold]:
        """A hold if the affected records, whose parts are given, are too large a share of a part or of all.

        `sizes` are lower bounds that end with the true sizes. No more of them are read than it takes to pass.
        `affected` takes the place of the records' own number.
        """
        if len(parts) < self.minimum:
            return
        ours = count_parts(parts)
        affected = ours if affected is None else affected
        over, size = [part for part in ours if ours[part] >= self.minimum], Counts()
        for size in sizes:
            if not (over := [part for part in over if affected[part] * 100 > self.percent * size[part]]):
                return
        named = [part for part in over if part is not WHOLE] if self.place else []
        worst = max(named, key=affected.__getitem__, default=WHOLE if WHOLE in over else over[0])
        message = f"The run would {self.change.format(f'{affected[worst]:,} of {size[worst]:,}')}"
        message += f"{self.place.format(worst) if named else ''}, which is more than {self.percent:g}%"
        if len(named) > 1:
            message += f". The same goes for {len(named) - 1:,} more"
        at = np.flatnonzero(mask(pc.equal(parts, worst))) if named else np.arange(len(parts))
        shown = examples(at[:EXAMPLES]).to_pylist()
        yield {"reason": self.reason, "entity": self.entity, "message": message, "examples": shown}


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

    def parts_of(self, records: Records, where: Mask) -> Column:
        values = {name: _stored_or_new(records, name) for name in self.fields(records)}
        return self.parts(select({KEY: records.key} | values, np.flatnonzero(where)))

    def sizes(self, records: Records) -> Iterator[Counts]:
        store, entity = records.store, records.entity
        if (fields := self.fields(records)) or records.sender:
            pages = map(self.parts, records.all_stored(fields))
            yield from growing_counts(self.parts_of(records, records.exists), pages)
        else:
            yield Counts(dict.fromkeys(("", WHOLE), store.count(entity)))


def _stored_or_new(records: Records, name: str) -> Column:
    if name in records.entity.key:
        return records.given[name]
    return pc.coalesce(records.before(name), records.stated(name))


def add_holds(plan: Plan, planner: Planner, limits: ImportParams, history: History) -> None:
    plan.holds += limits.holds
    for records in list(planner.records.values()):
        # The whole store is judged last, so that the plan keeps its `shrinkage`.
        part = _part_of_sender(records, limits)
        of_sender = list(_holds(plan, part, planner, limits, history)) if part else []
        of_store = list(_holds(plan, records, planner, limits, history))
        plan.holds += of_store
        for hold in of_sender:
            if all(hold["reason"] != other["reason"] for other in of_store):
                hold["message"] += f". This counts only what the sender '{limits.sender}' lists"
                plan.holds.append(hold)


def _part_of_sender(records: Records, limits: ImportParams) -> Records | None:
    """The new records, and those that the run's sender has listed before."""
    if (
        not limits.sender
        or limits.approval == "never"
        or records.entity.append_only
        or not records.exists.any()
    ):
        return None
    theirs = ~records.exists | listed_by(limits.sender, records.before(OWNERSHIP))
    part = copy(records)
    part.sender = limits.sender
    if not theirs.all():
        part.keep(np.flatnonzero(theirs))
    return part


def _holds(
    plan: Plan, records: Records, planner: Planner, limits: ImportParams, history: History
) -> Iterator[Hold]:
    rules = planner.schema.rules_of(records.entity)
    if records.going.any():
        yield from _judge_deletes(_deletes_rule(records, planner), plan, records, planner, limits, history)
    for rule in rules if limits.approval != "never" else ():
        yield from rule.holds(records, planner, limits)


def _deletes_rule(records: Records, planner: Planner) -> Deletes:
    rules = planner.schema.rules_of(records.entity)
    return next((rule for rule in rules if isinstance(rule, Deletes)), Deletes(records.entity.name))


def _judge_deletes(
    rule: Deletes, plan: Plan, records: Records, planner: Planner, limits: ImportParams, history: History
) -> list[Hold]:
    """Also notes the plan's `shrinkage`, for the runs of the coming week."""
    name, lost = records.entity.name, rule.lost(records, planner)
    if not lost.any():
        return []
    shrinkage = count_parts(rule.parts_of(records, lost))
    shrinkage.subtract(count_parts(rule.parts_of(records, records.kept & ~records.exists)))
    plan.shrinkage[name] = {part: count for part, count in shrinkage.items() if part is not WHOLE}
    if limits.approval == "never" or np.count_nonzero(lost) < limits.hold_minimum:
        return []
    alone = _over_limit(rule, records, lost, limits, f"delete {{}} stored {name}", Counts(), None)
    return alone or _judge_week(rule, records, lost, shrinkage, limits, history)


def holds_of_week(plan: Plan, planner: Planner, limits: ImportParams, history: History) -> list[Hold]:
    """For a plan that has waited: other runs may have deleted more since it was judged."""
    if limits.approval == "never" or history.has_approved("deletes") or any(s.applied for s in plan.steps):
        return []
    found = []
    for name, parts in plan.shrinkage.items():
        if (records := planner.records.get(name)) is not None:
            shrinkage = Counts({WHOLE: sum(parts.values())})
            shrinkage.update(parts)
            found += _judge_week(
                _deletes_rule(records, planner), records, records.going, shrinkage, limits, history
            )
    return found


def _judge_week(
    rule: Deletes, records: Records, lost: Mask, shrinkage: Counts, limits: ImportParams, history: History
) -> list[Hold]:
    name = records.entity.name
    if not (earlier := _shrinkage_of_week(name, records.sender, history)):
        return []
    change = f"bring the {name} lost within {WEEK.days} days to {{}}"
    return _over_limit(rule, records, lost, limits, change, earlier, earlier + shrinkage)


def _over_limit(
    rule: Deletes,
    records: Records,
    lost: Mask,
    limits: ImportParams,
    change: str,
    earlier: Counts,
    affected: Counts | None,
) -> list[Hold]:
    """`earlier` are the records that are gone already, and still count towards each part's size."""
    name, keys = records.entity.name, records.key.filter(lost)
    limit = Limit(
        "deletes", name, change, limits.hold_delete_percent, limits.hold_minimum, rule.place(records)
    )
    sizes = (size + earlier for size in rule.sizes(records))
    return list(
        limit.judge(rule.parts_of(records, lost), sizes, lambda at: show_key(keys.take(at)), affected)
    )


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
    total[WHOLE] = total.total()
    return +total
