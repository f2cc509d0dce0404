"""How strongly a single item is emerging at a record. See docs/methods/single-words.md.

Single words are far burstier than pairs, so a burst needs a crowd as well as evidence:

    evidence = n · ln(n / expected) − (n + 10) · ln((n + 10) / (expected + 10))
    strength = min(evidence, 11.5 · effective count / 11)

Here n is the number of authors in a span, and the evidence is the log likelihood ratio of a
negative binomial. Every span that starts at one of the item's latest uses is tried.
"""

import math
from typing import NamedTuple

import numpy as np

from oddpair.detectors.emerging.evidence import Parameters
from oddpair.detectors.emerging.support import (
    crowd_size,
    holds,
    is_newcomer,
    share_passage,
    spacing,
    stamp_new_words,
    variety,
)
from oddpair.runtime.arrays import Flags, Floats, Ints
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains

WALK = 256
"""How many of an item's latest uses are looked at."""
FEWEST = 6
"""How many authors a span has."""
NATS_PER_RECORD = 11.5 / 11
RATIO, DENSE_RATIO, DENSE_SHARE = 10.0, 4.0, 0.15
"""A span has ten times its expected count, or four times if it takes up so much of the stream."""
_PADDING = 50
_SHAPE = 10.0
_LOUD_SHARE, _LOUDEST = 0.1, 3.0
_TALK_RATIO = 16.0
_PASSAGES = 8
_NEAR, _MOST_RIVALS, _SHARE_PER_RIVAL = 2 / 3, 3, 1 / 12
_PEAK_WALK = 8192
_RETRY = 2 ** (1 / 8)
_RAID_SHARE, _RAIDER = 0.8, 0.5
"""If this share of a crowd are newcomers with a short text, each counts so much, however alike."""


class Items(NamedTuple):
    """The items to test, each at one record."""

    members: Ints
    earliest: Ints
    floors: Floats
    """An item's strength is of no interest up to this."""


class Bursts(NamedTuple):
    """The strongest span of each item."""

    strength: Floats
    evidence: Floats
    firsts: Ints
    """Its oldest member, or -1 if no span is above the floor."""
    has_precedent: Flags
    """Whether the item has had nearly as large a burst before."""


class _Scratch(NamedTuple):
    uses: Ints
    """The item's latest members."""
    times: Ints
    """The times of those, and of as many earlier ones as have been needed."""
    # For each supporting record:
    members: Ints
    weights: Floats
    is_newcomer: Flags
    is_raider: Flags


def weigh_items(chains: Chains, parameters: Parameters, items: Items, are_names: Flags) -> Bursts:
    """Participants count in full for the items that `are_names` of people."""
    size = len(items.members)
    out = Bursts(items.floors.copy(), np.zeros(size), np.full(size, -1), np.zeros(size, np.bool_))
    uses, members = np.empty((2, WALK), np.int64)
    times = np.empty(_PEAK_WALK, np.int64)
    scratch = _Scratch(uses, times, members, np.empty(WALK), *np.empty((2, WALK), np.bool_))
    _weigh(chains, parameters, items, are_names, scratch, out)
    return out


@kernel
def _weigh(
    chains: Chains,
    parameters: Parameters,
    items: Items,
    are_names: Flags,
    scratch: _Scratch,
    out: Bursts,
) -> None:
    for index in range(len(items.members)):
        member, earliest = items.members[index], items.earliest[index]
        size = _walk(chains, parameters.before, member, earliest, scratch.uses)
        fewest = max(FEWEST, int(max(0.0, out.strength[index]) / NATS_PER_RECORD))
        if size >= fewest and parameters.participant_weights[chains.records[member]] == 1:
            size = _longest_unrivalled(chains, parameters, size, fewest, scratch)
        if size >= fewest:
            _try_spans(chains, parameters, size, are_names[index], scratch, out, index)


