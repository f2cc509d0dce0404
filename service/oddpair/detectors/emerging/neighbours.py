"""The nearest neighbours of a text among the recent ones, by the tf-idf cosine of their stems.

Texts are reached along the chains of their stems, so only those that share one cost anything.
"""

import math
from typing import NamedTuple

import numpy as np

from oddpair.detectors.emerging.support import holds
from oddpair.runtime.arrays import Floats, Ints, Small
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains
from oddpair.sequence.stems import StemChains

MOST_NEIGHBOURS = 12
LEAST_COSINE = 0.22
RECENT_WALK = 64
"""How many uses of a stem are looked at for neighbours."""
RATE_WALK = 8
"""A stem's present rate is that of so many of its latest uses."""
PASSAGE = 5
FAMILIAR = 7.5
"""The idf of a word that is in about one record of 2,000."""
_LIGHT_SHARE = 0.6
_ROUNDING = 1e-9


class Texts(NamedTuple):
    """The recent window of texts, and what the lists say of the batch at its end."""

    chains: Chains
    stems: StemChains
    before: int
    """How many records of the stream come before the window."""
    first_member: int
    interest: Ints
    """For each member from `first_member` on: -1 if it is muted."""
    muted_authors: Ints


class Neighbours(NamedTuple):
    """A row for each text, and in it a column for each neighbour, newest first."""

    records: Ints
    """-1 where there are no more."""
    cosine: Floats
    product: Floats
    """The cosine's numerator: the sum of the shared stems' squared idf."""
    shared: Ints
    """How many stems are shared."""
    chance: Floats
    """The share of records that would hold them all, were they independent at present rates."""
    fresh: Floats
    """The share of its other words that no newer one has, or 0 if it repeats a passage."""


class _Overlaps(NamedTuple):
    """What the records from `first` on share with one text. The arrays are by their distance."""

    first: int
    texts: Small
    """The last text that it has shared anything with, plus one. The next three are of that."""
    shared: Small
    product: Floats
    chance: Floats
    norms: Floats
    """The length of its vector, or 0 until that is needed."""
    found: Small
    """The distances of the records that share enough."""


class _Walk(NamedTuple):
    """How far to follow the chains of a text's stems, and which records are of interest."""

    first: int
    end: int
    """Only the records from `first` up to this one are."""
    steps: int
    least_weight: float
    least_shared: int
    least_product: float


class _Past(NamedTuple):
    """Working arrays for `_precedents`, and its result."""

    overlaps: _Overlaps
    stems: Small
    weights: Floats
    counts: Ints


def nearest(texts: Texts, records: Ints, earliest: Ints, fewest: Ints) -> tuple[Ints, Neighbours]:
    """Find the neighbours of each record, from its `earliest` on, with one for each author.

    Return the indexes of those that have their `fewest` in fresh words, and a row for each.
    """
    shape, indexes = (len(records), MOST_NEIGHBOURS), np.empty_like(records)
    (others, shared), (cosine, product, chance, fresh) = (
        np.empty((2, *shape), np.int64),
        np.empty((4, *shape)),
    )
    out = Neighbours(others, cosine, product, shared, chance, fresh)
    size = _nearest(texts, records, earliest, fewest, _overlaps(earliest, records), out, indexes)
    return indexes[:size], Neighbours._make(values[:size] for values in out)


def precedents(texts: Texts, records: Ints, earliest: Ints, products: Floats, walk: int) -> Ints:
    """Count, for each neighbour, the records before `earliest` that share as much with the text."""
    counts = np.zeros(products.shape, np.int64)
    longest = int((texts.chains.starts[records + 1] - texts.chains.starts[records]).max(initial=0))
    overlaps = _overlaps(texts.chains.oldest[records], records)
    scratch = _Past(overlaps, np.empty(longest, np.int32), np.empty(longest), counts)
    _precedents(texts, records, earliest, products, walk, scratch)
    return counts


