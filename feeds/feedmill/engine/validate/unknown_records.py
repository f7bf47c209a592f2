"""`onUnknown=skip`: a record that was rejected because it needs a stored record is no longer an error."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.problems import EXAMPLES, NO_ROW, UNKNOWN_SKIPPED, Tally
from feedmill.engine.validate.parse import MISSING
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.model.arrow.cells import Column, Mask, Positions, blank, filled
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import KEY, join_key


def skip_unknown_records(planner: Planner, mode: str) -> Positions:
    """Drops the problems of such records, which stay unwritten. Returns the rows that now have none."""
    problems, failed = planner.problems, np.asarray(planner.problems.table()["origin"])
    unknown: dict[str, Column] = {}
    for entity in planner.schema.in_load_order:
        records = planner.records.get(entity.name)
        if records is None or not records.bad.any():
            continue
        rejected = records.bad & ~records.removes & filled(records.key) & (records.origin != NO_ROW)
        where = _only_updates(records, mode) & ~records.exists
        where |= _refers_to_unknown(records, rejected, planner, unknown)
        unknown[entity.name] = records.key.filter(rejected & where)
        problems.forget(entity.name, unknown[entity.name])
    skipped = np.setdiff1d(failed, np.asarray(problems.table()["origin"]))
    if len(skipped):
        _drop_implied(planner, skipped)
        first = skipped[:EXAMPLES]
        rows = list(zip(first.tolist(), problems.name_rows(first).to_pylist(), strict=True))
        text = f"{UNKNOWN_SKIPPED} ({{examples}})"
        planner.warnings.append(
            Tally(text=text, count=len(skipped), examples=rows, separator=", ", more=" and {:,} more")
        )
    return skipped


def _drop_implied(planner: Planner, skipped: Positions) -> None:
    """A record that only skipped rows imply, such as a new category, is not created."""
    for records in reversed(planner.records.values()):
        spare = records.implied & ~records.exists & records.kept & np.isin(records.origin, skipped)
        records.bad |= spare
        # Keeping one may make its parent needed too.
        while spare.any() and (needed := spare & _is_referred_to(records, planner)).any():
            records.bad &= ~needed
            spare &= ~needed


def _is_referred_to(records: Records, planner: Planner) -> Mask:
    wanted = [
        join_key([other.stated(name) for name in reference.fields]).filter(other.kept)
        for other in planner.records.values()
        for reference in other.entity.references
        if reference.target == records.entity.name
    ]
    return locate(records.key, pa.concat_arrays([blank(0), *wanted])) >= 0


def _only_updates(records: Records, mode: str) -> Mask:
    """The records that the file cannot create: the mode is update, or a required field has no column."""
    entity = records.entity
    if any(each.required and each.name not in records.given for each in entity.columns):
        return np.ones(len(records), dtype=bool)
    # A row that only names a record, as a SKU's row names its product, does not create it either.
    named = records.implied
    if named.any():
        found = records.problems.table()
        lacking = pc.and_(pc.equal(found["entity"], entity.name), pc.starts_with(found["message"], MISSING))
        named &= locate(records.key, found["key"].filter(lacking).combine_chunks()) >= 0
    return np.asarray(named | (~records.owned & (mode == "update")))


def _refers_to_unknown(
    records: Records, rejected: Mask, planner: Planner, unknown: dict[str, Column]
) -> Mask:
    """The rejected records with a required reference to a record that is neither stored nor in the file."""
    found = np.zeros(len(records), dtype=bool)
    for reference in records.entity.references:
        if all(records.entity.field(name).required for name in reference.fields):
            wanted = join_key([records.stated(name) for name in reference.fields]).filter(rejected)
            target = planner.records.get(reference.target)
            stored = planner.store.find(planner.schema[reference.target], [], among=wanted)[KEY]
            listed = locate(wanted, blank(0) if target is None else target.key) >= 0
            listed &= locate(wanted, unknown.get(reference.target, blank(0))) < 0
            found[rejected] |= filled(wanted) & ~listed & (locate(wanted, stored) < 0)
    return found
