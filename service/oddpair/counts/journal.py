"""Every record in the counts, as item numbers. It is linear in tokens, where pairs are quadratic.

An entry is a batch, stored under its start. Beside it are its excerpts, which lose their texts
when it has left the recent window and is older than --keep-text. The names of the sites that its
records link to go with them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import NamedTuple

import msgspec
import numpy as np
from cachetools import LRUCache

from oddpair.counts.batch import (
    Batch,
    PackedBatch,
    encode_batch,
    joined_batches,
    split_batch,
)
from oddpair.counts.duplicates import Duplicate
from oddpair.counts.excerpts import (
    NO_EXCERPTS,
    ExcerptPages,
    Excerpts,
    joined_excerpts,
    read_excerpts,
    stored_excerpts,
    without_texts,
)
from oddpair.counts.time_index import TimeIndex
from oddpair.encode.times import NO_TIME
from oddpair.state import keys
from oddpair.state.base import require
from oddpair.state.values import Transaction, Value

# A live stream commits a few records at a time. Those entries are joined, for quick reading.
_JOINED_ENTRIES = 128
_JOINED_WEIGHT = 1 << 15
_PAGED_BYTES = 24 << 20
"""Room for the excerpts of the whole recent window, from which alerts take their examples."""


class _Entry(NamedTuple):
    start: int
    first: int
    weight: int


class _Head(msgspec.Struct):
    end: int = 0
    recent: list[_Entry] = []
    """The entries that may hold records of the recent window."""
    small: int = 0
    """How many of the last of those are waiting to be joined."""
    start: int = 0
    cuts: list[tuple[int, int]] = []
    """Since the last flush: where the journal ended each time that `start` moved, and its value."""
    expired: list[int] = []
    """The entries before `start`. They stay until a flush, since a replay needs them."""
    ceilings: list[tuple[int, int]] = []
    """Where the journal ended each time that stream time went back, and the time it went to.

    Both ascend. No record before such an end is read as having a later time.
    """
    holds: list[tuple[int, int]] = []
    """Where the vote for a jump began, and the time it led to. From there, records expire by that.

    Both ascend. The voters were counted before the jump, so their own time is too early.
    """
    texts_start: int | None = None
    """The first entry that may still have its texts."""
    keep_text: int = 0
    """--keep-text, in milliseconds."""
    revision: int = 0
    """How many times it has been written anew, to erase records."""
    needs_purge: bool = False
    """Whether a flush has deleted expired entries, which may still be on the disk."""


_HEAD = Value(keys.JOURNAL, _Head)


class Journal:
    """The log of every counted record, in order. Counts can be rebuilt from it, or subtracted."""

    def __init__(self, transaction: Transaction) -> None:
        self._head = transaction.read(_HEAD)
        if self._head.texts_start is None:
            self._head.texts_start = self.recent_start
        self._texts_until = -1, NO_TIME
        """The start of the entry that was last found too young to lose its texts, and its time."""
        self._store = transaction.store
        self._transaction = transaction
        self._time_index = TimeIndex(transaction)
        self.excerpts_at = lru_cache(maxsize=4)(self._read_excerpts)
        self._paged = LRUCache[_Entry, ExcerptPages](_PAGED_BYTES, _paged_bytes)

    @property
    def start(self) -> int:
        return self._head.start

    @property
    def revision(self) -> int:
        return self._head.revision

    @property
    def cuts(self) -> list[tuple[int, int]]:
        return self._head.cuts

    @property
    def has_expired(self) -> bool:
        """Whether any entries have expired since the last flush that a purge followed."""
        return bool(self._head.cuts) or self._head.needs_purge

    @property
    def end(self) -> int:
        return self._head.end

    @property
    def recent_start(self) -> int:
        return self._head.recent[0].start if self._head.recent else self.end

    @property
    def time_index(self) -> list[tuple[int, int]]:
        """The first time and the start of some entries, at most about one for each hour."""
        return list(self._time_index)

    def read(self, start: int, end: int | None = None) -> Iterator[Batch]:
        """Yield the entries from the one at `start` on, or up to the one at `end`."""
        return (entry.unpacked() for entry in self.read_packed(start, end))

    def read_packed(self, start: int, end: int | None = None) -> Iterator[PackedBatch]:
        """Like `read`, for a search that needs little of most entries."""
        while start < (self.end if end is None else end):
            key, ceilings = _batch_key(start), self._head.ceilings
            index = bisect_right(ceilings, start, key=itemgetter(0))
            entry = PackedBatch(
                self._transaction.puts.get(key) or require(self._store, [key])[0],
                ceilings[index][1] if index < len(ceilings) else None,
            )
            yield entry
            start = entry.end

    def stretches_back(self, since: int, until: int, end: int) -> list[tuple[int, int]]:
        """Return where to `read` for the records of these times before `end`, the latest first."""
        first = max(self.start, self._time_index.last_before(since))
        # The first entry with a later time may begin with duplicates that are not later.
        end = min(end, self._time_index.first_since(until + 1, self.end) + 1)
        starts = [start for _, start in self._time_index if first < start < end]
        return list(pairwise([first, *starts, end]))[::-1]

    def around(self, since: int, until: int) -> Iterator[Batch]:
        """Yield, in order, the entries that hold a record of these times, both included."""
        for batch in self.read(max(self.start, self._time_index.last_before(since))):
            if batch.size and batch.times[0] > until:
                return
            if batch.size and batch.times[-1] >= since:
                yield batch

    def time_back(self, records: int) -> int:
        """Return the time of the record that was read so many ago, or of the oldest recent one."""
        wanted = self.end - records
        starts = [entry.start for entry in self._head.recent if entry.start <= wanted]
        for batch in self.read(max(starts, default=self.recent_start)):
            if batch.size:
                index = np.searchsorted(batch.indexes, wanted - batch.start)
                return int(batch.times[min(int(index), batch.size - 1)])
        return NO_TIME

    def recent(self) -> Iterator[Batch]:
        return self.read(self.recent_start)

    def begin_as(self, other: "Journal") -> None:
        """Make an empty journal ready to take the entries of another, at the same positions."""
        old, start = other._head, other.start
        self._head = _Head(start, start=start, holds=old.holds, keep_text=old.keep_text)
        self._head.revision = old.revision + 1
        self._transaction.write(_HEAD, self._head)

    def append(self, batch: Batch, excerpts: Excerpts) -> None:
        head = self._head
        if batch.weight >= _JOINED_WEIGHT:
            self.seal()
        if batch.size and not head.small:
            self._time_index.add(int(batch.times[0]), batch.start)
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
        excerpts = joined_excerpts(
            [self._read_excerpts(entry.start) for entry in small], batch.size
        )
        del head.recent[-len(small) :]
        for entry in small:
            self._transaction.delete(_batch_key(entry.start))
            self._transaction.delete(_excerpts_key(entry.start))
        self._write(batch, excerpts)
        self.excerpts_at.cache_clear()

    def begin_day(self, time: int, voters: int = 0) -> None:
        """Keep what follows, and the last `voters` records, from expiring with what came before."""
        self.seal()
        if voters:
            self._head.holds.append((self.end - voters, time))
        self._time_index.add(time, self.end)

    def go_back(self, time: int) -> None:
        """Give `time` to the records that have a later one, without writing them again."""
        self.seal()
        head = self._head
        head.ceilings = [
            (end, own) for end, own in head.ceilings if end > self.start and own < time
        ]
        head.ceilings.append((self.end, time))
        head.holds = [(start, min(own, time)) for start, own in head.holds]
        self._time_index.go_back(time, self.end)

    def expire(self, time: int, weight: int) -> list[Batch]:
        """Cut off the oldest entries from before `time`, up to about `weight`, and return them."""
        self.seal()
        head, expired = self._head, []
        del head.holds[: bisect_left(head.holds, time, key=itemgetter(1))]
        held = head.holds[0][0] if head.holds else self.end
        for batch in self.read(self.start, self._time_index.first_since(time, self.end)):
            size = int(
                np.count_nonzero((batch.times < time) & (batch.start + batch.indexes < held))
            )
            if batch.size and not size:
                break
            expired.append(batch if size == batch.size else self._split(batch, size))
            weight -= batch.weight
            if weight < 0 or size < batch.size:
                break
        if expired:
            head.start = expired[-1].end
            head.cuts.append((self.end, head.start))
            head.expired += [batch.start for batch in expired]
            self._time_index.drop_before(head.start)
            head.recent = [entry for entry in head.recent if entry.start >= head.start]
            for batch in expired:
                self._transaction.delete(_excerpts_key(batch.start))
        return expired

    def discard(self, start: int, end: int, since: int | None) -> int:
        """Delete flushed entries but leave them counted, as a shard may. Return the first left.

        What `around` needs for the times from `since` on is kept.
        """
        end = end if since is None else min(end, self._time_index.last_before(since))
        for batch in self.read_packed(start, end):
            self._transaction.delete(_batch_key(batch.start))
            self._head.texts_start = max(self._head.texts_start or 0, batch.end)
        return max(start, end)

    def note_flush(self, *, will_purge: bool) -> None:
        self._head.needs_purge = self.has_expired and not will_purge
        for start in self._head.expired:
            self._transaction.delete(_batch_key(start))
        self._head.cuts, self._head.expired = [], []

    def erase_expired(self) -> None:
        self._store.erase(_excerpts_key(0), _excerpts_key(self.start))
        self._store.erase(_batch_key(0), _batch_key(self.start))

    @property
    def keeps_text(self) -> bool:
        return self._head.keep_text > 0

    def keep_text(self, milliseconds: int) -> None:
        """From now on, keep texts for at least so long."""
        self._head.keep_text = milliseconds

    def save(self, horizon: int, now: int) -> None:
        """Drop the texts that are too old at `now`, and lie over `horizon` back by weight."""
        recent = self._head.recent
        weight = sum(entry.weight for entry in recent)
        while len(recent) > max(1, self._head.small) and weight - recent[0].weight > horizon:
            weight -= recent.pop(0).weight
        self._drop_texts(now - self._head.keep_text if self._head.keep_text else -NO_TIME)
        self._transaction.write(_HEAD, self._head)

    def excerpts(self, record: int) -> tuple[int, Excerpts]:
        """Return the excerpts of a recent record and its neighbours, and the first one's number."""
        entry = self._recent_with(record)
        if (pages := self._paged.get(entry)) is None:
            pages = self._paged[entry] = ExcerptPages(self._read_excerpts(entry.start))
        first, page = pages.around(record - entry.first)
        return entry.first + first, page

    def entry_with(self, record: int) -> PackedBatch:
        """Return the entry of a recent record."""
        return next(self.read_packed(self._recent_with(record).start))

    def locate(self, record: int) -> PackedBatch:
        """Search for the entry of a counted record of any age."""
        if self._head.recent and record >= self._head.recent[0].first:
            return self.entry_with(record)
        starts = [start for _, start in self._time_index if self.start < start < self.end]
        index = bisect_right(starts, record, key=lambda start: next(self.read_packed(start)).first)
        entries = self.read_packed(starts[index - 1] if index else self.start)
        return next(entry for entry in entries if record < entry.first + entry.size)

    def entry_start(self, position: int) -> int:
        """Return where to `read` for a position, at which another journal may begin an entry."""
        if position <= self.start or self._transaction.get(_batch_key(position)):
            return max(position, self.start)
        first = max([self.start, *(start for _, start in self._time_index if start <= position)])
        return next(entry.start for entry in self.read_packed(first) if position < entry.end)

    def duplicates_after(self, record: int) -> Iterator[Duplicate]:
        """Yield the recent duplicates, from those in the entry of a counted record on."""
        recent = self._head.recent
        for entry in recent[max(0, bisect_right(recent, record, key=attrgetter("first")) - 1) :]:
            yield from self.excerpts_at(entry.start).duplicates

    def redact(self, *, keeps_ids: bool) -> Iterator[None]:
        """Cut all excerpts down to ids and times, or drop them. A commit may follow any yield."""
        for entry in self.read_packed(self.start):
            key, kept = _excerpts_key(entry.start), self._read_excerpts(entry.start)
            if (redacted := kept.redacted(keeps_ids=keeps_ids)) != kept:
                self._transaction.put(key, msgspec.msgpack.encode(redacted))
            yield
        self.excerpts_at.cache_clear()
        self._paged.clear()

    def _recent_with(self, record: int) -> _Entry:
        recent = self._head.recent
        return recent[bisect_right(recent, record, key=lambda entry: entry.first) - 1]

    def _split(self, batch: Batch, size: int) -> Batch:
        """Make two entries of one that expires in part. Return the first."""
        first, second = split_batch(batch, size)
        excerpts = self._read_excerpts(batch.start)
        recent = self._head.recent
        for index in [index for index, entry in enumerate(recent) if entry.start == batch.start]:
            recent.insert(index + 1, _Entry(second.start, second.first, second.weight))
        self._put(first, NO_EXCERPTS)
        self._put(second, excerpts.since(size, second.start))
        return first

    def _drop_texts(self, time: int) -> None:
        """Of the entries before the recent window, those that end before `time` lose them."""
        start = max(self.start, self._head.texts_start or 0)
        if self._texts_until[0] == start and self._texts_until[1] >= time:
            return
        for entry in self.read_packed(start, self.recent_start):
            if entry.size and (last := int(entry.times[-1])) >= time:
                self._texts_until = entry.start, last
                break
            stored = self._transaction.get(key := _excerpts_key(entry.start))
            if stored and (bare := without_texts(stored)) is not stored:
                self._transaction.put(key, bare)
                self.excerpts_at.cache_clear()
            if entry.sites:
                self._transaction.put(_batch_key(entry.start), entry.without_sites())
            self._head.texts_start = entry.end

    def _write(self, batch: Batch, excerpts: Excerpts) -> None:
        self._head.recent.append(_Entry(batch.start, batch.first, batch.weight))
        self._put(batch, excerpts)

    def _put(self, batch: Batch, excerpts: Excerpts) -> None:
        self._transaction.put(_batch_key(batch.start), encode_batch(batch))
        if excerpts.ids or excerpts.duplicates:
            self._transaction.put(_excerpts_key(batch.start), stored_excerpts(excerpts))

    def _read_excerpts(self, start: int) -> Excerpts:
        value = self._transaction.get(_excerpts_key(start))
        return read_excerpts(value) if value else NO_EXCERPTS


def _paged_bytes(pages: ExcerptPages) -> int:
    return min(pages.size + 500, _PAGED_BYTES)


def _batch_key(start: int) -> bytes:
    return keys.BATCHES + b"%016d" % start


def _excerpts_key(start: int) -> bytes:
    return keys.EXCERPTS + b"%016d" % start
