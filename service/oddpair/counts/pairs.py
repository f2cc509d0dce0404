"""Counting all pairs of each record's items, row by row, without listing them.

A pair lives in the row of its later-numbered item. One row at a time is counted in a dense
scratch array that stays in the processor's cache, and read out in order through a bitmap.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddpair.counts.blocks import Run
from oddpair.counts.share import WHOLE, Share
from oddpair.runtime.arrays import Flags, Ints, Small, rank, starts_of
from oddpair.runtime.compiled import kernel
from oddpair.runtime.prefetch import ahead

CHUNK = 1 << 18
_MANY = 1 << 18
_FETCHED = 128
_POSITIVE = (1 << 31) - 1
"""Masking an index with it spares numba its check for negative ones."""
_DE_BRUIJN = 0x03F79D71B4CB0A89
_BIT_INDEXES = np.argsort([(_DE_BRUIJN << bit) >> 58 & 63 for bit in range(64)])


class Sweep(NamedTuple):
    """Records of ascending items, indexed by item."""

    items: Ints
    """The item of each row, ascending."""
    is_wanted: Flags
    row_starts: Ints
    partners: Ints
    """For each record of each row: where its lower rows start in `rows`, and how many they are."""
    rows: Small
    """The row of each member of the records."""

    @classmethod
    def of(cls, starts: Ints, items: Small, share: Share) -> "Sweep":
        distinct, rows = rank(items)
        row_starts = starts_of(np.bincount(rows, minlength=len(distinct)))
        sweep = cls(distinct, share.has_rows(distinct), row_starts, rows, rows.astype(np.int32))
        _list_partners(starts, sweep, row_starts.copy())
        return sweep


class _Row(NamedTuple):
    counts: Small
    """The last is spare."""
    bits: Ints
    """One bit for each count that is not zero."""
    words: Ints
    """One bit for each element of `bits` that is not zero."""


def count_pairs(starts: Ints, items: Small, share: Share = WHOLE) -> Iterator[Run]:
    """Yield the pairs of records of ascending items, as runs whose keys follow one another."""
    sweep = Sweep.of(starts, items, share)
    return ahead(runs_of(sweep)) if len(items) > _MANY else runs_of(sweep)


def runs_of(sweep: Sweep) -> Iterator[Run]:
    row, size = 0, len(sweep.items)
    bits, words = np.zeros((size >> 6) + 1, np.int64), np.zeros((size >> 12) + 1, np.int64)
    scratch = _Row(np.zeros(size + 1, np.int32), bits, words)
    while row < size:
        out = Run(np.empty(CHUNK + size, np.int64), np.empty(CHUNK + size, np.int64))
        row, filled = _count_rows(sweep, row, scratch, out)
        yield out.part(slice(filled))


@kernel
def _list_partners(starts: Ints, sweep: Sweep, cursors: Ints) -> None:
    for record in range(len(starts) - 1):
        for lower, row in enumerate(sweep.rows[starts[record] : starts[record + 1]]):
            sweep.partners[cursors[row]] = starts[record] << 32 | lower
            cursors[row] += 1


@kernel
def _count_rows(sweep: Sweep, row: int, scratch: _Row, out: Run) -> tuple[int, int]:
    """Count from `row` until `out` may not hold another. Return the next row and the size."""
    size = fetched = 0
    counts, bits, words = scratch
    while row < len(sweep.items) and size + row <= len(out.keys):
        for occurrence in range(
            sweep.row_starts[row], sweep.row_starts[row + 1] * sweep.is_wanted[row]
        ):
            if occurrence >= fetched:
                fetched = occurrence + _FETCHED
                counts[-1] = _fetch(sweep.rows, sweep.partners[occurrence:fetched])
            first = sweep.partners[occurrence] >> 32
            for index in range(first, first + (sweep.partners[occurrence] & 0xFFFFFFFF)):
                partner = sweep.rows[index & _POSITIVE] & _POSITIVE
                counts[partner] += 1
                bits[partner >> 6] |= 1 << (partner & 63)
                words[partner >> 12] |= 1 << (partner >> 6 & 63)
        size = _drain(scratch, sweep.items, row, out, size)
        row += 1
    return row, size


@kernel
def _fetch(rows: Small, partners: Ints) -> int:
    """Read from many records at once, so that the waits for memory overlap."""
    unused = 0
    for partner in partners:
        unused ^= rows[partner >> 32]
    return unused


@kernel
def _drain(scratch: _Row, items: Ints, row: int, out: Run, size: int) -> int:
    """Append a counted row to `out` in order, and leave the scratch all zero."""
    for high in range((row >> 12) + 1):
        word, scratch.words[high] = scratch.words[high], 0
        while word:
            middle = high << 6 | _lowest_bit(word)
            word &= word - 1
            bits, scratch.bits[middle] = scratch.bits[middle], 0
            while bits:
                partner = middle << 6 | _lowest_bit(bits)
                bits &= bits - 1
                out.keys[size] = items[row] << 32 | items[partner]
                out.counts[size], scratch.counts[partner] = scratch.counts[partner], 0
                size += 1
    return size


@kernel
def _lowest_bit(word: int) -> int:
    return int(_BIT_INDEXES[(word & -word) * _DE_BRUIJN >> 58 & 63])
