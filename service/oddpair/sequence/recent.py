"""The recent window of one source, with each item's records linked from newest to oldest.

How far back a record sees depends on the records alone, never on batches or the memory limit.
It is all rebuilt from the journal on a restart.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oddpair.counts.batch import Batch
from oddpair.counts.blocks import join, split
from oddpair.counts.vocabulary import Vocabulary
from oddpair.encode.authors import as_heard, as_written
from oddpair.encode.bags import FIELD_SHIFT, JOINED, RELAYED, REPEAT, Bags
from oddpair.model.relations import Source
from oddpair.runtime.arrays import NO_INTS, Flags, Ints, Small, label, rank, starts_of
from oddpair.runtime.compiled import kernel
from oddpair.runtime.number_cache import NumberCache
from oddpair.sequence.authors import count_repeats, find_last_posts, find_repeats, link_uses
from oddpair.sequence.chains import (
    HORIZON,
    MEMBER_ARRAYS,
    RECORD_ARRAYS,
    Arrivals,
    Chains,
    admit,
    link,
)
from oddpair.sequence.pace import Paces, StreamPace, measure, sample_of, samples_of
from oddpair.sequence.repost_log import RepostLog
from oddpair.sequence.stems import StemChains, StemIndex

_SHORT_TEXT, _SHORT_ANONYMOUS_TEXT = 4, 3
_MOST_PACES = 256
_VACATED = -2
"""It fills the slot of an item that has left the window, so that searches go on past it."""
LOWER_CASE, TITLE_CASE = 1, 2
UNCAPITALISED, CAPITALISED = 1, 2


class Details(NamedTuple):
    """For each member, what only alerts need."""

    spellings: Small
    fields: Small
    second: Small
    """The item of the next word, if that makes a phrase with it, or -1."""
    third: Small
    previous: Small
    """Likewise for the word before."""


class RecentWindow:
    """The latest records of one source, with an index from each item to its records.

    Detectors search it for what has recurred lately, and `add` keeps near duplicates out of it by
    `chains.admit`. A *source* is the text, the columns or the basket, and a record's *members* are
    its distinct items. Records and members are known by their indexes, until the next `add`.
    """

    def __init__(
        self, source: Source, vocabulary: Vocabulary, forgotten: int, stems: StemIndex
    ) -> None:
        self.source = source
        self.first = 0
        """The number, in the stream, of the record at index 0."""
        self.size = 0
        self.forgotten = forgotten
        types = dict.fromkeys([*RECORD_ARRAYS, "counts", "stamps"], "i8") | {"is_repeat": "?"}
        self.chains = Chains(*(np.zeros(1, types.get(name, "i4")) for name in Chains._fields))
        self.details = Details(*(np.zeros(0, np.int32) for _ in Details._fields))
        self._items = 0
        """How many slots are taken."""
        self._stems, self.stems_of = stems, stems.of
        self.reposts = RepostLog()
        self._vocabulary = vocabulary
        self._symbols = NumberCache(partial(_symbols, vocabulary))
        self._names = NumberCache(partial(_names, vocabulary))
        self._cases = NumberCache(partial(_cases, vocabulary))
        self._initials = NumberCache(partial(_initials, vocabulary))
        self._paces: dict[tuple[int, int, int | None], StreamPace] = {}
        self._duplicates: Ints = np.zeros(1, np.int64)
        # For each duplicate in the latest batch: its original, and how many records came before it.
        self._latest_duplicates = NO_INTS, NO_INTS

    @property
    def before(self) -> int:
        """How many records the counts hold from before index 0."""
        return self.first - self.forgotten

    @property
    def stems(self) -> StemChains:
        """The members' stems. Only a window of text has a use for them."""
        return self._stems.update(self.chains, int(self.chains.starts[self.size]))

    def resume(self, batches: Iterable[Batch]) -> Self:
        """Take in the journal's last entries, which the counts already include."""
        for batch in batches:
            self._admit(batch, is_counted=True, drops_duplicates=False)
            if self.source == "text":
                self.reposts.add(batch.reposts)
            in_sight = batch.duplicates.part(batch.duplicates.keys >= self.first)
            self._duplicates[in_sight.keys - self.first] += in_sight.counts
        self._recount()
        return self

    def forget(self, forgotten: int) -> None:
        """Follow the counts, from which the records before this number have been subtracted."""
        self.forgotten = forgotten
        if self.size and forgotten > self.first:
            self._count_latest_duplicates()
            self._drop(forgotten - self.first)
            self.first = forgotten
        self._recount()

    def go_back(self, time: int) -> None:
        np.minimum(self.chains.times, time, out=self.chains.times)
        self.reposts.replace(self.reposts.rows.no_later_than(time))
        self._paces.clear()
        if self.source == "text":
            find_last_posts(self.chains, 0, self.size)

    def add(self, batch: Batch, *, drops_duplicates: bool) -> Ints:
        """Take in a batch that is not counted yet.

        Return, for each record, the number in the stream of the record that it duplicates, or -1.
        """
        self._count_latest_duplicates()
        originals = self._admit(batch, is_counted=False, drops_duplicates=drops_duplicates)
        return np.where(originals >= 0, originals + self.first, -1)

    def note_duplicates(self, first: int, originals: Ints) -> None:
        """Take note of what `add` returned, here or for the text, for the batch from `first`."""
        is_duplicate = originals >= 0
        before = first - self.first + np.cumsum(~is_duplicate)
        self._latest_duplicates = originals[is_duplicate] - self.first, before[is_duplicate]

    def members(self, first: int, end: int | None = None) -> slice:
        """Return the indexes of the members of one record, or of those up to `end`."""
        starts = self.chains.starts
        return slice(int(starts[first]), int(starts[first + 1 if end is None else end]))

    def chain(self, record: int, item: int) -> Iterator[int]:
        """Yield the members with `item`, from this record's back to the oldest in its sight."""
        chains, members = self.chains, self.members(record)
        own = np.flatnonzero(chains.items[members] == item)
        member = members.start + int(own[0]) if len(own) else -1
        while member >= 0 and chains.records[member] >= chains.oldest[record]:
            yield member
            member = int(chains.earlier[member])

    def cases(self, members: Ints) -> Small:
        """Return how each member is spelt: in `LOWER_CASE`, in `TITLE_CASE`, or else 0."""
        return self._cases(self.details.spellings[members])

    def initials(self, members: Ints) -> Small:
        """Return how each member begins: `UNCAPITALISED`, `CAPITALISED`, or 0 with no letter."""
        return self._initials(self.details.spellings[members])

    def are_symbols(self, members: Ints) -> Flags:
        """Flag the members whose items have no letter, such as emoji."""
        return self._symbols(self.chains.items[members]).astype(np.bool_)

    def are_names(self, items: Ints | Small) -> Flags:
        """Flag the items that address someone, as @name does."""
        return self._names(items).astype(np.bool_)

    def duplicates_of(self, records: Ints, until: int) -> int:
        """Return how many duplicates of these records were dropped before the record `until`."""
        originals, before = self._latest_duplicates
        latest = np.count_nonzero(np.isin(originals[before <= until], records))
        return int(self._duplicates[records].sum() + latest)

    def sample_at(self, record: int) -> slice:
        """Return the records on which the stream is measured for this one."""
        return _sample(*sample_of(record, int(self.chains.oldest[record]), self.before))

    def pace_at(self, record: int, window: int | None) -> StreamPace:
        """Return the stream's pace as of a record. A `window` that is given is kept."""
        return self._measured(self.sample_at(record), window)

    def paces(self, records: Ints, window: int | None) -> Paces:
        """Like `pace_at`, for many records."""
        ends, lengths = samples_of(records, self.chains.oldest[records], self.before)
        samples, labels = label(ends << 32 | lengths)
        paces = [
            self._measured(_sample(*divmod(each, 1 << 32)), window) for each in samples.tolist()
        ]
        windows = np.array([pace.window for pace in paces], np.int64)
        return Paces(windows[labels], np.array([pace.participant_weight for pace in paces])[labels])

    def _measured(self, sample: slice, window: int | None) -> StreamPace:
        key = self.first + sample.start, self.first + sample.stop, window
        if key not in self._paces:
            if len(self._paces) >= _MOST_PACES:
                self._paces.clear()
            self._paces[key] = measure(self.chains, sample, window, is_text=self.source == "text")
        return self._paces[key]

    def _count_latest_duplicates(self) -> None:
        np.add.at(self._duplicates, self._latest_duplicates[0], 1)
        self._latest_duplicates = NO_INTS, NO_INTS

    def _recount(self) -> None:
        """Shift each item's running counts so that they end at its counts in the tables."""
        chains, vocabulary = self.chains, self._vocabulary
        slots = np.flatnonzero(chains.latest > 0)
        items, slots = split(np.sort(join(chains.slot_items[slots].astype(np.int64), slots)))
        latest = chains.latest[slots] - 1
        counts, repeats = np.zeros((2, len(chains.latest)), np.int64)
        counts[slots] = vocabulary.frequencies.get(items) - chains.counts[latest]
        repeats[slots] = vocabulary.repeats.get(items) - chains.repeats[latest]
        _shift_counts(chains, chains.starts[self.size], counts, repeats)

    def _admit(self, batch: Batch, *, is_counted: bool, drops_duplicates: bool) -> Ints:
        bags = batch.bags[self.source]
        starts, indexes = bags.members()
        self._reserve(batch.size, len(indexes))
        self.first = batch.first - self.size
        items = bags.items[indexes]
        distinct, labels = rank(items)
        if 4 * (self._items + len(distinct)) >= 3 * len(self.chains.latest):
            self._rehash(len(distinct))
        counts = (
            np.zeros_like(labels)
            if is_counted
            else self._vocabulary.frequencies.get(distinct)[labels]
        )
        traits = batch.weights(), _short_limits(batch), _categories(batch)
        new = Arrivals(
            batch.times,
            as_heard(batch.authors),
            as_written(batch.authors),
            *traits,
            starts,
            items,
            counts,
        )
        originals = np.empty(batch.size, np.int64)
        admit(self.chains, self.size, new, drops_duplicates, originals)
        kept = self.members(self.size, self.size + int(np.count_nonzero(originals < 0)))
        is_kept = np.repeat(originals < 0, np.diff(starts))
        indexes = indexes[is_kept]
        self._items += int(np.count_nonzero(self.chains.earlier[kept] < 0))
        _describe(bags, indexes, Details._make(array[kept] for array in self.details))
        first, self.size = self.size, self.size + int(np.count_nonzero(originals < 0))
        if self.source == "text":
            self.chains.wordings[first : self.size] = _hashes(bags.items, bags.starts)[
                originals < 0
            ]
            find_last_posts(self.chains, first, self.size)
            is_repeat = bags.marked(REPEAT)[indexes]
            if not is_counted:
                # The journal keeps the marks, since a restart does not see the records behind them.
                find_repeats(self.chains, kept.start, is_repeat)
                bags.marks[indexes[is_repeat]] |= REPEAT
            before = self._vocabulary.repeats.get(distinct)[labels[is_kept]]
            count_repeats(self.chains, kept.start, is_repeat, before)
        link_uses(self.chains, kept.start, kept.stop)
        return originals

    def _drop(self, gone: int) -> None:
        """Drop the first `gone` records. It copies no array, since --history asks every day."""
        chains, members = self.chains, int(self.chains.starts[gone])
        self._stems.drop(members)
        self.chains = chains = chains._replace(
            **{name: getattr(chains, name)[gone:] for name in RECORD_ARRAYS},
            **{name: getattr(chains, name)[members:] for name in MEMBER_ARRAYS},
        )
        self.details = Details._make(array[members:] for array in self.details)
        self._duplicates = self._duplicates[gone:]
        self.size -= gone
        _shift_indexes(chains, self.size, gone, members)

    def _reserve(self, records: int, members: int) -> None:
        """If the arrays are full, keep only what is still in sight."""
        is_full = self.size + records >= len(self.chains.starts)
        if is_full or self.chains.starts[self.size] + members >= len(self.chains.items):
            self._move(int(self.chains.oldest[self.size - 1]) if self.size else 0, records, members)

    def _move(self, gone: int, records: int, members: int) -> None:
        """Drop the first `gone` records, and make room for so many more."""
        chains, end = self.chains, int(self.chains.starts[self.size])
        in_sight, size = self.members(gone, self.size), self.size - gone
        # A window that is still filling grows fast, so that it is seldom copied.
        growth = 2 if not gone and chains.weights[size] < HORIZON // 2 else 4 / 3
        record_capacity = int((size + records) * growth) + 64
        member_capacity = int((end - in_sight.start + members) * growth) + 512
        self._stems.drop(in_sight.start)
        # One array at a time, with nothing else holding the old, so that few exist twice.
        arrays, details = chains._asdict(), list(self.details)
        del chains, self.chains, self.details
        for name in RECORD_ARRAYS:
            arrays[name] = _moved(arrays[name], slice(gone, self.size + 1), record_capacity)
        for name in MEMBER_ARRAYS:
            arrays[name] = _moved(arrays[name], in_sight, member_capacity)
        self.chains = chains = Chains(**arrays)
        self.details = Details(
            *(_moved(details.pop(0), in_sight, member_capacity) for _ in Details._fields)
        )
        self._duplicates = _moved(self._duplicates, slice(gone, self.size), record_capacity)
        self.size = size
        _shift_indexes(chains, size, gone, in_sight.start)

    def _rehash(self, room: int) -> None:
        """Link the members again, in a hash table that has room for so many more items.

        It follows the number of items and not of members, so that it stays in the cache.
        """
        items = int(np.count_nonzero(self.chains.latest > 0))
        slots, end = 1 << (2 * (items + room)).bit_length(), self.chains.starts[self.size]
        latest, slot_items = np.zeros((2, slots), np.int32)
        stamps = np.zeros(slots + 1, np.int64)
        self.chains = self.chains._replace(latest=latest, slot_items=slot_items, stamps=stamps)
        link(self.chains, 0, end)
        self._items = int(np.count_nonzero(latest))


