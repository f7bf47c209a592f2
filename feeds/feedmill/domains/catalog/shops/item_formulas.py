"""Works out a profile's `item` formulas on a sheet."""

import re
from dataclasses import replace

from feedmill.domains.catalog.shops.variants import joined
from feedmill.engine.mapping.field_values import FieldValues
from feedmill.engine.mapping.headers import fold, nearest
from feedmill.engine.mapping.sheet_rows import SheetRows
from feedmill.formulas.formula import Formula, Inputs
from feedmill.formulas.tree import FormulaError, Reference
from feedmill.model.arrow import lists
from feedmill.model.arrow.strings import trimmed
from feedmill.model.errors import BadInput

# In a part's name, and in its formula's columns, this stands for the rest of a header.
ANY = "{any}"
PARTS = (
    *("row", "product", "tiebreak", "sku", "name", "description", "brand", "status", "gtin"),
    *("weight", "weightUnit", "currency", "price", "surcharge", "salePrice", "saleStart", "saleEnd"),
    *("priceList", "minQuantity", "priceStart", "priceEnd", "pricePer", "quantity", "imageRoot"),
    *("tags", "categories", "optionNames", "optionValues"),
    *("attributeNames", "attributeValues", "attributeUnits"),
)
# These come several times, as in `option.Size`.
LABELLED_PARTS = (
    *("option", "optionName", "attr", "attrName", "attributeValues"),
    *("images", "quantity", "price"),
)


def check_item(item: dict[str, str]) -> None:
    for name, text in item.items():
        part, _, label = name.partition(".")
        if part not in (LABELLED_PARTS if label else (*PARTS, "images")):
            raise BadInput(f"item: '{name}' is no part of an item{nearest(name, PARTS)}")
        try:
            Formula.parse(text)
        except FormulaError as error:
            raise BadInput(f"item.{name}: {error}") from None


class Item:
    """What each row says of its item, by part. A part that the profile lacks is blank."""

    def __init__(self, rows: SheetRows) -> None:
        self.rows = rows
        self._formulas = dict(each for pair in rows.profile.item.items() for each in self._expanded(*pair))
        self._parts: dict[str, FieldValues] = {}

    def __getitem__(self, name: str) -> FieldValues:
        """Parts are worked out on demand, since a feed needs only some."""
        if name not in self._parts:
            # It is blank while it is worked out, so that a formula that names its own part does not recurse.
            self._parts[name] = replace(self.rows.nothing, label=name)
            if name in self._formulas:
                self._parts[name] = self._evaluate(Formula.parse(self._formulas[name]))
        return self._parts[name]

    def labels(self, part: str) -> list[str]:
        """For `option`, the `Size` of `option.Size`."""
        return [name.partition(".")[2] for name in self._formulas if name.startswith(f"{part}.")]

    def _expanded(self, name: str, text: str) -> list[tuple[str, str]]:
        if ANY not in name:
            return [(name, text)]
        stems = re.findall(rf"\[([^\[\]]*){re.escape(ANY)}([^\[\]]*)]", text)
        patterns = [rf"{re.escape(start)}([^\[\]\"]+){re.escape(end)}" for start, end in stems]
        labels = dict.fromkeys(match[1] for pattern in patterns for match in self.rows.named(pattern))
        return [(name.replace(ANY, label), text.replace(ANY, label)) for label in labels]

    def _evaluate(self, formula: Formula) -> FieldValues:
        rows, columns = self.rows, {name: self._column(name) for name in formula.columns}
        if isinstance(formula.tree, Reference):
            return columns[formula.tree.name]
        present = [each for each in columns.values() if each.headers]
        # A file with none of a formula's columns says nothing of that part.
        if columns and not present:
            return rows.nothing
        conventions = replace(rows.conventions, locale=rows.conventions.locale or rows.profile.locale)
        cells = formula.cells(Inputs(len(rows.all), lambda name: columns[name].cells, conventions))
        label = next((each.label for each in present), "")
        return FieldValues(cells, rows.nothing.at, rows.all, label).using(*present)

    def _column(self, name: str) -> FieldValues:
        """A missing column is blank, and columns that share a header make a list."""
        if name.startswith("item."):
            return self[name.removeprefix("item.")]
        rows = self.rows
        places = [at for at, each in enumerate(rows.names) if fold(each) == fold(name)]
        if len(places) < 2 or len({rows.names[at] for at in places}) > 1:
            return rows[name]
        texts = [lists.escaped(trimmed(rows.sheet.columns[at].text)) for at in places]
        text = joined(texts, "|", len(rows.all))
        cells = replace(rows.nothing.cells, text=text, listed=True)
        headers = frozenset(rows.sheet.headers[at] for at in places)
        return FieldValues(cells, rows.nothing.at, rows.all, name, headers)
