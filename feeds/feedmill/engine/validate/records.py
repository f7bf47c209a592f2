"""One entity's records from a file, beside what the store holds for them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.problems import NO_ROW, Problems
from feedmill.model.arrow.cells import Column, Mask, Positions, blank, filled, join, mask
from feedmill.model.arrow.columns import Columns, SortedKeys, differ, rearranged, select, stack
from feedmill.model.entity import KEY, OWNERSHIP, UNREADABLE, Entity, is_foreign, show_key
from feedmill.model.ownership import listed_by
from feedmill.model.threads import MANY_ROWS, by_column
from feedmill.stores.contract import Store, read_ahead

# A value in `given` that removes the stored one, whereas null keeps it. No canonical value is empty.
CLEARED = ""
PAGES_AHEAD = 4


@dataclass(eq=False)
class Records:
    """One entity's records as columns: what the file gives, what is stored, and which are rejected."""

    entity: Entity
    store: Store
    problems: Problems
    # Null where it could not be read.
    key: Column
    # Canonical values by field, key parts included.
    given: Columns
    origin: Positions
    removes: Mask
    # For each record, its draft's place in `labels` and `owners`.
    draft: Positions
    labels: list[dict[str, str]]
    owners: list[str | None]
    bad: Mask
    exists: Mask
    stored: Columns = field(default_factory=dict)
    # The records that were dropped for differing from an earlier one with their key.
    clashes: "Records | None" = None
    # Set while holds judge one sender's part of the store, of which these records are.
    sender: str | None = None
    _index: SortedKeys | None = None

    @classmethod
    def of(cls, entity: Entity, store: Store, problems: Problems, key: Column, given: Columns) -> "Records":
        """Good, new records that no row lists."""
        size = len(key)
        removes, bad, exists = np.zeros((3, size), dtype=bool)
        origin, draft = np.full(size, NO_ROW), np.zeros(size, dtype=np.int64)
        return cls(entity, store, problems, key, given, origin, removes, draft, [{}], [None], bad, exists)

    def __len__(self) -> int:
        return len(self.key)

    @property
    def index(self) -> SortedKeys:
        if self._index is None or self._index.keys is not self.key:
            self._index = SortedKeys(self.key)
        return self._index

    @property
    def fields(self) -> list[str]:
        """The given fields outside the key. Ownership is none: a change of it alone is no update."""
        return [name for name in self.given if name not in (*self.entity.key, OWNERSHIP)]

    @property
    def ownable(self) -> list[str]:
        """The given fields that a sender may own."""
        return [name for name in self.fields if not self.entity.field(name).derived and not is_foreign(name)]

    @property
    def ownership_changed(self) -> Mask:
        if OWNERSHIP not in self.given:
            return np.zeros(len(self), dtype=bool)
        return differ(self.before(OWNERSHIP), self.after(OWNERSHIP))

    @property
    def implied(self) -> Mask:
        """The records that rows do not list, but only refer to or replace."""
        return np.array([owner == self.entity.name for owner in self.owners])[self.draft]

    @property
    def kept(self) -> Mask:
        """The records that the store will hold as `after` gives them."""
        return ~self.bad & ~self.removes

    @property
    def going(self) -> Mask:
        """The records that will be deleted."""
        return self.removes & self.exists & ~self.bad

    @property
    def owned(self) -> Mask:
        return np.array([owner is not None for owner in self.owners])[self.draft]

    def start_loading(self, fields: Sequence[str]) -> Iterator[Columns]:
        """Pages for `load`. The store starts on them now, while the keys of a large file are being sorted."""
        pages = self.store.pages(self.entity, fields, among=self.key)
        return pages if len(self) < MANY_ROWS else read_ahead(pages, PAGES_AHEAD)

    def load(self, fields: Sequence[str] | None, pages: Iterator[Columns] | None = None) -> None:
        """Read which records exist, and these fields of theirs."""
        pages = pages or self.store.pages(self.entity, fields, among=self.key)
        self.exists, self.stored = _align_with_keys(self.index, pages, fields)
        self._refuse_clearing_unreadable()

    def load_all(
        self, fields: Sequence[str], scopes: Column | None, others: Callable[[Columns], None]
    ) -> None:
        """As `load`. `others` gets the stored records that the file does not list, at least in `scopes`."""
        pages = self.store.pages(
            self.entity, fields, KEY if scopes is None else str(self.entity.scope), scopes
        )
        self.exists, self.stored = _align_with_keys(self.index, pages, fields, others)
        self._refuse_clearing_unreadable()

    def load_ownership(self, where: Mask) -> None:
        """Read it for these records alone. It looks blank for the others, so do not change theirs."""
        pages = self.store.pages(self.entity, [OWNERSHIP], among=self.key.filter(where))
        self.stored[OWNERSHIP] = _align_with_keys(self.index, pages, [OWNERSHIP])[1][OWNERSHIP]

    def all_stored(self, fields: Sequence[str]) -> Iterator[Columns]:
        """These fields of all the entity's stored records, or of those that `sender` lists."""
        if not self.sender:
            yield from self.store.pages(self.entity, fields)
            return
        for page in self.store.pages(self.entity, [*fields, OWNERSHIP]):
            theirs = np.flatnonzero(listed_by(self.sender, page[OWNERSHIP]))
            yield select({name: page[name] for name in (KEY, *fields)}, theirs)

    def _refuse_clearing_unreadable(self) -> None:
        """An unreadable value looks blank, so a row that clears it would pass as unchanged."""
        if (unreadable := self.stored.pop(UNREADABLE, None)) is None:
            return
        for name in self.fields:
            odd = pc.match_substring(join(", ", unreadable, ", "), f", {name}, ")
            where = mask(pc.and_(odd, pc.equal(self.given[name], CLEARED)))
            why = "' holds a value that another application wrote and that cannot be read. Replace it first"
            self.reject(where, name, join(f"{self.entity.label} '", show_key(self.key.filter(where)), why))

    def stated(self, name: str) -> Column:
        return self.given[name] if name in self.given else blank(len(self))

    def before(self, name: str) -> Column:
        if name in self.entity.key:
            return pc.if_else(self.exists, self.given[name], None)
        if name not in self.stored:
            pages = self.store.pages(self.entity, [name], among=self.key.filter(self.exists))
            found = _align_with_keys(self.index, pages, [name])[1][name]
            self.stored[name] = found if self.exists.all() else pc.if_else(self.exists, found, None)
        return self.stored[name]

    def after(self, name: str) -> Column:
        if name in self.entity.key:
            return self.given[name]
        given = self.given.get(name)
        if given is None:
            value = self.before(name)
        else:
            value = pc.coalesce(given, self.before(name)) if given.null_count and self.exists.any() else given
            if (cleared := pc.equal(value, CLEARED)).true_count:
                value = pc.if_else(cleared, None, value)
        default = self.entity.field(name).default
        return value if default is None else pc.fill_null(value, default)

    def whole(self, keys: Column) -> Columns:
        """All that the store holds for these records, outside their key."""
        return _align_with_keys(SortedKeys(keys), self.store.pages(self.entity, None, among=keys), None)[1]

    def changed(self, *names: str) -> Mask:
        """The records that are new, or that the file changes in one of these fields."""
        changed = ~self.exists
        if self.exists.any():
            for name in set(names) & set(self.fields):
                changed |= filled(self.given[name]) & differ(self.before(name), self.after(name))
        return changed

    def reject(self, where: Mask, name: str, message: Column | str) -> None:
        """Reject records over a field. The message is one text, or a column with one for each of them."""
        self.note(where, name, message)
        self.bad |= where

    def refuse(self, where: Mask, why: str) -> None:
        """Reject whole records, with a message that names each."""
        named = join(f"{self.entity.label} '", show_key(self.key.filter(where)), f"' {why}")
        self.reject(where, self.entity.key[0], named)

    def reject_each(self, name: str, messages: Column | None) -> None:
        """Reject the records for which a column as long as ours has a message."""
        if messages is not None:
            self.reject(filled(messages), name, messages.drop_null())

    def note(self, where: Mask, name: str, message: Column | str, *, first: Positions | None = None) -> None:
        if where.any():
            labels = pa.array([labels.get(name, name) for labels in self.labels]).take(self.draft[where])
            self.problems.add(
                self.origin[where], self.entity.name, self.key.filter(where), labels, message, first=first
            )

    def keep(self, at: Positions) -> None:
        self.key, self.given, self.stored = self.key.take(at), select(self.given, at), select(self.stored, at)
        for name in ("origin", "removes", "draft", "bad", "exists"):
            setattr(self, name, getattr(self, name)[at])

    def extend(self, others: Iterable["Records"]) -> None:
        """Add records. A stored field that some of them lack is read again when it is needed."""
        parts = [self, *others]
        offsets = np.cumsum([0, *(len(part.labels) for part in parts)])
        self.draft = np.concatenate([part.draft + offsets[at] for at, part in enumerate(parts)])
        self.labels = [labels for part in parts for labels in part.labels]
        self.owners = [owner for part in parts for owner in part.owners]
        self.given = stack([part.given for part in parts])
        known = [name for name in self.stored if all(name in part.stored for part in parts)]
        self.stored = stack([{name: part.stored[name] for name in known} for part in parts])
        self.key = pa.concat_arrays([part.key for part in parts])
        for name in ("origin", "removes", "bad", "exists"):
            setattr(self, name, np.concatenate([getattr(part, name) for part in parts]))

    def add(self, keys: Column, values: Columns, *, stored: bool, removes: bool = False) -> None:
        """Also create, change or delete records that no row lists."""
        if len(keys):
            more = Records.of(self.entity, self.store, self.problems, keys, self.entity.split(keys) | values)
            more.exists[:], more.removes[:] = stored, removes
            if removes or not stored:
                # What a deleted record held is read whole when the plan is written.
                more.stored = {name: blank(len(keys)) for name in self.stored}
            self.extend([more])

    def remove_stored(self, keys: Column) -> None:
        self.add(keys, {}, stored=True, removes=True)


def _align_with_keys(
    index: SortedKeys,
    pages: Iterable[Columns],
    fields: Sequence[str] | None,
    others: Callable[[Columns], None] | None = None,
) -> tuple[Mask, Columns]:
    """Which keys the pages hold, and their columns in the order of the keys.

    The rest of each page is dropped, or goes to `others`, so that memory follows the file and not the store.
    """
    place = np.full(len(index.keys), -1)

    def ours() -> Iterator[Columns]:
        count = 0
        for page in pages:
            at = index.locate(page[KEY])
            if (at < 0).any():
                if others is not None:
                    others(select(page, np.flatnonzero(at < 0)))
                page, at = select(page, np.flatnonzero(at >= 0)), at[at >= 0]
            place[at] = np.arange(count, count := count + len(at))
            # The keys are not kept, only their number.
            yield page | {KEY: pa.nulls(len(at))}

    found = stack(ours(), [KEY, *(fields or ())])
    del found[KEY]
    return place >= 0, by_column(lambda name: rearranged(found.pop(name), place), found, len(place))