def _cases(vocabulary: Vocabulary, spellings: Ints) -> Small:
    names = vocabulary.spellings.names(spellings)
    return np.array([LOWER_CASE * s.islower() + TITLE_CASE * s.istitle() for s in names], np.int32)


def _initials(vocabulary: Vocabulary, spellings: Ints) -> Small:
    names = vocabulary.spellings.names(spellings)
    return np.array([s[:1].isalpha() * (1 + s[:1].isupper()) for s in names], np.int32)


def _symbols(vocabulary: Vocabulary, items: Ints) -> Small:
    names = vocabulary.keys.names(items)
    return np.array([not any(map(str.isalpha, name)) for name in names], np.int32)


def _names(vocabulary: Vocabulary, items: Ints) -> Small:
    return np.array([name.startswith("@") for name in vocabulary.keys.names(items)], np.int32)


def _sample(end: int, length: int) -> slice:
    return slice(max(0, end - length), end)


def _short_limits(batch: Batch) -> Ints:
    """A text that links to or retweets another was not thought up on the spot, however short."""
    longest = np.where(as_written(batch.authors), _SHORT_TEXT, _SHORT_ANONYMOUS_TEXT)
    if text := batch.bags.get("text"):
        longest[np.searchsorted(text.starts, np.flatnonzero(text.marked(RELAYED)), "right") - 1] = 0
    return longest


