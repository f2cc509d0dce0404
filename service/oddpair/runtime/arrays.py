"""Array types, and the few array operations that numpy lacks."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from oddpair.runtime.compiled import kernel

Ints = NDArray[np.int64]
Small = NDArray[np.int32]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Packed = tuple[int, bytes]
"""An array of integers as stored: the bytes that each takes, and those bytes."""

NO_INTS: Ints = np.zeros(0, np.int64)
_GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)


class Growing:
    """An array that is appended to, at a cost that follows what is added and not what is there."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._buffer: NDArray[Any] = np.zeros(0, dtype)
        self.values = self._buffer

    def extend(self, new: NDArray[Any]) -> None:
        size, end = len(self.values), len(self.values) + len(new)
        self.room_for(len(new))[size:end] = new
        self.grow_to(end)

    def room_for(self, more: int) -> NDArray[Any]:
        """Return the values, and then at least `more` elements to fill before `grow_to`."""
        if (end := len(self.values) + more) > len(self._buffer):
            self._buffer = np.empty(2 * end, self._buffer.dtype)
            self._buffer[: len(self.values)] = self.values
        return self._buffer

    def grow_to(self, size: int) -> None:
        self.values = self._buffer[:size]


def pack(values: NDArray[Any]) -> Packed:
    """Store non-negative integers in the narrowest type that holds them all."""
    width = np.min_scalar_type(int(values.max(initial=0))).itemsize
    return width, values.astype(f"<u{width}").tobytes()


def unpack(packed: tuple[int, bytes | memoryview]) -> Ints:
    return as_stored(packed).astype(np.int64)


def as_stored(packed: tuple[int, bytes | memoryview]) -> NDArray[Any]:
    """Like `unpack`, but without a copy, and so in the narrow type."""
    width, data = packed
    return np.frombuffer(data, f"<u{width}")


def starts_of(sizes: NDArray[Any]) -> Ints:
    """Return where each of some back-to-back segments starts, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def owners_of(starts: Ints) -> Ints:
    """Return the number of the segment that each element lies in."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def spans(firsts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Expand ranges. Return each element's range number, and the element itself."""
    starts = starts_of(ends - firsts)
    owners = owners_of(starts)
    return owners, np.arange(starts[-1]) + (firsts - starts[:-1])[owners]


def run_starts(values: NDArray[Any]) -> Ints:
    """Return where each run of equal values starts, and where the last one ends."""
    edges = np.ones(len(values) + 1, np.bool_)
    np.not_equal(values[1:], values[:-1], out=edges[1:-1])
    return np.flatnonzero(edges)


def groups(values: NDArray[Any]) -> Iterator[tuple[int, slice]]:
    """Yield the value and the extent of each run of equal values."""
    for first, end in pairwise(run_starts(values).tolist()):
        yield int(values[first]), slice(first, end)


def slices_by_weight(weights: Ints, most: int) -> Iterator[slice]:
    """Cut a sequence into slices that weigh at most `most`, or hold a single element."""
    totals = starts_of(weights)
    first = 0
    while first < len(weights):
        end = max(first + 1, int(np.searchsorted(totals, totals[first] + most, "right")) - 1)
        yield slice(first, end)
        first = end


def tally(values: Ints) -> tuple[Ints, Ints]:
    """Return the distinct values in order, and how often each occurs."""
    if len(values) and values.min() >= 0 and values.max() < 4 * len(values):
        counts = np.bincount(values)  # Item numbers are dense, so this is quicker than sorting.
        return (distinct := np.flatnonzero(counts > 0)), counts[distinct]
    ordered = np.sort(values)
    starts = run_starts(ordered)
    return ordered[starts[:-1]], np.diff(starts)


def rank(values: NDArray[Any]) -> tuple[Ints, Ints]:
    """Return the distinct, non-negative values in order, and each value's index among them."""
    if len(values) and (most := int(values.max())) < 4 * len(values):
        # Item numbers are dense, so a table is quicker than hashing.
        return _rank_in_table(labels := values.astype(np.int64), most), labels
    distinct, labels = label(values.astype(np.int64, copy=False))
    order = np.argsort(distinct)
    indexes = np.empty_like(order)
    indexes[order] = np.arange(len(order))
    return distinct[order], indexes[labels]


@kernel
def bisect(values: Ints, value: int) -> int:
    """Like `np.searchsorted`. A kernel that calls that has numba import scipy as it loads."""
    low, high = 0, len(values)
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low


@kernel(refcounts=True)
def _rank_in_table(values: Ints, most: int) -> Ints:
    """Replace each value with its rank, and return the distinct ones."""
    ranks, distinct, size = np.zeros(most + 1, np.int32), np.empty(most + 1, np.int64), 0
    for value in values:
        ranks[np.uint64(value)] = 1
    for value in range(most + 1):
        is_present, distinct[size], ranks[value] = int(ranks[value]), value, size
        size += is_present
    for position, value in enumerate(values):
        values[position] = ranks[np.uint64(value)]
    return distinct[:size]


@kernel(refcounts=True)
def label(values: Ints) -> tuple[Ints, Ints]:
    """Return the distinct values by first appearance, and each value's index among them."""
    distinct = np.empty(len(values), np.int64)
    labels = np.empty(len(values), np.int64)
    bits = 4
    while 1 << bits < 2 * len(values):
        bits += 1
    mask = (1 << bits) - 1
    slots = np.zeros(mask + 1, np.int32)
    count = 0
    for position, value in enumerate(values):
        slot = (value * _GOLDEN >> 64 - bits) & mask
        while slots[slot] and distinct[slots[slot] - 1] != value:
            slot = (slot + 1) & mask
        if not slots[slot]:
            distinct[count] = value
            count += 1
            slots[slot] = count
        labels[position] = slots[slot] - 1
    return distinct[:count], labels


@kernel(refcounts=True)
def first_in_record(values: Ints, records: Ints) -> Flags:
    """Flag the first of each value in each record. `records` must not decrease."""
    longest = start = 0
    for position in range(len(records)):
        start = start if records[position] == records[start] else position
        longest = max(longest, position - start)
    bits = 8
    while 1 << bits < 4 * longest:
        bits += 1
    # A slot holds a position, and is as good as empty if that is in an earlier record.
    slots, first, start = np.full(1 << bits, -1), np.empty(len(values), np.bool_), 0
    for position, value in enumerate(values):
        start = start if records[position] == records[start] else position
        slot = (value * _GOLDEN >> 64 - bits) & len(slots) - 1
        while slots[slot] >= start and values[slots[slot]] != value:
            slot = slot + 1 & len(slots) - 1
        first[position], slots[slot] = slots[slot] < start, position
    return first


@kernel(refcounts=True)
def running_counts(labels: Ints, records: Ints, counts: Ints) -> Ints:
    """Add each label to `counts`, and return its count as of the end of its own record."""
    running = np.empty(len(labels), np.int64)
    first = 0
    for position, kind in enumerate(labels):
        counts[kind] += 1
        if position + 1 == len(labels) or records[position + 1] != records[position]:
            for earlier in range(first, position + 1):
                running[earlier] = counts[labels[earlier]]
            first = position + 1
    return running
