"""Records under the state's own numbers, and their stored form."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import msgspec
import numpy as np

from oddpair.counts.blocks import Run
from oddpair.counts.merging import merged
from oddpair.counts.reposts import (
    NO_REPOSTS,
    Reposts,
    joined_reposts,
    packed_reposts,
    unpacked_reposts,
)
from oddpair.encode.bags import JOINED, MEMBER, Bags, joined_bags
from oddpair.encode.links import link_key
from oddpair.model.relations import Source
from oddpair.runtime.arrays import (
    NO_INTS,
    Flags,
    Ints,
    as_stored,
    label,
    pack,
    run_starts,
    spans,
    starts_of,
    tally,
    unpack,
)

_RECORD_WEIGHT = 4


class Batch(NamedTuple):
    """Consecutive records as item numbers, without their duplicates. The journal stores these."""

    start: int
    """How many records came before it, duplicates included. That is its index in the journal."""
    first: int
    """How many were counted before it. That is the number of its first record."""
    indexes: Ints
    """Each record's index among the batch's records and duplicates."""
    times: Ints
    """The stream's time at each record."""
    authors: Ints
    bags: dict[Source, Bags]
    duplicates: Run
    """The numbers of records whose duplicates it had, with how many."""
    names: dict[str, list[str]]
    """What it adds to each lexicon."""
    notes: list[tuple[str, Run]]
    """What the detectors added to their tables while reading it."""
    skipped: int = 0
    """How many of its indexes belong to records that are erased."""
    reposts: Reposts = NO_REPOSTS
    sites: tuple[str, ...] = ()
    """The names of the sites that its reposts link to."""

    @property
    def size(self) -> int:
        return len(self.times)

    @property
    def end(self) -> int:
        return self.start + self.size + int(self.duplicates.counts.sum()) + self.skipped

    @property
    def weight(self) -> int:
        return sum(len(bags.items) for bags in self.bags.values()) + _RECORD_WEIGHT * self.size

    def weights(self) -> Ints:
        """Return about how much memory each record takes, in tokens."""
        return np.diff(sum(bags.starts for bags in self.bags.values())) + _RECORD_WEIGHT


def without_duplicates(batch: Batch, originals: Ints) -> Batch:
    """Drop the records whose originals are not -1."""
    is_kept = originals < 0
    if is_kept.all():
        return batch
    return batch._replace(
        indexes=batch.indexes[is_kept],
        times=batch.times[is_kept],
        authors=batch.authors[is_kept],
        bags={source: bags.of_records(is_kept) for source, bags in batch.bags.items()},
        duplicates=Run(*tally(originals[~is_kept])),
    )


def split_batch(batch: Batch, size: int) -> tuple[Batch, Batch]:
    """Cut a batch after `size` records. Which of its duplicates fall on each side is not known."""
    is_first, index = np.arange(batch.size) < size, int(batch.indexes[size])
    duplicates = np.repeat(*batch.duplicates)
    early = max(0, index - size - len(duplicates))
    first, second = (
        batch._replace(
            indexes=batch.indexes[is_in] - before,
            times=batch.times[is_in],
            authors=batch.authors[is_in],
            bags={source: bags.of_records(is_in) for source, bags in batch.bags.items()},
            duplicates=Run(*tally(originals)),
            skipped=skipped,
        )
        for is_in, before, originals, skipped in (
            (is_first, 0, duplicates[: index - size], early),
            (~is_first, index, duplicates[index - size :], batch.skipped - early),
        )
    )
    no_names: dict[str, list[str]] = {name: [] for name in batch.names}
    later = second._replace(start=first.end, first=batch.first + size, names=no_names)
    is_later = batch.reposts.positions > 2 * later.first
    return _with_reposts(first._replace(notes=[]), ~is_later), _with_reposts(later, is_later)


def _with_reposts(batch: Batch, is_kept: Flags) -> Batch:
    reposts = batch.reposts.part(is_kept)
    keys = set(reposts.sites.tolist())
    return batch._replace(
        reposts=reposts, sites=tuple(site for site in batch.sites if link_key(site) in keys)
    )


