"""Stored records that a whole file no longer lists: what `sync` and `onMissing` do with them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import Draft
from feedmill.engine.params import ImportParams, SyncScope
from feedmill.engine.problems import Tally
from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.model.arrow.cells import Column
from feedmill.model.arrow.columns import Columns, locate, select, stack
from feedmill.model.arrow.strings import only
from feedmill.model.entity import KEY, OWNERSHIP
from feedmill.model.errors import BadInput
from feedmill.model.ownership import listed_by, where_ownership

# For one partition, which holds them all in memory.
MOST_MISSING = 1_000_000


def load_with_missing(
    records: Records, fields: list[str], drafts: list[Draft], planner: Planner, params: ImportParams
) -> None:
    """Load these fields of the file's records, and add the missing records after them."""
    entity, sender = records.entity, params.sender
    replacement = entity.on_missing(params.missing_action)
    unlisted = _load_missing(
        records, [*fields, *replacement[:1]] if replacement else fields, drafts, planner, params
    )
    keys = unlisted.pop(KEY)
    if not len(keys):
        return
    if not sender:
        found = records.store.find(entity, [OWNERSHIP], among=keys)
        theirs = found[KEY].filter(where_ownership(found[OWNERSHIP], lambda each: bool(each.senders)))
        records.remove_stored(keys.filter(spared := locate(keys, theirs) < 0))
        if count := np.count_nonzero(~spared):
            text = f"sync kept {{count:,}} {entity.name} that a sender lists"
            planner.warnings.append(Tally(text=text, count=int(count)))
        return
    # Where another sender still lists the record, this one only leaves it.
    alone = where_ownership(unlisted[OWNERSHIP], lambda each: len(each.senders) == 1)
    values = {replacement[0]: only(alone, replacement[1])} if replacement else {}
    missing = Records.of(entity, records.store, records.problems, keys, entity.split(keys) | values)
    missing.exists[:], missing.stored = True, unlisted
    missing.removes = alone & (params.missing_action == "delete")
    records.extend([missing])


def _load_missing(
    records: Records, fields: list[str], drafts: list[Draft], planner: Planner, params: ImportParams
) -> Columns:
    """Load the file's records, and return the stored ones that it should have listed."""
    entity, limits, pages = records.entity, params.sync_scope, list[Columns]()
    fields = list(dict.fromkeys([*fields, entity.scope] if entity.scope and not limits.all else fields))

    def missing() -> Columns:
        found = stack(pages, [KEY, *fields])
        if params.sender:
            found = select(found, np.flatnonzero(listed_by(params.sender, found[OWNERSHIP])))
        found = _in_scope(found, records, drafts, planner, limits)
        if len(found[KEY]) > MOST_MISSING:
            raise BadInput(
                f"The file lacks more than {MOST_MISSING:,} stored {entity.name}, the most that sync "
                "or onMissing handles at once. Check that it is whole, or narrow syncScope"
            )
        return found

    def collect(page: Columns) -> None:
        """Drop what is not missing before it fills memory. A scope outside the key is not known yet."""
        pages.append(page)
        if entity.scope in (None, *entity.key) and sum(len(each[KEY]) for each in pages) > 1.5 * MOST_MISSING:
            pages[:] = [missing()]

    records.load_all(fields, _scopes(records, planner, limits), collect)
    return missing()


def _scopes_in_file(records: Records, planner: Planner, scope: str) -> Column:
    kinds = planner.kinds_in_file(records.entity)
    return pa.concat_arrays([kinds[scope], records.after(scope)]) if kinds else records.after(scope)


def _scopes(records: Records, planner: Planner, limits: SyncScope) -> Column | None:
    """The scopes that hold all of the file's records and all that may be missing. None for any scope."""
    scope = records.entity.scope
    if limits.all or scope not in records.entity.key:
        return None
    asked = pa.array(limits.model_dump(by_alias=True).get(scope) or [], pa.string())
    scopes = pa.concat_arrays([pc.unique(_scopes_in_file(records, planner, scope)), asked])
    # A store cannot be asked for a blank one, such as the default price list.
    return None if scopes.null_count or "" in asked.to_pylist() else scopes


def _in_scope(
    unlisted: Columns, records: Records, drafts: list[Draft], planner: Planner, limits: SyncScope
) -> Columns:
    """Those in the part of the store that the file is about."""
    if limits.all:
        return unlisted
    gone = unlisted[KEY]
    if scope := records.entity.scope:
        asked = limits.model_dump(by_alias=True).get(scope)
        named = _scopes_in_file(records, planner, scope) if asked is None else pa.array(asked, pa.string())
        gone = gone.filter(locate(pc.fill_null(unlisted[scope], ""), pc.fill_null(named, "")) >= 0)
    for rule in planner.schema.rules_of(records.entity) if len(gone) else ():
        gone = rule.sync_deletes(gone, drafts, records, planner)
    return select(unlisted, np.flatnonzero(locate(unlisted[KEY], gone) >= 0))
