"""The rankings of many items at many values of alpha, from one pass over the counts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oddpair.model.output import Row
from oddpair.model.scores import score
from oddpair.queries.top import candidates
from oddpair.runtime.arrays import Floats, Ints, groups
from oddpair.settings.queries import TopOptions
from oddpair.stream.view import Scored, View


class Depths(NamedTuple):
    """How many rows to keep."""

    whole: int
    """A relation with no more tuples than this is kept whole."""
    top: int
    item: int
    """Of each item's ranking."""


def leaders(
    view: View, options: TopOptions, items: Ints, alphas: Sequence[float], depths: Depths
) -> tuple[list[Row], bool]:
    """Return each row that `top` has at some alpha, either by itself or with one of the items.

    Also return whether those are all the tuples. Rows are in the order that settles ties.
    """
    kept, is_whole = None, True
    for found in candidates(view, options):
        kept = kept.joined(found) if kept else found
        if not (is_whole := is_whole and len(kept.observed) <= depths.whole):
            rankings = [(np.arange(len(kept.observed)), depths.top)]
            rankings += ((own, depths.item) for own in _holding(kept, items))
            scores = np.array([score(kept.observed, kept.expected, alpha) for alpha in alphas])
            firsts = [_first(kept, scores, own, limit) for own, limit in rankings]
            kept = kept.part(np.unique(np.concatenate(firsts)))
    assert kept and options.of
    order = np.lexsort((*kept.items[::-1], -kept.observed))
    return view.rows(view.counts.joints[options.of].relation, kept.part(order)), is_whole


def _holding(scored: Scored, items: Ints) -> Iterator[Ints]:
    """Yield, for each of the items that is in some tuples, the indexes of those."""
    holds = np.isin(scored.items, items)
    for member in range(1, len(holds)):  # A phrase may have a word twice.
        holds[member] &= (scored.items[member] != scored.items[:member]).all(axis=0)
    entries = np.sort(scored.items[holds] << 32 | np.nonzero(holds)[1])
    return (entries[part] & 0xFFFFFFFF for _, part in groups(entries >> 32))


def _first(scored: Scored, scores: Floats, among: Ints, limit: int) -> Ints:
    """Of some tuples, return those that are in the first `limit` by any line of `scores`."""
    if len(among) <= limit:
        return among
    own = scores[:, among]
    among = among[(own >= np.partition(own, -limit)[:, -limit, None]).any(axis=0)]
    among = among[np.lexsort((*scored.items[::-1, among], -scored.observed[among]))]
    return among[np.argsort(-scores[:, among], kind="stable")[:, :limit].ravel()]