@kernel
def _walk(chains: Chains, before: int, member: int, earliest: int, uses: Ints) -> int:
    """Fill in the item's latest uses. Return the most that stand out, whoever wrote them."""
    record, size, most = chains.records[member], 0, 0
    while member >= chains.starts[earliest] and size < WALK:
        uses[size] = member
        size += 1
        if size >= FEWEST:
            expected = _expected(chains, before, member, record)
            if size < 2 * expected:
                break
            if _stands_out(size, expected, record - chains.records[member]):
                most = size
        member = chains.earlier_use[member]
    return most


@kernel
def _expected(chains: Chains, before: int, first: int, record: int) -> float:
    """The uses from the member `first` to a record, at the item's rate before that."""
    uses, start = chains.counts[first] - chains.repeats[first], chains.records[first]
    return float(uses / (before + start) * (record - start + 1 + _PADDING))


@kernel
def _stands_out(count: int, expected: float, records: int) -> bool:
    return count >= expected * (DENSE_RATIO if count >= DENSE_SHARE * records else RATIO)


@kernel
def _longest_unrivalled(
    chains: Chains, parameters: Parameters, size: int, fewest: int, scratch: _Scratch
) -> int:
    """Return the most of the latest uses that stand out, and that `_rivals` might let pass.

    Outside a conversation one earlier burst rules a span out. The burst that has ruled out one span
    mostly does for the next, so this is far quicker than weighing their records.
    """
    times, record = scratch.times, chains.records[scratch.uses[0]]
    for use in range(size):
        times[use] = chains.times[chains.records[scratch.uses[use]]]
    known, member, rival = size, chains.earlier_use[scratch.uses[size - 1]], size
    for count in range(size, fewest - 1, -1):
        first, run = scratch.uses[count - 1], math.ceil(_NEAR * count) - 1
        expected = _expected(chains, parameters.before, first, record)
        length = times[0] - times[count - 1] + parameters.windows[record] / 100
        is_rivalled = rival + run < known and times[rival] - times[rival + run] <= length
        if is_rivalled or not _stands_out(count, expected, record - chains.records[first]):
            continue
        rival = count
        while rival + run >= known or times[rival] - times[rival + run] > length:
            if rival + run < known:
                rival += 1
            elif known == _PEAK_WALK or member < chains.starts[chains.oldest[record]]:
                return count
            else:
                times[known] = chains.times[chains.records[member]]
                known, member = known + 1, chains.earlier_use[member]
    return 0


@kernel
def _try_spans(
    chains: Chains,
    parameters: Parameters,
    size: int,
    is_name: bool,
    scratch: _Scratch,
    out: Bursts,
    index: int,
) -> None:
    record = chains.records[scratch.uses[0]]
    chains.stamps[-1] += 1
    chains.stamps[chains.slots[scratch.uses[0]]] = chains.stamps[-1]
    found, tried = 0, 0.0
    for use in range(size):
        member = scratch.uses[use]
        if not _add_support(chains, parameters, member, scratch, found):
            continue
        found += 1
        expected = _expected(chains, parameters.before, member, record)
        records = record - chains.records[member] + 1
        floor = max(out.strength[index], tried)
        if found < FEWEST or not _stands_out(found, expected, records - 1):
            continue
        evidence = _log_likelihood_ratio(found, expected)
        if min(evidence, found * NATS_PER_RECORD) <= floor:
            continue
        weight = parameters.participant_weights[record]
        crowd = _crowd(scratch, found, records, expected, 1.0 if is_name else weight)
        strength = min(evidence, NATS_PER_RECORD * crowd)
        if strength <= floor:
            continue
        tried = strength * _RETRY  # The walk over the past is dear, so like spans skip it.
        rivals = _rivals(chains, parameters, member, record, use + 1)
        if rivals < 0 or (weight < 1 and _is_news_again(scratch, found, records, rivals)):
            out.strength[index], out.evidence[index] = strength, evidence
            out.firsts[index], out.has_precedent[index] = member, rivals >= 0


