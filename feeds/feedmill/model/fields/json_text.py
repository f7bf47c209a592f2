"""Named groups of texts, written as JSON."""

import json
from dataclasses import dataclass

from feedmill.model.arrow.cells import Cells, FileConventions, Parsed, filled
from feedmill.model.arrow.strings import map_where, matching
from feedmill.model.fields.field_type import Review
from feedmill.model.fields.text import Text

canonical_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode
_EXAMPLE = '{"shopify": {"SEO Title": "Mug"}}'
# Text of this form is valid as it stands, which spares an import from decoding each cell.
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\nrt])*"'
_GROUP = rf"{_STRING}:\{{{_STRING}:{_STRING}(?:,{_STRING}:{_STRING})*\}}"
_COMPACT = rf"^\{{{_GROUP}(?:,{_GROUP})*\}}$"


@dataclass(frozen=True)
class JsonGroups(Text):
    """A JSON object whose members are objects of strings."""

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        parsed = super().parse(cells, conventions)
        review = Review(parsed.values)
        values = map_where(parsed.values, review.good & ~matching(parsed.values, _COMPACT), _canonical)
        review.refuse(~filled(values), f"is not JSON of the form {_EXAMPLE}")
        return Parsed(values, Cells(values, faults=parsed.problems).faulted(review.problems).faults)

    def describe(self) -> str:
        return f"JSON, such as {_EXAMPLE}"


def _canonical(text: str) -> str | None:
    try:
        groups = json.loads(text)
        if not all(isinstance(value, str) for group in groups.values() for value in group.values()):
            return None
        # Encoding fails on half of a surrogate pair, which JSON can spell and no store can hold.
        return canonical_json(groups).encode().decode()
    except (ValueError, AttributeError, RecursionError):
        return None
