"""Counting all pairs of each record's items, row by row, without listing them.

A pair lives in the row of its later-numbered item. One row at a time is counted in a dense
scratch array that stays in the processor's cache, and read out in order through a bitmap.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from oddpair.counts.blocks import Run
from oddpair.counts.share import WHOLE, Share
from oddpair.runtime.arrays import Flags, Ints, Small, rank, slices_by_weight, starts_of
from oddpair.runtime.bits import lowest_bit
from oddpair.runtime.compiled import kernel
from oddpair.runtime.prefetch import in_parallel

CHUNK = 1 << 18
"""About the most pairs in one run."""
_MANY = 1 << 18
_FETCHED = 128
_POSITIVE = (1 << 31) - 1
"""Masking an index with it spares numba its check for negative ones."""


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
    sizes: Ints
    """How many pairs each row has in all its records together."""

    @classmethod
    def of(cls, starts: Ints, items: Small, share: Share) -> "Sweep":
        distinct, rows = rank(items)
        row_starts = starts_of(np.bincount(rows, minlength=len(distinct)))
        is_wanted, sizes = share.has_rows(distinct), np.zeros_like(distinct)
        sweep = cls(distinct, is_wanted, row_starts, rows, rows.astype(np.int32), sizes)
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
    return runs_of(Sweep.of(starts, items, share))


def runs_of(sweep: Sweep) -> Iterator[Run]:
    most = np.minimum(sweep.sizes, np.arange(len(sweep.sizes))) * sweep.is_wanted
    # The rows of common items have few distinct pairs, but take long.
    parts = slices_by_weight(most + sweep.sizes // 16 * sweep.is_wanted, CHUNK)
    count = partial(_run, sweep, most)
    return in_parallel(count, parts) if len(sweep.rows) > _MANY else map(count, parts)


def _run(sweep: Sweep, most: Ints, rows: slice) -> Run:
    """Count some rows. `most` is a bound on each row's distinct pairs."""
    size = rows.stop
    bits, words = np.zeros((size >> 6) + 1, np.int64), np.zeros((size >> 12) + 1, np.int64)
    scratch = _Row(np.zeros(size + 1, np.int32), bits, words)
    out = Run(*np.empty((2, most[rows].sum()), np.int64))
    return out.part(slice(_count_rows(sweep, rows.start, rows.stop, scratch, out)))


@kernel
def _list_partners(starts: Ints, sweep: Sweep, cursors: Ints) -> None:
    for record in range(len(starts) - 1):
        for lower, row in enumerate(sweep.rows[starts[record] : starts[record + 1]]):
            sweep.partners[cursors[row]] = starts[record] << 32 | lower
            cursors[row] += 1
            sweep.sizes[row] += lower


@kernel
def _count_rows(sweep: Sweep, first_row: int, end: int, scratch: _Row, out: Run) -> int:
    """Return how many distinct pairs the rows have."""
    size = fetched = 0
    counts, bits, words = scratch
    for row in range(first_row, end):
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
    return size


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
            middle = high << 6 | lowest_bit(word)
            word &= word - 1
            bits, scratch.bits[middle] = scratch.bits[middle], 0
            while bits:
                partner = middle << 6 | lowest_bit(bits)
                bits &= bits - 1
                out.keys[size] = items[row] << 32 | items[partner]
                out.counts[size], scratch.counts[partner] = scratch.counts[partner], 0
                size += 1
    return size
