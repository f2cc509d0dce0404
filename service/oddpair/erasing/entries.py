"""Reading a journal's entries back as the records that they were made from."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from oddpair.counts.batch import PackedBatch
from oddpair.counts.duplicates import EntryFinder, repost_owners, tokens_of
from oddpair.counts.vocabulary import Vocabulary
from oddpair.encode.bags import MEMBER, Bags, Draft
from oddpair.encode.encoder import Encoded
from oddpair.encode.links import Links, link_key, unnamed_site
from oddpair.encode.times import NO_TIME
from oddpair.runtime.arrays import Flags, label, starts_of
from oddpair.sequence.erasures import Erasure, covered
from oddpair.stream.state import StreamState


def read_back(stream: StreamState) -> Iterator["ReadBack"]:
    journal, firsts, starts = stream.journal, list[int](), list[int]()

    def find(record: int) -> PackedBatch:
        return next(journal.read_packed(starts[bisect_right(firsts, record) - 1]))

    for entry in journal.read_packed(journal.start):
        firsts.append(entry.first)
        starts.append(entry.start)
        yield ReadBack(stream, entry, find)


class ReadBack:
    """The records of one entry, each at its own index. A duplicate has its original's words.

    An index is vacant if nothing is kept of its record: it was erased before, or it is a duplicate
    that a cluster or an earlier release has dropped, or one of a forgotten record.
    """

    def __init__(self, stream: StreamState, entry: PackedBatch, find: EntryFinder) -> None:
        self.batch = batch = entry.unpacked()
        self._stream, self._find = stream, find
        self._kept = kept = stream.journal.excerpts_at(entry.start)
        self.positions = np.arange(entry.start, entry.end)
        size = len(self.positions)
        self.stream_times, self.times = np.full((2, size), NO_TIME)
        self.authors, self.is_reworded = np.zeros(size, np.int64), np.zeros(size, np.bool_)
        self.records, self.originals = np.full((2, size), -1)
        """The counted record that has each one's words; and the same for duplicates alone."""
        ids, counted = np.full(size, None), batch.indexes
        self.stream_times[counted], self.times[counted] = batch.times, kept.times or batch.times
        self.authors[counted] = batch.authors
        self.records[counted] = batch.first + np.arange(batch.size)
        ids[counted] = np.array(kept.ids, object) if kept.ids else None
        for each in kept.duplicates:
            index, time = each.position - entry.start, each.stream_time
            self.stream_times[index] = time
            self.times[index] = time if each.time is None else each.time
            self.authors[index], ids[index] = each.author, each.id
            self.records[index] = self.originals[index] = each.original
            self.is_reworded[index] = not each.is_verbatim
        self.stream_times = entry.capped(self.stream_times)
        self.is_vacant = self.records < stream.counts.forgotten
        self.ids: list[str | int | None] = ids.tolist()
        """None where the state keeps none."""

    def erased_by(self, erasures: Sequence[Erasure]) -> Flags:
        return covered(erasures, self.positions, self.times, self.authors, self.ids)

    def encoded(self) -> Encoded:
        size, kept = len(self.positions), self._kept
        tokens = tokens_of(self.records[~self.is_vacant], self.batch, self._find)
        before = starts_of(~self.is_vacant)
        drafts = {
            source: _draft(tokens[source]._replace(starts=tokens[source].starts[before]), own)
            for source, own in self._stream.counts.vocabularies.items()
        }
        shown = {name: self._spread(values) for name, values in kept.shown.items()}
        for each in kept.duplicates:
            for name, value in (each.shown or {}).items():
                if name not in shown:
                    shown[name] = [""] * size
                shown[name][each.position - self.batch.start] = value
        texts, unused = self._spread(kept.texts) if kept.texts else [], np.zeros(size, np.bool_)
        ids = self.ids if kept.ids or not self.batch.size else []
        encoded = Encoded(self.times, unused, unused, self.authors, ids, texts, drafts)
        return encoded._replace(shown=shown, links=self._links())

    def _links(self) -> Links:
        batch, reposts = self.batch, self.batch.reposts
        owners = repost_owners(batch, self._kept.duplicates)
        rows = (owners >= 0) & (reposts.keys >= 0)
        names = {link_key(site): site for site in batch.sites}
        sites = [names.get(key) or unnamed_site(key) for key in reposts.sites[rows].tolist()]
        return Links(owners[rows], reposts.keys[rows], sites)

    def _spread(self, values: Sequence[str]) -> list[str]:
        spread = np.full(len(self.positions), "", object)
        spread[self.batch.indexes] = np.array(values, object)
        return list(spread)


def _draft(bags: Bags, vocabulary: Vocabulary) -> Draft:
    distinct, tokens = label(bags.items << 32 | bags.spellings)
    keys = vocabulary.keys.names(distinct >> 32)
    spellings = vocabulary.spellings.names(distinct & 0xFFFFFFFF)
    return Draft(bags.starts, tokens, bags.marks & ~MEMBER, spellings, keys, 0)
