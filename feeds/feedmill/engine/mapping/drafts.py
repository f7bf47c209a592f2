"""Rows mapped to entities, with their cells still as the source wrote them."""

from dataclasses import dataclass, field, replace

from feedmill.model.arrow.cells import Cells, FileConventions, Mask, Positions
from feedmill.model.entity import Entity
from feedmill.stores.contract import KeyRange

CLEAR = "__CLEAR__"


@dataclass(frozen=True)
class Draft:
    """Records of one entity as unparsed columns: what mapping hands to validation."""

    entity: Entity
    # The source row of each record. One row may hold several records.
    origin: Positions
    # By field, or by translation such as `name.fr-FR`.
    cells: dict[str, Cells]
    conventions: FileConventions
    # What a message calls a field: the source's own header.
    labels: dict[str, str] = field(default_factory=dict)
    # The entity whose record in the same row these belong to, as with `attr.color`. They are rejected
    # with that record, and neither the mode nor `sync` applies to them.
    owner: str | None = None
    # The records to delete, whatever the mode.
    removes: Mask | None = None
    # By field, the blanks that keep the stored value, even under `blankCells=clear`.
    silent: dict[str, Mask] = field(default_factory=dict)
    # Cells that are not imported, as in a delete. A rule may still need them to tell which record is meant.
    aside: dict[str, Cells] = field(default_factory=dict)

    def take(self, at: Positions) -> "Draft":
        cells, aside = (
            {name: each.take(at) for name, each in side.items()} for side in (self.cells, self.aside)
        )
        removes = None if self.removes is None else self.removes[at]
        silent = {name: each[at] for name, each in self.silent.items()}
        return replace(self, origin=self.origin[at], cells=cells, removes=removes, silent=silent, aside=aside)

    def keys_alone(self) -> "Draft":
        key = {name: each for name, each in self.cells.items() if name in self.entity.key}
        return replace(self, cells=key, aside=self.cells)


@dataclass
class WholeFile:
    """What `sync` must know of all of a large file, in each of its partitions."""

    # Whether the key of any row cannot be read.
    unreadable: bool = False
    # One key for each scope, and for each of the kinds in `Rule.sync_kinds`.
    keys: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class MappingResult:
    drafts: list[Draft]
    # The indexes of the sheets that were used. Each of their rows is counted.
    sheets: list[int]
    warnings: list[str]
    # The origins of the rows that gave no records because they were filtered.
    filtered: Positions
    # Set if these are the drafts of one partition.
    whole_file: WholeFile | None = None
    keys: KeyRange | None = None
