"""The joint counts of one relation."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oddpair.counts.blocks import Run, chained, join, sorted_run, split, swapped
from oddpair.counts.keys import PairKeys, TripleKeys
from oddpair.counts.pairs import Sweep, count_pairs, runs_of
from oddpair.counts.share import NOTHING, WHOLE, Share
from oddpair.counts.sieve import Members, Sieve, sifted
from oddpair.counts.table import Table
from oddpair.counts.tuples import tuple_indexes
from oddpair.encode.bags import FIELD_SHIFT, MEMBER, Bags, joined_starts
from oddpair.model.relations import Relation
from oddpair.runtime.arrays import (
    Flags,
    Ints,
    Small,
    first_in_record,
    owners_of,
    rank,
    running_counts,
    slices_by_weight,
    tally,
)
from oddpair.runtime.compiled import kernel

INDEXED = 3
"""Tuples seen this often are also kept under their other item."""


class Trace(NamedTuple):
    """Tuples in the order of the records that hold them."""

    indexes: list[Ints]
    """For each member, its index among the batch's tokens."""
    records: Ints
    keys: Ints
    """The distinct keys, ascending."""
    labels: Ints
    """Each tuple's index in `keys`."""
    observed: Ints
    """Each tuple's count as of its record."""


class Joint:
    """The co-occurrence counts of one relation's pairs or triples."""

    def __init__(
        self, relation: Relation, table: Callable[[str], Table], share: Share, *, occurrences: bool
    ) -> None:
        self.relation = relation
        self.share = share
        self.keys: PairKeys | TripleKeys = (
            PairKeys(ordered=relation.adjacent)
            if relation.size == 2
            else TripleKeys(table("stem-numbers"), table("stems"))
        )
        self.waiting_records = self.waiting_pairs = 0
        self._once_a_record = relation.adjacent and not occurrences
        self._counts = table("counts")
        self._counts.listener = self._index
        self._reverse = table("mirror")
        # Records whose pairs are counted only when needed, since that is far quicker in bulk.
        self._waiting: list[tuple[Ints, Small]] = []
        self._frozen = False

    def add(self, bags: Bags) -> None:
        # Every share numbers every stem, so that a triple has one key in all of them.
        if self.share == NOTHING and self.relation.size == 2:
            return
        if not self._is_swept(bags):
            for _, _, keys in self._tuples(bags):
                self._counts.add(Run(*tally(keys)))
            return
        starts, items = _ordered_members(bags)
        self._waiting.append((starts, items))
        self.waiting_records += len(starts) - 1
        self.waiting_pairs += int(np.square(np.diff(starts)).sum()) // (2 * self.share.shards)

    def subtract(self, bags: Bags, notes: Sequence[Table]) -> None:
        """Undo `add`. A tuple that is left in no record goes from the `notes` too."""
        if self.share == NOTHING:
            return
        self.settle()
        if not self._is_swept(bags):
            runs: Iterator[Run] = (Run(*tally(keys)) for _, _, keys in self._tuples(bags))
        else:
            runs = count_pairs(*_ordered_members(bags), self.share)
        for run in runs:
            self._counts.add(run.times(-1))
            for table in notes:
                if not table.is_empty and len(noted := run.keys[table.get(run.keys) != 0]):
                    table.remove(noted[self._counts.get(noted) == 0])
            if self.share == WHOLE:  # A share cannot tell which stems the others use.
                self.keys.release(run.keys, self._counts)

    def trace(self, bags: Bags) -> Iterator[Trace]:
        """Like `add`, but also tell how each count grew."""
        for indexes, records, keys in self._tuples(bags):
            distinct, labels = rank(keys)
            before = self.get(distinct)
            after = before.copy()
            observed = running_counts(labels, records, after)
            self._counts.add(Run(distinct, after - before))
            yield Trace(indexes, records, distinct, labels, observed)

    def sift(self, bags: Bags, sieve: Sieve, marginals: Ints, records: int) -> Iterator[Trace]:
        """Like `trace`, but quick to leave out what the sieve does not ask for.

        The `marginals` are each token's as of its record, and `records` came before the batch.
        """
        if not self._is_swept(bags):
            yield from self.trace(bags)
            return
        starts, tokens = bags.members()
        owners = owners_of(starts)
        tokens = tokens[np.argsort(owners << 32 | bags.items[tokens], kind="stable")]
        sweep = Sweep.of(starts, bags.items[tokens].astype(np.int32), self.share)
        members = Members(marginals[tokens], records + 1 + owners)
        for lower, later, observed in sifted(sweep, members, sieve, self._added(runs_of(sweep))):
            first = np.minimum(tokens[lower], tokens[later])
            second = np.maximum(tokens[lower], tokens[later])
            if len(order := np.argsort(join(second, first))):
                indexes = [first[order], second[order]]
                keys = rank(self.keys.of([bags.items[index] for index in indexes]))
                yield Trace(indexes, owners[later[order]], *keys, observed[order])

    def owns(self, keys: Ints) -> Flags:
        """A triple goes by its stem's items, since the stem's number differs between periods."""
        rows = split(keys)[0] if self.relation.size == 2 else np.add(*self.keys.items(keys)[:2])
        return self.share.has_rows(rows)

    def get(self, keys: Ints) -> Ints:
        """Return the counts of distinct, ascending keys."""
        self.settle()
        return self.settled(keys)

    def settled(self, keys: Ints) -> Ints:
        """Like `get`, but leave out the last `waiting_records` records."""
        return self._counts.get(keys)

    def settle(self) -> None:
        """Count the waiting records: in memory if their pairs fit, or else into the blocks."""
        if not self._waiting:
            return
        size = self.waiting_pairs
        starts = joined_starts([starts for starts, _ in self._waiting])
        items = np.concatenate([items for _, items in self._waiting])
        self._waiting, self.waiting_records, self.waiting_pairs = [], 0, 0
        runs = count_pairs(starts, items, self.share)
        if size > self._counts.most_pending:
            self._counts.store(runs, size)
        else:
            self._counts.add(chained(list(runs)))

    def among(self, items: Ints) -> Iterator[Run]:
        """Yield every pair of two of these distinct, ascending items, along with other pairs."""
        self.settle()
        # No row is longer than its item's number.
        for part in slices_by_weight(items + 1, 1 << 20):
            yield self._counts.rows(items[part])

    def flush(self) -> None:
        self.settle()
        self._counts.flush()

    def freeze(self) -> None:
        """Prepare `scan` and `holding` in a state that is not flushed, and will not change."""
        if not self._frozen:
            self._frozen = True
            self.settle()
            if (pending := self._counts.pending()).size:
                self._index(pending, self._counts.get(pending.keys))

    def scan(self, least: int) -> Iterator[Run]:
        """Yield every tuple seen `least` times or more. The keys are in no order."""
        for run in (self._counts if least < INDEXED else self._reverse).scan():
            found = run if least in (1, INDEXED) else run.part(run.counts >= least)
            yield found if least < INDEXED else Run(swapped(found.keys), found.counts)

    def holding(self, item: int, least: int) -> Iterator[Run]:
        """Like `scan`, but quick to leave out most of the tuples that lack `item`."""
        if least < INDEXED or self.relation.size == 3:
            yield from self.scan(least)
            return
        row = np.array([item])
        own, reverse = self._counts.rows(row), self._reverse.rows(row)
        others = reverse.part((reverse.counts >= least) & (split(reverse.keys)[1] != item))
        yield chained([own.part(own.counts >= least), Run(swapped(others.keys), others.counts)])

    def _is_swept(self, bags: Bags) -> bool:
        """Whether its tuples are all the pairs of a record. Values of one cell make no pair."""
        if self.relation.adjacent or self.relation.size > 2:
            return False
        if self.relation.source != "columns":
            return True
        return not _share_a_cell(bags, MEMBER, FIELD_SHIFT)

    def _added(self, runs: Iterator[Run]) -> Iterator[Run]:
        """Add each run, and yield its keys with the counts that they had before."""
        waiting: list[Run] = []  # They follow one another, so adding them as one spares merges.
        for run in runs:
            yield Run(run.keys, self.get(run.keys))
            waiting.append(run)
            if sum(each.size for each in waiting) > self._counts.most_pending // 2:
                self._counts.add(chained(waiting))
                waiting = []
        self._counts.add(chained(waiting))

    def _tuples(self, bags: Bags) -> Iterator[tuple[list[Ints], Ints, Ints]]:
        owners = bags.records()
        for indexes in tuple_indexes(bags, self.relation):
            records = owners[indexes[0]]
            keys = self.keys.of([bags.items[index] for index in indexes], create=True)
            if self.share != WHOLE:
                indexes, records, keys = _only(self.owns(keys), indexes, records, keys)
            if self._once_a_record:
                indexes, records, keys = _only(
                    first_in_record(keys, records), indexes, records, keys
                )
            yield indexes, records, keys

    def _index(self, added: Run, totals: Ints) -> None:
        self._reverse.add(sorted_run(*_reverse_entries(added, totals, INDEXED)))


