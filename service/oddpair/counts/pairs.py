"""Counting all pairs of each record's items, row by row, without listing them.

A pair lives in the row of its later-numbered item. One row at a time is counted in a dense
scratch array that stays in the processor's cache, and read out in order through a bitmap.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddpair.arrays import Flags, Ints, Small, rank, starts_of
from oddpair.compiled import kernel
from oddpair.counts.blocks import Run
from oddpair.counts.share import WHOLE, Share

CHUNK = 1 << 18
_DE_BRUIJN = 0x03F79D71B4CB0A89
_BIT_PLACES = np.argsort([(_DE_BRUIJN << bit) >> 58 & 63 for bit in range(64)])


class _Sweep(NamedTuple):
    items: Ints
    """The item of each row, ascending."""
    is_wanted: Flags
    row_starts: Ints
    holders: Small
    """The records that hold each row's item."""
    record_starts: Ints
    record_ends: Ints
    passed: Small
    """From each record's start to its end: its items whose rows are done."""


class _Row(NamedTuple):
    counts: Small
    bits: Ints
    """One bit for each count that is not zero."""
    words: Ints
    """One bit for each element of `bits` that is not zero."""


def count_pairs(starts: Ints, items: Ints, share: Share = WHOLE) -> Iterator[Run]:
    """Yield the pairs of records of distinct items, as runs whose keys follow one another."""
    distinct, rows = rank(items)
    row_starts = starts_of(np.bincount(rows, minlength=len(distinct)))
    holders = _holders(starts, rows, row_starts.copy())
    records = starts, starts.copy(), np.empty_like(holders)
    sweep = _Sweep(distinct, share.has_rows(distinct), row_starts, holders, *records)
    size = len(distinct)
    bits, words = np.zeros((size >> 6) + 1, np.int64), np.zeros((size >> 12) + 1, np.int64)
    scratch = _Row(np.zeros(size, np.int32), bits, words)
    del rows
    row = 0
    while row < size:
        out = Run(np.empty(CHUNK + size, np.int64), np.empty(CHUNK + size, np.int64))
        row, filled = _count_rows(sweep, row, scratch, out)
        yield out.part(slice(filled))


@kernel
def _holders(starts: Ints, rows: Ints, cursors: Ints) -> Small:
    holders = np.empty(len(rows), np.int32)
    for record in range(len(starts) - 1):
        for position in range(starts[record], starts[record + 1]):
            holders[cursors[rows[position]]] = record
            cursors[rows[position]] += 1
    return holders


@kernel
def _count_rows(sweep: _Sweep, row: int, scratch: _Row, out: Run) -> tuple[int, int]:
    """Count from `row` until `out` may not hold another. Return the next row and the size."""
    size = 0
    counts, bits, words, passed = scratch.counts, scratch.bits, scratch.words, sweep.passed
    while row < len(sweep.items) and size + row <= len(out.keys):
        is_wanted = sweep.is_wanted[row]
        for holder in range(sweep.row_starts[row], sweep.row_starts[row + 1]):
            record = sweep.holders[holder]
            end = sweep.record_ends[record]
            for position in range(sweep.record_starts[record] if is_wanted else end, end):
                partner = passed[position]
                counts[partner] += 1
                bits[partner >> 6] |= 1 << (partner & 63)
                words[partner >> 12] |= 1 << (partner >> 6 & 63)
            passed[end] = row
            sweep.record_ends[record] = end + 1
        size = _drain(scratch, sweep.items, row, out, size)
        row += 1
    return row, size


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
    return int(_BIT_PLACES[(word & -word) * _DE_BRUIJN >> 58 & 63])
