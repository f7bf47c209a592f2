"""Read the records of many keys with work that follows the number of keys, and not the size of the store."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow.compute as pc

from feedmill.model.arrow.cells import Column, mask
from feedmill.model.arrow.columns import Columns, locate, select
from feedmill.model.entity import KEY, SEPARATOR


def first_part(key: str) -> str:
    return key.partition(SEPARATOR)[0]


def first_parts(keys: Column) -> Column:
    return pc.list_element(pc.split_pattern(keys, SEPARATOR, max_splits=1), 0)


def in_batches(values: Column, size: int) -> Iterator[Column]:
    return (values[at : at + size] for at in range(0, len(values), size))


def scan_or_look_up(
    wanted: Column,
    scan: Callable[[str, str, int], Iterator[Columns]],
    look_up: Callable[[Column], Iterator[Columns]],
    *,
    whole_keys: bool,
    lookup_cost: int,
) -> Iterator[Columns]:
    """Scan the range of the `wanted` keys, or first key parts. Once they are far apart, look up the rest.

    `scan(lowest, highest, largest page)` must give its pages in key order. `lookup_cost` is how many records
    the store scans in the time that it takes to look up one value.
    """
    read, next_check = 0, len(wanted) // 2 + 1
    ends = pc.min_max(wanted).as_py()
    for page in scan(ends["min"], ends["max"], next_check):
        keys = page[KEY]
        yield page
        read += len(keys)
        # A check goes through all that is wanted, so each comes twice as late as the one before.
        if read >= next_check:
            next_check = 2 * read
            if _too_far_apart(wanted, keys if whole_keys else first_parts(keys), lookup_cost):
                break
    else:
        return
    last = keys[-1].as_py()
    for page in look_up(wanted.filter(pc.greater_equal(wanted, first_part(last)))):
        yield select(page, np.flatnonzero(mask(pc.greater(page[KEY], last))))


def _too_far_apart(wanted: Column, scanned: Column, lookup_cost: int) -> bool:
    """Whether the last page held so many unwanted records that lookups would have been quicker."""
    here = wanted.filter(pc.and_(pc.greater_equal(wanted, scanned[0]), pc.less_equal(wanted, scanned[-1])))
    allowed = len(here) * lookup_cost
    return len(scanned) > allowed and int(np.count_nonzero(locate(scanned, here) < 0)) > allowed
