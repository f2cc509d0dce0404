"""Walking two sorted runs together, to sum them or to look one up in the other."""

import numpy as np

from oddpair.counts.blocks import Run
from oddpair.runtime.arrays import Ints
from oddpair.runtime.compiled import kernel


def merged(one: Run, other: Run) -> Run:
    if not one.size or not other.size:
        return one if one.size else other
    keys, counts, _ = merge_with_totals(one, other)
    return Run(keys, counts)


@kernel(refcounts=True)
def merge_with_totals(old: Run, new: Run) -> tuple[Ints, Ints, Ints]:
    """Sum two runs, less any zeros. Return the keys, the counts, and the totals of `new`."""
    keys = np.empty(len(old.keys) + len(new.keys), np.int64)
    counts = np.empty_like(keys)
    totals = np.empty(len(new.keys), np.int64)
    size = i = j = 0
    # Arithmetic in place of branches, which would be mispredicted half of the time.
    while i < len(old.keys) and j < len(new.keys):
        from_old, from_new = old.keys[i] <= new.keys[j], new.keys[j] <= old.keys[i]
        keys[size] = min(old.keys[i], new.keys[j])
        counts[size] = totals[j] = old.counts[i] * from_old + new.counts[j] * from_new
        size, i, j = size + (counts[size] != 0), i + from_old, j + from_new
    for rest in range(i, len(old.keys)):
        keys[size], counts[size] = old.keys[rest], old.counts[rest]
        size += 1
    for rest in range(j, len(new.keys)):
        keys[size] = new.keys[rest]
        counts[size] = totals[rest] = new.counts[rest]
        size += 1
    return keys[:size], counts[:size], totals


@kernel
def add_found(run: Run, keys: Ints, counts: Ints) -> None:
    """Add the count of each ascending key to its element of `counts`."""
    at, size = 0, len(run.keys)
    for index, key in enumerate(keys):
        # Steps that double and then halve, so that the cost follows the fewer of the two.
        step = 1
        while at + step < size and run.keys[at + step] <= key:
            at, step = at + step, 2 * step
        while step := step >> 1:
            at += step * (at + step < size and run.keys[at + step] <= key)
        if at < size and run.keys[at] == key:
            counts[index] += run.counts[at]
