"""Spreadsheet formulas over whole columns. The parser and Arrow are loaded only when a formula is used."""

from feedmill.formulas.formula import Condition, Formula, Inputs, StoredColumn
from feedmill.formulas.tree import FormulaError

__all__ = ["Condition", "Formula", "FormulaError", "Inputs", "StoredColumn"]
