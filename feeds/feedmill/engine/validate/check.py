"""Takes a mapped file through every check, under the import's mode."""

import numpy as np

from feedmill.engine.mapping.drafts import Draft, MappingResult
from feedmill.engine.mapping.headers import entity_named, fold
from feedmill.engine.params import ImportParams, SyncScope
from feedmill.engine.problems import NO_ROW, Problems, Tally
from feedmill.engine.schema import Schema
from feedmill.engine.validate.deletes import settle_deletes
from feedmill.engine.validate.list_edits import apply_list_edits
from feedmill.engine.validate.missing import load_with_missing
from feedmill.engine.validate.parse import drop_repeats, parse
from feedmill.engine.validate.pins import pin_updates
from feedmill.engine.validate.planner import Planner, Veto
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.senders import apply_ownership, protected_warnings
from feedmill.formats.sheet import ERRORS_HEADER, Source
from feedmill.model.arrow.cells import Mask, Positions, filled
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import OWNERSHIP, Entity, join_key
from feedmill.model.errors import BadInput
from feedmill.stores.contract import Store


def check(
    source: Source, mapped: MappingResult, schema: Schema, store: Store, params: ImportParams
) -> Planner:
    headers = (name for at in mapped.sheets for name in source.sheets[at].headers)
    corrected = any(fold(name) == fold(ERRORS_HEADER) for name in headers)
    warnings, synced, vetoes = list(mapped.warnings), set[Entity](), list[Veto]()
    if (action := params.missing_action) != "keep" and corrected:
        warnings.append(params.nothing_missing("an error file lists only some of the records"))
    elif action != "keep":
        synced = _synced(mapped, params.sync_scope)
        if synced and action != "delete" and not any(each.on_missing(action) for each in synced):
            names = " or ".join(sorted(each.name for each in synced))
            warnings.append(f"onMissing={action} changes no value, because it does not apply to {names}")

    # A veto or an unreadable key starts the checks again, since each relies on the ones before it.
    while True:
        problems = Problems([sheet.name for sheet in source.sheets])
        planner = Planner(schema, store, problems, warnings=list(warnings), vetoes=list(vetoes))
        planner.whole_file = mapped.whole_file
        broken = problems.add_broken_rows(source, mapped.sheets)
        for entity in schema.in_load_order:
            if drafts := [draft for draft in mapped.drafts if draft.entity is entity]:
                _check_entity(entity, drafts, broken, planner, params, entity in synced, corrected)
        elsewhere = mapped.whole_file and mapped.whole_file.unreadable
        if synced and (
            elsewhere or len(broken) or any(each.key.null_count for each in planner.records.values())
        ):
            warnings.append(params.nothing_missing("the key of a row could not be read"))
            synced = set()
            continue
        ruled = [
            (rule, planner.records[rule.entity]) for rule in schema.rules if rule.entity in planner.records
        ]
        for rule, records in ruled:
            rule.follow(records, planner)
        settle_deletes(planner)
        for rule, records in ruled:
            rule.finish(records, planner)
        if len(planner.vetoes) == len(vetoes):
            what = "sync" if params.on_missing == "keep" else "onMissing"
            planner.warnings += [
                Tally(
                    text=f"{what} kept {{count:,}} {name} that other records still refer to", count=int(count)
                )
                for name, records in planner.records.items()
                if (count := np.count_nonzero(records.removes & records.bad & (records.origin == NO_ROW)))
            ]
            for records in planner.records.values():
                found = protected_warnings(records, planner) if params.sender else pin_updates(records)
                # An edit has no file, and is meant to pin.
                planner.warnings += found if params.sender or params.file_url is not None else []
            return planner
        vetoes = planner.vetoes


def _check_entity(
    entity: Entity,
    drafts: list[Draft],
    broken: Positions,
    planner: Planner,
    params: ImportParams,
    sync: bool,
    corrected: bool,
) -> None:
    for rule in planner.schema.rules_of(entity):
        drafts = rule.prepare(drafts, planner)
    records = parse(drafts, planner.store, planner.problems, blank_clears=params.blank_cells == "clear")
    fallen = np.isin(records.origin, broken)
    for owner in set(filter(None, records.owners)):
        theirs = np.array([each == owner for each in records.owners])[records.draft]
        in_bad_row = theirs & np.isin(records.origin, planner.problems.rows_of(owner))
        if in_bad_row.any():
            fallen |= in_bad_row & ~_owner_is_good(records, owner, planner)
    if fallen.any():
        # Drop a record that is rejected with its row if a good row has the same key.
        records.bad |= fallen
        records.keep(np.flatnonzero(~fallen | (locate(records.key, records.key.filter(~fallen)) < 0)))
    has_sender = bool(params.sender) and not entity.append_only
    fields = [(entity.field(name).edits or (None, name))[1] for name in records.fields]
    fields = list(dict.fromkeys([*fields, OWNERSHIP] if has_sender else fields))
    pages = None if sync else records.start_loading(fields)
    drop_repeats(records)

    listed = len(records)
    if sync:
        load_with_missing(records, fields, drafts, planner, params)
    else:
        records.load(fields, pages)
    edited = apply_list_edits(records)
    _apply_mode(records, planner, params.mode, corrected)
    if has_sender:
        apply_ownership(records, planner, params, np.arange(len(records)) >= listed, edited)
    planner.check(records)


def _owner_is_good(records: Records, owner: str, planner: Planner) -> Mask:
    """A row may hold several owners, such as a SKU for each size, of which only some are rejected."""
    owners = planner.records.get(owner)
    reference = next((each for each in records.entity.references if each.target == owner), None)
    if owners is None or reference is None or not reference.owned:
        return np.zeros(len(records), dtype=bool)
    wanted = join_key([records.stated(name) for name in reference.fields])
    at = locate(wanted, owners.key.filter(owners.kept))
    return np.asarray((at >= 0) & (np.append(owners.origin[owners.kept], NO_ROW)[at] == records.origin))


def _apply_mode(records: Records, planner: Planner, mode: str, corrected: bool) -> None:
    entity, own = records.entity, ~records.owned & filled(records.key) & (records.origin != NO_ROW)
    if mode == "create":
        # A row of an error file may repeat a record that went in beside the one that did not.
        again = ~records.changed(*records.fields) if corrected else False
        records.refuse(own & records.exists & np.logical_not(again), "already exists, and the mode is create")
    elif mode == "update":
        records.refuse(own & ~records.exists, "does not exist, and the mode is update")
    elif mode == "delete":
        records.removes[:] = True
        if absent := np.count_nonzero(~records.exists & ~records.bad):
            text = f"{{count:,}} of the {entity.name} to delete did not exist"
            planner.warnings.append(Tally(text=text, count=int(absent)))
    if entity.append_only:
        records.refuse(own & records.removes, "cannot be deleted: undo its run, or post the opposite")


def _synced(mapped: MappingResult, scope: SyncScope) -> set[Entity]:
    """The entities in which `sync` deletes."""
    drafts = [draft for draft in mapped.drafts if not draft.owner and not draft.entity.append_only]
    if scope.entities is None:
        return {draft.entity for draft in drafts if len(draft.origin) or scope.all}
    present = list({draft.entity for draft in drafts})
    named = {name: entity_named(present, name) for name in scope.entities}
    if absent := [name for name, entity in named.items() if entity is None]:
        raise BadInput(
            f"syncScope names '{absent[0]}', but the file has no such table that sync can delete from"
        )
    return {entity for entity in named.values() if entity}
