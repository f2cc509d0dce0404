"""`surprising` alerts: a tuple's score has just crossed the threshold, beyond what chance explains.

Every tuple is tested at every record that holds it. Once announced it stays quiet, until it is
seen with less than half of the threshold's excess over 1, and then crosses again.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from oddpair.arrays import Floats, Ints, rank
from oddpair.compiled import kernel
from oddpair.counts.blocks import Run
from oddpair.counts.counts import Counts
from oddpair.counts.joint import Trace
from oddpair.counts.table import Table
from oddpair.relations import Relation, RelationName
from oddpair.scores.surprise import score, tail_probability

CHANCE = 1e-9
"""The greatest tail probability. Millions of tuples are tested, so it has to be this small."""


class Crossing(NamedTuple):
    relation: Relation
    record: int
    """Its place in the batch."""
    places: list[int]
    """The places of the tuple's tokens in the batch."""
    observed: int
    expected: float
    marginals: list[int]


def announced(counts: Counts, relation: Relation) -> Table:
    """Return the table that holds 1 for each tuple that has crossed and not fallen back."""
    return counts.table("notes", _note(relation))


def _note(relation: Relation) -> str:
    return f"{relation.name}/surprising"


class Surprising:
    def __init__(
        self,
        counts: Counts,
        thresholds: Mapping[RelationName, float],
        note: Callable[[str, Run], None],
    ) -> None:
        self.crossings: list[Crossing] = []
        self._counts = counts
        self._thresholds = thresholds
        self._note = note

    def watch(
        self, relation: Relation, trace: Trace, marginals: list[Ints], expected: Floats
    ) -> None:
        threshold = self._thresholds[relation.name]
        # No score is above observed + 1, which rules out most tuples before any arithmetic.
        tested = np.flatnonzero(trace.observed >= threshold - 1)
        if not len(tested):
            return
        observed, scores = trace.observed[tested], score(trace.observed[tested], expected[tested])
        is_up = scores >= threshold
        is_up[is_up] = tail_probability(observed[is_up], expected[tested][is_up]) <= CHANCE
        decided = is_up | (scores < (threshold + 1) / 2)
        tested, is_up = tested[decided], is_up[decided]
        keys, labels = rank(trace.keys[trace.labels[tested]])
        before = announced(self._counts, relation).get(keys)
        after = before.copy()
        for place in tested[_rises(labels, is_up.astype(np.int64), after) > 0].tolist():
            self.crossings.append(
                Crossing(
                    relation,
                    int(trace.records[place]),
                    [int(places[place]) for places in trace.places],
                    int(trace.observed[place]),
                    float(expected[place]),
                    [int(marginal[place]) for marginal in marginals],
                )
            )
        if (changed := after != before).any():
            self._note(_note(relation), Run(keys, after - before).part(changed))


@kernel
def _rises(labels: Ints, levels: Ints, current: Ints) -> Ints:
    """Set each label's level in turn, and return by how much each rose."""
    rises = np.empty_like(levels)
    for place, kind in enumerate(labels):
        rises[place], current[kind] = levels[place] - current[kind], levels[place]
    return rises
