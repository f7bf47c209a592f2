"""Sorts many short keys as whole numbers, which NumPy does several times as fast as Arrow compares text."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedmill.model.arrow.cells import Column, Positions
from feedmill.model.arrow.strings import ColumnBytes
from feedmill.model.threads import MANY_ROWS

# In bytes. Longer keys take so many passes that Arrow is as quick.
LONGEST_KEY = 32
# For each count up to eight, a word that keeps that many of the first bytes.
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], "<u8")


def sort_order(keys: Column) -> Positions:
    """As Arrow's `sort_indices`: by bytes, with equal keys in their order, and nulls last."""
    if keys.null_count and len(keys) >= MANY_ROWS:
        null = np.asarray(keys.is_null())
        return np.append(np.flatnonzero(~null)[sort_order(keys.drop_null())], np.flatnonzero(null))
    cells = ColumnBytes(keys)
    # Short keys are padded with zero bytes, so no key may hold one.
    if len(keys) < MANY_ROWS or cells.lengths.max() > LONGEST_KEY or not cells.data.all():
        return np.asarray(pc.sort_indices(keys), dtype=np.int64)
    # A radix sort, from the last bytes to the first. A number's low bits are its place in the pass before.
    places = np.arange(len(keys))
    order, place_bits = places, len(keys).bit_length()
    for numbers in _as_numbers(cells, 63 - place_bits):
        numbers = (numbers if order is places else numbers[order]) << place_bits | places
        numbers.sort()
        numbers &= (1 << place_bits) - 1
        order = numbers if order is places else order[numbers]
    return order


def _as_numbers(cells: ColumnBytes, room: int) -> Iterator[NDArray[np.int64]]:
    """The bits in which keys differ, last bytes first, in numbers of at most `room` bits."""
    numbers, used = np.zeros(len(cells.lengths), np.int64), 0
    for byte, bits in _differing_bytes(cells):
        if used + bits > room:
            yield numbers
            numbers, used = np.zeros_like(numbers), 0
        numbers |= np.left_shift(byte & (1 << bits) - 1, used, dtype=np.int64)
        used += bits
    yield numbers


def _differing_bytes(cells: ColumnBytes) -> Iterator[tuple[NDArray[np.uint8], int]]:
    """From the last position to the first: each key's byte, and how many of its low bits vary among keys."""
    padded = np.append(cells.data, np.zeros(LONGEST_KEY + 8, np.uint8))
    eight_from: NDArray[np.uint64] = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    for start in reversed(range(0, cells.lengths.max(), 8)):
        words = eight_from[start:][cells.edges[:-1]]
        if cells.lengths.min() < start + 8:
            words &= _FIRST_BYTES[np.clip(cells.lengths - start, 0, 8)]
        varying = int(np.bitwise_or.reduce(words) ^ np.bitwise_and.reduce(words)).to_bytes(8, "little")
        for at in reversed(range(8)):
            if varying[at]:
                yield words.view(np.uint8)[at::8], varying[at].bit_length()