@kernel
def _add_support(
    chains: Chains, parameters: Parameters, member: int, scratch: _Scratch, found: int
) -> bool:
    """Put a use after the `found` newer ones, unless its author is muted or among theirs."""
    record, latest = chains.records[member], chains.records[scratch.uses[0]]
    author, is_new = chains.authors[record], is_newcomer(chains, record, chains.oldest[latest])
    for newer in range(found if author else 0):
        if chains.authors[chains.records[scratch.members[newer]]] == author:
            scratch.is_newcomer[newer] = is_new  # It is the first use that tells.
            return False
    if holds(parameters.muted_authors, author):
        return False
    new_words = stamp_new_words(chains, record)
    others = chains.starts[record + 1] - chains.starts[record] - 1
    weight = variety(chains, record, new_words)
    if others >= chains.short_limit[record]:
        weight = min(weight, 2 * new_words / max(1, others))
    if found:
        newer_record = chains.records[scratch.members[found - 1]]
        weight *= spacing(chains, record, newer_record, latest, parameters.windows[latest])
    for newer in range(max(0, found - _PASSAGES), found):
        weight *= not share_passage(chains, member, scratch.members[newer])
    scratch.members[found], scratch.weights[found] = member, weight
    scratch.is_newcomer[found] = is_new
    scratch.is_raider[found] = is_new and author != 0 and others < chains.short_limit[record]
    return True


@kernel
def _crowd(scratch: _Scratch, found: int, records: int, expected: float, weight: float) -> float:
    """The effective count. In a conversation, participants count by how much of it they fill."""
    by_newcomers, by_all, newcomers, raiders = 0.0, 0.0, 0, 0
    for each in range(found):
        by_newcomers += scratch.weights[each] * scratch.is_newcomer[each]
        by_all += scratch.weights[each]
        newcomers += scratch.is_newcomer[each]
        raiders += scratch.is_raider[each]
    if weight < 1:
        weight *= min(_LOUDEST, (found / (records + 20) / _LOUD_SHARE) ** 2)
        if found < DENSE_SHARE * records and found < _TALK_RATIO * expected:
            by_newcomers = 0.0  # A usual subject gets its share of newcomers, as any talk does.
    as_raid = _RAIDER * raiders * (raiders >= _RAID_SHARE * found)
    return max(as_raid, crowd_size(by_newcomers, by_all, newcomers / found, weight))


@kernel
def _log_likelihood_ratio(count: int, expected: float) -> float:
    spread = math.log((count + _SHAPE) / (expected + _SHAPE))
    return count * math.log(count / expected) - (count + _SHAPE) * spread


@kernel
def _rivals(chains: Chains, parameters: Parameters, first: int, record: int, count: int) -> int:
    """Return how many earlier bursts had `count` uses in as short a time as those from `first` on.

    That is -1 if none came near, and over `_MOST_RIVALS` if this is the tail of one that did.
    Outside a conversation, the count stops at the first that came near.
    """
    start = chains.times[chains.records[first]]
    length = chains.times[record] - start + parameters.windows[record] / 100
    most = _MOST_RIVALS if parameters.participant_weights[record] < 1 else -1
    newest = member = chains.earlier_use[first]
    uses, rivals, last_rival = 0, -1, start
    for _ in range(_PEAK_WALK):
        if member < 0 or chains.records[member] < chains.oldest[record] or rivals > most:
            break
        uses, time = uses + 1, chains.times[chains.records[member]]
        while chains.times[chains.records[newest]] - time > length:
            newest, uses = chains.earlier_use[newest], uses - 1
        if uses >= _NEAR * count:
            rivals = _MOST_RIVALS + 1 if start - time < 3 * length else max(rivals, 0)
        if uses >= count:
            rivals, last_rival = rivals + (last_rival - time > 3 * length), time
        member = chains.earlier_use[member]
    return rivals


@kernel
def _is_news_again(scratch: _Scratch, found: int, records: int, rivals: int) -> bool:
    """In a conversation, a name in varied words can be news again: more often if it fills more."""
    varied = 0
    for each in range(found):
        varied += scratch.weights[each] > 0.25
    return 3 * varied > found and rivals <= min(_MOST_RIVALS, found / records / _SHARE_PER_RIVAL)
