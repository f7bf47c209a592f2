"""Compare a run's rows with the published ones: what is added, removed and changed, and whether to hold it.

Both sets are spread over partitions by a hash of their keys, so only one pair of partitions is in memory.
"""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from feedmill.domains.catalog.rules.price_holds import (
    ABSURD_FACTOR,
    ABSURD_MOVES,
    absurd_factor,
    price_swings,
)
from feedmill.domains.channels.batch_file import append, new_file, stored_batches
from feedmill.domains.channels.channel import HIDDEN, PAID, SKU, STOCK
from feedmill.domains.channels.items import rows_where
from feedmill.domains.channels.params import ChannelParams
from feedmill.domains.channels.publications import Edition
from feedmill.engine.feed import Hold
from feedmill.engine.holds.limits import show_changes
from feedmill.engine.problems import EXAMPLES
from feedmill.model.arrow.buckets import Buckets
from feedmill.model.arrow.cells import Column, Mask, blank, filled
from feedmill.model.arrow.columns import Columns, differ, locate, select
from feedmill.model.arrow.strings import matching
from feedmill.model.entity import KEY, show_key
from feedmill.stores.files import files

PARTITION_BYTES = 4 * 2**20
# In the files of changes, a column's earlier value has this before its name.
BEFORE = "\tbefore "
ACTIONS = ("delete", "update", "create")
# An availability, a truth or a quantity that says so.
SOLD_OUT = r"^(out.of.stock$|false$|0$|-)"


@dataclass
class Tally:
    """How many items something happens to, of how many, with the first few."""

    count: int = 0
    of: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, examples: Column, of: int) -> None:
        self.count, self.of = self.count + len(examples), self.of + of
        self.examples += examples[: EXAMPLES - len(self.examples)].to_pylist()

    def holds(self, reason: str, change: str, percent: float, minimum: int) -> Iterator[Hold]:
        if self.count >= minimum and self.count * 100 > percent * self.of:
            message = f"The run would {change.format(f'{self.count:,} of {self.of:,}')}"
            message += f", which is more than {percent:g}%" if percent else ""
            yield Hold(reason=reason, entity="items", message=message, examples=self.examples)


def changes_key(folder: str, action: str) -> str:
    return f"{folder}/{action}.batches"


def compare(
    old: Edition | None, new: Edition, folder: str, params: ChannelParams
) -> tuple[dict[str, int], list[Hold], list[str]]:
    """Saves the changed rows in the folder. Returns their number by action, the holds, and warnings."""
    counts = dict.fromkeys(ACTIONS, 0)
    if not old:
        files().copy(new.rows_key, changes_key(folder, "create"))
        return counts | {"create": new.rows}, [], []
    if old.sha256 == new.sha256:
        return counts, [], []
    removed, sold_out, swung, absurd = Tally(), Tally(), Tally(), Tally()
    factor, extreme = (
        params.hold_price_factor,
        absurd_factor(params.hold_price_factor, params.hold_price_percent),
    )
    with ExitStack() as closing:
        saved = {action: closing.enter_context(new_file(changes_key(folder, action))) for action in ACTIONS}
        for before, after in _partitions(old, new):
            at, gone = locate(after[KEY], before[KEY]), locate(before[KEY], after[KEY]) < 0
            was, kept = select(before, at[at >= 0]), rows_where(after, at >= 0)
            changed, none = np.zeros(len(kept[KEY]), np.bool_), blank(len(kept[KEY]))
            for name in (was.keys() | kept.keys()) - set(HIDDEN):
                changed |= differ(was.get(name, none), kept.get(name, none))
            changes = {
                "create": rows_where(after, at < 0),
                "update": rows_where(kept | _as_before(was), changed),
                "delete": rows_where({name: before[name] for name in HIDDEN} | _as_before(before), gone),
            }
            for action, rows in changes.items():
                counts[action] += len(rows[KEY])
                append(saved[action], rows)
            # A row that is no item, such as that of a further image, has no SKU.
            items = filled(before[SKU])
            removed.add(show_key(before[KEY].filter(gone & items)), int(items.sum()))
            sold_out.add(show_key(kept[KEY].filter(_sells_out(was[STOCK], kept[STOCK]))), int(items.sum()))
            swings = np.flatnonzero(price_swings(was[PAID], kept[PAID], factor))
            keys, paid, to_pay = (each.take(swings) for each in (kept[KEY], was[PAID], kept[PAID]))
            swung.add(moves := show_changes(keys, paid, to_pay), priced := int(filled(was[PAID]).sum()))
            absurd.add(moves.filter(price_swings(paid, to_pay, extreme or ABSURD_FACTOR)), priced)
    move = "raise or cut the price of {{}} published items by a factor of {:g} or more, or to zero"
    percent, minimum = params.hold_delete_percent, params.hold_minimum
    prices = [*swung.holds("prices", move.format(factor), params.hold_price_percent, minimum)]
    if extreme and not prices:
        prices += absurd.holds("prices", move.format(extreme), 0, minimum)
    holds = [
        *removed.holds("items", "remove {} published items", percent, 1),
        *sold_out.holds("stock", "turn {} published items from in stock to out of stock", percent, minimum),
        *prices,
    ]
    warnings = [f"{ABSURD_MOVES} ({absurd.count:,}): {'; '.join(absurd.examples)}"] if absurd.count else []
    return counts, holds, warnings


def _sells_out(before: Column, after: Column) -> Mask:
    gone = matching(after, SOLD_OUT, differ(before, after) & filled(before))
    return gone & ~matching(before, SOLD_OUT, gone)


def _as_before(rows: Columns) -> Columns:
    return {BEFORE + name: column for name, column in rows.items() if name not in HIDDEN}


def _partitions(old: Edition, new: Edition) -> Iterator[tuple[Columns, Columns]]:
    count = max(old.row_bytes, new.row_bytes) // PARTITION_BYTES + 1
    before, after = Buckets(), Buckets()
    for edition, buckets in ((old, before), (new, after)):
        for rows in stored_batches(edition.rows_key):
            hashes = np.fromiter(map(zlib.crc32, rows[KEY].cast(pa.binary()).to_pylist()), np.int64)
            buckets.add(rows, hashes % count)
        buckets.flush()
    return ((before.read(number, HIDDEN), after.read(number, HIDDEN)) for number in range(count))