def joined_batches(parts: Sequence[Batch]) -> Batch:
    return Batch(
        parts[0].start,
        parts[0].first,
        np.concatenate([part.indexes + part.start - parts[0].start for part in parts]),
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.authors for part in parts]),
        {source: joined_bags([part.bags[source] for part in parts]) for source in parts[0].bags},
        reduce(merged, (part.duplicates for part in parts)),
        {key: [name for part in parts for name in part.names[key]] for key in parts[0].names},
        [note for part in parts for note in part.notes],
        sum(part.skipped for part in parts),
        joined_reposts([part.reposts for part in parts]),
        tuple(dict.fromkeys(site for part in parts for site in part.sites)),
    )


_Packed = tuple[int, memoryview]
"""What `pack` returns. As a view, it is not copied out of the stored value."""
_Notes = list[tuple[str, _Packed, list[int]]]


class _StoredBags(msgspec.Struct, array_like=True):
    sizes: _Packed
    tokens: _Packed
    """Indexes into `items` and `spellings`."""
    marks: _Packed
    items: _Packed
    spellings: _Packed


class _StoredBatch(msgspec.Struct):
    """What a search never needs, and is slow to decode, stays `Raw` until it is unpacked."""

    start: int
    first: int
    index_steps: _Packed = msgspec.field(name="place_steps")
    earliest: int
    time_steps: _Packed
    authors: _Packed
    bags: dict[Source, _StoredBags]
    duplicates: tuple[_Packed, _Packed] = msgspec.field(name="copies")
    names: msgspec.Raw
    notes: msgspec.Raw
    skipped: int = 0
    reposts: list[memoryview] = []
    sites: tuple[str, ...] = ()


def encode_batch(batch: Batch) -> bytes:
    earliest = int(batch.times[0]) if batch.size else 0
    notes = [(name, pack(run.keys), run.counts.tolist()) for name, run in batch.notes]
    stored = _StoredBatch(
        batch.start,
        batch.first,
        _packed(_steps(batch.indexes, 0)),
        earliest,
        _packed(_steps(batch.times, earliest)),
        _packed(batch.authors),
        {source: _stored_bags(bags) for source, bags in batch.bags.items()},
        (_packed(batch.duplicates.keys), _packed(batch.duplicates.counts)),
        msgspec.Raw(msgspec.msgpack.encode(batch.names)),
        msgspec.Raw(msgspec.msgpack.encode(notes)),
        batch.skipped,
        packed_reposts(batch.reposts),
        batch.sites,
    )
    return msgspec.msgpack.encode(stored)


def decode_batch(value: bytes) -> Batch:
    return PackedBatch(value).unpacked()


