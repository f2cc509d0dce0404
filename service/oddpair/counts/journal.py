"""Every record counted, as item numbers. It is linear in tokens, where counts are quadratic.

An entry is stored under the number of its first record. Recent entries have excerpts beside them.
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
_JOINED_ENTRIES = 256
_JOINED_WEIGHT = 1 << 15


class Excerpts(msgspec.Struct, array_like=True):
    """What examples show of each record of an entry. A list is empty if that is not kept."""

    ids: list[str | int]
    times: list[int]
    texts: list[str]


class _Head(msgspec.Struct):
    end: int = 0
    recent: int = 0
    """The first entry that may hold records of the recent past."""


class _Entry(NamedTuple):
    first: int
    weight: int


class Journal:
    def __init__(self, store: Store, changes: Changes) -> None:
        stored = store.get_many([_HEAD])[0]
        self._head = msgspec.msgpack.decode(stored, type=_Head) if stored else _Head()
        self._store = store
        self._changes = changes
        self._recent: list[_Entry] = []
        self._recent_weight = 0
        self._small: list[tuple[Batch, Excerpts]] = []
        self._excerpts = lru_cache(maxsize=4)(self._read_excerpts)

    @property
    def end(self) -> int:
        return self._head.end

    def read(self, first: int) -> Iterator[Batch]:
        """Yield the committed entries from the one that starts at record `first`."""
        while first < self.end:
            yield (batch := decode_batch(require(self._store, [_batch_key(first)])[0]))
            first = batch.end

    def resume(self) -> Iterator[Batch]:
        """Yield the entries of the recent past. A writer must exhaust this before appending."""
        for batch in self.read(self._head.recent):
            self._remember(batch)
            yield batch

    def append(self, batch: Batch, excerpts: Excerpts) -> None:
        self._head.end = batch.end
        self._small.append((batch, excerpts))
        if batch.weight >= _JOINED_WEIGHT:
            self._small.clear()
        self._write(batch, excerpts)
        joined_weight = sum(entry.weight for entry in self._recent[-len(self._small) :])
        if len(self._small) >= _JOINED_ENTRIES or joined_weight >= _JOINED_WEIGHT:
            self.seal()

    def seal(self) -> None:
        """Join the latest small entries, and start a new one after them."""
        small, self._small = self._small, []
        if len(small) < 2:
            return
        for batch, _ in small:
            self._recent_weight -= self._recent.pop().weight
            self._changes.delete(_batch_key(batch.first))
            self._changes.delete(_excerpts_key(batch.first))
        columns = zip(*(msgspec.structs.astuple(excerpts) for _, excerpts in small), strict=True)
        excerpts = Excerpts(*([value for part in parts for value in part] for parts in columns))
        self._write(joined_batches([batch for batch, _ in small]), excerpts)
        self._excerpts.cache_clear()

    def save(self, horizon: int) -> None:
        """Drop the excerpts of entries that lie more than `horizon` in the past, by weight."""
        while self._recent and self._recent_weight - self._recent[0].weight > horizon:
            self._recent_weight -= (expired := self._recent.pop(0)).weight
            self._changes.delete(_excerpts_key(expired.first))
            self._head.recent = self._recent[0].first
        self._changes.put(_HEAD, msgspec.msgpack.encode(self._head))

    def excerpts(self, record: int) -> tuple[Excerpts, int]:
        """Return the excerpts around a recent record, and its place among them."""
        place = bisect_right(self._recent, record, key=lambda entry: entry.first) - 1
        first = self._recent[place].first
        return self._excerpts(first), record - first

    def _write(self, batch: Batch, excerpts: Excerpts) -> None:
        self._remember(batch)
        self._changes.put(_batch_key(batch.first), encode_batch(batch))
        if excerpts.ids:
            self._changes.put(_excerpts_key(batch.first), msgspec.msgpack.encode(excerpts))

    def _remember(self, batch: Batch) -> None:
        self._recent.append(_Entry(batch.first, batch.weight))
        self._recent_weight += batch.weight

    def _read_excerpts(self, first: int) -> Excerpts:
        key = _excerpts_key(first)
        value = self._changes.puts.get(key) or self._store.get_many([key])[0]
        return msgspec.msgpack.decode(value, type=Excerpts) if value else Excerpts([], [], [])


def _batch_key(first: int) -> bytes:
    return b"journal/%016d" % first


def _excerpts_key(first: int) -> bytes:
    return b"excerpts/%016d" % first
