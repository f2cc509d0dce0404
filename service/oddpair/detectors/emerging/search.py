"""Finding `emerging` pairs: items that go together now as they did not before."""

from collections.abc import Iterator

import numpy as np

from oddpair.alerting.finding import Finding
from oddpair.alerting.lists import Interest
from oddpair.alerting.stories import WATCHED_STRENGTH, Scope
from oddpair.counts.joint import Joint
from oddpair.detectors.emerging.evidence import (
    PADDING,
    WALK,
    Pairs,
    Parameters,
    Scores,
    most_expected,
    weigh,
)
from oddpair.detectors.emerging.shortlist import Search, Shortlist, shortlist
from oddpair.detectors.emerging.surges import best_case, strengthen, window_counts
from oddpair.detectors.emerging.totals import PairTotals
from oddpair.detectors.spans import earliest_support
from oddpair.model.relations import RELATIONS
from oddpair.runtime.arrays import Flags, Ints
from oddpair.sequence.chains import Chains
from oddpair.sequence.recent import RecentWindow

PAIRS_OF_A_RECORD = 8
_AT_ONCE = 1 << 17


class PairFinding(Finding, kw_only=True, tag=True):
    """A pair whose recent count is far above its past rate. Its rarer item comes first."""

    total: int
    """How many records of the whole stream hold the pair."""
    evidence: float
    listed: int
    """Its rank in the shortlist, which settles ties of strength."""

    @property
    def order_in_record(self) -> tuple[float, int]:
        return -self.strength, self.listed


def parameters_of(
    recent: RecentWindow, records: Ints, scope: Scope, muted_authors: Ints
) -> Parameters:
    """Return the parameters for tests at these records."""
    windows, weights = np.empty(recent.size, np.int64), np.empty(recent.size)
    windows[records], weights[records] = recent.paces(records, scope.fixed_window)
    return Parameters(windows, weights, recent.before, muted_authors)


def by_rarity(recent: RecentWindow, ones: Ints, others: Ints) -> tuple[Ints, Ints]:
    swaps = recent.chains.counts[ones] > recent.chains.counts[others]
    return np.where(swaps, others, ones), np.where(swaps, ones, others)


def score_pairs(chains: Chains, parameters: Parameters, pairs: Pairs, in_window: Ints) -> Scores:
    """Score pairs by their supporting records, or by their `window_counts` if those say more."""
    scores = weigh(chains, parameters, pairs)
    strengthen(chains, parameters, pairs, in_window, scores)
    return scores


def pair_finding(
    recent: RecentWindow,
    pairs: Pairs,
    scores: Scores,
    pair: int,
    listed: int = 0,
    *,
    is_watched: bool,
) -> PairFinding:
    items, size, total = recent.chains.items, int(scores.sizes[pair]), int(pairs.totals[pair])
    return PairFinding(
        relation=RELATIONS["words"],
        record=recent.first + int(recent.chains.records[pairs.rarer[pair]]),
        items=(int(items[pairs.rarer[pair]]), int(items[pairs.commoner[pair]])),
        strength=float(scores.strength[pair]),
        support=(recent.first + scores.support[pair, :size]).tolist(),
        is_watched=is_watched,
        features={"records": float(size), "precedents": float(total - size)},
        total=total,
        evidence=float(scores.evidence[pair]),
        listed=int(listed),
    )


class PairSearch:
    """Finds the pairs of one batch whose recent count is far above their past rate.

    Use it after the batch is added to the recent window, and before it is counted.
    """

    def __init__(
        self,
        joint: Joint,
        totals: PairTotals,
        recent: RecentWindow,
        size: int,
        scope: Scope,
        interest: Interest,
        parameters: Parameters,
    ) -> None:
        self._joint, self._totals = joint, totals
        self._recent = recent
        self._first = recent.size - size
        totals.begin(size)
        self._parameters, records = parameters, np.arange(self._first, recent.size)
        earliest = earliest_support(recent, records, scope, parameters.windows[records])
        earliest[interest.is_muted_record] = -1
        self._earliest, self._interest = earliest, interest.members

    def findings(self, floor: float) -> list[PairFinding]:
        """Return the pairs stronger than `floor`, by record, and each record's strongest first."""
        recent, found = self._recent, list[PairFinding]()
        if not len(searched := np.flatnonzero(self._earliest >= 0)):
            return found
        record = self._first + int(searched[0])
        floors = floor, min(floor, WATCHED_STRENGTH)
        rates = np.array([most_expected(each, recent.before + record + 1) for each in floors])
        items = recent.chains.items[recent.members(self._first, recent.size)].astype(np.int64)
        is_own = self._joint.share.has_rows(items)
        search = Search(
            self._first, self._earliest, self._interest, is_own, rates, recent.before, WALK, PADDING
        )
        while record < recent.size:
            listed, record = shortlist(recent.chains, search, record, _AT_ONCE)
            if len(listed.ones):
                found += self._strongest(*self._with_totals(listed, floor))
        return found

    def _with_totals(self, listed: Shortlist, floor: float) -> tuple[Pairs, Ints, Ints]:
        """Look up the pairs' counts, and leave out those that are too usual to reach `floor`.

        Also return their `window_counts` and their ranks.
        """
        chains, parameters = self._recent.chains, self._parameters
        rarer, commoner = by_rarity(self._recent, listed.ones, listed.others)
        floors = np.where(self._is_watched(rarer, commoner), min(floor, WATCHED_STRENGTH), floor)
        earliest = self._earliest[chains.records[rarer] - self._first]
        in_window = window_counts(chains, parameters, rarer, commoner, earliest)

        def is_few(pairs: Ints, totals: Ints) -> Flags:
            is_few = totals <= listed.limits[pairs]
            surging = np.flatnonzero(~is_few & (in_window[pairs] > 0))
            at = pairs[surging]
            best = best_case(
                chains, parameters, rarer[at], earliest[at], in_window[at], totals[surging]
            )
            is_few[surging] = best > floors[at]
            return is_few

        kept, totals = self._totals.find(rarer, commoner, is_few)
        pairs = Pairs(rarer[kept], commoner[kept], totals, earliest[kept], floors[kept])
        return pairs, in_window[kept], listed.ranks[kept]

    def _strongest(self, pairs: Pairs, in_window: Ints, indexes: Ints) -> Iterator[PairFinding]:
        chains = self._recent.chains
        scores = score_pairs(chains, self._parameters, pairs, in_window)
        records = chains.records[pairs.rarer]
        passed = np.flatnonzero(scores.sizes)
        is_watched = self._is_watched(pairs.rarer, pairs.commoner)
        passed = passed[np.lexsort((-scores.strength[passed], records[passed]))]
        places = np.arange(len(passed)) - np.searchsorted(records[passed], records[passed])
        for pair in passed[(places < PAIRS_OF_A_RECORD) | is_watched[passed]].tolist():
            own = bool(is_watched[pair])
            yield pair_finding(self._recent, pairs, scores, pair, indexes[pair], is_watched=own)

    def _is_watched(self, ones: Ints, others: Ints) -> Flags:
        interest, start = self._interest, self._recent.chains.starts[self._first]
        return np.asarray((interest[ones - start] > 0) | (interest[others - start] > 0))
