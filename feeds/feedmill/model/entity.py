"""An entity is one declaration. Checks, load order, export, templates and the column reference follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.model.arrow.cells import AnyArray, Column
from feedmill.model.types import FieldType, Text

# The column that holds a record's key parts as one text.
KEY = "_key"
# No identifier holds a control character, so different parts never give the same key.
SEPARATOR = "\x1f"
# Other applications add their own fields to our records. Those are read into opaque columns with this prefix,
# so that a store can write them back when a record is restored or moved.
FOREIGN = "_foreign"
# The same for values that the database generates. A difference in these does not count as a change.
GENERATED = "_foreignGenerated"
# The column in which a store names a record's fields that hold something it cannot read.
UNREADABLE = "_unreadable"
# The stored column that says which senders list a record and own its fields. See `model.ownership`.
OWNERSHIP = "_ownership"


@dataclass(frozen=True)
class Field:
    """One value of a record, and a column in files."""

    name: str
    type: FieldType
    doc: str = ""
    # Must be filled to create a record. A required key part must be filled in every row.
    required: bool = False
    default: str | None = None
    # Also takes columns such as `name.fr-FR`.
    translated: bool = False
    # Worked out by a rule: stored, but in no file.
    derived: bool = False
    # An `onMissing` action, and the value that it gives this field.
    when_missing: tuple[str, str] | None = None
    # Whether a person's update keeps senders from writing it. Not so for a value that changes all day.
    pinnable: bool = True
    # The field whose owner also owns this one, because the two only make sense together.
    owned_with: str | None = None
    # For a column that is not stored: what it does with its items, and to which list.
    edits: tuple[Literal["add", "remove"], str] | None = None
    # A list that such columns edit.
    shared: bool = False


_OPAQUE = (Field(FOREIGN, Text(2**30)), Field(GENERATED, Text(2**30), derived=True))
_OWNERSHIP = Field(OWNERSHIP, Text(8000), derived=True)


def is_foreign(column: str) -> bool:
    return column.startswith(FOREIGN)


@dataclass(frozen=True)
class Reference:
    """A foreign key to the entity named `target`."""

    target: str
    # Our fields that hold the target's key. The reference applies where all are filled.
    fields: tuple[str, ...]
    # Deleting the target deletes this record too. Otherwise this record blocks the deletion.
    owned: bool = False


@dataclass(frozen=True)
class Spread:
    """Columns such as `attr.color`, in which each cell is a record of another entity."""

    prefix: str
    entity: str
    # The fields that take the rest of the header, and the cell.
    name: str
    value: str


@dataclass(frozen=True, eq=False)
class Entity:
    """A kind of record, such as a product or a price: a sheet in a file, and a table in a store."""

    name: str
    # What a message calls one record.
    label: str
    key: tuple[str, ...]
    fields: tuple[Field, ...]
    references: tuple[Reference, ...] = ()
    # Other names for its sheet.
    aliases: tuple[str, ...] = ()
    spread: Spread | None = None
    # `sync` deletes only records whose value of this field occurs in the file.
    scope: str | None = None
    # A ledger: no mode changes or deletes a record.
    append_only: bool = False
    # Advice to add to the error when a row refers to a missing record of this entity.
    how_to_add: str | None = None
    # In MongoDB, the fields that get an index each, and those that share an index of their words.
    # Every index slows imports. The first part of the key needs none.
    indexed: tuple[str, ...] = ()
    indexed_words: tuple[str, ...] = ()

    @property
    def searched(self) -> tuple[str, ...]:
        """The fields in which a search looks for words."""
        return self.indexed_words or (("name",) if self.has("name") else ())

    @cached_property
    def columns(self) -> tuple[Field, ...]:
        """The fields that files hold."""
        return tuple(field for field in self.inputs if not field.edits)

    @cached_property
    def inputs(self) -> tuple[Field, ...]:
        """The columns that an import takes: also those that edit a list, which no export has."""
        return tuple(field for field in self.fields if not field.derived)

    @cached_property
    def stored_fields(self) -> tuple[Field, ...]:
        """All that a store keeps. A ledger's entries never change, so they need no owner."""
        own = tuple(field for field in self.fields if not field.edits)
        return own if self.append_only else (*own, _OWNERSHIP)

    def on_missing(self, action: str) -> tuple[str, str] | None:
        """The field that an `onMissing` action sets, and its value."""
        for field in self.fields:
            if field.when_missing and field.when_missing[0] == action:
                return field.name, field.when_missing[1]
        return None

    @property
    def is_tree(self) -> bool:
        return any(reference.target == self.name for reference in self.references)

    def has(self, name: str) -> bool:
        return any(field.name == name for field in self.columns)

    def field(self, column: str) -> Field:
        """The field behind a column, which may be a translation."""
        name = column.partition(".")[0]
        return next(field for field in (*self.fields, *_OPAQUE, _OWNERSHIP) if field.name == name)

    def describe(self) -> dict[str, Any]:
        targets = {reference.fields[-1]: reference.target for reference in self.references}
        columns = [
            {
                "name": field.name,
                "type": field.type.describe(),
                "kind": field.type.kind,
                "doc": field.doc,
                "required": field.required,
                "default": field.default,
                "translated": field.translated,
                "choices": list(field.type.choices),
                "references": targets.get(field.name),
            }
            for field in self.inputs
        ]
        return {"name": self.name, "key": list(self.key), "columns": columns}

    def split(self, keys: Column) -> dict[str, Column]:
        """The parts of keys, with a blank part as null."""
        if len(self.key) == 1:
            return {self.key[0]: keys}
        lists = pc.split_pattern(keys, SEPARATOR)
        parts = {name: pc.list_element(lists, at) for at, name in enumerate(self.key)}
        return {
            name: part if self.field(name).required else pc.if_else(pc.equal(part, ""), None, part)
            for name, part in parts.items()
        }

    def join(self, parts: Mapping[str, Column]) -> Column:
        """The keys of records; null where a required part is."""
        return join_key(
            [parts[name] if self.field(name).required else pc.fill_null(parts[name], "") for name in self.key]
        )


def join_key(parts: Sequence[Column | str]) -> Column:
    if len(parts) == 1 and isinstance(parts[0], pa.Array):
        return parts[0]
    return pc.binary_join_element_wise(*parts, pa.scalar(SEPARATOR))


def show_key(keys: AnyArray) -> Column:
    """Keys as a message gives them."""
    return pc.replace_substring_regex(pc.utf8_rtrim(keys, SEPARATOR), f"{SEPARATOR}+", ", ")
