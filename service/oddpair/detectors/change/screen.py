"""A quick pass over every pair of common values in a window, for those that may have changed.

The past is counted in a fixed number of hashed counters, so columns with many values take no more
memory. Two pairs may share a counter, which is why whatever is found here is counted again.

Windows overlap, and each record lies in some twenty-five of them. So a *group* of consecutive
windows is counted in one pass, which keeps the running totals at each start and end. A window's
counts are the difference of two of those. Where values are many, a group has only one window.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddpair.runtime.arrays import Flags, Ints, Small, rank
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
_MOST_SHARED = 256
"""With more common values than this, copying the totals costs more than counting again."""
_TOTALS = 1 << 21
_VALUE_MASK, _PAIR_MASK = (1 << 20) - 1, (1 << 22) - 1
_POSITIVE = (1 << 31) - 1
"""Masking an index with it spares numba its check for negative ones."""


class _Sketch(NamedTuple):
    """Hashed counts of values and of pairs."""

    values: Small
    pairs: Small


class _Group(NamedTuple):
    """The counts of some windows. The values that are common in them have indexes, in order."""

    labels: Ints
    """For each member, its value's place in `items`."""
    items: Ints
    columns: Small
    counts: Small
    indexes: Small
    """For each of `items`: its index, or -1."""
    common: Small
    """The place in `items` of each index, and then -1."""
    is_edge: Flags
    """For each record: whether a window starts or ends before it."""
    offsets: Small
    """For each such record, where the running totals before it are in `totals`."""
    totals: Small
    """Triangles of counts by two indexes, whose diagonals count the single values."""
    held: Ints
    """Scratch, with a column for each index."""


