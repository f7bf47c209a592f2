"""Walks a formula's tree over its input columns, and words each row's failure."""

from dataclasses import asdict, replace
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.formulas.formula import Condition, Formula, Inputs, StoredColumn
from feedmill.formulas.functions import FUNCTIONS, OPERATORS
from feedmill.formulas.rationals import Rationals
from feedmill.formulas.tree import Call, FormulaError, Node, Reference
from feedmill.formulas.values import (
    AmountConventions,
    ColumnValue,
    Failures,
    FixedText,
    Numbers,
    Truths,
    Value,
    failed,
)
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Positions, blank, filled, join
from feedmill.model.fields.field_type import excerpt
from feedmill.model.types import Decimal, FieldType

# What a row's message repeats.
_SHOWN_FORMULA = 200
_SHOWN_CELL = 60
_SHOWN_COLUMNS = 8


class Evaluation:
    def __init__(self, formula: Formula, inputs: Inputs) -> None:
        self.formula = formula
        self.rows = inputs.rows
        self.columns = {name: self._column(name, inputs) for name in formula.columns}

    def _column(self, name: str, inputs: Inputs) -> ColumnValue:
        found = inputs.lookup(name)
        if found is None:
            raise FormulaError.at(
                self.formula.text, self.formula.columns[name], f"There is no column [{name}]"
            )
        if isinstance(found, StoredColumn):
            zone = FileConventions(timezone=inputs.conventions.timezone if inputs.conventions else None)
            return ColumnValue(Cells(found.text, np.ones(self.rows, np.bool_)), zone, found.type)
        conventions = inputs.conventions or FileConventions()
        if inputs.currencies is not None:
            conventions = AmountConventions(**asdict(conventions), currencies=inputs.currencies)
        return ColumnValue(found, conventions)

    def _value(self, node: Node) -> Value:
        if isinstance(node, Call):
            evaluate = OPERATORS.get(node.name) or FUNCTIONS[node.name].evaluate
            return evaluate(*map(self._value, node.arguments))
        if isinstance(node, Reference):
            return self.columns[node.name]
        if isinstance(node.value, Fraction):
            values = Rationals.repeated(node.value.numerator, node.value.denominator, self.rows)
            return Numbers(values, np.zeros(self.rows, np.bool_))
        if isinstance(node.value, str):
            return FixedText(node.value, self.rows)
        return Truths(np.full(self.rows, node.value))

    def cells(self, target: FieldType | None, places: int | Positions | None) -> Cells:
        value = self._value(self.formula.tree)
        if places is None and isinstance(target, Decimal):
            places = target.places
        if places is not None or (target is not None and target.kind == "number"):
            numbers = value.as_number()
            values = numbers.values if places is None else numbers.values.rounded(np.atleast_1d(places))
            absent, text = numbers.blank | failed(numbers.failures, self.rows), values.text()
            cells = Cells(pc.if_else(absent, None, text) if absent.any() else text, ~absent, numbers.failures)
        else:
            cells = value.as_result(target).as_cells()
        return replace(cells, faults=self._messages(cells.faults))

    def condition(self) -> Condition:
        truths = self._value(self.formula.tree).as_truth()
        return Condition(truths.values & ~failed(truths.failures, self.rows), self._messages(truths.failures))

    def _messages(self, failures: Failures) -> Column | None:
        if failures is None or failures.null_count == self.rows:
            return None
        where = filled(failures)
        formula = excerpt(pa.array([self.formula.text.strip()]), _SHOWN_FORMULA, " ")[0].as_py()
        parts: list[Column | str] = [f"The formula {formula} failed: ", failures.filter(where)]
        for index, (name, column) in enumerate(list(self.columns.items())[:_SHOWN_COLUMNS]):
            cell = join("'", excerpt(column.cells.text.filter(where), _SHOWN_CELL, " "), "'")
            empty = pc.if_else(failed(column.failures, self.rows)[where], "unusable", "blank")
            parts += [", " if index else ". ", f"[{name[:_SHOWN_CELL]}] is ", pc.coalesce(cell, empty)]
        return pc.replace_with_mask(blank(self.rows), where, join(*parts))