def _overlaps(firsts: Ints, lasts: Ints) -> _Overlaps:
    last = int(lasts.max(initial=0))
    first = int(firsts.min(initial=last))
    size = last + 1 - first
    (shared, found), (product, chance) = np.empty((2, size), np.int32), np.empty((2, size))
    return _Overlaps(
        first, np.zeros(size, np.int32), shared, product, chance, np.zeros(size), found
    )


@kernel
def idf(texts: Texts, member: int) -> float:
    """The inverse document frequency of a member's word, as of its own record."""
    records = texts.before + texts.chains.records[member]
    return math.log((records + 1000) / (texts.chains.counts[member] + 2))


@kernel
def _has_stem_already(texts: Texts, member: int) -> bool:
    """Whether its record has had the same stem already."""
    return bool(texts.stems.earlier[member] >= texts.chains.starts[texts.chains.records[member]])


@kernel
def _is_compared(texts: Texts, member: int) -> bool:
    is_muted = texts.interest[member - texts.first_member] < 0
    return not (is_muted or texts.chains.is_repeat[member] or _has_stem_already(texts, member))


@kernel
def _norm(texts: Texts, record: int, known: _Overlaps) -> float:
    if not known.norms[record - known.first]:
        total = 0.0
        for member in range(texts.chains.starts[record], texts.chains.starts[record + 1]):
            total += 0.0 if _has_stem_already(texts, member) else idf(texts, member) ** 2
        known.norms[record - known.first] = math.sqrt(total)
    return float(known.norms[record - known.first])


@kernel
def _present_rate(texts: Texts, member: int, first: int) -> float:
    record, uses = texts.chains.records[member], 0
    for _ in range(RATE_WALK):
        member = texts.stems.earlier[member]
        if member < texts.chains.starts[first]:
            return float(uses / (record - first + 50))
        uses += 1
    return float(uses / (record - texts.chains.records[member] + 50))


@kernel
def _overlap(texts: Texts, record: int, walk: _Walk, out: _Overlaps) -> int:
    """Add up what other records share with one. Return how many share enough.

    It is the hottest loop of all, so it does arithmetic where a branch would be hard to predict.
    """
    records, earlier = texts.chains.records, texts.stems.earlier
    first, size = texts.chains.starts[walk.first], 0
    for own in range(texts.chains.starts[record], texts.chains.starts[record + 1]):
        member, last = earlier[own], walk.end
        if member < first or not _is_compared(texts, own):
            continue
        weight, rate = idf(texts, own) ** 2, _present_rate(texts, own, walk.first)
        for _ in range(walk.steps if weight >= walk.least_weight else 0):
            other, member = records[np.uint32(member)], earlier[np.uint32(member)]
            if other < last:
                at, last = np.uint32(other - out.first), other
                is_met = out.texts[at] == record + 1
                shared = out.shared[at] if is_met else 0
                product = out.product[at] if is_met else 0.0
                out.chance[at] = (out.chance[at] if is_met else 1.0) * rate
                out.texts[at], out.shared[at], out.product[at] = (
                    record + 1,
                    shared + 1,
                    product + weight,
                )
                out.found[np.uint32(size)] = at
                size += _is_enough(walk, shared + 1, product + weight) > _is_enough(
                    walk, shared, product
                )
            if member < first:
                break
    return size


@kernel
def _is_enough(walk: _Walk, shared: int, product: float) -> bool:
    return (shared >= walk.least_shared) & (product >= walk.least_product)


