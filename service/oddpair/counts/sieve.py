"""Following how pairs' counts grow record by record, and listing only those that score highly.

Nearly all pairs of a table or a basket are ordinary. Listing each with its counts takes many times
as long as counting it, so a kernel walks them in the order of `count_pairs` and keeps a few.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from oddpair.counts.blocks import Run, split
from oddpair.counts.pairs import Sweep
from oddpair.runtime.arrays import Flags, Ints, Small
from oddpair.runtime.compiled import kernel

_AT_ONCE = 1 << 18
_POSITIVE = (1 << 31) - 1
"""Masking an index with it spares numba its check for negative ones."""
_ROUNDING = 1 - 1e-6


class Sieve(NamedTuple):
    """Which occurrences of unordered pairs an observer needs to see.

    A pair is listed from the first record of a batch at which it is within all three limits.
    """

    least_score: float
    least_share: float
    """Of the records that hold its rarer item."""
    most_chance: float
    """The Poisson probability of its very count, which is never above that of the tail."""
    is_followed: Callable[[Ints], Flags]
    """Flags, among ascending keys, the pairs that are listed whatever their counts."""


class Members(NamedTuple):
    """For each member of a sweep's records, the counts as of its own record."""

    marginals: Ints
    records: Ints


class _Pairs(NamedTuple):
    """The pairs of some rows of a sweep."""

    starts: Ints
    """Where each row's pairs start."""
    lower: Small
    """The row of each pair's other item."""
    counts: Ints
    is_listed: Flags


def sifted(
    sweep: Sweep, members: Members, sieve: Sieve, runs: Iterator[Run]
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Yield some occurrences at a time, as their two members and the pair's count by then.

    `runs` has the sweep's pairs with their earlier counts. Each pair's occurrences are in order.
    """
    width = len(sweep.items)
    out, size = np.empty((3, _AT_ONCE + width), np.int64), 0
    places, limits = (
        np.zeros(width, np.int32),
        (sieve.least_score * _ROUNDING, sieve.least_share * _ROUNDING, sieve.most_chance),
    )
    for keys, counts in runs:
        starts = np.searchsorted(keys, np.append(sweep.items, sweep.items[-1] + 1) << 32)
        is_listed = counts > 0
        is_listed[is_listed] = sieve.is_followed(keys[is_listed])
        pairs = _Pairs(starts, _rows_of(sweep.items, split(keys)[1]), counts, is_listed)
        done = 0
        while done < len(sweep.rows):
            done, size = _sift(sweep, members, pairs, limits, places, done, out, size)
            if size >= _AT_ONCE:
                yield out[0, :size], out[1, :size], out[2, :size]
                size = 0
    yield out[0, :size], out[1, :size], out[2, :size]


def _rows_of(items: Ints, wanted: Ints) -> Small:
    if items[-1] > len(wanted):
        return np.searchsorted(items, wanted).astype(np.int32)
    rows = np.zeros(items[-1] + 1, np.int32)
    rows[items] = np.arange(len(items))
    return rows[wanted]


@kernel
def _sift(
    sweep: Sweep,
    members: Members,
    pairs: _Pairs,
    limits: tuple[float, float, float],
    places: Small,
    done: int,
    out: Ints,
    size: int,
) -> tuple[int, int]:
    """Go on after `done` occurrences of items until `out` is full. Return how far both have come.

    `places` has each lower row's place among the pairs of the current row, plus one, or else 0.
    """
    least_score, least_share, most_chance = limits
    for row in range(len(sweep.items)):
        own = range(pairs.starts[row], pairs.starts[row + 1])
        if not len(own) or sweep.row_starts[row + 1] <= done:
            continue
        for pair in own:
            places[pairs.lower[pair]] = pair + 1
        done = max(done, sweep.row_starts[row])
        while done < sweep.row_starts[row + 1] and size < _AT_ONCE:
            first = sweep.partners[done] >> 32
            later = first + (sweep.partners[done] & 0xFFFFFFFF)
            marginal, done = members.marginals[later], done + 1
            rate = marginal / members.records[later]
            for member in range(first, later):
                place = places[sweep.rows[member & _POSITIVE] & _POSITIVE]
                if not place:
                    continue
                pair, other = place - 1 & _POSITIVE, members.marginals[member & _POSITIVE]
                count = pairs.counts[pair] = pairs.counts[pair] + 1
                is_high = count + 1 >= least_score * (rate * other + 1)
                is_high &= count >= least_share * min(marginal, other)
                if is_high & ~pairs.is_listed[pair]:
                    pairs.is_listed[pair] = _chance(count, rate * other) * _ROUNDING <= most_chance
                if pairs.is_listed[pair]:
                    out[0, size], out[1, size], out[2, size] = member, later, count
                    size += 1
        for pair in own:
            places[pairs.lower[pair]] = 0
        if size >= _AT_ONCE:
            return done, size
    return len(sweep.rows), size


@kernel
def _chance(count: int, expected: float) -> float:
    return math.exp(count * math.log(expected) - expected - math.lgamma(count + 1.0))