def _categories(batch: Batch) -> Ints:
    hashes = np.zeros(batch.size, np.int64)
    for source, bags in batch.bags.items():
        if source != "text" and "text" in batch.bags:
            starts, indexes = bags.members()
            hashes = hashes * 31 + _hashes(bags.items[indexes], starts)
    return hashes


def _hashes(items: Ints, starts: Ints) -> Ints:
    """Hash each record's items, whatever their order."""
    mixed = (items + 1) * 0x2545F4914F6CDD1D
    return np.diff(starts_of(mixed ^ mixed >> 29)[starts])


def _describe(bags: Bags, indexes: Ints, out: Details) -> None:
    out.spellings[:], out.fields[:] = bags.spellings[indexes], bags.marks[indexes] >> FIELD_SHIFT
    _find_neighbours(bags.items, bags.marked(JOINED), indexes, out)


@kernel
def _find_neighbours(items: Ints, is_joined: Flags, indexes: Ints, out: Details) -> None:
    last = len(items) - 1
    for member in range(len(indexes)):
        at = indexes[member]
        second, third = min(at + 1, last), min(at + 2, last)
        has_second = (at < last) & is_joined[second]
        has_third = has_second & (second < last) & is_joined[third]
        # Or-ing with -1 gives -1, and needs no branch.
        out.second[member] = items[second] | has_second - 1
        out.third[member] = items[third] | has_third - 1
        out.previous[member] = items[at - 1] | is_joined[at] - 1


