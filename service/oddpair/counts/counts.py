"""Every count of one stream, as of the last record added.

The stored tables hold the counts up to the last *flush*. The *unflushed* records are in
the journal, and their counts only in memory; opening a state counts them again.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from oddpair.counts.batch import Batch
from oddpair.counts.blocks import Blocks
from oddpair.counts.channels import channel_pairs, channels_of
from oddpair.counts.joint import Joint
from oddpair.counts.level import Directory
from oddpair.counts.lexicon import Lexicon
from oddpair.counts.share import WHOLE, Share
from oddpair.counts.sieve import Sieve
from oddpair.counts.table import Table
from oddpair.counts.tuples import slot_ends
from oddpair.counts.vocabulary import Vocabulary
from oddpair.encode.bags import Bags
from oddpair.model.relations import RELATIONS, Relation, RelationName, Source
from oddpair.model.scores import expected_records, expected_together
from oddpair.runtime.arrays import Floats, Ints, rank, running_counts
from oddpair.settings.counting import Counting
from oddpair.state.base import Store
from oddpair.state.keys import FLUSHED
from oddpair.state.values import Transaction


class Updates(NamedTuple):
    """Tuples of one relation, in the order of their records. Each array has an element for each
    occurrence of a tuple, and its counts are those as of that record, which is included.
    """

    relation: Relation
    batch: Batch
    indexes: list[Ints]
    """For each member of the tuples, the index of its token in the batch."""
    records: Ints
    """The index of the record in the batch."""
    keys: Ints
    """The distinct keys, ascending."""
    labels: Ints
    """The index of the tuple in `keys`."""
    observed: Ints
    marginals: list[Ints]
    expected: Floats


class Observer(NamedTuple):
    """Who is told of a relation's updates: of all, or at least of those that pass a sieve."""

    tell: Callable[[Updates], None]
    sieve: Sieve | None = None


Observers = Mapping[RelationName, Observer]


class _Flushed(msgspec.Struct):
    end: int = 0
    next_block: int = 0
    totals: dict[str, int] = {}
    tables: dict[str, Directory] = {}
    lexicons: dict[str, int] = {}
    start: int = 0
    deltas: dict[str, list[Directory]] = {}
    """Each table's levels after its first, which is in `tables`."""


class MarginalTotals(NamedTuple):
    """What a relation's marginals are shares of: one number each, or one for each tuple."""

    records: Ints | int
    tokens: Ints | int
    slots: Ints | int