class PackedBatch:
    """A batch in its stored form, which can be searched without unpacking it."""

    def __init__(self, value: bytes, ceiling: int | None = None) -> None:
        """No record is read as having a time after `ceiling`."""
        self._ceiling = ceiling
        self._stored = stored = msgspec.msgpack.decode(value, type=_StoredBatch)
        self._starts: dict[Source, Ints] = {}
        self.start, self.first, self.sites = stored.start, stored.first, stored.sites
        self.size = len(as_stored(stored.time_steps))
        left_out = int(as_stored(stored.duplicates[1]).sum()) + stored.skipped
        self.end = self.start + self.size + left_out

    @cached_property
    def times(self) -> Ints:
        return self.capped(self._stored.earliest + np.cumsum(unpack(self._stored.time_steps)))

    def capped(self, times: Ints) -> Ints:
        return times if self._ceiling is None else np.minimum(times, self._ceiling)

    @cached_property
    def numbers(self) -> Ints:
        """Each record's place among all that were read, from 1."""
        return self.start + 1 + np.cumsum(unpack(self._stored.index_steps))

    @property
    def authors(self) -> Ints:
        return unpack(self._stored.authors)

    def unpacked(self) -> Batch:
        stored, reposts = self._stored, unpacked_reposts(self._stored.reposts)
        notes = msgspec.msgpack.decode(stored.notes, type=_Notes)
        return Batch(
            self.start,
            self.first,
            np.cumsum(unpack(stored.index_steps)),
            self.times,
            self.authors,
            {source: _bags(bags) for source, bags in stored.bags.items()},
            Run(*map(unpack, stored.duplicates)),
            msgspec.msgpack.decode(stored.names, type=dict[str, list[str]]),
            [(name, Run(unpack(keys), np.array(by, np.int64))) for name, keys, by in notes],
            stored.skipped,
            reposts._replace(times=self.capped(reposts.times)),
            self.sites,
        )

    def without_sites(self) -> bytes:
        """Return the stored form, with its links' sites as hashes alone."""
        return msgspec.msgpack.encode(msgspec.structs.replace(self._stored, sites=()))

    def records(self, indexes: Ints) -> dict[Source, Bags]:
        """Return the tokens of some records."""
        found = {}
        for source, stored in self._stored.bags.items():
            firsts, ends = (self._starts_in(source)[each] for each in (indexes, indexes + 1))
            own = spans(firsts, ends)[1]
            tokens = as_stored(stored.tokens)[own]
            parts = as_stored(stored.items)[tokens], as_stored(stored.spellings)[tokens]
            arrays = (part.astype(np.int64) for part in (*parts, as_stored(stored.marks)[own]))
            found[source] = Bags(starts_of(ends - firsts), *arrays)
        return found

    def with_member(self, source: Source, items: Ints) -> Ints:
        """Return the indexes of the records in which one of these items is counted."""
        tokens = self._tokens(source, items)
        return self._owners(source, tokens[self._marks(source)[tokens] & MEMBER > 0])

    def with_phrase(self, words: list[Ints]) -> Ints:
        """Return the indexes of the records in which these words follow each other."""
        ends = self._tokens("text", words[0])
        for items in words[1:]:
            ends = np.intersect1d(ends + 1, self._tokens("text", items), assume_unique=True)
            ends = ends[self._marks("text")[ends] & JOINED > 0]
        return self._owners("text", ends)

    def _tokens(self, source: Source, items: Ints) -> Ints:
        stored = self._stored.bags[source]
        labels = _indexes_of(as_stored(stored.items), items)
        return _indexes_of(as_stored(stored.tokens), labels)

    def _marks(self, source: Source) -> Ints:
        return as_stored(self._stored.bags[source].marks)

    def _owners(self, source: Source, tokens: Ints) -> Ints:
        if not len(tokens):
            return NO_INTS
        records = np.searchsorted(self._starts_in(source), tokens, "right") - 1
        return records[run_starts(records)[:-1]]

    def _starts_in(self, source: Source) -> Ints:
        if source not in self._starts:
            self._starts[source] = starts_of(as_stored(self._stored.bags[source].sizes))
        return self._starts[source]


def _indexes_of(values: Ints, wanted: Ints) -> Ints:
    """For a few wanted values, this is quicker than `np.isin`, which widens narrow arrays."""
    found = (values == each for each in wanted.tolist())
    return np.flatnonzero(reduce(np.logical_or, found)) if len(wanted) else NO_INTS


def _packed(values: Ints) -> _Packed:
    width, data = pack(values)
    return width, memoryview(data)


def _steps(ascending: Ints, start: int) -> Ints:
    return np.diff(np.concatenate([[start], ascending]))


def _stored_bags(bags: Bags) -> _StoredBags:
    distinct, tokens = label(bags.items << 32 | bags.spellings)
    parts = np.diff(bags.starts), tokens, bags.marks, distinct >> 32, distinct & 0xFFFFFFFF
    return _StoredBags(*map(_packed, parts))


def _bags(stored: _StoredBags) -> Bags:
    sizes, tokens, marks, items, spellings = map(unpack, msgspec.structs.astuple(stored))
    return Bags(starts_of(sizes), items[tokens], spellings[tokens], marks)