def _only(
    kept: Flags, indexes: list[Ints], records: Ints, keys: Ints
) -> tuple[list[Ints], Ints, Ints]:
    return [at[kept] for at in indexes], records[kept], keys[kept]


def _ordered_members(bags: Bags) -> tuple[Ints, Small]:
    starts, indexes = bags.members()
    _key_by_record(starts, indexes, bags.items)
    indexes.sort()
    return starts, indexes.astype(np.int32)


@kernel
def _key_by_record(starts: Ints, indexes: Ints, items: Ints) -> None:
    """Replace each member's index with its record and its item, joined."""
    for record in range(len(starts) - 1):
        for member in range(starts[record], starts[record + 1]):
            indexes[member] = record << 32 | items[indexes[member]]


@kernel
def _share_a_cell(bags: Bags, member: int, field_shift: int) -> bool:
    """Whether any record has two members in one column."""
    for record in range(len(bags.starts) - 1):
        last = -1
        for mark in bags.marks[bags.starts[record] : bags.starts[record + 1]]:
            if mark & member:
                if mark >> field_shift == last:
                    return True
                last = mark >> field_shift
    return False


@kernel(refcounts=True)
def _reverse_entries(added: Run, totals: Ints, least: int) -> tuple[Ints, Ints]:
    """Return the swapped keys whose entries in the reverse index change, and by how much."""
    keys, growth, size = np.empty_like(totals), np.empty_like(totals), 0
    for index, total in enumerate(totals):
        before, key = total - added.counts[index], added.keys[index]
        keys[size] = (key & 0xFFFFFFFF) << 32 | key >> 32
        growth[size] = total * (total >= least) - before * (before >= least)
        size += growth[size] != 0
    return keys[:size], growth[:size]
