"""Pairs in more records than `evidence` looks at. Here the whole window's count is the evidence."""

import math

import numpy as np

from oddpair.detectors.emerging.bursts import NATS_PER_RECORD
from oddpair.detectors.emerging.evidence import (
    MOST,
    Pairs,
    Parameters,
    Scores,
    above_independence,
    trials,
)
from oddpair.detectors.spans import peak_authors
from oddpair.model.scores import surge_evidence
from oddpair.runtime.arrays import Floats, Ints
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains, count_authors, count_uses

_STRIDE = 16
_LEAST_TOGETHER = 3.0
_INSEPARABLE = 0.8


def window_counts(
    chains: Chains, parameters: Parameters, rarer: Ints, commoner: Ints, earliest: Ints
) -> Ints:
    """Return how many records in its window hold each pair, or 0 if it is not tested here.

    That takes a walk over the window, so it is done only now and then, and less for common items.
    """
    counts = np.zeros(len(rarer), np.int64)
    uses = count_uses(chains, rarer)
    due = np.flatnonzero((uses % _STRIDE == 0) & (uses >= MOST))
    held, records = uses[due], chains.records[rarer[due]]
    firsts = _window_firsts(chains, parameters, records.astype(np.int64), earliest[due])
    usual = held / (parameters.before + records + 1) * (records - firsts)
    strides = 1 << np.log2(np.maximum(usual / _STRIDE, np.sqrt(held) / 2)).astype(np.int64)
    due, firsts = due[held % strides == 0], firsts[held % strides == 0]
    counts[due] = count_joint_uses(chains, rarer[due], commoner[due], firsts)
    return np.where(counts >= MOST, counts, 0)


def best_case(
    chains: Chains, parameters: Parameters, rarer: Ints, earliest: Ints, counts: Ints, totals: Ints
) -> Floats:
    """Return the strength that pairs would have by their `window_counts`, were all else ideal."""
    records = chains.records[rarer].astype(np.int64)
    firsts = _window_firsts(chains, parameters, records, earliest)
    earlier = np.maximum(totals - counts, 0)
    expected = (earlier + 1) * (records + 1 - firsts) / (parameters.before + firsts)
    each = zip(counts.tolist(), expected.tolist(), records.tolist(), strict=True)
    return np.array([_excess(n, mean) - trials(parameters.before + at + 1) for n, mean, at in each])


def strengthen(
    chains: Chains, parameters: Parameters, pairs: Pairs, counts: Ints, scores: Scores
) -> None:
    """Raise the scores of the pairs whose `window_counts` say more than their supporters do."""
    for pair in np.flatnonzero((counts > 0) & (scores.variety > 0)).tolist():
        rarer, commoner = pairs.rarer[pair : pair + 1], pairs.commoner[pair : pair + 1]
        records = chains.records[rarer].astype(np.int64)
        first = int(_window_firsts(chains, parameters, records, pairs.earliest[pair : pair + 1])[0])
        size, charge = int(records[0]) + 1 - first, trials(parameters.before + int(records[0]) + 1)
        expected = (pairs.totals[pair] - counts[pair] + 1) * size / (parameters.before + first)
        a, b = (len(_holders(chains, members[0], first)) for members in (rarer, commoner))
        together = _together(int(counts[pair]), a, b, size, scores.together[pair])
        at_best = _excess(counts[pair] * scores.variety[pair], expected) - charge
        if min(at_best, together) <= scores.strength[pair]:
            continue
        oldest, partner = chains.oldest[records[0]], chains.items[commoner[0]]
        both = _with_use(chains, _holders(chains, rarer[0], oldest), partner)[::-1]
        both = both[~np.isin(chains.authors[both], parameters.muted_authors)]
        # The latest supporters show how far the records are independent, and not one footer.
        effective = count_authors(chains, both[both >= first]) * scores.variety[pair]
        before, window = both[both < first], parameters.windows[records[0]]
        prior_peak = peak_authors(chains.times[before], chains.authors[before], window)
        evidence = _excess(effective, max(expected, prior_peak))
        strength = min(evidence - charge, together)
        if parameters.participant_weights[records[0]] < 1:
            strength = min(strength, NATS_PER_RECORD * effective)
        if strength > scores.strength[pair]:
            scores.strength[pair], scores.evidence[pair] = strength, evidence
            scores.sizes[pair] = scores.found[pair]


def _together(both: int, a: int, b: int, size: int, lately: float) -> float:
    """How far the two items go together in the window, and not merely surge at the same time."""
    if both >= _INSEPARABLE * max(a, b):
        return math.inf  # They may fill the window, and leave nothing to compare with.
    return above_independence(both, a, b, size) if lately >= _LEAST_TOGETHER else 0.0


def _window_firsts(chains: Chains, parameters: Parameters, records: Ints, earliest: Ints) -> Ints:
    times = chains.times[: records.max(initial=0) + 1]
    return np.maximum(
        np.searchsorted(times, times[records] - parameters.windows[records]), earliest
    )


def _excess(count: float, mean: float) -> float:
    """The log likelihood ratio of a count above the mean of a negative binomial."""
    return surge_evidence(count, mean) if count > mean else 0.0


@kernel(refcounts=True)
def count_joint_uses(chains: Chains, rarer: Ints, commoner: Ints, firsts: Ints) -> Ints:
    """Count each pair's records from its first up to its own, without repeats."""
    counts = np.zeros(len(rarer), np.int64)
    for pair in range(len(rarer)):
        member, other = rarer[pair], chains.items[commoner[pair]]
        while member >= 0 and chains.records[member] >= firsts[pair]:
            record, member = chains.records[member], chains.earlier_use[member]
            counts[pair] += _uses(chains, record, other)
    return counts


@kernel(refcounts=True)
def _holders(chains: Chains, member: int, oldest: int) -> Ints:
    records, size = np.empty(chains.records[member] + 1 - oldest, np.int64), 0
    while member >= 0 and chains.records[member] >= oldest:
        records[size], member, size = chains.records[member], chains.earlier_use[member], size + 1
    return records[:size]


@kernel(refcounts=True)
def _with_use(chains: Chains, records: Ints, item: int) -> Ints:
    """Leave only the records that use an item."""
    size = 0
    for record in records:
        records[size] = record
        size += _uses(chains, record, item)
    return records[:size]


@kernel
def _uses(chains: Chains, record: int, item: int) -> bool:
    for member in range(chains.starts[record], chains.starts[record + 1]):
        if chains.items[member] == item:
            return not chains.is_repeat[member]
    return False
