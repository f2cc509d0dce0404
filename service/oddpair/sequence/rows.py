"""The recent window of columns or baskets, read as a table: which records hold which values."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oddpair.encode.times import NO_TIME
from oddpair.runtime.arrays import Flags, Ints, Small, label, owners_of
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import HORIZON, Chains, count_authors, latest_member
from oddpair.sequence.profile import ColumnProfile
from oddpair.sequence.recent import RecentWindow
from oddpair.settings.units import DAY

SAMPLE_SIZE = 32
"""Of a larger record about so many members are tested: a bulk order says little of any two."""
_CACHED_ITEMS, _CACHED_COLUMNS = 64, 4096
_ALL = slice(None)
_LATEST = 64
_PROFILED = 1 << 16
_MIX = 0x2545F4914F6CDD1D


class SampledMembers(NamedTuple):
    """The sampled members of consecutive records. Record `first + n` has those from `starts[n]`."""

    first: int
    starts: Ints
    items: Small
    columns: Small


class RecentRows:
    """Reads a recent window by the records' numbers in the stream."""

    def __init__(self, recent: RecentWindow) -> None:
        self.recent = recent
        self._cache: dict[int, tuple[int, Flags]] = {}
        self.column = lru_cache(_CACHED_COLUMNS)(self._column)
        """The column of an item that some recent record holds."""
        self._profile: tuple[tuple[int, int], ColumnProfile] | None = None

    def oldest(self, records: Ints | int) -> Ints:
        """Return the first record that each of these may be compared with."""
        return self.recent.first + self.recent.chains.oldest[records - self.recent.first]

    def time(self, record: int) -> int:
        return int(self.recent.chains.times[record - self.recent.first])

    def before(self, record: int) -> "RecentTable":
        return RecentTable(self, int(self.oldest(record)), record)

    def until(self, record: int) -> "RecentTable":
        return RecentTable(self, int(self.oldest(record)), record + 1)

    def boundaries(self, records: Ints) -> Ints:
        """Return each record, or the first of its day if its time is only a date.

        The records of one date are in no meaningful order, so a window takes all or none of them.
        A day too large for that is read in the order given.
        """
        chains, places = self.recent.chains, records - self.recent.first
        times = chains.times[places]
        if not (is_date := (times % DAY == 0) & (times != NO_TIME)).any():
            return records
        firsts = np.searchsorted(chains.times[: self.recent.size], times)
        is_date &= chains.weights[places] - chains.weights[firsts] < HORIZON // 4
        return np.where(is_date, self.recent.first + firsts, records)

    def members(self, first: int, end: int) -> SampledMembers:
        recent = self.recent
        starts = recent.chains.starts[first - recent.first : end - recent.first + 1]
        own: slice | Ints = slice(starts[0], starts[-1])
        if self.has_large(first, end):
            own = _sampled(recent.chains, recent.first, np.arange(first, end))
            starts = np.searchsorted(own, starts)
        items, columns = recent.chains.items[own], recent.details.fields[own]
        return SampledMembers(first, starts - starts[0], items, columns)

    def holding(self, item: int, first: int, end: int, *, sampled: bool = True) -> Flags:
        """Flag the records from `first` up to `end` that hold an item."""
        flags, recent = np.zeros(end - first, np.bool_), self.recent
        _flag_holders(recent.chains, recent.first, item, first, sampled, flags)
        return flags

    def cached(self, item: int, first: int, end: int) -> Flags:
        """Like `holding`, for a long range that is asked for again as the stream moves on."""
        known, flags = self._cache.pop(item, (end, np.zeros(0, np.bool_)))
        if not known <= first <= known + len(flags):
            known, flags = first, flags[:0]
        if (done := known + len(flags)) < end:
            added = self.holding(item, done, self.recent.first + self.recent.size)
            known, flags = first, np.concatenate([flags[first - known :], added])
        self._cache[item] = known, flags
        if len(self._cache) > _CACHED_ITEMS:
            del self._cache[next(iter(self._cache))]
        return flags[first - known : end - known]

    def profile(self, record: int) -> ColumnProfile:
        """Describe the columns by the records before one. That is done anew as the stream grows."""
        step = min(1 << max(0, record.bit_length() - 2), _PROFILED)
        end, oldest = record - record % step, int(self.oldest(record))
        first = max(end - _PROFILED, oldest + -oldest % (step // 8 or 1))
        span = (first, end) if end > first else (oldest, record)
        if not self._profile or self._profile[0] != span:
            members = self.members(*span)
            profile = ColumnProfile(owners_of(members.starts), members.items, members.columns)
            self._profile = span, profile
        return self._profile[1]

    def has_large(self, first: int, end: int) -> bool:
        """Whether any of these records has so many members that they are sampled."""
        starts = self.recent.chains.starts[first - self.recent.first :][: end - first + 1]
        return bool(np.diff(starts).max(initial=0) > SAMPLE_SIZE)

    def _column(self, item: int) -> int:
        return int(self.recent.details.fields[latest_member(self.recent.chains, item)])


class RecentTable:
    """The records in sight at one point of the stream. Its rows count from its first record."""

    def __init__(self, rows: RecentRows, first: int, end: int) -> None:
        self.rows = rows
        self.first = first
        self.end = end
        self.size = end - first
        self.column = rows.column
        own = slice(first - rows.recent.first, end - rows.recent.first)
        self.times, self.authors = rows.recent.chains.times[own], rows.recent.chains.authors[own]

    def holding(self, *items: int, rows: slice = _ALL) -> Flags:
        """Flag which of the rows hold all these items."""
        flags = self.rows.cached(items[0], self.first, self.end)[rows]
        return flags & self.holding(*items[1:], rows=rows) if items[1:] else flags

    def holding_unsampled(self, item: int) -> Flags:
        """Like `holding`, but with every member of the large records."""
        if self.rows.has_large(self.first, self.end):
            return self.rows.holding(item, self.first, self.end, sampled=False)
        return self.holding(item)

    def common(self, rows: Ints, share: float) -> dict[int, float]:
        """Return the items in at least that share of the latest of these rows, commonest first."""
        recent, latest = self.rows.recent, self.first + rows[-_LATEST:]
        members = _sampled(recent.chains, recent.first, latest)
        items, labels = label(recent.chains.items[members].astype(np.int64))
        counts = np.bincount(labels)
        order = (-counts).argsort(kind="stable")[: np.count_nonzero(counts >= share * len(latest))]
        return dict(zip(items[order].tolist(), (counts[order] / len(latest)).tolist(), strict=True))

    def member(self, item: int) -> int:
        """Return an item's latest place in the recent window's arrays. Some row must hold it."""
        recent = self.rows.recent
        return _member_before(recent.chains, item, self.end - recent.first)

    def count_authors(self, rows: Ints) -> int:
        """Each row with no author counts as having one of its own."""
        return count_authors(self.rows.recent.chains, rows + (self.first - self.rows.recent.first))

    def expected_for_sizes(self, one: int, other: int, start: int = 0) -> float:
        """Return how often two members would meet from a row on, in random baskets of these sizes.

        That is Σ size·(size − 1) · P(one) · P(other), where P is a share of all the members.
        """
        recent = self.rows.recent
        starts = recent.chains.starts[self.first + start - recent.first :][: self.size - start + 1]
        sizes = np.minimum(np.diff(starts), SAMPLE_SIZE)
        counts = [np.count_nonzero(self.holding(item)[start:]) for item in (one, other)]
        return float(sizes @ (sizes - 1) * (counts[0] / sizes.sum()) * (counts[1] / sizes.sum()))


@kernel
def _member_before(chains: Chains, item: int, end: int) -> int:
    member = latest_member(chains, item)
    while member >= chains.starts[end]:
        member = chains.earlier[member]
    return member


@kernel
def _flag_holders(
    chains: Chains, offset: int, item: int, first: int, sampled: bool, flags: Flags
) -> None:
    """`offset` is the number in the stream of the window's first record, here and below."""
    member = _member_before(chains, item, first + len(flags) - offset)
    while member >= chains.starts[first - offset]:
        place = chains.records[member]
        flags[place + offset - first] = not sampled or _is_sampled(chains, offset, place, item)
        member = chains.earlier[member]


@kernel
def _is_sampled(chains: Chains, offset: int, place: int, item: int) -> bool:
    """The choice is a hash of the item and the record's number, so every replay makes it."""
    size = chains.starts[place + 1] - chains.starts[place]
    if size <= SAMPLE_SIZE:
        return True
    mixed = ((place + offset << 31) + item) * _MIX
    return bool(((mixed ^ mixed >> 29) * _MIX >> 33 & 0x3FFFFFFF) % size < SAMPLE_SIZE)


@kernel(refcounts=True)
def _sampled(chains: Chains, offset: int, records: Ints) -> Ints:
    """Return the sampled members of some records, end to end."""
    most = size = 0
    for record in records:
        most += chains.starts[record - offset + 1] - chains.starts[record - offset]
    members = np.empty(most, np.int64)
    for record in records:
        for member in range(chains.starts[record - offset], chains.starts[record - offset + 1]):
            members[size] = member
            size += _is_sampled(chains, offset, record - offset, chains.items[member])
    return members[:size]
