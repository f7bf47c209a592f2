"""Named groups of texts, written as JSON."""

import json
from dataclasses import dataclass

from feedmill.model.arrow.cells import Cells, FileConventions, Parsed
from feedmill.model.fields.field_type import parse_by_lookup
from feedmill.model.fields.text import Text

canonical_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode
_EXAMPLE = '{"shopify": {"SEO Title": "Mug"}}'


@dataclass(frozen=True)
class JsonGroups(Text):
    """A JSON object whose members are objects of strings."""

    def parse(self, cells: Cells, conventions: FileConventions) -> Parsed:
        parsed = super().parse(cells, conventions)
        read = parse_by_lookup(parsed.values, _canonical, f"is not JSON of the form {_EXAMPLE}")
        return Parsed(read.values, Cells(cells.text, faults=parsed.problems).faulted(read.problems).faults)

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
