"""Works out each field that has a `formula` or a `match`, as one more column of its sheet."""

from dataclasses import replace

import numpy as np

from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold, has_field, is_spread, type_of
from feedmill.engine.mapping.profile import FieldRule, RecordRule
from feedmill.engine.mapping.sheet_rows import COMPUTED, SheetRows
from feedmill.engine.mapping.stored_matches import match_stored
from feedmill.engine.validate.parse import parse_cells
from feedmill.formulas import Formula, Inputs
from feedmill.model.arrow.cells import Cells, Column, Mask, ReadingLog, filled
from feedmill.model.arrow.lists import as_text, single_values
from feedmill.model.entity import Entity
from feedmill.model.fields.currencies import currency_places
from feedmill.model.types import Currency, Decimal, FieldType, Identifier


def formula_inputs(rows: SheetRows, currencies: Column | None = None) -> Inputs:
    def lookup(name: str) -> Cells | None:
        return as_text(rows[name].cells) if rows.has(name) else None

    return Inputs(len(rows.all), lookup, rows.conventions, currencies)


def add_computed_columns(rows: SheetRows) -> Mask:
    """Also points the profile's rules at the new columns. Returns the rows that lack a match they need."""
    computer, profile = _Computer(rows), rows.profile
    rows.profile = profile.model_copy(update={"records": list(map(computer.record, profile.records))})
    return computer.unmatched


class _Computer:
    def __init__(self, rows: SheetRows) -> None:
        self.rows = rows
        self.unmatched = ~rows.all
        # For each new column, where its match found nothing.
        self._unknown: dict[str, Mask] = {}

    def record(self, record: RecordRule) -> RecordRule:
        rows, file, fields = self.rows, self.rows.file, dict(record.fields)
        entity = file.entity(record.entity)
        taken = entity and (not record.feeds or file.feed in record.feeds)
        needed = taken and (file.wants(record.entity) or any(rule.path for rule in fields.values()))
        # The currency comes first, since amounts are rounded to it.
        for name in sorted(fields, key=lambda name: name != "currency"):
            rule = fields[name]
            if not (rule.formula or rule.match) or not entity or not has_field(entity, name):
                continue
            kind = _result_type(entity, name, rule)
            currency = fields.get("currency") if isinstance(kind, Decimal) and kind.money else None
            # Rules that compute the same thing share a column, as they would share one of the file's.
            column = f"{COMPUTED}{kind, currency, rule.formula, rule.match and (name, rule)}"
            # A match has already applied the value map.
            values = {} if rule.match else rule.values
            fields[name] = rule.model_copy(
                update={"column": [column], "formula": None, "match": None, "values": values}
            )
            if needed:
                if column not in self._unknown:
                    rows[column], self._unknown[column] = self._compute(name, rule, kind, currency)
                if not is_spread(entity, name) and entity.field(name).required:
                    present = rows.any_of(*record.when).stated if record.when else rows.all
                    self.unmatched |= self._unknown[column] & present
        return record.model_copy(update={"fields": fields})

    def _compute(
        self, name: str, rule: FieldRule, kind: FieldType | None, currency: FieldRule | None
    ) -> tuple[FieldValues, Mask]:
        rows = self.rows
        if rule.formula:
            currencies = _currencies(rows, currency) if currency else None
            values = _evaluate(rows, name, rule.formula, kind, currencies)
        else:
            values = rows.any_of(*rule.column)
            values = replace(values, cells=single_values(values.cells))
        if not rule.match:
            return values, ~rows.all
        values = values.mapped(rule.values) if rule.values else values
        return match_stored(
            rows, name, rule.match, values, has_default=bool(rule.default or rule.default_column)
        )


def _result_type(entity: Entity, name: str, rule: FieldRule) -> FieldType | None:
    """The field's type, if it takes the rule's value directly and not after a further step."""
    further = rule.match or rule.values or rule.split or rule.path
    return None if further else type_of(entity, name)


def _currencies(rows: SheetRows, rule: FieldRule) -> Column:
    codes = rows.any_of(*rule.column)
    codes = codes.mapped(rule.values) if rule.values else codes
    if fixed := rule.constant or (rule.parameter and rows.given(rule.parameter)):
        codes = codes.otherwise(rows.fixed(fixed))
    for column in rule.default_column:
        codes = codes.otherwise(rows[column])
    if fixed := rule.default or rows.given("currency"):
        codes = codes.otherwise(rows.fixed(fixed))
    return parse_cells(Currency(), codes.cells, rows.conventions).values


def _evaluate(
    rows: SheetRows, name: str, formula: Formula, kind: FieldType | None, currencies: Column | None
) -> FieldValues:
    places = None if currencies is None else currency_places(currencies)
    cells = formula.cells(formula_inputs(rows, currencies), kind, places)
    sources = [rows[column] for column in formula.columns]
    label = f"{name} (from {', '.join(each.label for each in sources)})" if sources else name
    values = FieldValues(cells, rows.nothing.at, rows.all, label).using(*sources)
    if isinstance(kind, Identifier):
        # Without this, `"ACME-" & [Art. no]` would give each row that has no number the id `ACME-`.
        unpivoted = fold(rows.profile.unpivot.name) if rows.profile.unpivot else None
        parts = [rows[each].stated for each in formula.text_columns(False) if fold(each) != unpivoted]
        if parts:
            values = replace(values.only(np.any(parts, axis=0)), said=rows.all)
    return values


def log_text_readings(rows: SheetRows, records: list[RecordRule]) -> None:
    """An error file rewrites an ambiguous number such as 1.234. It must not if the cell is also used as text.

    Call it after the formulas have run, with the rules as the profile has them.
    """
    skip = rows.profile.skip
    if not skip and not any(rule.formula for record in records for rule in record.fields.values()):
        return
    in_formulas, used_as_text = (list(skip.columns), skip.text_columns(False)) if skip else ([], [])
    parsed_later: set[ReadingLog] = set()
    for record in records:
        entity = rows.file.entity(record.entity)
        for name, rule in record.fields.items():
            if not entity or not has_field(entity, name):
                continue
            kind = type_of(entity, name)
            is_text = kind is None or kind.kind not in ("number", "date")
            if rule.formula:
                in_formulas += rule.formula.columns
                used_as_text += rule.formula.text_columns(is_text)
            elif is_text:
                used_as_text += rule.column
            else:
                parsed_later.update(rows.any_of(*rule.column).cells.logs)
    for name in set(map(rows.spelt, used_as_text)) & set(map(rows.spelt, in_formulas)):
        cells = rows[name].cells
        if any(log.entries or log in parsed_later for log in cells.logs):
            cells.log(filled(cells.text), "text")
