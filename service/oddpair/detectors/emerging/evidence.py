"""How strongly a pair is emerging at a record. See docs/methods/emerging.md.

A *supporter* is a recent record that holds the pair, one for each author. Every span of records
that starts at a supporter is tried, and the strongest counts. Strength is in nats.
"""

import math
from typing import NamedTuple

import numpy as np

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

WALK = 64
"""How many of an item's latest records are looked at."""
FEWEST, MOST = 3, 32
"""How many supporters a span has."""
PADDING = 50
"""Records added to every span, so that three in a row are not infinitely unlikely."""
_PEAK_WALK = 256
_FRESH = 0.75
_APART = 0.05
_USUAL_STRENGTH, _PAIR_CROWD, _WORD_CROWD = 11.5, 4.5, 11.0
"""In a conversation, the usual strength takes an effective count of so many."""
_COMMON = 0.01
_UNSEEN = 0.1
SLOWNESS = 3.0
"""Supporting records that span w windows are charged so many times ln(1 + w)."""
_USUAL_RECORDS = 10_000


class Parameters(NamedTuple):
    """What the tests need to know of the stream."""

    windows: Ints
    participant_weights: Floats
    """These two are the `StreamPace` at each record that is tested, by its index."""
    before: int
    """How many records of the stream come before the window."""
    muted_authors: Ints
    """Ascending."""


class Pairs(NamedTuple):
    """Candidate pairs to score. Each array has one element for each pair."""

    rarer: Ints
    commoner: Ints
    """The two members of each pair, which are in one record."""
    totals: Ints
    """How many records of the whole stream hold the pair, up to that one."""
    earliest: Ints
    floors: Floats
    """A pair's strength is of no interest up to this."""


class Scores(NamedTuple):
    """The strength of each candidate pair, with its supporting records."""

    strength: Floats
    evidence: Floats
    sizes: Ints
    """How many supporters its strongest span has, or 0 if none is above its floor."""
    support: Ints
    """Each pair's line has their records, newest first."""
    found: Ints
    """How many supporters it has in all. The two below are of all those."""
    variety: Floats
    """The share of a weight that one has on average, leaving out the two that cannot repeat."""
    together: Floats


class _Scratch(NamedTuple):
    of_rarer: Ints
    of_commoner: Ints
    """The latest members of each item. The last element is how many there are."""
    members: Ints
    """For each supporter: the rarer item's member."""
    seen: Ints
    """How many records from it on hold the pair, whoever wrote them."""
    is_first: Flags
    """Whether neither item was ever seen before it."""
    effective: Floats
    ceilings: Floats
    """For the span up to it: the effective count, and the most strength that it may have."""
    joint: Ints


def weigh(chains: Chains, parameters: Parameters, pairs: Pairs) -> Scores:
    size = len(pairs.rarer)
    support = np.empty((size, MOST), np.int64)
    sizes, found = np.zeros(size, np.int64), np.zeros(size, np.int64)
    evidence, varied, together = np.zeros((3, size))
    scores = Scores(pairs.floors.copy(), evidence, sizes, support, found, varied, together)
    walks = np.empty(WALK + 1, np.int64), np.empty(WALK + 1, np.int64)
    members, seen = np.empty(MOST, np.int64), np.empty(MOST, np.int64)
    is_first, joint = np.empty(MOST, np.bool_), np.empty(_PEAK_WALK, np.int64)
    effective, ceilings = np.empty((2, MOST))
    scratch = _Scratch(*walks, members, seen, is_first, effective, ceilings, joint)
    _weigh(chains, parameters, pairs, scratch, scores)
    return scores


def most_expected(floor: float, records: int) -> Floats:
    """By how many records a span has, the most that may be expected if it is to pass a floor.

    That holds in a stream of so many records or more.
    """
    nats = max(floor + trials(records), 1e-6) * (1 - 1e-9)
    counts = np.minimum(np.arange(FEWEST, WALK + 1), MOST)
    return np.pad(1 / np.expm1(nats / (counts - 1)), (FEWEST, 0))


@kernel
def _weigh(
    chains: Chains, parameters: Parameters, pairs: Pairs, scratch: _Scratch, out: Scores
) -> None:
    for pair in range(len(pairs.rarer)):
        rarer, commoner = pairs.rarer[pair], pairs.commoner[pair]
        since = max(pairs.earliest[pair] - PADDING, chains.oldest[chains.records[rarer]])
        _walk(chains, rarer, since, scratch.of_rarer)
        _walk(chains, commoner, since, scratch.of_commoner)
        found = _find_support(chains, parameters, pairs.earliest[pair], scratch)
        if found >= FEWEST:
            _count_effectively(chains, parameters, found, scratch)
            _try_spans(chains, parameters, pairs.totals[pair], found, scratch, out, pair)
            out.found[pair], out.together[pair] = found, _association(chains, scratch, since)
        for supporter in range(found):
            out.support[pair, supporter] = chains.records[scratch.members[supporter]]


