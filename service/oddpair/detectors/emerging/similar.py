"""Finding texts that many recent ones resemble, though few earlier ones did.

Reports of one event seldom all share one pair of words, so this finds stories that the test of
pairs misses. docs/methods/stories.md gives the formula, and the reason for each of its parts.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddpair.alerting.finding import Finding
from oddpair.alerting.lists import Interest
from oddpair.alerting.stories import STRENGTH
from oddpair.detectors.emerging.evidence import FEWEST, PADDING, SLOWNESS
from oddpair.detectors.emerging.neighbours import (
    Neighbours,
    Texts,
    familiarity,
    leading_members,
    nearest,
    precedents,
)
from oddpair.model.relations import RELATIONS
from oddpair.runtime.arrays import Floats, Ints
from oddpair.sequence.recent import RecentWindow

_AT_ONCE = 1 << 14
_PAST_WALKS = 100, 3000
_FRESH = 0.75
_APART, _SIMULTANEOUS = 0.05, 0.15
_CLOSE = 0.5
_UNSEEN = 0.3
_CHANCE = 0.1
_LEAST_EVIDENCE = 0.6
_USUAL_FAMILIARITY, _FAMILIARITY_WEIGHT = 0.41, 2.5
_MOST_FAMILIARITY = 0.58
_SCALE, _CHARGE = 2.6, 8.0
_TWO_RECORDS = 0.95
"""Two records are a story only under a budget: their strength stays this far below the usual."""


class SimilarFinding(Finding, kw_only=True, tag=True):
    """A text with more close neighbours than its like used to have.

    Its items are the two of its words that the neighbours share most.
    """

    evidence: float

    @property
    def order_in_record(self) -> tuple[float, int]:
        return -self.strength, -1


class ScoredTexts(NamedTuple):
    """Texts with enough supporting records. Each array has one element or row for each."""

    support: Ints
    """The text's own record, and then its neighbours, with -1 for those that add nothing."""
    strength: Floats
    evidence: Floats
    features: dict[str, Floats]


def texts_of(recent: RecentWindow, first: int, interest: Interest) -> Texts:
    """`interest` is about the records from `first` on. The texts get stamps of their own."""
    chains = recent.chains._replace(stamps=np.zeros(len(recent.chains.stamps), np.int64))
    first_member, muted = int(recent.chains.starts[first]), interest.muted_authors
    return Texts(chains, recent.stems, recent.before, first_member, interest.members, muted)


def similar_findings(
    recent: RecentWindow, texts: Texts, records: Ints, earliest: Ints, floors: Floats, windows: Ints
) -> Iterator[SimilarFinding]:
    """Yield a finding for each of these records whose strength is above its floor."""
    for start in range(0, len(records), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        scored = score_texts(texts, records[part], earliest[part], floors[part], windows[part])
        for row, members in enumerate(leading_members(texts, scored.support)):
            support = [recent.first + at for at in scored.support[row].tolist() if at >= 0]
            levels = texts.interest[members - texts.first_member]
            yield SimilarFinding(
                relation=RELATIONS["words"],
                record=support[0],
                items=tuple(texts.chains.items[members].tolist()),
                strength=float(scored.strength[row]),
                support=support,
                is_watched=len(support) >= FEWEST and bool(levels.any()),
                features={name: float(values[row]) for name, values in scored.features.items()},
                evidence=float(scored.evidence[row]),
            )


def score_texts(
    texts: Texts, records: Ints, earliest: Ints, floors: Floats, windows: Ints
) -> ScoredTexts:
    """Score each record by its neighbours from `earliest` on, and keep those above their floors."""
    fewest = np.where(floors < _TWO_RECORDS * STRENGTH, 1, FEWEST - 1)
    rows, near = nearest(texts, records, earliest, fewest)
    records, earliest, floors = records[rows], earliest[rows], floors[rows]
    weights = _weights(texts, records, near, windows[rows, None])
    familiar = familiarity(texts, np.column_stack([records, near.records]))
    span = (records - earliest + PADDING)[:, None]
    past = (earliest - texts.chains.oldest[records] + 1)[:, None]
    earlier = np.zeros_like(near.shared)

    def evidence(rows: Ints) -> Floats:
        rate = (earlier[rows] + _UNSEEN) / past[rows] + _CHANCE * near.chance[rows]
        each: Floats = weights[rows] * np.log1p(1 / (rate * span[rows]))
        return each

    # Precedents are costly to count, and only lower a strength. So short searches rule most out.
    rows = np.arange(len(records))
    for walk in _PAST_WALKS:
        rows = rows[_strength(evidence(rows), familiar[rows]) > floors[rows]]
        earlier[rows] = precedents(texts, records[rows], earliest[rows], near.product[rows], walk)
    rows = rows[_strength(evidence(rows), familiar[rows]) > floors[rows]]
    each = evidence(rows)
    supports = each > _LEAST_EVIDENCE
    support = np.column_stack([records[rows], np.where(supports, near.records[rows], -1)])
    features = {
        "records": supports.sum(axis=1) + 1.0,
        "precedents": (earlier[rows] * supports).max(axis=1).astype(float),
        "familiarity": familiar[rows],
        "similarity": (near.cosine[rows] * supports).sum(axis=1) / supports.sum(axis=1),
    }
    return ScoredTexts(support, _strength(each, familiar[rows]), each.sum(axis=1), features)


def beyond_chance(finding: SimilarFinding, windows: float) -> float:
    """Return its strength where no budget asks for weak stories. Its records span so many windows.

    A subject that is always around brings three or four like texts together now and then. Those
    are spread out, and owe their strength to very familiar words.
    """
    excess = max(0.0, finding.features["familiarity"] - _MOST_FAMILIARITY)
    total = (finding.strength + _CHARGE) * math.exp(-_FAMILIARITY_WEIGHT * excess)
    return total - _CHARGE - SLOWNESS * math.log1p(windows)


def _strength(each: Floats, familiar: Floats) -> Floats:
    """Turn each neighbour's evidence into its text's strength, on the scale of the pairs'."""
    scale = _SCALE * np.exp(_FAMILIARITY_WEIGHT * (familiar - _USUAL_FAMILIARITY))
    total, sizes = scale * each.sum(axis=1), (each > _LEAST_EVIDENCE).sum(axis=1) + 1
    of_two = np.minimum(_TWO_RECORDS * total - _CHARGE, _TWO_RECORDS * STRENGTH)
    strength: Floats = np.select([sizes >= FEWEST, sizes > 1], [total - _CHARGE, of_two], -np.inf)
    return strength


def _weights(texts: Texts, records: Ints, near: Neighbours, windows: Ints) -> Floats:
    """Return how far each neighbour counts: as a close, prompt and independent report."""
    times = texts.chains.times
    ages = np.where(near.records < 0, 0, times[records, None] - times[near.records]) / windows
    gaps = np.maximum(np.diff(ages, prepend=0), 0)
    apart = np.minimum(1, _SIMULTANEOUS + (1 - _SIMULTANEOUS) * gaps / _APART)
    apart[texts.chains.authors[near.records] != 0] = 1
    own_words = np.minimum(1, near.fresh / _FRESH) * np.sqrt(2 / np.maximum(2, near.shared))
    weights: Floats = np.minimum(1, near.cosine / _CLOSE) * own_words * apart / np.sqrt(1 + ages)
    return weights
