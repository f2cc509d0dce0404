"""The pairs of each new record that recent records also hold."""

from typing import NamedTuple

import numpy as np

from oddpair.runtime.arrays import Flags, Floats, Ints, Small
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains, bit_count

MOST_ITEMS = 16
"""Of a long record, only so many items are paired: those that have come most unusually often."""


class Search(NamedTuple):
    """Which records of the recent window to search for recurring pairs, and how far back."""

    first: int
    """The first record to look at."""
    earliest: Ints
    """For each record from `first`, the oldest one that may be a supporter, or -1 to skip it."""
    interest: Ints
    """For each of their members: -1 if it is muted, 1 if it is watched, and otherwise 0."""
    is_own: Flags
    """For each of their members: whether to list its pairs with items of lower numbers."""
    rates: Floats
    """The `most_expected` of a span, in a row for most pairs and one for watched pairs."""
    before: int
    """How many records of the stream come before the window."""
    walk: int
    padding: int


class Shortlist(NamedTuple):
    """The pairs of new records that recent records also hold."""

    ones: Ints
    others: Ints
    """The two members of each pair, which are in one record."""
    limits: Floats
    """A pair that more records of the stream hold is too usual for any span to be of interest."""
    ranks: Ints
    """Its place among its record's pairs, whichever of them are listed."""


class _Scratch(NamedTuple):
    chosen: Ints
    usual: Ints
    partners: Ints
    """For each chosen item, a bit for each other one with which it is to be listed."""
    meetings: Ints
    limits: Floats
    """These two are for the pairs of one chosen item, by the other's place."""
    holds: Small
    """For each record in reach, a bit for each chosen item that it holds."""
    held_for: Small


def shortlist(chains: Chains, search: Search, record: int, most: int) -> tuple[Shortlist, int]:
    """Return about `most` pairs of the records from `record` on, and the record to go on from."""
    ones, others, ranks = np.empty((3, most + MOST_ITEMS**2), np.int64)
    out = Shortlist(ones, others, np.empty(len(ones)), ranks)
    searched = search.earliest[search.earliest >= 0]
    oldest = int(searched.min(initial=search.first))
    reach = search.first + len(search.earliest) - oldest
    chosen, usual, partners, meetings = np.empty((4, MOST_ITEMS + 1), np.int64)
    holds, held_for = np.zeros((2, reach), np.int32)
    scratch = _Scratch(chosen, usual, partners, meetings, np.empty(MOST_ITEMS), holds, held_for)
    size, record = _fill(chains, search, record, oldest, scratch, out)
    return Shortlist._make(values[:size] for values in out), record


@kernel
def _fill(
    chains: Chains, search: Search, record: int, oldest: int, scratch: _Scratch, out: Shortlist
) -> tuple[int, int]:
    size = 0
    while record < search.first + len(search.earliest) and size + MOST_ITEMS**2 <= len(out.ones):
        found = _choose(chains, search, record, scratch)
        _pair_up(chains, search, found, scratch)
        for which in range(found):
            if scratch.partners[which]:
                _meet(chains, search, which, oldest, scratch)
                for other in range(which):
                    if scratch.meetings[other] >= 3:
                        out.ones[size], out.others[size] = (
                            scratch.chosen[other],
                            scratch.chosen[which],
                        )
                        out.limits[size] = scratch.limits[other]
                        out.ranks[size] = which * MOST_ITEMS + other
                        size += 1
        record += 1
    return size, record


@kernel
def _choose(chains: Chains, search: Search, record: int, scratch: _Scratch) -> int:
    """Pick the members with three holders in reach that would usually have had the fewest."""
    earliest, found = search.earliest[record - search.first], 0
    chosen, usual = scratch.chosen, scratch.usual
    for member in range(chains.starts[record], chains.starts[record + 1] if earliest >= 0 else 0):
        interest = search.interest[member - chains.starts[search.first]]
        second = chains.earlier_use[member]
        third = chains.earlier_use[second] if second >= chains.starts[earliest] else -1
        if third < chains.starts[earliest] or interest < 0 or chains.is_repeat[member]:
            continue
        span = record - chains.records[third] + search.padding
        key = 0 if interest else (chains.counts[member] - chains.repeats[member]) * span
        index = found
        while index and usual[index - 1] > key:
            chosen[index], usual[index] = chosen[index - 1], usual[index - 1]
            index -= 1
        chosen[index], usual[index] = member, key
        found = min(found + 1, MOST_ITEMS)
    return found


@kernel
def _pair_up(chains: Chains, search: Search, found: int, scratch: _Scratch) -> None:
    for which in range(found):
        scratch.partners[which] = 0
        for other in range(which):
            one, two = scratch.chosen[which], scratch.chosen[other]
            later = one if chains.items[one] > chains.items[two] else two
            if search.is_own[later - chains.starts[search.first]]:
                scratch.partners[which] |= 1 << other
                scratch.partners[other] |= 1 << which


@kernel
def _meet(chains: Chains, search: Search, which: int, oldest: int, scratch: _Scratch) -> None:
    """Walk one chosen item's chain, and note how it met each of its partners chosen before it."""
    member, partners = scratch.chosen[which], scratch.partners[which]
    record = chains.records[member]
    first = chains.starts[search.earliest[record - search.first]]
    rates = search.rates[int(scratch.usual[0] == 0)]  # Watched items come first.
    for other in range(which):
        scratch.meetings[other], scratch.limits[other] = 1, 0.0
    for _ in range(search.walk - 1):
        member = chains.earlier_use[member]
        if member < first:
            break
        holder = chains.records[member]
        index = holder - oldest
        others = scratch.holds[index] * (scratch.held_for[index] == record)
        scratch.holds[index], scratch.held_for[index] = others | 1 << which, record
        if others := others & partners:
            spans = (search.before + holder) / (record - holder + 1 + search.padding)
            while others:
                other = bit_count(others ^ others - 1) - 1
                count = scratch.meetings[other] = scratch.meetings[other] + 1
                scratch.limits[other] = max(scratch.limits[other], count + spans * rates[count])
                others &= others - 1
