"""The test of a new phrase: nearly all its uses are recent, and they have gone on for some days.

Were a phrase used at a steady pace, each of its n - 1 earlier uses would fall in the latest share
s of the stream with probability s. The *strength* is minus the log of the chance that all do, less
a penalty for each of up to two older uses. The uses are found in the recent window, so no date is
stored for a phrase.
"""

import math
from typing import NamedTuple

import numpy as np

from oddpair.runtime.arrays import Floats, Ints
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains, signature_of
from oddpair.sequence.recent import Details, RecentWindow

FEWEST_USES, MOST_USES, STRAY_USES = 8, 14, 2
"""A phrase that has not passed by the second has been around too long to be news."""
STRENGTH, WATCHED_STRENGTH = 15.0, 10.0
STRAY_PENALTY = 7.0
"""An older use suggests an old phrase that is in the news again, at odds of about 1,000 to 1."""
LEAST_SHARE, LEAST_SHARE_OF_COMMONER = 0.3, 0.09
"""Of each word's records since it appeared. "Libya mission" has few of Libya's."""
OCCASIONS, PAUSE_DAYS = 4, 1 / 8
"""It must come up so many times, with such pauses between. One burst is a story, not a phrase."""
NAME_DAYS = 4
"""A name comes with an event, and is known to all after so long."""
DAY_MS, DAY_WEIGHT = 86_400_000, 1 << 19
"""On a fast stream, a quarter of the recent window counts as a day."""

NEW, OLD, LOOSE, BRIEF = range(4)
VERDICTS = {
    OLD: "its uses are not recent enough, or too rare among its words' records, for a new phrase",
    LOOSE: "its words are too often used apart for it to be a new phrase",
    BRIEF: f"a new phrase must be in use for a day, and come up on {OCCASIONS} separate occasions",
}


class Candidates(NamedTuple):
    """Uses of phrases. Each array has an element, or a row, for each."""

    records: Ints
    """Indexes in the recent window."""
    items: Ints
    rarest: Ints
    """The item that is in the fewest records."""
    observed: Ints
    needed: Floats


class Novelty(NamedTuple):
    """What the test made of one use of a phrase."""

    verdict: int
    strength: float
    uses: list[int]
    """The indexes in the recent window of its records since it appeared, newest first."""


def new_among(recent: RecentWindow, candidates: Candidates) -> Ints:
    """Return the indexes of the candidates that pass."""
    return np.flatnonzero(
        _verdicts(recent.chains, recent.details, recent.before, candidates) == NEW
    )


def novelty_of(recent: RecentWindow, candidates: Candidates, index: int) -> Novelty:
    uses = np.empty((3, MOST_USES), np.int64)
    tested = _test(recent.chains, recent.details, recent.before, candidates, index, uses)
    return Novelty(tested[0], tested[1], uses[0, : tested[2]].tolist())


@kernel(refcounts=True)
def _verdicts(chains: Chains, details: Details, before: int, candidates: Candidates) -> Ints:
    verdicts, uses = np.empty_like(candidates.records), np.empty((3, MOST_USES), np.int64)
    for index in range(len(verdicts)):
        verdicts[index] = _test(chains, details, before, candidates, index, uses)[0]
    return verdicts


