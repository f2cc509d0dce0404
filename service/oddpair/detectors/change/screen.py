"""A quick pass over every pair of common values in a window, for those that may have changed.

The past is counted in a fixed number of hashed counters, so columns with many values take no more
memory. Two pairs may share a counter, which is why whatever is found here is counted again.
"""

from typing import NamedTuple

import numpy as np

from oddpair.runtime.arrays import Ints, Small
from oddpair.runtime.compiled import kernel
from oddpair.sequence.rows import SampledMembers

MOST_VALUES = 1024
"""Only so many of a window's commonest values are paired."""
LEAST_COUNT = 6
LEAST_CHI_SQUARED = 10
MOST_PAIRS = 4096
"""How many pairs one check may pass on."""
CHECK, ONE, OTHER, COLUMNS = range(4)
NOW, PAST = slice(4, 8), slice(8, 12)
"""The places in a row of the result. `COLUMNS` numbers the pair of columns."""
_VALUE_MASK, _PAIR_MASK = (1 << 20) - 1, (1 << 22) - 1
_POSITIVE = (1 << 31) - 1
"""Masking an index with it spares numba its check for negative ones."""


class Sketch(NamedTuple):
    """Hashed counts of values and of pairs."""

    values: Small
    pairs: Small

    @classmethod
    def empty(cls) -> "Sketch":
        return cls(np.zeros(_VALUE_MASK + 1, np.int32), np.zeros(_PAIR_MASK + 1, np.int32))


class WindowCounts(NamedTuple):
    """The counts of one window. Its common values have indexes, in the order of their numbers."""

    counts: Small
    """By hashed value. Between checks it is all zeros, as is `indexes`."""
    indexes: Small
    """By hashed value: its index plus one, or 0."""
    seen: Small
    """Where each of the window's values first occurs."""
    common: Ints
    """For each index, a row of the value, its column, its count, and its count in the past."""
    pairs: Small
    held: Ints
    found: Ints

    @classmethod
    def empty(cls) -> "WindowCounts":
        counts, indexes, seen = (np.zeros(_VALUE_MASK + 2, np.int32) for _ in range(3))
        common, held = np.zeros((MOST_VALUES, 4), np.int64), np.zeros(MOST_VALUES + 1, np.int64)
        pairs, found = np.zeros(MOST_VALUES**2, np.int32), np.zeros((4 * MOST_PAIRS, 12), np.int64)
        return cls(counts, indexes, seen, common, pairs, held, found)


@kernel
def screen(
    members: SampledMembers,
    checks: Ints,
    since: int,
    counted: int,
    sketch: Sketch,
    scratch: WindowCounts,
    is_basket: bool,
) -> tuple[int, int]:
    """Run checks, each a window's start and end, until `scratch.found` may be full.

    The sketch holds the records from `since` up to `counted`, and is brought up to each end.
    Return how many checks were run, and how many rows were found.
    """
    found = 0
    for check in range(len(checks)):
        if found + MOST_PAIRS > len(scratch.found):
            return check, found
        start, end = checks[check, 0], checks[check, 1]
        _add(members, counted - members.first, end - members.first, sketch)
        counted, starts = end, members.starts[start - members.first : end - members.first + 1]
        items = members.items[starts[0] : starts[-1]]
        size = _index(items, members.columns[starts[0] : starts[-1]], sketch, scratch)
        _count_pairs(starts, members.items, size, scratch)
        more = _compare(sketch, scratch, size, end - start, start - since, is_basket, found)
        scratch.found[found:more, CHECK], found = check, more
        for index in range(size):
            scratch.indexes[scratch.common[index, 0] & _VALUE_MASK] = 0
    return len(checks), found


@kernel
def _add(members: SampledMembers, first: int, end: int, sketch: Sketch) -> None:
    for record in range(first, end):
        items = members.items[members.starts[record] : members.starts[record + 1]]
        for place in range(len(items)):
            item = items[place]
            sketch.values[item & _VALUE_MASK] += 1
            for other in range(place):
                sketch.pairs[_slot(max(item, items[other]), min(item, items[other]))] += 1


@kernel
def _slot(later: int, earlier: int) -> int:
    """An item's pairs lie side by side, and those of the first 2,896 items share no counter."""
    return (later * (later - 1) >> 1) + earlier & _PAIR_MASK