@kernel
def _walk(chains: Chains, member: int, since: int, chain: Ints) -> None:
    size = 0
    while member >= 0 and size < WALK and chains.records[member] >= since:
        chain[size], member, size = member, chains.earlier_use[member], size + 1
    chain[WALK] = size


@kernel
def _find_support(chains: Chains, parameters: Parameters, earliest: int, scratch: _Scratch) -> int:
    of_rarer, of_commoner = scratch.of_rarer, scratch.of_commoner
    x = y = seen = found = 0
    while x < of_rarer[WALK] and y < of_commoner[WALK] and found < MOST:
        member, record, other = (
            of_rarer[x],
            chains.records[of_rarer[x]],
            chains.records[of_commoner[y]],
        )
        x, y = x + (record >= other), y + (other >= record)
        if record != other or record < earliest:
            continue
        seen += 1
        author, is_heard = chains.authors[record], True
        for newer in range(found if author else 0):
            is_heard &= chains.authors[chains.records[scratch.members[newer]]] != author
        if is_heard and not holds(parameters.muted_authors, author):
            scratch.members[found], scratch.seen[found] = member, seen
            is_first = chains.counts[of_rarer[0]] == x and chains.counts[of_commoner[0]] == y
            scratch.is_first[found] = is_first
            found += 1
    return found


@kernel
def _try_spans(
    chains: Chains,
    parameters: Parameters,
    total: int,
    found: int,
    scratch: _Scratch,
    out: Scores,
    pair: int,
) -> None:
    record = chains.records[scratch.of_rarer[0]]
    window, known = parameters.windows[record], -1
    for supporter in range(FEWEST - 1, found):
        effective = scratch.effective[supporter]
        start, earlier = chains.records[scratch.members[supporter]], total - scratch.seen[supporter]
        rate = (earlier + (_UNSEEN if scratch.is_first[supporter] else 1)) / (
            parameters.before + start
        )
        expected = rate * (record - start + 1 + PADDING)
        length = chains.times[record] - chains.times[start]
        charge = trials(parameters.before + record + 1) + SLOWNESS * math.log1p(length / window)
        if _surprise(effective - 1, expected) - charge <= out.strength[pair]:
            continue
        together = _association(chains, scratch, max(chains.oldest[record], start - PADDING))
        together = min(together, scratch.ceilings[supporter])
        if together <= out.strength[pair]:
            continue
        prior_peak = 0
        if earlier > 2:
            known = _joint_records(chains, parameters, scratch, total) if known < 0 else known
            within = min(window, 2 * length + _APART * window)
            prior_peak = _peak(chains, scratch.joint, known, start, within)
        evidence = _surprise(effective - max(1, prior_peak - 1), expected)
        if min(evidence - charge, together) > out.strength[pair]:
            out.strength[pair] = min(evidence - charge, together)
            out.evidence[pair], out.sizes[pair] = evidence, supporter + 1
    out.variety[pair] = max(0.0, scratch.effective[found - 1] - 2) / (found - 2)


@kernel
def _weight(chains: Chains, parameters: Parameters, members: Ints, supporter: int) -> float:
    """How much a text counts beside the newer supporting records, whose items are stamped."""
    record, latest = chains.records[members[supporter]], chains.records[members[0]]
    size, weight = chains.starts[record + 1] - chains.starts[record], 1.0
    new_words = stamp_new_words(chains, record)
    if size > max(2, chains.short_limit[record]):
        weight = min(1.0, new_words / (size - 2) / _FRESH)
    if parameters.participant_weights[latest] < 1:
        weight = min(weight, variety(chains, record, new_words))
    if supporter:
        newer_record = chains.records[members[supporter - 1]]
        weight *= spacing(chains, record, newer_record, latest, parameters.windows[latest])
    for newer in range(supporter):
        if share_passage(chains, members[supporter], members[newer]):
            return 0.0
    return weight


