"""Carries out a profile's record rules on one sheet."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from feedmill.engine.mapping.drafts import CLEAR
from feedmill.engine.mapping.field_values import NUMBER, FieldValues
from feedmill.engine.mapping.headers import has_field, is_spread, type_of
from feedmill.engine.mapping.mapped_file import Fields, RecordSet
from feedmill.engine.mapping.profile import FieldRule, RecordRule
from feedmill.engine.mapping.profile_registry import domain
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.engine.validate.parse import MISSING, cleared, parse_cells
from feedmill.model.arrow.cells import Cells, Mask, Positions, filled, join
from feedmill.model.arrow.columns import first_uses, locate
from feedmill.model.arrow.lists import join_lists, single_values
from feedmill.model.arrow.strings import trimmed
from feedmill.model.entity import KEY, Entity, show_key
from feedmill.model.fields.currencies import rounded_to_currency, wrong_currency
from feedmill.model.types import Currency, Decimal, TextList


def apply_rules(rows: SheetRows) -> None:
    earlier: set[str] = set()
    for rule in rows.profile.records:
        columns = [name for each in rule.fields.values() for name in each.column]
        entity = rows.file.entity(rule.entity)
        if entity and (not rule.feeds or rows.file.feed in rule.feeds):
            present = _present(rows, entity, rule, [name for name in columns if name not in earlier])
            if rows.file.wants(entity.name):
                rows.consulted.update(rows.any_of(*rule.when).headers)
            _apply(rows, entity, rule, np.flatnonzero(present))
            if rows.file.syncing and not rule.implied:
                rows.lack(entity.name, _known_key(rows, entity, rule, np.flatnonzero(~present)))
        earlier.update(columns)


def _present(rows: SheetRows, entity: Entity, rule: RecordRule, own: list[str]) -> Mask:
    """The rows that fill one of the `own` columns, which no earlier rule reads, or all required ones."""
    stated = np.any([~rows.all, *(rows[name].stated for name in rule.when or own)], axis=0)
    required = {each.name for each in entity.columns if each.required}
    # Without a store, as in the object import, records have no key to test.
    if rule.when or (own and not (rows.file.store and required <= set(rule.fields))):
        return np.asarray(stated)
    needed = {*entity.key, *(required if own else ())}
    columns = [each.column for name, each in rule.fields.items() if name in needed and each.column]
    return np.asarray(stated | np.all([rows.all, *(rows.any_of(*each).stated for each in columns)], axis=0))


def _known_key(rows: SheetRows, entity: Entity, rule: RecordRule, at: Positions) -> Fields:
    """The key parts in rows that lack the record. Reading them adds no records and requires no parameter."""
    key = {}
    for name, each in rule.fields.items():
        if name in entity.key and not each.split and not each.path:
            if each.parameter and not rows.given(each.parameter):
                each = each.model_copy(update={"parameter": None})
            key[name] = _values(rows, entity, name, each, at).otherwise(_default(rows, each, at))
    return key


def _apply(rows: SheetRows, entity: Entity, rule: RecordRule, at: Positions) -> None:
    wanted = rows.file.wants(entity.name)
    # Path rules run even for an unwanted entity, since the feed may want the records along the path.
    rules = {
        name: each for name, each in rule.fields.items() if has_field(entity, name) and (wanted or each.path)
    }
    fields, defaults = _fields(rows, entity, rules, at)
    if not wanted or not fields:
        return
    at = next(iter(fields.values())).at
    if not rule.implied:
        found = rows.found[entity.name].items()
        fields |= {
            name: each.take(at) for name, each in found if has_field(entity, name) and name not in fields
        }
    spread = {name: fields.pop(name) for name in list(fields) if is_spread(entity, name)}
    create_only = frozenset(name for name, each in rules.items() if each.create_only) - set(entity.key)
    for name, values in spread.items():
        own = fields.get(entity.key[0], rows.nothing.take(at)).text
        if (default := defaults.pop(name, None)) or name in create_only:
            new = ~filled(rows.file.stored(entity.name, KEY, own))
            values = values.only(new) if name in create_only else values
            if default:
                values = (values.carried(own) if rule.merge else values).otherwise(default.only(new))
        domain().add_spread(rows, entity, fields, name.partition(".")[2], values)
    if rule.merge and len(at):
        others = np.any([np.zeros(len(at), dtype=bool), *(each.stated for each in spread.values())], axis=0)
        _add_merged(rows, RecordSet(entity, rows.index, fields, defaults, create_only), others)
    else:
        rows.add(
            entity.name,
            fields,
            defaults,
            create_only=create_only,
            implied=rule.implied,
            announced=rule.implied,
        )


def _fields(
    rows: SheetRows, entity: Entity, rules: dict[str, FieldRule], at: Positions
) -> tuple[Fields, Fields]:
    """The values of the records in these rows, and their defaults. A list in the key repeats its row."""
    fields: Fields = {}
    defaults: Fields = {}
    # Money is scaled last, once its currency is known.
    factors = {
        name: format(rule.scale, "f")
        for name, rule in rules.items()
        if rule.scale and "currency" in rules and _is_money(entity, name)
    }
    rules = rules | {name: rules[name].model_copy(update={"scale": None}) for name in factors}
    for name, rule in rules.items():
        if rule.split and name in entity.key:
            items = rows.any_of(*rule.column).take(at).items(rule.split)
            fields[name] = _converted(rows, items.filter(items.given), rule)
            at = fields[name].at
            break
    for name, rule in rules.items():
        if name not in fields:
            fields[name] = _values(rows, entity, name, rule, at)
        if rule.default_column or rule.default:
            if name in entity.key or not rows.file.store:
                fields[name] = fields[name].otherwise(_default(rows, rule, at))
            else:
                defaults[name] = _default(rows, rule, at)
    for name, factor in factors.items():
        fields[name] = _scaled_money(rows, fields[name], factor, fields["currency"])
    return fields, defaults


def _is_money(entity: Entity, name: str) -> bool:
    kind = type_of(entity, name)
    return isinstance(kind, Decimal) and kind.money


def _scaled_money(rows: SheetRows, amounts: FieldValues, factor: str, currencies: FieldValues) -> FieldValues:
    """Amounts times a factor, rounded to their currencies. A cell may bear its currency's sign."""
    codes = parse_cells(Currency(), currencies.cells, rows.conventions).values
    cells = amounts.cells.faulted(wrong_currency(amounts.text, codes))
    parsed = parse_cells(replace(NUMBER, money=True), cells, rows.conventions)
    numbers = pc.if_else(cleared(amounts.text), None, parsed.values)
    scaled = replace(amounts, cells=Cells(numbers, filled(numbers), parsed.problems))
    rounded = rounded_to_currency(scaled.scaled(factor, rows.conventions).text, codes)
    return scaled.holding(rounded, canonical=True).otherwise(amounts)


