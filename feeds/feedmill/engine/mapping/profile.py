"""A profile says how rows become records. It is data: the only code that it can name is a built-in step."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator
from pydantic.alias_generators import to_camel

from feedmill.engine.mapping.headers import fold
from feedmill.engine.params import CurrencyCode, Encoding, Locale, Sender
from feedmill.formulas import Formula
from feedmill.model.strict_model import StrictModel
from feedmill.model.timezones import Zone

Name = Annotated[str, Field(min_length=1, max_length=300)]
Mark = Annotated[str, Field(min_length=1, max_length=5)]
Columns = Annotated[
    list[Name],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(max_length=200),
]
Factor = Annotated[Decimal, PlainSerializer(lambda factor: format(factor, "f"))]
ValueMap = Annotated[dict[Name, str], Field(max_length=10_000)]

# Finds a formula's columns without the parser, which is slow to load. Text in quotes is passed over.
_FORMULA_COLUMN = re.compile(r'"[^"]*"|\[((?:[^\[\]]|\[[^\[\]]*\])*)\]')


class CamelCaseModel(StrictModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        coerce_numbers_to_str=True,
    )


class FieldRule(CamelCaseModel):
    """How one field is filled from a row."""

    column: Columns = Field(default=[], description="Of several, the first that is filled.")
    formula: Formula | None = Field(default=None, description="Computes the value, in place of a column.")
    match: Name | None = Field(
        default=None, description="Gives the key of the one stored record that has the value in this field."
    )
    constant: str | None = Field(default=None, description="The value wherever no column gives one.")
    parameter: Literal["currency", "locationCode"] | None = Field(
        default=None, description="The job's parameter that stands in for a constant."
    )
    default: str | None = Field(default=None, description="For a blank in a new record or in a key.")
    default_column: Columns = Field(default=[], description="The same, taken from the row.")
    values: ValueMap = Field(default={}, description="Replaces whole values, in any case.")
    split: Mark | None = Field(default=None, description="What separates the items of a list.")
    path: Mark | None = Field(default=None, description="What separates the levels of a path.")
    scale: Factor | None = Field(
        default=None, gt=0, max_digits=18, decimal_places=12, description="A factor."
    )
    when: Columns = Field(default=[], description="In a row that fills none of these, the value is removed.")
    lenient: bool = Field(default=False, description="A bad cell is reported, but does not cost its record.")
    create_only: bool = Field(default=False, description="Set on a new record only.")

    @property
    def sources(self) -> list[str]:
        """The columns that the value comes from."""
        return list(self.formula.columns) if self.formula else self.column

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        if self.formula and self.column:
            raise ValueError("Give a column or a formula, not both")
        if self.formula and self.scale:
            raise ValueError("Multiply in the formula, and give no scale")
        if self.match and (not self.sources or self.split or self.path or self.scale):
            raise ValueError("A match needs a column or a formula, and takes no split, path or scale")
        return self


Rule = Annotated[
    FieldRule, BeforeValidator(lambda value: {"column": value} if isinstance(value, str) else value)
]


class RecordRule(CamelCaseModel):
    """How a row gives one record of an entity."""

    entity: Name
    fields: dict[Name, Rule] = Field(min_length=1, max_length=1000)
    when: Columns = Field(default=[], description="A row holds the record if one of these is filled.")
    merge: bool = Field(default=False, description="Rows with the same key fill each other's blanks.")
    implied: bool = Field(default=False, description="Created if missing, and otherwise left alone.")
    feeds: Columns = Field(default=[], description="The feeds that take it; by default, all that can.")
    sheet: Name | None = Field(default=None, description="Its sheet, if not the profile's.")


class Unpivot(CamelCaseModel):
    """Turns columns such as S, M and L into a row for each filled cell."""

    columns: Columns = Field(min_length=1)
    name: Name = Field(description="The new column that holds the cell's header.")
    value: Name = Field(description="The new column that holds the cell.")


class Profile(CamelCaseModel):
    profile_id: str
    extends: str | None = Field(default=None, description="A built-in profile.")
    headers: dict[Name, Name] = Field(
        default={},
        max_length=2000,
        description="The file's headers as the rules name them. `{n}` is a number.",
    )
    values: dict[Name, ValueMap] = Field(default={}, max_length=200, description="Value maps, by column.")
    group_by: Name | None = Field(default=None, description="The column that a group's rows share.")
    carry_down: Columns = Field(default=[], description="Columns whose blanks take the group's first value.")
    skip: Formula | None = Field(default=None, description="Rows for which it is true are filtered.")
    unpivot: Unpivot | None = None
    ignore: list[Name] = Field(default=[], max_length=2000, description="Columns left out on purpose.")
    sheet: Name | None = Field(default=None, description="The sheet to read; by default, all that fit.")
    header_row: int | None = Field(default=None, ge=1, le=1000, description="As a spreadsheet numbers it.")
    encoding: Encoding | None = None
    record_path: Name | None = Field(default=None, description="Where the records are in XML or JSON.")
    item: dict[Name, Annotated[str, Field(max_length=4000)]] = Field(
        default={}, max_length=200, description="For a shop's file: a formula for each part of a row's item."
    )
    rows_for: Columns = Field(default=[], description="Lists in XML or JSON whose members give a row each.")
    recognised_by: list[Columns] = Field(
        default=[], max_length=20, description="Sets of headers that mark its files. `|` parts alternatives."
    )
    locale: Locale | None = None
    timezone: Zone | None = None
    currency: CurrencyCode | None = None
    sender: Sender | None = Field(default=None, description="Whose files these are, for runs that name none.")
    records: list[RecordRule] = Field(default=[], max_length=100)

    def columns(self) -> list[str]:
        """The columns that the rules name."""
        rules = [rule for record in self.records for rule in record.fields.values()]
        names = [name for rule in rules for name in (*rule.sources, *rule.default_column, *rule.when)]
        names += [name for record in self.records for name in record.when]
        names += self.skip.columns if self.skip else ()
        if self.unpivot:
            made = folded([self.unpivot.name, self.unpivot.value])
            names = [name for name in names if fold(name) not in made] + self.unpivot.columns
        in_item = (name for formula in self.item.values() for name in _FORMULA_COLUMN.findall(formula))
        names += [name for name in in_item if name and not name.startswith("item.") and "{any}" not in name]
        return list(dict.fromkeys(names))

    @property
    def names_sheets(self) -> bool:
        return bool(self.sheet) or any(record.sheet for record in self.records)

    def outline(self) -> str:
        """The mapping in one line."""
        pairs = list(self.headers.items()) + [
            (column, f"{record.entity}.{name}")
            for record in self.records
            for name, rule in record.fields.items()
            for column in rule.sources
        ]
        listed = ", ".join(f"'{header}' → {target}" for header, target in pairs)
        return f"extends {self.extends}, with {listed}" if self.extends else listed

    def on_top_of(self, base: "Profile") -> "Profile":
        """This profile merged into the one that it extends.

        A rule without `when` or `sheet` overrides fields in the base's first rule for its entity, and in
        its other rules that fill those fields in the same way. Any other rule is appended.
        """
        records = list(base.records)
        for ours in self.records:
            places = [at for at, each in enumerate(base.records) if each.entity == ours.entity]
            if ours.when or ours.sheet or not places:
                records.append(ours)
                continue
            first = base.records[places[0]].fields
            for at in places:
                own = base.records[at].fields
                alike = {name: rule for name, rule in ours.fields.items() if own.get(name) == first.get(name)}
                records[at] = records[at].model_copy(update={"fields": records[at].fields | alike})
        theirs = HeaderRenamer(base.headers)
        headers = base.headers | {header: theirs(name) for header, name in self.headers.items()}
        return self.model_copy(
            update={
                "records": records,
                "headers": headers,
                "values": base.values | self.values,
                "item": base.item | self.item,
                "rows_for": self.rows_for or base.rows_for,
                "recognised_by": self.recognised_by or base.recognised_by,
                "group_by": self.group_by or base.group_by,
                "carry_down": self.carry_down or base.carry_down,
                "locale": self.locale or base.locale,
                "record_path": self.record_path or base.record_path,
            }
        )


class HeaderRenamer:
    """Applies a profile's `headers` to one header, ignoring case and punctuation."""

    def __init__(self, headers: dict[str, str]) -> None:
        self._names = {fold(header.replace("{n}", "0")): name for header, name in headers.items()}

    def __call__(self, header: str) -> str:
        number = re.search(r"\d+", header)
        if number and "{n}" in (name := self._names.get(fold(header.replace(number[0], "0", 1)), "")):
            return name.replace("{n}", number[0])
        return self._names.get(fold(header), header)


def folded(names: Iterable[str]) -> set[str]:
    return set(map(fold, names))
