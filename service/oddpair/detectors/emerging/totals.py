"""How many records of the whole stream hold a pair, as of a record that is not counted yet."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddpair.counts.blocks import join, split
from oddpair.counts.joint import Joint
from oddpair.detectors.emerging.surges import count_joint_uses
from oddpair.runtime.arrays import Flags, Ints, Small, rank
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains, count_uses
from oddpair.sequence.recent import RecentWindow

_CACHE_BITS = 18
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_WAITING_BATCHES = 8


class _Wanted(NamedTuple):
    """Some distinct pairs. Their items are numbered from 1."""

    numbers: Small
    """For each slot of the recent window: its item's number here, or 0."""
    starts: Ints
    """For each item, where the pairs start of which it is the rarer."""
    partners: Ints


class PairTotals:
    """Finds the totals of pairs, and gives up on each as soon as it is known to be too usual.

    The pairs that recur are mostly the same ones from batch to batch, and counts only grow. So the
    totals that were found before rule most of them out, with no look at the stored counts.
    """

    def __init__(self, joint: Joint, recent: RecentWindow) -> None:
        self._joint, self._recent = joint, recent
        self._keys, self._totals = np.zeros((2, 1 << _CACHE_BITS), np.int64)
        self._forgotten = recent.forgotten
        self._first_waiting = 0

    def begin(self, size: int) -> None:
        """Get ready for the last `size` records of the recent window."""
        joint, recent, first = self._joint, self._recent, self._recent.size - size
        if self._forgotten != recent.forgotten:
            self._totals[:], self._forgotten = 0, recent.forgotten
        # The latest records' pairs are counted here, for the shortlist alone, while they are in
        # sight and not many times the batch. That spares counting all their pairs so often.
        in_sight = first - int(recent.chains.oldest[first])
        if joint.waiting_records > min(in_sight, _WAITING_BATCHES * size):
            joint.settle()
        self._first_waiting = first - joint.waiting_records

    def find(
        self, rarer: Ints, commoner: Ints, is_few: Callable[[Ints, Ints], Flags]
    ) -> tuple[Ints, Ints]:
        """Return the indexes and totals of the pairs that pass `is_few(indexes, totals)`.

        The pairs are members of records, in order, and later than those of any earlier call.
        """
        chains = self._recent.chains
        keys = self._joint.keys.of([chains.items[at].astype(np.int64) for at in (rarer, commoner)])
        slots = keys.view(np.uint64) * _GOLDEN >> np.uint64(64 - _CACHE_BITS)
        # The total of a flooded pair can fall, so the cache is no bound for it.
        floods = _floods(chains, rarer, commoner)
        totals = np.where((self._keys[slots] == keys) & (floods == 0), self._totals[slots], 0)
        kept = unknown = np.flatnonzero(is_few(np.arange(len(keys)), totals))
        distinct, labels = rank(keys[kept])
        settled = self._joint.settled(distinct)[labels]
        uses = np.minimum(count_uses(chains, rarer[kept]), count_uses(chains, commoner[kept]))
        totals[kept] = np.clip(settled - floods[kept], 0, uses - 1)
        passes = is_few(kept, totals[kept] + 1)
        kept, ones, others = kept[passes], rarer[kept[passes]], commoner[kept[passes]]
        joint = settled[passes] + self._unsettled(ones, others)
        totals[kept] = without_repeats(chains, ones, others, joint)
        self._keys[slots[unknown]], self._totals[slots[unknown]] = keys[unknown], totals[unknown]
        kept = kept[is_few(kept, totals[kept])]
        return kept, totals[kept]

    def _unsettled(self, rarer: Ints, commoner: Ints) -> Ints:
        """Count the pairs in the records that wait to be counted, each up to its own."""
        chains = self._recent.chains
        if not len(rarer):
            return rarer
        slots, items = rank(chains.slots[np.concatenate([rarer, commoner])])
        numbers = np.zeros(len(chains.latest), np.int32)
        numbers[slots] = np.arange(len(slots)) + 1
        pairs, labels = rank(join(items[: len(rarer)] + 1, items[len(rarer) :] + 1))
        ones, partners = split(pairs)
        wanted = _Wanted(numbers, np.searchsorted(ones, np.arange(len(slots) + 2)), partners)
        return _count(chains, wanted, self._first_waiting, labels, chains.records[rarer])


def without_repeats(chains: Chains, rarer: Ints, commoner: Ints, joint: Ints) -> Ints:
    """Estimate the pairs' totals from their joint counts, which have every repeat in them.

    A pair has no more uses than either item. If both were flooded, it is taken to be in one flood,
    but keeps at least the uses that are in sight.
    """
    floods = _floods(chains, rarer, commoner)
    totals, flooded = joint - floods, np.flatnonzero(floods)
    oldest = chains.oldest[chains.records[rarer[flooded]]]
    in_sight = count_joint_uses(chains, rarer[flooded], commoner[flooded], oldest)
    totals[flooded] = np.maximum(totals[flooded], in_sight)
    uses = np.minimum(count_uses(chains, rarer), count_uses(chains, commoner))
    return np.asarray(np.minimum(totals, uses))


def _floods(chains: Chains, rarer: Ints, commoner: Ints) -> Ints:
    """Where most records of both items are repeats, return the lesser number, or else 0."""
    ones, others = chains.repeats[rarer], chains.repeats[commoner]
    is_flooded = (2 * ones > chains.counts[rarer]) & (2 * others > chains.counts[commoner])
    return np.where(is_flooded, np.minimum(ones, others), 0).astype(np.int64)


@kernel(refcounts=True)
def _count(chains: Chains, wanted: _Wanted, first: int, pairs: Ints, ends: Small) -> Ints:
    """For each of `pairs`, count its records from `first` up to its one in the ascending `ends`."""
    found, counts = np.empty(len(pairs), np.int64), np.zeros(len(wanted.partners), np.int64)
    last_record, held = np.full(len(wanted.starts), -1), np.empty(len(wanted.starts), np.int64)
    for index in range(len(pairs)):
        for record in range(first, ends[index] + 1):
            size = 0
            for member in range(chains.starts[record], chains.starts[record + 1]):
                item = held[size] = wanted.numbers[chains.slots[member]]
                last_record[item] = record
                size += wanted.starts[item] < wanted.starts[item + 1]
            for at in range(size):
                for pair in range(wanted.starts[held[at]], wanted.starts[held[at] + 1]):
                    counts[pair] += last_record[wanted.partners[pair]] == record
        found[index], first = counts[pairs[index]], ends[index] + 1
    return found
