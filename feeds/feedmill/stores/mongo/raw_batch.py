"""Finds the fields of a batch of BSON documents with NumPy, without a Python object for each value."""

import struct
from dataclasses import dataclass
from typing import Any

import bson
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedmill.model.arrow.cells import Column

STRING, ARRAY = 0x02, 0x04
# The bytes of a boolean, a date, a 32-bit and a 64-bit integer, and a decimal.
FIXED_SIZES = {0x08: 1, 0x09: 8, 0x10: 4, 0x12: 8, 0x13: 16}
LONGEST_NAME = 254
# The driver is quicker for fewer documents, and for those whose many shapes take more steps.
FEWEST_DOCUMENTS, MOST_STEPS = 100, 400
_LENGTH = struct.Struct("<i")


@dataclass(frozen=True)
class RawField:
    """Where each document has one field: its type, name and value. A start of 0 means that it has none."""

    data: bytes
    header_size: int
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]

    def strings(self) -> Column | None:
        """The values, if all are valid text."""
        if (np.frombuffer(self.data, np.uint8)[self.starts[self.starts > 0]] != STRING).any():
            return None
        try:
            return self._slices(self.header_size + _LENGTH.size, 1).cast(pa.string())
        except pa.ArrowInvalid:
            return None

    def distinct(self, options: bson.CodecOptions[Any]) -> tuple[list[Any], pa.Array]:
        """The different values as the driver gives them, and each document's position among them."""
        encoded = self._slices(0, 0).dictionary_encode()
        elements = encoded.dictionary.to_pylist()
        documents = b"".join(_LENGTH.pack(len(each) + 5) + each + b"\0" for each in elements)
        return [each.popitem()[1] for each in bson.decode_all(documents, options)], encoded.indices

    def _slices(self, after_start: int, before_end: int) -> pa.Array:
        """The batch is cut at each start and end, and every second piece is taken."""
        present = self.starts > 0
        edges = np.column_stack([self.starts[present] + after_start, self.ends[present] - before_end]).ravel()
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self.data)]
        pieces = pa.Array.from_buffers(pa.binary(), len(edges) - 1, buffers)
        return pieces.take(pa.array(2 * (np.cumsum(present) - 1), mask=~present))


def raw_fields(batch: bytes) -> dict[str, RawField] | None:
    """The fields by name. None if the batch has a type that we never write, or the driver is quicker."""
    starts, position, end, length_at = [], 0, len(batch), _LENGTH.unpack_from
    while position < end:
        starts.append(position)
        position += length_at(batch, position)[0]
    if len(starts) < FEWEST_DOCUMENTS:
        return None
    # The padding lets a header of any length be compared at the batch's last byte.
    data, fields = batch + bytes(LONGEST_NAME + 2), dict[str, RawField]()

    def at_every_byte(dtype: str) -> NDArray[Any]:
        """A view with a value of this type at each offset, so that one index reads many unaligned values."""
        return np.ndarray(len(batch), dtype, data, strides=(1,))

    # The unfinished documents, and where the next field of each starts.
    rows, offsets = np.arange(len(starts)), np.array(starts) + _LENGTH.size
    for _ in range(MOST_STEPS):
        if not data[offsets[0]]:  # A zero byte ends a document.
            unfinished = at_every_byte("u1")[offsets] != 0
            rows, offsets = rows[unfinished], offsets[unfinished]
        if not len(rows):
            return fields
        # Each step reads the first document's next field, in all documents in which the same comes next.
        header = data[offsets[0] : data.index(0, offsets[0] + 1) + 1]
        kind, name = header[0], header[1:-1].decode(errors="replace")
        if len(header) > LONGEST_NAME + 2 or "\ufffd" in name or kind not in (STRING, ARRAY, *FIXED_SIZES):
            return None
        matches = at_every_byte(f"S{len(header)}")[offsets] == header
        same = slice(None) if matches.all() else matches
        values = offsets[same] + len(header)
        # An array's length counts its own four bytes, and a string's does not.
        sizes = FIXED_SIZES.get(kind) or at_every_byte("<i4")[values] + _LENGTH.size * (kind == STRING)
        if name not in fields:
            fields[name] = RawField(data, len(header), *np.zeros((2, len(starts)), np.int32))
        fields[name].starts[rows[same]] = offsets[same]
        offsets[same] = values + sizes
        fields[name].ends[rows[same]] = offsets[same]
    return None