class PairScreen:
    """Compares windows with all the records before them, from `since` on."""

    def __init__(self, *, is_basket: bool) -> None:
        self.since = self.counted = -1
        """The sketch of the past holds the records from the one up to the other."""
        self._is_basket = is_basket
        self._sketch = _Sketch(*(np.zeros(n + 1, np.int32) for n in (_VALUE_MASK, _PAIR_MASK)))
        self._most_item = 0
        self._totals = np.empty(_TOTALS, np.int32)
        self._found = np.empty((4 * MOST_PAIRS, 12), np.int64)

    def restart(self, since: int) -> None:
        """Forget the past, and have it begin at this record."""
        self._sketch.values[: self._most_item + 1] = 0
        self._sketch.pairs[: (self._most_item + 1) ** 2 // 2] = 0
        self.since = self.counted = since

    def add(self, members: SampledMembers) -> None:
        """Count the records that follow `counted`, and in which no window ends."""
        self._most_item = max(self._most_item, int(members.items.max(initial=0)))
        _add(members, 0, len(members.starts) - 1, self._sketch)
        self.counted += len(members.starts) - 1

    def run(self, members: SampledMembers, windows: Ints) -> Iterator[tuple[slice, Ints]]:
        """Yield some windows at a time, with a row for each pair that differs in one of them.

        A window is a start and an end. The ends ascend from `counted`, and `members` has them all.
        """
        self._most_item = max(self._most_item, int(members.items.max(initial=0)))
        group, windows = self._group(members), windows - members.first
        first = done = grouped = size = 0
        while done < len(windows):
            if done == grouped:
                grouped += _count_group(members, windows[done:], group)
            past = self.since - members.first, self.counted - members.first, self._is_basket
            done, size = _compare_all(
                members, windows[:grouped], done, group, self._sketch, past, self._found, size
            )
            self.counted = members.first + int(windows[done - 1, 1])
            if size + MOST_PAIRS > len(self._found) or done == len(windows):
                self._found[:size, CHECK] -= first
                yield slice(first, done), self._found[:size]
                first, size = done, 0

    def _group(self, members: SampledMembers) -> _Group:
        items, labels = rank(members.items)
        columns, counts, indexes = np.empty((3, len(items)), np.int32)
        columns[labels] = members.columns
        common, held = np.empty(MOST_VALUES + 1, np.int32), np.empty((5, MOST_VALUES + 1), np.int64)
        edges = np.empty(len(members.starts), np.bool_), np.empty(len(members.starts), np.int32)
        values = labels, items, columns, counts, indexes, common
        return _Group(*values, *edges, self._totals, held)


@kernel
def _add(members: SampledMembers, first: int, end: int, sketch: _Sketch) -> None:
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
def _triangle(size: int) -> int:
    return size * (size + 1) >> 1


@kernel
def _count_group(members: SampledMembers, windows: Ints, group: _Group) -> int:
    """Count as many of the first windows as make a group, and return how many those are."""
    size, first, end = _survey(members.starts, windows, group)
    if size < len(windows):  # The one that did not fit has left its marks.
        _survey(members.starts, windows[:size], group)
    cells = _triangle(_index(group))
    totals, running = group.totals, group.totals[:cells]
    running[:] = offset = 0
    for record in range(first, end):
        if group.is_edge[record]:
            group.offsets[record], offset = offset, offset + cells
            before, running = running, totals[offset : offset + cells]
            for cell in range(cells):
                running[cell] = before[cell]
        _count_record(members, record, group, running)
    group.offsets[end] = offset
    return size


@kernel
def _survey(starts: Ints, windows: Ints, group: _Group) -> tuple[int, int, int]:
    """Count the values of windows, and mark their edges, for as long as they fit in one group.

    Return how many fit, and where the records of those start and end.
    """
    group.counts[:], group.is_edge[:] = 0, False
    first = end = windows[0, 0]
    common = edges = 0
    for window in range(len(windows)):
        start, stop = windows[window, 0], windows[window, 1]
        common += _count_values(group.labels[starts[start] : starts[first]], group.counts)
        common += _count_values(group.labels[starts[end] : starts[stop]], group.counts)
        for edge in (start, stop):
            edges, group.is_edge[edge] = edges + (not group.is_edge[edge]), True
        if window and (common > _MOST_SHARED or edges * _triangle(common) > len(group.totals)):
            return window, first, end
        first, end = min(first, start), stop
    return len(windows), first, end


@kernel
def _count_values(labels: Ints, counts: Small) -> int:
    """Return how many values have become common."""
    common = 0
    for label in labels:
        counts[label & _POSITIVE] += 1
        common += counts[label & _POSITIVE] == LEAST_COUNT
    return common


@kernel
def _index(group: _Group) -> int:
    """Give the common values indexes, and return how many those are."""
    least, size = LEAST_COUNT, MOST_VALUES
    while size >= MOST_VALUES:
        size = 0
        for label, count in enumerate(group.counts):
            is_common = count >= least and size < MOST_VALUES
            group.indexes[label] = size if is_common else -1
            group.common[size], size = label, size + is_common
        least += least // 2
    group.common[size] = -1
    return size


@kernel
def _count_record(members: SampledMembers, record: int, group: _Group, totals: Small) -> None:
    indexes, rows, size = group.held[0], group.held[1], 0
    for label in group.labels[members.starts[record] : members.starts[record + 1]]:
        index = group.indexes[label & _POSITIVE]
        indexes[size & _POSITIVE], rows[size & _POSITIVE] = index, _triangle(index)
        size += index >= 0
    for one in range(size):
        index, row = indexes[one], rows[one]
        for other in range(one + 1):
            totals[max(row + indexes[other], rows[other] + index) & _POSITIVE] += 1


@kernel
def _compare_all(
    members: SampledMembers,
    windows: Ints,
    done: int,
    group: _Group,
    sketch: _Sketch,
    past: tuple[int, int, bool],
    found: Ints,
    size: int,
) -> tuple[int, int]:
    """Go on after `done` windows and `size` rows until `found` may be full. Return those two.

    `past` is where the sketch starts and ends, and whether it is of baskets.
    """
    since, counted, is_basket = past
    while done < len(windows) and size + MOST_PAIRS <= len(found):
        start, end = windows[done, 0], windows[done, 1]
        _add(members, counted, end, sketch)
        before, after = group.offsets[start], group.offsets[end]
        totals = group.totals[before:], group.totals[after:]
        more = _compare(group, totals, sketch, end - start, start - since, is_basket, found[size:])
        found[size : size + more, CHECK] = done
        counted, done, size = end, done + 1, size + more
    return done, size


@kernel
def _compare(
    group: _Group,
    totals: tuple[Small, Small],
    sketch: _Sketch,
    records: int,
    earlier: int,
    is_basket: bool,
    found: Ints,
) -> int:
    """Write a row for each pair of a window that differs from its past. Return how many."""
    (before, after), held, size = totals, group.held, 0
    indexes, items, columns, counts, pasts = held[0], held[1], held[2], held[3], held[4]
    for one in range(_list_common(group, before, after, sketch)):
        item, column, a, past_a = items[one], columns[one], counts[one], pasts[one]
        cells = _triangle(indexes[one])
        for other in range(one):
            b, past_b, cell = counts[other], pasts[other], cells + indexes[other] & _POSITIVE
            both = after[cell] - before[cell]
            past = min(sketch.pairs[_slot(item, items[other])] - both, past_a, past_b)
            is_pair = is_basket | (column != columns[other])
            if is_pair & _differs(both, a, b, past, past_a, past_b) and size < MOST_PAIRS:
                low, high = min(column, columns[other]), max(column, columns[other])
                row = found[size]
                row[ONE], row[OTHER] = item, items[other]
                row[COLUMNS] = 0 if is_basket else _triangle(high - 1) + low
                row[4], row[5], row[6], row[7] = both, a, b, records
                row[8], row[9], row[10], row[11] = past, past_a, past_b, earlier
                size += past_a + past_b - past <= earlier
    return size


@kernel
def _list_common(group: _Group, before: Small, after: Small, sketch: _Sketch) -> int:
    """Put a window's common values in `held`: index, item, column, count and count in the past."""
    held, size = group.held, 0
    for index, label in enumerate(group.common):
        if label < 0:
            break
        item, cell = group.items[label], _triangle(index) + index
        count = after[cell] - before[cell]
        held[0, size], held[1, size], held[2, size] = index, item, group.columns[label]
        held[3, size], held[4, size] = count, sketch.values[item & _VALUE_MASK] - count
        size += count >= LEAST_COUNT
    return size


@kernel
def _differs(both: int, a: int, b: int, past: int, past_a: int, past_b: int) -> bool:
    """Whether both conditional rates moved the same way, and either by far more than chance."""
    one, other = float(both * past_a - a * past), float(both * past_b - b * past)
    is_far = (one * one >= float(LEAST_CHI_SQUARED * a) * past * (past_a - past)) | (
        other * other >= float(LEAST_CHI_SQUARED * b) * past * (past_b - past)
    )
    is_rise = (one >= 0) & (other >= 0) & (both >= LEAST_COUNT)
    return is_far & (is_rise | (one < 0) & (other < 0))