@kernel
def _index(items: Small, columns: Small, sketch: Sketch, scratch: WindowCounts) -> int:
    """Count a window's values, give the common ones indexes, and return how many those are."""
    counts, seen, common, distinct = scratch.counts, scratch.seen, scratch.common, 0
    for place in range(len(items)):
        slot, seen[distinct & _POSITIVE] = items[place] & _VALUE_MASK, place
        distinct += counts[slot] == 0
        counts[slot] += 1
    least, size = LEAST_COUNT, MOST_VALUES
    while size >= MOST_VALUES:
        size = 0
        for place in seen[:distinct]:
            if size < MOST_VALUES and counts[items[place] & _VALUE_MASK] >= least:
                scratch.held[size], size = np.int64(items[place]) << 32 | columns[place], size + 1
        least += least // 2
    _sort(scratch.held[:size])
    for index in range(size):
        item, column = scratch.held[index] >> 32, scratch.held[index] & _POSITIVE
        count, scratch.indexes[item & _VALUE_MASK] = counts[item & _VALUE_MASK], index + 1
        common[index, 0], common[index, 1], common[index, 2] = item, column, count
        common[index, 3] = sketch.values[item & _VALUE_MASK] - count
    for place in seen[:distinct]:
        counts[items[place] & _VALUE_MASK] = 0
    return size


@kernel
def _sort(values: Ints) -> None:
    """By insertion, which is quickest for the few values of most windows."""
    for end in range(1, len(values)):
        value, place = values[end], end
        while place and values[place - 1] > value:
            values[place], place = values[place - 1], place - 1
        values[place] = value


@kernel
def _count_pairs(starts: Ints, items: Small, size: int, scratch: WindowCounts) -> None:
    pairs, held = scratch.pairs, scratch.held
    pairs[: size * size] = 0
    for record in range(len(starts) - 1):
        count = 0
        for member in range(starts[record], starts[record + 1]):
            index = scratch.indexes[items[member & _POSITIVE] & _VALUE_MASK]
            held[count & _POSITIVE] = index - 1
            count += index > 0
        for one in range(1, count):
            row = held[one] * size
            for other in range(one):
                pairs[row + held[other] & _POSITIVE] += 1


@kernel
def _compare(
    sketch: Sketch,
    scratch: WindowCounts,
    size: int,
    records: int,
    earlier: int,
    is_basket: bool,
    found: int,
) -> int:
    """Write the pairs that differ from their past from row `found` on, and return the next row."""
    common, pairs, most = scratch.common, scratch.pairs, found + MOST_PAIRS
    for one in range(size):
        item, column, a, past_a = common[one, 0], common[one, 1], common[one, 2], common[one, 3]
        for other in range(one):
            b, past_b = common[other, 2], common[other, 3]
            both = pairs[one * size + other & _POSITIVE] + pairs[other * size + one & _POSITIVE]
            past = min(sketch.pairs[_slot(item, common[other, 0])] - both, past_a, past_b)
            is_pair = is_basket | (column != common[other, 1])
            if is_pair & _differs(both, a, b, past, past_a, past_b) and found < most:
                low, high = min(column, common[other, 1]), max(column, common[other, 1])
                pair = 0 if is_basket else high * (high - 1) // 2 + low
                row = scratch.found[found]
                row[ONE], row[OTHER], row[COLUMNS] = item, common[other, 0], pair
                row[4], row[5], row[6], row[7] = both, a, b, records
                row[8], row[9], row[10], row[11] = past, past_a, past_b, earlier
                found += past_a + past_b - past <= earlier
    return found


@kernel
def _differs(both: int, a: int, b: int, past: int, past_a: int, past_b: int) -> bool:
    """Whether both conditional rates moved the same way, and either by far more than chance."""
    one, other = float(both * past_a - a * past), float(both * past_b - b * past)
    is_far = (one * one >= float(LEAST_CHI_SQUARED * a) * past * (past_a - past)) | (
        other * other >= float(LEAST_CHI_SQUARED * b) * past * (past_b - past)
    )
    is_rise = (one >= 0) & (other >= 0) & (both >= LEAST_COUNT)
    return is_far & (is_rise | (one < 0) & (other < 0))
