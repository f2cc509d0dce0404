"""What a finding is about: the items that its supporting records share, and the best record."""

import math
from collections import Counter
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from oddpair.alerting.finding import Finding
from oddpair.alerting.lists import SourceLists
from oddpair.runtime.arrays import label, starts_of
from oddpair.sequence.chains import count_uses
from oddpair.sequence.recent import RecentWindow

MOST_ITEMS = 8
COMMONPLACE = 0.02
"""A word that was in this share of all earlier records, as "UPDATE" is on a wire, names nothing."""
_LONG_TEXT = 30
_HARDLY = 3
_TELLING = 4
_FIRST_FAVOURED = 1.3

Weights = dict[int, float]
"""A vector of unit length. Its keys stand for the stems of words, or for other items."""


class Topic(NamedTuple):
    """The items that name a finding, and the vector by which stories are compared."""

    items: list[int]
    """The finding's own, and then the others by weight, with one inflection of each word."""
    weights: Weights
    title: int
    """The number of the supporting record that tells it best."""
    new_items: tuple[int, ...] = ()
    """Those of `items` that were in hardly any record before the supporting ones."""


def unit(weights: Weights, most: int) -> Weights:
    """Return the heaviest keys, scaled to unit length."""
    kept = sorted(weights.items(), key=lambda pair: -pair[1])[:most]
    norm = math.hypot(*(weight for _, weight in kept)) or 1.0
    return {key: weight / norm for key, weight in kept}


def cosine(one: Weights, other: Weights) -> float:
    return math.fsum(one[key] * other[key] for key in one.keys() & other.keys())


def topic_of(finding: Finding, recent: RecentWindow, lists: SourceLists) -> Topic:
    """An item's weight is its idf, times the number of supporting records that repeat it."""
    chains, support = recent.chains, np.array(finding.support) - recent.first
    members = finding.members(recent)
    stems, size = recent.stems_of(chains.items[members]), finding.record + 1 - recent.forgotten
    keys, edges = stems.tolist(), starts_of(chains.starts[support + 1] - chains.starts[support])
    parts = (set(keys[first:end]) for first, end in pairwise(edges.tolist()))
    held = dict(zip(support.tolist(), parts, strict=True))
    holders = Counter(chain.from_iterable(held.values()))
    items, labels = label(chains.items[members].astype(np.int64))
    # Members come newest first, so each item's last is in its first supporting record.
    last = np.zeros_like(items)
    np.maximum.at(last, labels, np.arange(len(labels)))
    uses = np.maximum(count_uses(chains, members[last]), 1)
    counts = dict(zip(items.tolist(), uses.tolist(), strict=True))
    key_of = dict(zip(counts, stems[last].tolist(), strict=True))
    commonest = items[np.argsort(-np.bincount(labels), kind="stable")].tolist()
    usual: dict[int, int] = {}
    for item in [*finding.items, *commonest]:
        if holders[key_of[item]] > 1:
            usual.setdefault(key_of[item], item)
    weights = {
        key: (holders[key] - 1) * math.log((size + 1) / counts[item]) for key, item in usual.items()
    }
    others = [
        usual[key]
        for key in sorted(weights, key=lambda key: -weights[key])
        if 2 * holders[key] > len(support)
        and counts[usual[key]] - 1 <= COMMONPLACE * size
        and usual[key] not in finding.items
    ]
    levels = lists.levels_of([*finding.items, *others])[len(finding.items) :]
    named = [*finding.items, *(item for item, at in zip(others, levels, strict=True) if at >= 0)]
    new = tuple(item for item in named[:MOST_ITEMS] if counts[item] <= _HARDLY)
    if len(finding.items) > 1:
        title = best_record(held, weights)
    else:
        # Every record has the word, so the title is one that says more. The first is often a stray.
        telling = {record: own for record, own in held.items() if len(own) >= _TELLING}
        title = best_record(telling or held, weights, first_favour=0)
    return Topic(named[:MOST_ITEMS], unit(weights, MOST_ITEMS), recent.first + title, new)


def best_record(
    held: dict[int, set[int]], weights: Weights, first_favour: float = _FIRST_FAVOURED
) -> int:
    """Pick the record that holds most of the weight for its length.

    The first is favoured, since it tends to report the event, and later ones to react to it.
    """
    first = min(held)

    def merit(record: int) -> tuple[float, int]:
        own, favour = held[record], first_favour if record == first else 1
        covered = math.fsum(filter(None, map(weights.get, own)))
        return favour * covered / (1 + len(own) / _LONG_TEXT), -record

    return max(held, key=merit)