class Counts:
    """The marginal and joint counts of one stream, as of the last record added."""

    def __init__(
        self, store: Store, counting: Counting, memory: int | None, share: Share = WHOLE
    ) -> None:
        """Open the counts as of the last flush. With no `memory` limit, they never write."""
        stored = store.get_many([FLUSHED])[0]
        self._flushed = msgspec.msgpack.decode(stored, type=_Flushed) if stored else _Flushed()
        self.store = store
        self.counting = counting
        self.share = share
        self._memory = memory or 1 << 62
        self._occurrences = counting.count == "occurrences"
        self._totals = Counter(self._flushed.totals)
        self.start = self._flushed.start
        """Where in the journal the records start that have not been subtracted."""
        self.most_unflushed = self._memory // 128
        """The weight of unflushed records from which a flush is due."""
        self._unflushed_weight = 0
        self._blocks = Blocks(store, self._flushed.next_block, (memory or 3 << 30) // 24)
        self._tables: dict[str, Table] = {}
        self.lexicons: dict[str, Lexicon] = {}
        self.joints = {
            name: Joint(
                RELATIONS[name], partial(self.table, name), share, occurrences=self._occurrences
            )
            for name in counting.relations
        }
        self.vocabularies = {
            source: Vocabulary(
                partial(self.table, source),
                partial(self._lexicon, source),
                is_text=source == "text",
            )
            for source in counting.sources
        }
        self.by_channel: dict[Source, Table] = {
            source: self.table(source, "by-channel")
            for source in counting.sources
            if counting.by and source != "columns"
        }
        """Each row has a channel's count of each item. A shard keeps them whole."""

    @property
    def records(self) -> int:
        """N: how many records the counts hold."""
        return self._totals["records"]

    @property
    def forgotten(self) -> int:
        return self._totals["forgotten"]

    @property
    def end(self) -> int:
        """The number of the next record."""
        return self.forgotten + self.records

    @property
    def flushed_end(self) -> int:
        """Where the unflushed entries start in the journal."""
        return self._flushed.end

    @property
    def is_compact(self) -> bool:
        """Whether the last flush left each table with one level."""
        return not self._flushed.deltas

    def drop_caches(self) -> None:
        self._blocks.drop_cache()
        for lexicon in self.lexicons.values():
            if not lexicon.fresh:  # Names that are not stored yet have to stay.
                lexicon.forget()

    def report_progress(self, beat: Callable[[], None]) -> None:
        """Have `beat` called for each block that is written, as a long flush writes many."""
        self._blocks.on_write = beat

    def table(self, owner: str, part: str) -> Table:
        return self._table(f"{owner}/{part}")

    def notes(self, relation: RelationName, note: str) -> Table:
        return self.table("notes", f"{relation}/{note}")

    def marginals(self, relation: Relation) -> Table:
        vocabulary = self.vocabularies[relation.source]
        return vocabulary.occurrences if relation.adjacent else vocabulary.frequencies

    def expected(
        self, relation: Relation, marginals: list[Ints], totals: MarginalTotals | None = None
    ) -> Floats:
        """Return how often independent items with these marginals would form a tuple."""
        records, tokens, slots = totals or self._totals_of(relation)
        if not relation.adjacent:
            return expected_together(marginals, records, records)
        occurrences = expected_together(marginals, slots, tokens)
        return occurrences if self._occurrences else expected_records(occurrences, records)

    def add(self, batch: Batch, observers: Observers) -> None:
        """Count a batch, and tell each observer how the tuples of its relation grew."""
        for name, joint in self.joints.items():
            if name in observers:
                for updates in self._updates(joint, batch, observers[name].sieve):
                    observers[name].tell(updates)
            else:
                joint.add(batch.bags[joint.relation.source])
        for source, bags in batch.bags.items():
            self.vocabularies[source].add(bags)
        self._add_to_totals(batch, 1)

    def subtract(self, batch: Batch) -> None:
        """Forget the oldest records, and all that only they had."""
        for name, joint in self.joints.items():
            noted = {*self._flushed.tables, *self._tables}
            notes = [self._table(own) for own in noted if own.startswith(f"notes/{name}/")]
            joint.subtract(batch.bags[joint.relation.source], notes)
        for source, bags in batch.bags.items():
            firsts = (self._passed(f"{source}/{part}", batch) for part in ("keys", "spellings"))
            self.vocabularies[source].subtract(bags, *firsts)
        self._add_to_totals(batch, -1)
        self._totals["forgotten"] += batch.size
        self.start = batch.end

    def begin_at(self, start: int, forgotten: int, transaction: Transaction) -> None:
        """Have empty counts go on as if they had forgotten a journal up to `start`."""
        self.start, self._totals["forgotten"] = start, forgotten
        self.flush(start, transaction)

    def learn(self, batch: Batch) -> None:
        """Take in the new names of a batch that was not interned here."""
        for name, names in batch.names.items():
            self.lexicons[name].extend(names)

    def restore(self, unflushed: Batch) -> None:
        """Count records of the journal's unflushed entries again."""
        self.learn(unflushed)
        for name, run in unflushed.notes:
            self.table("notes", name).add(run)
        self.add(unflushed, {})

    def needs_flush(self) -> bool:
        # A table that outgrew its share has written blocks, which only a flush can commit.
        return (
            self._blocks.changed
            or self._unflushed_weight > self.most_unflushed
            or sum(table.pending_size for table in self._tables.values()) > self._memory // 384
            or sum(joint.waiting_pairs for joint in self.joints.values()) > self._memory // 16
            or self._lexicons_are_full()
        )

    def flush(self, end: int, transaction: Transaction, *, compact: bool = False) -> None:
        """Move the unflushed entries, which end at `end` in the journal, into the stored tables.

        `compact` leaves each table with one level, for quick queries.
        """
        for lexicon in self.lexicons.values():
            lexicon.save(transaction)
        for joint in self.joints.values():
            joint.flush()
        for table in self._tables.values():
            table.flush()
        for name in sorted({*self._tables, *self._flushed.deltas}) if compact else ():
            self._table(name).compact()
        self._blocks.save(transaction)
        self._unflushed_weight = 0
        levels = {name: table.directories for name, table in self._tables.items()}
        deltas = self._flushed.deltas | {name: own[1:] for name, own in levels.items()}
        self._flushed = _Flushed(
            end,
            self._blocks.next_number,
            dict(self._totals),
            self._flushed.tables | {name: own[0] for name, own in levels.items()},
            {name: len(lexicon) for name, lexicon in self.lexicons.items()},
            self.start,
            {name: own for name, own in deltas.items() if own},
        )
        transaction.put(FLUSHED, msgspec.msgpack.encode(self._flushed))
        if self._lexicons_are_full():
            for lexicon in self.lexicons.values():
                lexicon.forget()

    def _table(self, name: str) -> Table:
        if name not in self._tables:
            first, deltas = self._flushed.tables.get(name), self._flushed.deltas.get(name, [])
            directories = [first, *deltas] if first else []
            self._tables[name] = Table(self._blocks, directories, self._memory // 512)
        return self._tables[name]

    def _add_to_totals(self, batch: Batch, sign: int) -> None:
        for source, table in self.by_channel.items():
            channels = channels_of(batch.bags["columns"], self.counting)
            table.add(channel_pairs(channels, batch.bags[source]).times(sign))
        for name, joint in self.joints.items():
            if joint.relation.adjacent:
                slots = slot_ends(batch.bags[joint.relation.source], joint.relation.size)
                self._totals[f"{name} slots"] += sign * len(slots)
        for source, bags in batch.bags.items():
            self._totals[f"{source} tokens"] += sign * len(bags.items)
        self._totals["records"] += sign * batch.size
        self._unflushed_weight += batch.weight + 1

    def _passed(self, lexicon: str, batch: Batch) -> range:
        """Return the numbers of the names that came with the oldest batch."""
        first = self._totals[f"{lexicon} passed"]
        self._totals[f"{lexicon} passed"] += len(batch.names[lexicon])
        return range(first, first + len(batch.names[lexicon]))

    def _updates(self, joint: Joint, batch: Batch, sieve: Sieve | None) -> Iterator[Updates]:
        relation, bags = joint.relation, batch.bags[joint.relation.source]
        marginals = self._running_marginals(relation, bags)
        records, tokens, slots = self._totals_of(relation)
        slots_so_far = np.searchsorted(slot_ends(bags, relation.size), bags.starts)
        for trace in (
            joint.sift(bags, sieve, marginals, self.records) if sieve else joint.trace(bags)
        ):
            after = trace.records + 1
            totals = MarginalTotals(
                records + after, tokens + bags.starts[after], slots + slots_so_far[after]
            )
            own = [marginals[indexes] for indexes in trace.indexes]
            yield Updates(relation, batch, *trace, own, self.expected(relation, own, totals))

    def _running_marginals(self, relation: Relation, bags: Bags) -> Ints:
        """Return each token's marginal as of its record, in a batch that is not added yet."""
        indexes = slice(None) if relation.adjacent else bags.members()[1]
        distinct, labels = rank(bags.items[indexes])
        before = self.marginals(relation).get(distinct)
        running = np.zeros(len(bags.items), np.int64)
        running[indexes] = running_counts(labels, bags.records()[indexes], before)
        return running

    def _totals_of(self, relation: Relation) -> MarginalTotals:
        tokens = self._totals[f"{relation.source} tokens"]
        return MarginalTotals(self.records, tokens, self._totals[f"{relation.name} slots"])

    def _lexicon(self, owner: str, part: str) -> Lexicon:
        name = f"{owner}/{part}"
        stored = self._flushed.lexicons.get(name, 0)
        self.lexicons[name] = Lexicon(self.store, name, self.table(owner, part), stored)
        return self.lexicons[name]

    def _lexicons_are_full(self) -> bool:
        return sum(lexicon.cache_bytes for lexicon in self.lexicons.values()) > self._memory // 20
