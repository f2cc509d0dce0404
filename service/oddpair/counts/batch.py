"""Records under the state's own numbers, and their stored form."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from oddpair.arrays import Ints, Packed, label, pack, starts_of, unpack
from oddpair.counts.blocks import Run
from oddpair.items.bags import Bags, joined_bags
from oddpair.relations import Source

RECORD_WEIGHT = 4


class Batch(NamedTuple):
    first: int
    """The number of its first record in the whole stream, from 0."""
    times: Ints
    """The stream's time at each record."""
    authors: Ints
    bags: dict[Source, Bags]
    names: dict[str, list[str]]
    """What it adds to each lexicon."""
    notes: list[tuple[str, Run]]
    """What the detectors added to their tables while reading it."""

    @property
    def size(self) -> int:
        return len(self.times)

    @property
    def end(self) -> int:
        return self.first + self.size

    @property
    def weight(self) -> int:
        """About how much memory it takes, in tokens."""
        return sum(len(bags.items) for bags in self.bags.values()) + RECORD_WEIGHT * self.size


def joined_batches(parts: Sequence[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    return Batch(
        parts[0].first,
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.authors for part in parts]),
        {source: joined_bags([part.bags[source] for part in parts]) for source in parts[0].bags},
        {key: [name for part in parts for name in part.names[key]] for key in parts[0].names},
        [note for part in parts for note in part.notes],
    )


class _StoredBags(msgspec.Struct, array_like=True):
    sizes: Packed
    tokens: Packed
    """Places in `items` and `spellings`."""
    marks: Packed
    items: Packed
    spellings: Packed


class _StoredBatch(msgspec.Struct):
    first: int
    earliest: int
    time_steps: Packed
    authors: Packed
    bags: dict[Source, _StoredBags]
    names: dict[str, list[str]]
    notes: list[tuple[str, Packed, list[int]]]


def encode_batch(batch: Batch) -> bytes:
    earliest = int(batch.times[0])
    stored = _StoredBatch(
        batch.first,
        earliest,
        pack(np.diff(batch.times, prepend=earliest)),
        pack(batch.authors),
        {source: _stored_bags(bags) for source, bags in batch.bags.items()},
        batch.names,
        [(name, pack(run.keys), run.counts.tolist()) for name, run in batch.notes],
    )
    return msgspec.msgpack.encode(stored)


def decode_batch(value: bytes) -> Batch:
    stored = msgspec.msgpack.decode(value, type=_StoredBatch)
    return Batch(
        stored.first,
        stored.earliest + np.cumsum(unpack(stored.time_steps)),
        unpack(stored.authors),
        {source: _bags(bags) for source, bags in stored.bags.items()},
        stored.names,
        [(name, Run(unpack(keys), np.array(by, np.int64))) for name, keys, by in stored.notes],
    )


def _stored_bags(bags: Bags) -> _StoredBags:
    distinct, tokens = label(bags.items << 32 | bags.spellings)
    parts = np.diff(bags.starts), tokens, bags.marks, distinct >> 32, distinct & 0xFFFFFFFF
    return _StoredBags(*map(pack, parts))


def _bags(stored: _StoredBags) -> Bags:
    sizes, tokens, marks, items, spellings = map(unpack, msgspec.structs.astuple(stored))
    return Bags(starts_of(sizes), items[tokens], spellings[tokens], marks)
