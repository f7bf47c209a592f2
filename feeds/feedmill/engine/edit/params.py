"""The parameters of an edit. They are checked against the entity when the edit is asked for."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from feedmill.engine.edit.columns import column_path
from feedmill.engine.fileless import FilelessParams
from feedmill.engine.lookup import canonical, unknown_field
from feedmill.engine.mapping.headers import column_of, is_spread
from feedmill.engine.schema import Schema
from feedmill.formulas import Formula
from feedmill.model.entity import SEPARATOR, Entity
from feedmill.model.errors import BadInput


class EditParams(FilelessParams):
    """A domain's subclass names its schema."""

    edited_schema: ClassVar[Schema]

    entity: str = Field(description="The kind of record to edit, such as products.")
    where: Formula | None = Field(default=None, description="A formula that is true for the records to edit.")
    keys: list[dict[str, str | None]] | None = Field(
        default=None, max_length=10_000, description="Only the records with these keys, or starts of keys."
    )
    set: dict[str, Formula] = Field(default={}, max_length=200, description="A formula for each new value.")
    release: list[str] = Field(default=[], description="Pinned fields that senders may write again.")
    # With `sync`, an edit would delete whatever its filter leaves out.
    mode: SkipJsonSchema[Literal["upsert"]] = Field(default="upsert", repr=False)
    sender: SkipJsonSchema[None] = Field(default=None, repr=False)
    priority: SkipJsonSchema[Literal[0]] = Field(default=0, repr=False)
    on_missing: SkipJsonSchema[Literal["keep"]] = Field(default="keep", repr=False)
    blank_cells: SkipJsonSchema[Literal["keep"]] = Field(default="keep", repr=False)

    @model_validator(mode="after")
    def _fits_entity(self) -> Self:
        if self.where is None and self.keys is None:
            raise ValueError("where: Say which records to edit. TRUE means all of them")
        if not self.set and not self.release:
            raise ValueError("set: Give a field to set, or one to release")
        try:
            entity, formulas = self.edited, self.formulas
            self.key_starts()
            for formula in filter(None, [self.where, *formulas.values()]):
                for name in formula.columns:
                    column_path(self.edited_schema, entity, name)
            released = self.released
        except BadInput as error:
            raise ValueError(error.message) from None
        if len(formulas) < len(self.set):
            raise ValueError("set: A field is given twice")
        if released and formulas.keys() & entity.key:
            raise ValueError("release: Setting a key field makes a new record, which has nothing to release")
        return self

    @property
    def edited(self) -> Entity:
        editable = {each.name: each for each in self.edited_schema.entities if not each.append_only}
        if self.entity not in editable:
            raise BadInput(f"entity: '{self.entity[:100]}' is not one of {', '.join(editable)}")
        return editable[self.entity]

    @property
    def formulas(self) -> dict[str, Formula]:
        """`set`, by each column's own name."""
        return {self._column(name): formula for name, formula in self.set.items()}

    @property
    def released(self) -> list[str]:
        names = list(map(self._column, self.release))
        if (spread := self.edited.spread) and any(is_spread(self.edited, name) for name in names):
            raise BadInput(
                f"release: For {spread.prefix} columns, edit {spread.entity} and release {spread.value}"
            )
        return names

    def _column(self, name: str) -> str:
        if column := column_of(self.edited, name):
            return column
        raise unknown_field(self.edited, name, (each.name for each in self.edited.columns))

    def key_starts(self) -> list[str]:
        """Each of `keys` as its canonical parts, joined as in a key."""
        entity, keys = self.edited, self.keys or []
        if any(not key or key.keys() != {*entity.key[: len(key)]} for key in keys):
            raise BadInput(f"keys: Give the first, or all, of {', '.join(entity.key)}")
        parts = [
            canonical(entity, name, [key.get(name) for key in keys], self.timezone)
            for name in entity.key
            if keys
        ]
        return [SEPARATOR.join(part[at] or "" for part in parts[: len(key)]) for at, key in enumerate(keys)]
