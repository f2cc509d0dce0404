"""The test of `surprising`: a score above the threshold, beyond what chance explains.

Every tuple is tested at every record that holds it. Once it has crossed the threshold it stays
quiet, until it is seen below halfway between 1 and the threshold, and then crosses again.
"""

from typing import NamedTuple, Self

import numpy as np

from oddpair.alerting.lists import Interest
from oddpair.counts.blocks import Run
from oddpair.counts.counts import Updates
from oddpair.counts.notes import Notes
from oddpair.counts.sieve import Sieve
from oddpair.model.relations import Relation
from oddpair.model.scores import score, tail_probability
from oddpair.runtime.arrays import Flags, Floats, Ints, rank
from oddpair.runtime.compiled import kernel

CHANCE = 1e-9
"""The greatest tail probability. Millions of tuples are tested, so it has to be this small."""
WATCHED_CHANCE = 1e-5
_LEAST_COSINE, _LEAST_CONFIDENCE = 0.25, 0.75
CROSSED = "surprising"
"""The note that is 1 for each tuple that has crossed and not fallen back."""


class Limits(NamedTuple):
    """For each of some tuples, the least score and the greatest tail probability that pass."""

    score: Floats
    chance: Floats

    @classmethod
    def of(cls, threshold: float, is_watched: Flags) -> Self:
        scores = np.where(is_watched, threshold**0.5, threshold)
        return cls(scores, np.where(is_watched, WATCHED_CHANCE, CHANCE))


def sieve_for(relation: Relation, threshold: float, interest: Interest, notes: Notes) -> Sieve:
    """Only the pairs that may cross matter, and those that have and may fall back."""
    is_watched = np.asarray((interest.tokens > 0).any())
    limits = Limits.of(threshold, is_watched)
    return Sieve(
        least_score=float(limits.score),
        most_chance=float(limits.chance),
        least_share=_LEAST_COSINE if relation.source == "basket" and not is_watched else 0.0,
        is_followed=lambda keys: notes.get(relation, CROSSED, keys) > 0,
    )


def crossings(
    updates: Updates, threshold: float, interest: Interest, notes: Notes
) -> tuple[Ints, Flags]:
    """Return the indexes of the updates that cross, and which are watched. Note them as crossed."""
    tested, is_up, is_watched = _decided(updates, threshold, interest)
    if not len(tested):
        return tested, is_watched
    keys, labels = rank(updates.keys[updates.labels[tested]])
    before = notes.get(updates.relation, CROSSED, keys)
    after = before.copy()
    has_risen = _rises(labels, is_up.astype(np.int64), after) > 0
    if updates.relation.source == "basket":
        has_risen |= is_up & _is_round(updates.observed[tested])
    if (changed := after != before).any():
        notes.add(updates.relation, CROSSED, Run(keys, after - before).part(changed))
    return tested[has_risen], is_watched[has_risen]


def are_close(both: Ints, one: Ints, other: Ints) -> Flags:
    """Whether two products share much of their sales. Postage goes a little with everything."""
    is_mutual = both >= _LEAST_COSINE * np.sqrt(one * 1.0 * other)
    return np.asarray(is_mutual | (both >= _LEAST_CONFIDENCE * np.minimum(one, other)))


def _is_round(counts: Ints) -> Flags:
    """A basket's pair is offered again at 8, 12, 16, 24..., as bulk orders make it cross early."""
    odd_part = counts // (counts & -counts)
    return np.asarray((counts >= 8) & (odd_part <= 3))


def _decided(updates: Updates, threshold: float, interest: Interest) -> tuple[Ints, Flags, Flags]:
    """Return the updates that are clearly up or down, which are up, and which are watched."""
    # No score is above observed + 1, which rules out most tuples before any arithmetic.
    lowest = Limits.of(threshold, np.asarray(interest.tokens.any())).score
    tested = np.flatnonzero(updates.observed >= lowest - 1)
    levels = np.array([interest.tokens[indexes[tested]] for indexes in updates.indexes])
    is_watched = levels.max(axis=0) > 0
    is_unmuted = (levels >= 0).all(axis=0) & ~interest.is_muted_record[updates.records[tested]]
    observed, expected = updates.observed[tested], updates.expected[tested]
    scores, limits = score(observed, expected), Limits.of(threshold, is_watched)
    is_up = scores >= limits.score
    if updates.relation.source == "basket":
        is_up &= is_watched | are_close(observed, *(each[tested] for each in updates.marginals))
    up = np.flatnonzero(is_up)
    # Chernoff's bound settles most of them, and is far quicker than the exact tail.
    bound = observed[up] * np.log(observed[up] / expected[up]) - observed[up] + expected[up]
    if len(up := up[bound < -np.log(limits.chance[up])]):
        is_up[up] = tail_probability(observed[up], expected[up]) <= limits.chance[up]
    is_down = (scores < (limits.score + 1) / 2) & (observed >= limits.score - 1)
    decided = is_unmuted & (is_up | is_down)
    return tested[decided], is_up[decided], is_watched[decided]


@kernel(refcounts=True)
def _rises(labels: Ints, levels: Ints, current: Ints) -> Ints:
    """Set each label's level in turn, and return by how much each rose."""
    rises = np.empty_like(levels)
    for index, kind in enumerate(labels):
        rises[index], current[kind] = levels[index] - current[kind], levels[index]
    return rises
