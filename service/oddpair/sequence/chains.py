"""The search for near-duplicate texts, and the arrays of the recent window that it runs on.

`admit` appends each record to the arrays, unless it finds a recent one with nearly the same items.
Only a record's members are kept: its distinct items, in order, without stop words.
"""

from typing import NamedTuple

import numpy as np

from oddpair.runtime.arrays import Flags, Ints, Small, bisect
from oddpair.runtime.compiled import kernel

HORIZON = 1 << 21
"""How far back a record sees, in the weight of the records between."""
DUPLICATE_SIMILARITY = 0.8
"""The least Dice coefficient of a duplicate: twice the shared members over all members."""
DUPLICATE_AGE = 86_400_000
_STEPS = 8
_LAST_RANK = 1 << 62
_NEVER = -(1 << 61)


class Chains(NamedTuple):
    """The recent window's arrays, in which each item's records are linked from newest to oldest."""

    # One element for each record.
    times: Ints
    authors: Ints
    writers: Ints
    """The same, but as if no record were muted, since muting must not change the duplicates."""
    weights: Ints
    """The weight of all records before this one."""
    oldest: Ints
    """The first record that this one sees."""
    starts: Ints
    """Its first member. The element after the last record's is valid too."""
    short_limit: Ints
    """With up to so many members it is a short text, which others may well type too."""
    categories: Ints
    """A hash of its columns and basket, which a duplicate has to share."""
    wordings: Ints
    """A hash of all its words, stop words and repetitions included."""
    since_last_post: Ints
    """How many records back its author last posted, or 0 for a newcomer: see `authors`."""
    signatures: Ints
    """A set of 64 bits, in which each of its items sets one."""
    # One element for each member.
    items: Small
    counts: Ints
    """How many records of the whole stream hold its item, up to its own."""
    records: Small
    earlier: Small
    """The same item's member in the last record before that has it, or -1."""
    earlier_use: Small
    """The same, but passing over repeats."""
    is_repeat: Flags
    repeats: Small
    """How many of `counts` are repeats."""
    slots: Small
    """Its item's index in `latest` and `stamps`."""
    # One element for each slot.
    slot_items: Small
    latest: Small
    """A hash table of each item's last member, plus one."""
    stamps: Ints
    """Scratch for sets of items. The last element is the last stamp that was used."""


RECORD_ARRAYS = Chains._fields[:11]
MEMBER_ARRAYS = Chains._fields[11:19]


class Arrivals(NamedTuple):
    """The arrays of the records that are about to join the recent window."""

    times: Ints
    authors: Ints
    writers: Ints
    weights: Ints
    short_limit: Ints
    categories: Ints
    starts: Ints
    items: Ints
    counts: Ints
    """For each member, how many records held its item before the batch."""


class _Recent(NamedTuple):
    """Where a record's original may be: among the members from `first`, without a stale stretch."""

    first: int
    stale: int
    fresh: int
    """The members from `stale` up to this one are too old. Those before them have no time."""


def count_uses(chains: Chains, members: Ints) -> Ints:
    """Return how many records of the whole stream hold each member's item, without repeats."""
    return np.asarray(chains.counts[members] - chains.repeats[members])


def count_authors(chains: Chains, records: Ints) -> int:
    """Each record with no author counts as having one of its own."""
    authors = chains.authors[records]
    return len(np.unique(authors[authors != 0])) + int(np.count_nonzero(authors == 0))


@kernel
def admit(
    chains: Chains, size: int, new: Arrivals, drops_duplicates: bool, originals: Ints
) -> None:
    """Append records after the first `size`. Set `originals` to each one's original, or -1."""
    times, starts, fresh = chains.times, chains.starts, 0
    stale = bisect(times[:size], _NEVER)
    if stale < size:
        fresh = bisect(times[:size], times[size - 1] - DUPLICATE_AGE)
    for arrival in range(len(new.times)):
        _write(chains, size, new, arrival)
        originals[arrival] = -1
        if drops_duplicates:
            while stale < size and times[stale] < _NEVER:
                stale += 1
            while fresh < stale or times[size] - times[fresh] > DUPLICATE_AGE:
                fresh += 1
            recent = _Recent(starts[chains.oldest[size]], starts[stale], starts[fresh])
            originals[arrival] = _original(chains, size, recent)
        if originals[arrival] < 0:
            link(chains, starts[size], starts[size + 1])
            size += 1


@kernel
def link(chains: Chains, first: int, end: int) -> None:
    """Make each of these members in turn the latest of its item."""
    for member in range(first, end):
        slot = chains.slots[member] = _slot(chains, chains.items[member])
        chains.earlier[member], chains.latest[slot] = chains.latest[slot] - 1, member + 1
        chains.slot_items[slot] = chains.items[member]