@kernel
def _nearest(
    texts: Texts,
    records: Ints,
    earliest: Ints,
    fewest: Ints,
    overlaps: _Overlaps,
    out: Neighbours,
    indexes: Ints,
) -> int:
    row = 0
    for index in range(len(records)):
        record = records[index]
        norm = _norm(texts, record, overlaps)
        # The other's norm is at least that of the shared stems, so most need no closer look.
        walk = _Walk(earliest[index], record, RECENT_WALK, 0.0, 2, (LEAST_COSINE * norm) ** 2)
        size = _overlap(texts, record, walk, overlaps)
        if size < fewest[index]:
            continue
        for column in range(MOST_NEIGHBOURS):
            out.records[row, column], out.cosine[row, column] = -1, 0.0
        for at in overlaps.found[:size]:
            other = overlaps.first + at
            cosine = overlaps.product[at] / (norm * _norm(texts, other, overlaps))
            if cosine >= LEAST_COSINE and _is_heard(texts, record, other):
                _keep_nearest(texts, out, row, other, cosine)
        if out.records[row, fewest[index] - 1] >= 0:
            _sort_newest_first(out, row)
            indexes[row] = index
            row += _describe(texts, record, overlaps, out, row) >= fewest[index]
    return row


@kernel
def _is_heard(texts: Texts, record: int, other: int) -> bool:
    """Whether the other record's author is neither this one's nor muted."""
    author = texts.chains.authors[other]
    is_muted = holds(texts.muted_authors, author)
    return not author or not (is_muted or author == texts.chains.authors[record])


@kernel
def _keep_nearest(texts: Texts, out: Neighbours, row: int, other: int, cosine: float) -> None:
    """Put a neighbour in the place of its author's, or else of the furthest, if it is nearer."""
    author, place = texts.chains.authors[other], 0
    for column in range(MOST_NEIGHBOURS):
        kept = out.records[row, column]
        if kept < 0 or (author and texts.chains.authors[kept] == author):
            place = column
            break
        place = column if out.cosine[row, column] < out.cosine[row, place] else place
    if cosine > out.cosine[row, place]:
        out.records[row, place], out.cosine[row, place] = other, cosine


@kernel
def _sort_newest_first(out: Neighbours, row: int) -> None:
    records, cosine = out.records[row], out.cosine[row]
    for column in range(1, MOST_NEIGHBOURS):
        at = column
        while at and records[at - 1] < records[at]:
            records[at - 1], records[at] = records[at], records[at - 1]
            cosine[at - 1], cosine[at] = cosine[at], cosine[at - 1]
            at -= 1


@kernel
def _describe(texts: Texts, record: int, overlaps: _Overlaps, out: Neighbours, row: int) -> int:
    """Fill in the rest of a row. Return how many of its neighbours have any fresh words."""
    texts.chains.stamps[-1] += 1
    _fresh_share(texts.chains, record)
    count = 0
    for column in range(MOST_NEIGHBOURS):
        other = out.records[row, column]
        is_there, at = other >= 0, other - overlaps.first
        out.product[row, column] = overlaps.product[at] if is_there else 0.0
        out.shared[row, column] = overlaps.shared[at] if is_there else 0
        out.chance[row, column] = overlaps.chance[at] if is_there else 0.0
        out.fresh[row, column] = _fresh_share(texts.chains, other) if is_there else 0.0
        count += out.fresh[row, column] > 0
    return count


@kernel
def _fresh_share(chains: Chains, record: int) -> float:
    """Stamp a record's words, and return the share that was not stamped, beyond two."""
    fresh = run = longest = 0
    for member in range(chains.starts[record], chains.starts[record + 1]):
        is_stamped = chains.stamps[chains.slots[member]] == chains.stamps[-1]
        chains.stamps[chains.slots[member]] = chains.stamps[-1]
        fresh, run = fresh + (not is_stamped), (run + 1) * is_stamped
        longest = max(longest, run)
    others = max(1, chains.starts[record + 1] - chains.starts[record] - 2)
    return float(fresh / others) if longest < PASSAGE else 0.0


