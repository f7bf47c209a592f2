"""What callers use: a parsed formula, its inputs, and its result as cells or as a condition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from feedmill.formulas.tree import Node

if TYPE_CHECKING:
    from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask, Positions
    from feedmill.model.types import FieldType


@dataclass(frozen=True)
class StoredColumn:
    """A field's canonical text, to which no locale applies."""

    text: Column
    type: FieldType


@dataclass(frozen=True)
class Inputs:
    """The rows that a formula is evaluated on. Pass whole columns: their values decide the decimal mark."""

    rows: int
    # The column of a name as written between brackets, or None if there is none. Its text is trimmed,
    # with null for blank, as for a field type.
    lookup: Callable[[str], Cells | StoredColumn | None]
    conventions: FileConventions | None = None
    # For an amount: each row's currency. A cell that is read as a number fails if it bears another's sign.
    currencies: Column | None = None


@dataclass(frozen=True)
class Condition:
    # False where the formula failed.
    mask: Mask
    # A message for each failed row and null elsewhere; None if no row failed.
    faults: Column | None


@dataclass(frozen=True)
class Formula:
    """As a Pydantic field, a formula is read from a string and written as that string."""

    text: str
    tree: Node = field(compare=False, repr=False)
    # Each column that the formula names, with the position of its first use.
    columns: dict[str, int] = field(compare=False, repr=False)

    @classmethod
    def parse(cls, text: str) -> Formula:
        """Raises FormulaError."""
        from feedmill.formulas.parser import parse

        return cls(text, *parse(text))

    def cells(
        self, inputs: Inputs, target: FieldType | None = None, places: int | Positions | None = None
    ) -> Cells:
        """The results, for `target.parse` to read. A failed row is blank, with its message in `faults`.

        A number is rounded to `places`, which may differ by row, or else to a Decimal target's own.
        Raises FormulaError if a column is missing.
        """
        from feedmill.formulas.evaluation import Evaluation

        return Evaluation(self, inputs).cells(target, places)

    def condition(self, inputs: Inputs) -> Condition:
        """The rows for which the formula is true. Raises FormulaError if a column is missing."""
        from feedmill.formulas.evaluation import Evaluation

        return Evaluation(self, inputs).condition()

    def text_columns(self, result_is_text: bool) -> list[str]:
        """The columns whose cells are used as they are written, and not only as numbers or in tests."""
        from feedmill.formulas.functions import used_as_text

        return list(used_as_text(self.tree, result_is_text))

    def __str__(self) -> str:
        return self.text

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(
            lambda value: value.text if isinstance(value, cls) else value,
            core_schema.no_info_after_validator_function(cls.parse, core_schema.str_schema()),
            serialization=core_schema.plain_serializer_function_ser_schema(
                str, return_schema=core_schema.str_schema()
            ),
        )