@kernel
def latest_member(chains: Chains, item: int) -> int:
    """Return an item's newest member, or -1."""
    return int(chains.latest[_slot(chains, item)] - 1)


@kernel
def signature_of(item: int) -> int:
    """Return the bit that an item sets in the `signatures` of its records."""
    return 1 << (item & 63)


@kernel
def _slot(chains: Chains, item: int) -> int:
    # Items are numbered densely, so the number itself is a hash that stays in the cache.
    mask = len(chains.latest) - 1
    slot = item & mask
    while chains.latest[slot] and chains.slot_items[slot] != item:
        slot = (slot + (item * 40503 >> 4 | 1)) & mask
    return slot


@kernel
def _write(chains: Chains, record: int, new: Arrivals, arrival: int) -> None:
    """Fill in a record's arrays, but leave the chains as they are."""
    chains.times[record], chains.authors[record] = new.times[arrival], new.authors[arrival]
    chains.writers[record] = new.writers[arrival]
    chains.short_limit[record] = new.short_limit[arrival]
    chains.categories[record] = new.categories[arrival]
    chains.weights[record + 1] = chains.weights[record] + new.weights[arrival]
    oldest = chains.oldest[record - 1] if record else 0
    while chains.weights[record] - chains.weights[oldest] > HORIZON:
        oldest += 1
    chains.oldest[record], member, signature = oldest, chains.starts[record], 0
    for source in range(new.starts[arrival], new.starts[arrival + 1]):
        chains.items[member], chains.records[member] = new.items[source], record
        slot = chains.slots[member] = _slot(chains, new.items[source])
        earlier = chains.earlier[member] = chains.latest[slot] - 1
        chains.counts[member] = 1 + (chains.counts[earlier] if earlier >= 0 else new.counts[source])
        member, signature = member + 1, signature | signature_of(new.items[source])
    chains.starts[record + 1], chains.signatures[record] = member, signature


@kernel
def _original(chains: Chains, record: int, recent: _Recent) -> int:
    """Look for what a record duplicates among the latest records with its rarest recent items."""
    size = chains.starts[record + 1] - chains.starts[record]
    # A duplicate of a shorter record has the most members that its original lacks.
    spare = int(size * (2 - 2 * DUPLICATE_SIMILARITY) / (2 - DUPLICATE_SIMILARITY) + 1e-6)
    for member in _rarest(chains, record, recent):
        for _ in range(_STEPS if member >= 0 else 0):
            member = chains.earlier[member]
            if not _is_recent(member, recent):
                break
            other = chains.records[member]
            lacking = bit_count(chains.signatures[record] & ~chains.signatures[other])
            if lacking <= spare and _is_duplicate(chains, record, other):
                return int(other)
    return -1


@kernel
def _rarest(chains: Chains, record: int, recent: _Recent) -> tuple[int, int, int]:
    """Of the members whose items were seen recently, return the three rarest, or else -1."""
    start, end = chains.starts[record], chains.starts[record + 1]
    first = second = third = _LAST_RANK
    for member in range(start, end):
        rank = chains.counts[member] * (end - start) + member - start
        rank = rank if _is_recent(chains.earlier[member], recent) else _LAST_RANK
        first, rank = min(first, rank), max(first, rank)
        second, third = min(second, rank), min(third, max(second, rank))
    return (
        start + first % (end - start) if first < _LAST_RANK else -1,
        start + second % (end - start) if second < _LAST_RANK else -1,
        start + third % (end - start) if third < _LAST_RANK else -1,
    )


@kernel
def _is_recent(member: int, recent: _Recent) -> bool:
    return (member >= recent.first) & ((member >= recent.fresh) | (member < recent.stale))


@kernel
def bit_count(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & bits - 1, count + 1
    return count


@kernel
def _is_duplicate(chains: Chains, record: int, other: int) -> bool:
    size = chains.starts[record + 1] - chains.starts[record]
    other_size = chains.starts[other + 1] - chains.starts[other]
    needed = DUPLICATE_SIMILARITY * (size + other_size) / 2 - 1e-9
    if min(size, other_size) < needed or chains.categories[record] != chains.categories[other]:
        return False
    chains.stamps[-1] += 1
    shared, stamp = 0, chains.stamps[-1]
    for member in range(chains.starts[record], chains.starts[record + 1]):
        chains.stamps[chains.slots[member]] = stamp
    for member in range(chains.starts[other], chains.starts[other + 1]):
        shared += chains.stamps[chains.slots[member]] == stamp
    is_same_author = chains.writers[record] and chains.writers[record] == chains.writers[other]
    return bool(shared >= needed and (is_same_author or shared > chains.short_limit[record]))
