"""Searching a block as it is stored, without unpacking it."""

from typing import NamedTuple

import numpy as np

from oddpair.runtime.arrays import Ints, Packed
from oddpair.runtime.compiled import kernel

_POSITIVE = (1 << 31) - 1
"""Masking an index with it spares numba its check for negative ones."""


class PackedBlock(NamedTuple):
    """A block's distinct rows, how many entries each has, and the entries' columns and counts."""

    rows: Packed
    sizes: Packed
    columns: Packed
    counts: Packed
    least: int = 0
    """What to add to each count, since packed numbers cannot be negative."""


@kernel
def add_counts(block: PackedBlock, keys: Ints, counts: Ints) -> None:
    """Add the count of each ascending key to its element of `counts`."""
    row = start = 0
    for index, key in enumerate(keys):
        row, start, size = _seek(block, key >> 32, row, start)
        column, at, left = key & 0xFFFFFFFF, start, size
        while left > 1:
            half = left >> 1
            at, left = at + half * (_number(block.columns, at + half) <= column), left - half
        if size and _number(block.columns, at) == column:
            counts[index] += _number(block.counts, at) + block.least


@kernel(refcounts=True)
def entries_of_rows(block: PackedBlock, rows: Ints) -> tuple[Ints, Ints]:
    """Return the keys and the counts of some ascending rows."""
    keys, counts = np.empty((2, len(block.counts[1]) // block.counts[0]), np.int64)
    row = start = found = 0
    for wanted in rows:
        row, start, size = _seek(block, wanted, row, start)
        for at in range(start, start + size):
            keys[found] = wanted << 32 | _number(block.columns, at)
            counts[found] = _number(block.counts, at) + block.least
            found += 1
    return keys[:found].copy(), counts[:found].copy()


@kernel
def _seek(block: PackedBlock, wanted: int, row: int, start: int) -> tuple[int, int, int]:
    """Go on from the `row`th row, whose entries begin at `start`, to the first not below `wanted`.

    Return that one's index and start, and how many entries `wanted` has.
    """
    end = len(block.rows[1]) // block.rows[0]
    while row < end and _number(block.rows, row) < wanted:
        start += _number(block.sizes, row)
        row += 1
    is_found = row < end and _number(block.rows, row) == wanted
    return row, start, _number(block.sizes, row) if is_found else 0


@kernel
def _number(packed: Packed, index: int) -> int:
    width, data = packed
    at = index * width & _POSITIVE
    number = np.int64(data[at])
    if width > 1:
        number |= np.int64(data[at + 1]) << 8
    if width > 2:
        number |= np.int64(data[at + 2]) << 16 | np.int64(data[at + 3]) << 24
    for byte in range(4, width):
        number |= np.int64(data[at + byte]) << 8 * byte
    return number  # type: ignore[return-value]
