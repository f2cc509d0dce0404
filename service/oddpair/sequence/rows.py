"""The recent window of columns or baskets, read as a table: which records hold which values."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from oddpair.encode.times import NO_TIME
from oddpair.runtime.arrays import Flags, Ints, Small, label, owners_of
from oddpair.runtime.bits import RowSet, Words
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import HORIZON, Chains, count_authors, latest_member
from oddpair.sequence.profile import ColumnProfile
from oddpair.sequence.recent import RecentWindow
from oddpair.settings.units import DAY

SAMPLE_SIZE = 32
"""Of a larger record about so many members are tested: a bulk order says little of any two."""
_CACHED_ITEMS, _CACHED_COLUMNS = 512, 4096
_NO_ROWS = RowSet.filled(0, 0, bit=False)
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
        self._holders: dict[int, tuple[int, RowSet]] = {}
        """For each item: where the recent window began when it was asked for, and the answer."""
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

    def holders(self, item: int) -> RowSet:
        """Return the records of the whole recent window whose samples hold an item."""
        recent = self.recent
        first, known = self._holders.pop(item, (0, _NO_ROWS))
        if (first, known.size) != (recent.first, recent.size):
            kept = known.words[(recent.first >> 6) - (first >> 6) :]
            known = self._marked(item, max(first + known.size, recent.first), sampled=True)
            known.words[: len(kept)] |= kept
        self._holders[item] = recent.first, known
        if len(self._holders) > _CACHED_ITEMS:
            del self._holders[next(iter(self._holders))]
        return known

    def unsampled_holders(self, item: int) -> RowSet:
        return self._marked(item, self.recent.first, sampled=False)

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

    def _marked(self, item: int, first: int, *, sampled: bool) -> RowSet:
        recent = self.recent
        rows = RowSet.filled(recent.first & 63, recent.size, bit=False)
        _mark_holders(recent.chains, recent.first, item, first, sampled, rows.words)
        return rows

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
        self._sets: dict[int, RowSet] = {}

    @cached_property
    def everything(self) -> RowSet:
        return RowSet.filled(self.first & 63, self.size, bit=True)

    def having(self, item: int, *others: int) -> RowSet:
        """Return the rows that hold all these items."""
        if item not in self._sets:
            self._sets[item] = self.share_of(self.rows.holders(item))
        return self._sets[item] & self.having(*others) if others else self._sets[item]

    def holding(self, *items: int) -> Flags:
        """Like `having`, as a flag for each row."""
        return self.having(*items).flags()

    def holding_unsampled(self, item: int) -> Flags:
        """Like `holding`, but with every member of the large records."""
        if not self._has_large:
            return self.holding(item)
        return self.share_of(self.rows.unsampled_holders(item)).flags()

    def share_of(self, records: RowSet) -> RowSet:
        """Return its own rows of a set of the whole recent window."""
        return records.part(self.first - self.rows.recent.first, self.end - self.rows.recent.first)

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
        counts = [self.having(item).between(start, self.size).count() for item in (one, other)]
        return float(sizes @ (sizes - 1) * (counts[0] / sizes.sum()) * (counts[1] / sizes.sum()))

    @cached_property
    def _has_large(self) -> bool:
        return self.rows.has_large(self.first, self.end)


@kernel
def _member_before(chains: Chains, item: int, end: int) -> int:
    member = latest_member(chains, item)
    while member >= chains.starts[end]:
        member = chains.earlier[member]
    return member


@kernel
def _mark_holders(
    chains: Chains, offset: int, item: int, first: int, sampled: bool, words: Words
) -> None:
    """Set the bit of each record from `first` on that holds an item.

    `offset` is the number in the stream of the window's first record, here and below.
    """
    member, least = latest_member(chains, item), chains.starts[first - offset]
    while member >= least:
        place = chains.records[member]
        is_held, bit = not sampled or _is_sampled(chains, offset, place, item), place + offset % 64
        words[bit >> 6] |= np.uint64(is_held) << np.uint64(bit & 63)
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