@kernel
def _test(
    chains: Chains, details: Details, before: int, candidates: Candidates, index: int, uses: Ints
) -> tuple[int, float, int]:
    """Return the verdict, the strength, and how many of the `uses` that it fills in are recent."""
    record, observed = candidates.records[index], candidates.observed[index]
    found = _find_uses(chains, details, before, candidates, index, uses)
    strength, recent = 0.0, 0
    for count in range(max(FEWEST_USES, observed - STRAY_USES), found + 1):
        share = (record - uses[0, count - 1]) / (before + record)
        own = -(count - 1) * math.log(share) - STRAY_PENALTY * (observed - count)
        if own > strength:
            strength, recent = own, count
    if strength < candidates.needed[index]:
        return OLD, strength, recent
    first, occasions = uses[0, recent - 1], 1
    for later in range(recent - 1):
        occasions += days_between(chains, uses[0, later + 1], uses[0, later]) > PAUSE_DAYS
    if occasions < OCCASIONS or days_between(chains, first, record) < 1:
        return BRIEF, strength, recent
    commoner = _most_records(chains, candidates.items[index], first, record)
    is_loose = recent < max(LEAST_SHARE * uses[1, recent - 1], LEAST_SHARE_OF_COMMONER * commoner)
    return LOOSE if is_loose or uses[2, recent - 1] >= recent else NEW, strength, recent


@kernel
def _find_uses(
    chains: Chains, details: Details, before: int, candidates: Candidates, index: int, uses: Ints
) -> int:
    """Walk back through the rarest word's records.

    Note each use, how many steps led to it, and how many of those had the first two words apart.
    """
    record, items = candidates.records[index], candidates.items[index]
    observed, member = candidates.observed[index], _member(chains, record, candidates.rarest[index])
    steps, fewest = int(observed / LEAST_SHARE), max(FEWEST_USES, observed - STRAY_USES)
    # Uses that go further back than this cannot be strong enough.
    reach = (before + record) * math.exp(-candidates.needed[index] / (observed - 1))
    oldest, found, apart = max(0, chains.oldest[record], record - int(reach)), 1, 0
    uses[0, 0], uses[1, 0], uses[2, 0] = record, 1, 0
    if not _may_meet(chains, member, items, oldest, steps, fewest):
        return found
    for step in range(2, steps + 1):
        member = chains.earlier[member] if member >= 0 else -1
        other = chains.records[member] if member >= 0 else -1
        if other < oldest or found == observed or found + steps - step + 1 < fewest:
            break
        one, two = _member(chains, other, items[0]), _member(chains, other, items[1])
        if min(one, two) >= 0 and _are_adjacent(details, one, two, items):
            uses[0, found], uses[1, found], uses[2, found] = other, step, apart
            found += 1
        else:
            apart += min(one, two) >= 0
    return found


@kernel
def _may_meet(
    chains: Chains, member: int, items: Ints, oldest: int, steps: int, fewest: int
) -> bool:
    """Whether the signatures allow the first two words to share `fewest` of a member's records."""
    both, found = signature_of(items[0]) | signature_of(items[1]), 1
    for left in range(steps - 1, 0, -1):
        member = chains.earlier[member] if member >= 0 else -1
        if member < chains.starts[oldest] or found + left < fewest:
            break
        found += chains.signatures[chains.records[member]] & both == both
    return found >= fewest


@kernel
def _are_adjacent(details: Details, one: int, two: int, items: Ints) -> bool:
    """The window knows the neighbours of a word's first use in a record, so try both members."""
    is_pair = len(items) == 2
    if details.second[one] == items[1] and (is_pair or details.third[one] == items[2]):
        return True
    return bool(details.previous[two] == items[0] and (is_pair or details.second[two] == items[2]))


@kernel
def _member(chains: Chains, record: int, item: int) -> int:
    for member in range(chains.starts[record], chains.starts[record + 1]):
        if chains.items[member] == item:
            return member
    return -1


@kernel
def _most_records(chains: Chains, items: Ints, first: int, last: int) -> int:
    """Return the most records that one of the words has from one use to another."""
    most = 0
    for item in items:
        then, now = _member(chains, first, item), _member(chains, last, item)
        if min(then, now) >= 0:
            most = max(most, chains.counts[now] - chains.counts[then] + 1)
    return most


@kernel
def days_between(chains: Chains, earlier: int, later: int) -> float:
    by_time = (chains.times[later] - chains.times[earlier]) / DAY_MS
    return float(max(by_time, (chains.weights[later] - chains.weights[earlier]) / DAY_WEIGHT))