@kernel
def _shift_indexes(chains: Chains, size: int, records: int, members: int) -> None:
    """Follow arrays that have lost so many of their first records and members."""
    for record in range(size + 1):
        chains.starts[record] -= members
    for record in range(size):
        chains.oldest[record] = max(chains.oldest[record] - records, 0)
    for member in range(chains.starts[size]):
        chains.records[member] -= records
        chains.earlier[member] = max(chains.earlier[member] - members, -1)
        chains.earlier_use[member] = max(chains.earlier_use[member] - members, -1)
    for slot in range(len(chains.latest)):
        if chains.latest[slot] > members:
            chains.latest[slot] -= members
        elif chains.latest[slot]:
            chains.latest[slot] = chains.slot_items[slot] = _VACATED


@kernel
def _shift_counts(chains: Chains, end: int, counts: Ints, repeats: Ints) -> None:
    """Add to each member's running counts the elements for its slot."""
    for member in range(end):
        chains.counts[member] += counts[chains.slots[member]]
        chains.repeats[member] += repeats[chains.slots[member]]


def _moved(array: NDArray[Any], kept: slice, capacity: int) -> Any:
    """An array of about the right size is used again, since fresh memory is slow to touch."""
    values, fits = array[kept], 0.9 * capacity <= len(array) <= 1.5 * capacity
    moved = array if fits else np.zeros(capacity, array.dtype)
    moved[: len(values)] = values
    if fits:
        moved[len(values) :] = 0
    return moved