def _default(rows: SheetRows, rule: FieldRule, at: Positions) -> FieldValues:
    default = rows.any_of(*rule.default_column)
    return (default.otherwise(rows.fixed(rule.default)) if rule.default else default).take(at)


def _values(rows: SheetRows, entity: Entity, name: str, rule: FieldRule, at: Positions) -> FieldValues:
    values = rows.any_of(*rule.column).take(at)
    kind = type_of(entity, name)
    takes_list = kind is None or isinstance(kind, TextList)
    if not rule.split and not (values.cells.listed and takes_list):
        values = _converted(rows, replace(values, cells=single_values(values.cells)), rule)
    else:
        placed = values.numbered()
        items = placed.items(rule.split or "|")
        converted = _converted(rows, replace(items, at=values.at[items.at]), rule)
        items = replace(converted, at=items.at)
        if kind is None and values.cells.listed:
            values = values.holding(trimmed(join_lists(placed.lists_of(items))))
        elif kind is None:
            values = values.holding(placed.gathered(items, "|").text)
        elif takes_list:
            text = trimmed(join_lists(placed.lists_of(items)))
            # End with the separator, so that a single item is not split again at its commas.
            values = values.unlisted().holding(pc.if_else(cleared(text), text, join(text, " |")))
        else:
            values = values.unlisted().holding(placed.first(items).text)
    if rule.when:
        unmet = values.stated & ~rows.any_of(*rule.when).take(values.at).given
        values = values.holding(CLEAR).only(unmet).otherwise(values)
    if rule.constant is not None:
        values = values.otherwise(rows.fixed(rule.constant).take(values.at))
    if rule.parameter:
        values = rows.parameter(rule.parameter, values)
    if rule.lenient and kind and name not in entity.key and not rows.file.deleting:
        problems = parse_cells(kind, values.cells, rows.conventions).problems
        if problems is not None:
            rows.report(values, join(problems, ". The rest of the row was taken"))
            values = values.only(~filled(problems))
    return values


def _converted(rows: SheetRows, values: FieldValues, rule: FieldRule) -> FieldValues:
    if rule.values:
        values = values.mapped(rule.values)
    if rule.scale:
        values = values.scaled(format(rule.scale, "f"), rows.conventions)
    return domain().add_path(rows, values, rule.path) if rule.path else values


def _add_merged(rows: SheetRows, part: RecordSet, states_more: Mask) -> None:
    """Rows with one key fill each other's blanks; conflicts fail later. A key alone is only a reference."""
    entity, keys = part.entity, rows.file.keys(part)
    others = {name: each for name, each in part.fields.items() if name not in entity.key}
    states = np.any([states_more, *(each.stated for each in others.values())], axis=0)
    bare = first_uses(keys) & ~states & (locate(keys, keys.filter(states)) < 0)
    required = [name for name in others if entity.field(name).required and "." not in name]
    # If the file has no required column, a key alone does list its record: to clear or to delete it.
    meant = rows.file.blank_clears or (rows.file.deleting and len(rows.profile.records) == 1)
    if meant and not any(others[name].headers for name in required):
        states, bare = states | bare, np.zeros_like(bare)
    whole = replace(part, fields=part.fields | {name: each.carried(keys) for name, each in others.items()})
    stating, naming = whole.filter(states), whole.filter(bare)
    rows.add(entity.name, stating.fields, stating.defaults, create_only=part.create_only)
    why = join(
        f"{MISSING}: {entity.label} '", show_key(keys.filter(bare)), "' is not stored, and no row gives it"
    )
    lacking = {
        name: each.faulted(filled(why), why) for name, each in naming.fields.items() if name in required
    }
    rows.add(entity.name, naming.fields, lacking | naming.defaults, implied=True)