@kernel
def _precedents(
    texts: Texts, records: Ints, earliest: Ints, products: Floats, walk: int, scratch: _Past
) -> None:
    """The long chains of light stems are not walked, as those alone cannot make a precedent."""
    overlaps = scratch.overlaps
    for row in range(len(records)):
        record, least = records[row], math.inf
        for product in products[row]:
            least = min(least, product - _ROUNDING) if product else least
        light = _light_stems(texts, record, _LIGHT_SHARE * least, scratch)
        spare = scratch.weights[:light].sum()
        first, heavy = texts.chains.oldest[record], scratch.weights[light]
        walked = _Walk(first, earliest[row], walk, heavy, 1, least - spare - _ROUNDING)
        for at in overlaps.found[: _overlap(texts, record, walked, overlaps)]:
            other, shared, product = overlaps.first + at, overlaps.shared[at], overlaps.product[at]
            for index in range(light):
                if _holds_stem(texts, other, scratch.stems[index]):
                    shared, product = shared + 1, product + scratch.weights[index]
            for column in range(MOST_NEIGHBOURS if shared > 1 and product >= least else 0):
                scratch.counts[row, column] += product >= products[row, column] - _ROUNDING


@kernel
def _light_stems(texts: Texts, record: int, most: float, out: _Past) -> int:
    """List a record's stems, lightest first. Return how many together weigh under `most`."""
    size = 0
    for member in range(texts.chains.starts[record], texts.chains.starts[record + 1]):
        if _is_compared(texts, member):
            weight, at = idf(texts, member) ** 2, size
            while at and out.weights[at - 1] > weight:
                out.weights[at], out.stems[at], at = out.weights[at - 1], out.stems[at - 1], at - 1
            out.weights[at], out.stems[at], size = weight, texts.stems.stems[member], size + 1
    light, total = 0, 0.0
    for index in range(size - 1):
        total += out.weights[index]
        if total < most and out.weights[index] < out.weights[index + 1]:
            light = index + 1
    return light


@kernel
def _holds_stem(texts: Texts, record: int, stem: int) -> bool:
    holds = False
    for member in range(texts.chains.starts[record], texts.chains.starts[record + 1]):
        holds |= texts.stems.stems[member] == stem
    return holds


@kernel(refcounts=True)
def familiarity(texts: Texts, groups: Ints) -> Floats:
    """For each row of records, how far their words are neither commonplace nor unheard of.

    It is the mean over records, and over their words, of exp(-(idf - FAMILIAR)² / 2).
    """
    means, first = np.zeros(len(groups)), groups.max() if groups.size else 0
    for record in groups.ravel():
        first = min(first, record) if record >= 0 else first
    known = np.zeros(groups.max() + 1 - first if groups.size else 0)
    for row in range(len(groups)):
        size = 0
        for record in groups[row]:
            if record >= 0:
                known[record - first] = known[record - first] or _familiarity(texts, record)
                means[row], size = means[row] + known[record - first], size + 1
        means[row] /= size
    return means


@kernel
def _familiarity(texts: Texts, record: int) -> float:
    first, end, total = texts.chains.starts[record], texts.chains.starts[record + 1], 0.0
    for member in range(first, end):
        total += math.exp(-((idf(texts, member) - FAMILIAR) ** 2) / 2)
    return float(total / (end - first))


@kernel(refcounts=True)
def leading_members(texts: Texts, groups: Ints) -> Ints:
    """For each row, the two members of its first record that the others share most, by idf."""
    starts, leaders = texts.chains.starts, np.zeros((len(groups), 2), np.int64)
    for row in range(len(groups)):
        best = second = -math.inf
        for own in range(starts[groups[row, 0]], starts[groups[row, 0] + 1]):
            if _is_compared(texts, own):
                weight = idf(texts, own) * _holders(texts, groups[row, 1:], own)
                if weight > best:
                    leaders[row, 0], leaders[row, 1] = own, leaders[row, 0]
                    best, second = weight, best
                elif weight > second:
                    leaders[row, 1], second = own, weight
    return leaders


@kernel
def _holders(texts: Texts, records: Ints, own: int) -> int:
    count = 0
    for record in records:
        count += record >= 0 and _holds_stem(texts, record, texts.stems.stems[own])
    return count
