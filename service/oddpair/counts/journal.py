"""Every record counted, as item numbers. It is linear in tokens, where counts are quadratic.

An entry is a batch, stored under its start. Recent entries have excerpts beside them.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import msgspec

from oddpair.counts.batch import Batch, decode_batch, encode_batch, joined_batches
from oddpair.store.base import Changes, Store, require

_HEAD = b"journal"
# A live stream commits a few records at a time. Those entries are joined, for quick reading.
_JOINED_ENTRIES = 128
_JOINED_WEIGHT = 1 << 15


class Excerpts(msgspec.Struct, array_like=True):
    """What examples show of each record of an entry. A list is empty if that is not kept."""

    ids: list[str | int]
    times: list[int]
    texts: list[str]


class _Entry(NamedTuple):
    start: int
    first: int
    weight: int


class _Head(msgspec.Struct):
    end: int = 0
    recent: list[_Entry] = []
    """The entries that may hold records of the recent past."""
    small: int = 0
    """How many of the last of those are waiting to be joined."""


class Journal:
    def __init__(self, store: Store, changes: Changes) -> None:
        stored = store.get_many([_HEAD])[0]
        self._head = msgspec.msgpack.decode(stored, type=_Head) if stored else _Head()
        self._store = store
        self._changes = changes
        self._excerpts = lru_cache(maxsize=4)(self._read_excerpts)

    @property
    def end(self) -> int:
        return self._head.end

    @property
    def recent_start(self) -> int:
        return self._head.recent[0].start if self._head.recent else self.end

    def read(self, start: int) -> Iterator[Batch]:
        """Yield the entries from the one at `start` on."""
        while start < self.end:
            key = _batch_key(start)
            batch = decode_batch(self._changes.puts.get(key) or require(self._store, [key])[0])
            yield batch
            start = batch.end

    def around(self, since: int, until: int) -> Iterator[Batch]:
        """Yield, in order, the entries that hold a record of these times, both included."""
        for batch in self.read(0):
            if batch.size and batch.times[0] > until:
                return
            if batch.size and batch.times[-1] >= since:
                yield batch

    def recent(self) -> Iterator[Batch]:
        return self.read(self.recent_start)

    def append(self, batch: Batch, excerpts: Excerpts) -> None:
        head = self._head
        if batch.weight >= _JOINED_WEIGHT:
            self.seal()
        head.end, head.small = batch.end, head.small + 1
        self._write(batch, excerpts)
        joined_weight = sum(entry.weight for entry in head.recent[-head.small :])
        if head.small >= _JOINED_ENTRIES or joined_weight >= _JOINED_WEIGHT:
            self.seal()

    def seal(self) -> None:
        """Join the latest small entries, and start a new one after them."""
        head = self._head
        small, head.small = head.recent[len(head.recent) - head.small :], 0
        if len(small) < 2:
            return
        batch = joined_batches(list(self.read(small[0].start)))
        excerpts = _joined_excerpts(
            [self._read_excerpts(entry.start) for entry in small], batch.size
        )
        del head.recent[-len(small) :]
        for entry in small:
            self._changes.delete(_batch_key(entry.start))
            self._changes.delete(_excerpts_key(entry.start))
        self._write(batch, excerpts)
        self._excerpts.cache_clear()

    def save(self, horizon: int) -> None:
        """Drop the excerpts of entries that lie more than `horizon` in the past, by weight."""
        recent = self._head.recent
        weight = sum(entry.weight for entry in recent)
        while len(recent) > max(1, self._head.small) and weight - recent[0].weight > horizon:
            weight -= recent[0].weight
            self._changes.delete(_excerpts_key(recent.pop(0).start))
        self._changes.put(_HEAD, msgspec.msgpack.encode(self._head))

    def excerpts(self, record: int) -> tuple[int, Excerpts]:
        """Return the number of the first record of a recent record's entry, and its excerpts."""
        recent = self._head.recent
        entry = recent[bisect_right(recent, record, key=lambda entry: entry.first) - 1]
        return entry.first, self._excerpts(entry.start)

    def _write(self, batch: Batch, excerpts: Excerpts) -> None:
        self._head.recent.append(_Entry(batch.start, batch.first, batch.weight))
        self._changes.put(_batch_key(batch.start), encode_batch(batch))
        if excerpts.ids:
            self._changes.put(_excerpts_key(batch.start), msgspec.msgpack.encode(excerpts))

    def _read_excerpts(self, start: int) -> Excerpts:
        key = _excerpts_key(start)
        value = self._changes.puts.get(key) or self._store.get_many([key])[0]
        return msgspec.msgpack.decode(value, type=Excerpts) if value else Excerpts([], [], [])


def _joined_excerpts(parts: list[Excerpts], size: int) -> Excerpts:
    columns = zip(*map(msgspec.structs.astuple, parts), strict=True)
    joined = [[value for values in column for value in values] for column in columns]
    # Where --examples changed between the parts, what only some of them have is dropped.
    return Excerpts(*(values if len(values) == size else [] for values in joined))


def _batch_key(start: int) -> bytes:
    return b"journal/%016d" % start


def _excerpts_key(start: int) -> bytes:
    return b"excerpts/%016d" % start
