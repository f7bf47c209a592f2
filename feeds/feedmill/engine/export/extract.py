"""One entity's records, read from the store into a run's folder so that memory stays flat."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from feedmill.engine.feed import Run
from feedmill.engine.schema import Schema
from feedmill.model.arrow.cells import Column, blank, filled
from feedmill.model.arrow.columns import Columns, from_table, locate, select, stack, whole
from feedmill.model.entity import KEY, Entity, Reference, join_key
from feedmill.stores.contract import Store
from feedmill.stores.files import files


class ExtractIndex(BaseModel):
    parts: int = 0
    # Translations differ from part to part.
    columns: set[str] = set()


def extract(run: Run[Any], entity: Entity, pages: Iterable[Columns]) -> None:
    index = ExtractIndex()
    for page in pages:
        table = pa.table(page)
        with (
            files().writing(run.key(f"extract/{entity.name}-{index.parts}.arrow")) as path,
            pa.ipc.new_file(path, table.schema) as file,
        ):
            file.write(table)
        index.parts += 1
        index.columns |= set(page)
    files().write(run.key(f"extract/{entity.name}.json"), index.model_dump_json().encode())


@dataclass
class Extract:
    """One entity's extracted records, and the corrections that are applied as they are read back."""

    run: Run[Any]
    entity: Entity
    index: ExtractIndex
    # Records that were read later, and the keys of those that are replaced or left out.
    extra: Columns = field(default_factory=lambda: {KEY: blank(0)})
    dropped: Column = field(default_factory=lambda: blank(0))

    @classmethod
    def open(cls, run: Run[Any], entity: Entity) -> "Extract":
        key = run.key(f"extract/{entity.name}.json")
        index = ExtractIndex.model_validate_json(files().read(key)) if files().size(key) else ExtractIndex()
        return cls(run, entity, index)

    def pages(self, names: Iterable[str]) -> Iterator[Columns]:
        """KEY and these columns, which may be parts of the key."""
        names = list(names)
        for page in self._pages():
            parts = self.entity.split(page[KEY]) if set(names) & set(self.entity.key) else {}
            found = page | parts
            yield {name: found.get(name, blank(len(page[KEY]))) for name in (KEY, *names)}

    def _pages(self) -> Iterator[Columns]:
        for part in range(self.index.parts):
            with files().reading(self.run.key(f"extract/{self.entity.name}-{part}.arrow")) as path:
                page = from_table(pa.ipc.open_file(pa.memory_map(str(path))).read_all())
            yield _without(page, self.dropped)
        yield self.extra

    def keys(self) -> Column:
        return whole([page[KEY] for page in self.pages(())])

    def drop(self, keys: Column) -> None:
        self.dropped, self.extra = whole([self.dropped, keys]), _without(self.extra, keys)

    def reread(self, store: Store, keys: Column) -> None:
        """Take these records as the store has them now, if it does."""
        self.drop(keys)
        found = store.find(self.entity, None, among=keys)
        self.extra = stack([self.extra, select(found, np.flatnonzero(locate(found[KEY], keys) >= 0))])
        self.index.columns |= set(found)

    def orphans(self, reference: Reference, parents: Column) -> tuple[Column, Column]:
        """The keys of the records whose parent is not among these, and of their parents."""
        keys, wanted = [], []
        for page in self.pages(reference.fields):
            parent = join_key([page[name] for name in reference.fields])
            lost = filled(parent) & (locate(parent, parents) < 0)
            keys.append(page[KEY].filter(lost))
            wanted.append(parent.filter(lost))
        return whole(keys), whole(wanted)


def _without(page: Columns, keys: Column) -> Columns:
    return select(page, np.flatnonzero(locate(page[KEY], keys) < 0)) if len(keys) else page


def add_missing_parents(extracts: dict[str, Extract], schema: Schema, store: Store) -> None:
    """Make sure that each record's parent is listed, although they were read at different moments.

    A parent that an import has created since is added. If one is gone, its children have moved or gone too.
    """
    # Reading records again can make new orphans. After three tries, those that remain are left out.
    for mend in (True, True, True, False):
        settled = True
        for entity in reversed(schema.in_load_order):
            for reference in entity.references:
                child, parent = extracts.get(entity.name), extracts.get(reference.target)
                if child and parent and (child.index.parts or len(child.extra[KEY])):
                    orphans, lost = child.orphans(reference, parent.keys())
                    settled &= not len(orphans)
                    if len(orphans) and mend:
                        parent.reread(store, lost.unique())
                        child.reread(store, orphans.filter(locate(lost, parent.extra[KEY]) < 0))
                    elif len(orphans):
                        leave_out(extracts, schema, store, entity, orphans)
        if settled:
            return


def leave_out(
    extracts: dict[str, Extract], schema: Schema, store: Store, entity: Entity, keys: Column
) -> None:
    """Drop records and all that refer to them, also by way of records that are not exported."""
    unwanted = keys
    for child, reference in schema.referrers(entity) if len(keys) else ():
        among = None if child is entity else entity.split(keys)[entity.key[0]]
        found = store.find(child, reference.fields, reference.fields[0], among)
        parents = join_key([found[name] for name in reference.fields])
        if child is not entity:
            leave_out(extracts, schema, store, child, found[KEY].filter(locate(parents, keys) >= 0))
            continue
        # In a tree, a node that is kept keeps the nodes above it.
        while (above := locate(unwanted, parents.filter(locate(found[KEY], unwanted) < 0)) >= 0).any():
            unwanted = unwanted.filter(~above)
    if entity.name in extracts:
        extracts[entity.name].drop(unwanted)