@kernel
def _count_effectively(
    chains: Chains, parameters: Parameters, found: int, scratch: _Scratch
) -> None:
    """Fill in the effective count of each span, and the most strength that its crowd allows."""
    record, partner = chains.records[scratch.of_rarer[0]], chains.items[scratch.of_commoner[0]]
    chains.stamps[-1] += 1
    chains.stamps[chains.slots[scratch.of_rarer[0]]] = chains.stamps[-1]
    chains.stamps[chains.slots[scratch.of_commoner[0]]] = chains.stamps[-1]
    weight, by_newcomers, by_all, newcomers, adjacent = (
        parameters.participant_weights[record],
        0.0,
        0.0,
        0,
        0,
    )
    uses = chains.counts[scratch.of_commoner[0]] - chains.repeats[scratch.of_commoner[0]]
    is_common = uses > _COMMON * (parameters.before + record)
    for supporter in range(found):
        own = _weight(chains, parameters, scratch.members, supporter)
        by_all += own
        scratch.effective[supporter], scratch.ceilings[supporter] = by_all, math.inf
        if weight < 1:
            member, size = scratch.members[supporter], supporter + 1
            is_new = is_newcomer(chains, chains.records[member], chains.oldest[record])
            by_newcomers, newcomers = by_newcomers + own * is_new, newcomers + is_new
            adjacent += _is_beside(chains, member, partner)
            effective = crowd_size(by_newcomers, by_all, newcomers / size, weight)
            # A name of two words, or a word with a very common one, is as bursty as one word.
            crowd = _WORD_CROWD if is_common or 3 * adjacent > 2 * size else _PAIR_CROWD
            scratch.effective[supporter] = effective
            scratch.ceilings[supporter] = _USUAL_STRENGTH * effective / crowd


@kernel
def _is_beside(chains: Chains, member: int, item: int) -> bool:
    record = chains.records[member]
    return bool(
        (member > chains.starts[record] and chains.items[member - 1] == item)
        or (member + 1 < chains.starts[record + 1] and chains.items[member + 1] == item)
    )


@kernel
def trials(records: int) -> float:
    """The charge for multiple testing, since more records have had more pairs tested."""
    return math.log(records / _USUAL_RECORDS)


@kernel
def _surprise(count: float, expected: float) -> float:
    """-log P(count or more) under a geometric distribution."""
    return count * math.log1p(1 / expected)


@kernel
def _association(chains: Chains, scratch: _Scratch, since: int) -> float:
    """How far the two items have been above independence since a record."""
    of_a, of_b, records = scratch.of_rarer, scratch.of_commoner, chains.records
    # Beyond a walk that was cut short, nothing is known.
    since = max(since, records[of_a[WALK - 1]]) if of_a[WALK] == WALK else since
    since = max(since, records[of_b[WALK - 1]]) if of_b[WALK] == WALK else since
    n, a, b, both = records[of_a[0]] - since + 1, 0, 0, 0
    while True:
        x = records[of_a[a]] if a < of_a[WALK] else -1
        y = records[of_b[b]] if b < of_b[WALK] else -1
        if max(x, y) < since:
            break
        a, b, both = a + (x >= y), b + (y >= x), both + (x == y)
    return above_independence(both, a, b, n)


@kernel
def above_independence(both: int, a: int, b: int, n: int) -> float:
    """The log likelihood ratio of a 2×2 table, or 0 if its items meet no more than by chance."""
    if both * n <= a * b:
        return 0.0
    cells = _xlogx(both) + _xlogx(a - both) + _xlogx(b - both) + _xlogx(n - a - b + both)
    return cells + _xlogx(n) - _xlogx(a) - _xlogx(n - a) - _xlogx(b) - _xlogx(n - b)


@kernel
def _xlogx(x: int) -> float:
    return x * math.log(x) if x > 0 else 0.0


@kernel
def _joint_records(chains: Chains, parameters: Parameters, scratch: _Scratch, total: int) -> int:
    """Fill in the latest records that hold the pair, and return how many.

    One author's run of them counts once, and a muted author's not at all.
    """
    member, other = scratch.of_rarer[0], chains.items[scratch.of_commoner[0]]
    oldest, size, seen, last_author = chains.oldest[chains.records[member]], 0, 0, 0
    for _ in range(_PEAK_WALK):
        if member < 0 or chains.records[member] < oldest or seen == total:
            break
        record, member = chains.records[member], chains.earlier_use[member]
        for partner in range(chains.starts[record], chains.starts[record + 1]):
            if chains.items[partner] == other and not chains.is_repeat[partner]:
                author, seen = chains.authors[record], seen + 1
                if not author or not (
                    author == last_author or holds(parameters.muted_authors, author)
                ):
                    scratch.joint[size], size, last_author = record, size + 1, author
                break
    return size


@kernel
def _peak(chains: Chains, records: Ints, size: int, before: int, within: float) -> int:
    """The most of these descending records, before a given one, in a stretch of that length."""
    most = newest = 0
    for index in range(size):
        while newest <= index and (
            records[newest] >= before
            or chains.times[records[newest]] - chains.times[records[index]] > within
        ):
            newest += 1
        most = max(most, index - newest + 1)
    return most
