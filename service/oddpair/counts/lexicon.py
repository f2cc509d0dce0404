"""Names and their numbers, given out in order of first appearance."""

import sys
from array import array
from collections.abc import Sequence
from itertools import accumulate, compress, repeat
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from oddpair.counts.blocks import Run, join, sorted_run, split
from oddpair.counts.table import Table
from oddpair.encode.numbering import Numbering
from oddpair.encode.strings import as_strings
from oddpair.model.errors import StateError
from oddpair.runtime.arrays import NO_INTS, Flags, Growing, Ints, Small, groups, label, tally
from oddpair.state.base import Store
from oddpair.state.keys import NAMES
from oddpair.state.values import Transaction

PAGE = 512
_MOST_NAMES = (1 << 31) - 1
_PAGES_BYTES = 6 << 20
_ENTRY_BYTES = 100


class _Page(NamedTuple):
    """The names of a page in one string, which takes a fifth of the memory of a list of them."""

    text: str
    starts: "array[int]"


class Lexicon:
    """A two-way map between strings and consecutive numbers.

    Stored as pages of names, with an index whose rows are hashes and columns are numbers.

    A name that is removed leaves a blank. If it comes back, it gets a new number.
    """

    def __init__(self, store: Store, prefix: str, index: Table, stored: int) -> None:
        self.fresh: list[str] = []
        """The names that are not stored yet."""
        self._store = store
        self._prefix = prefix
        self._index = index
        self._stored = stored
        self._removed = NO_INTS
        """The numbers, ascending, whose names are gone but stay on their pages until `save`."""
        self._pages: dict[int, _Page] = {}
        self._pages_bytes = 0
        self.forget()

    def __len__(self) -> int:
        return self._stored + len(self.fresh)

    @property
    def cache_bytes(self) -> int:
        return _ENTRY_BYTES * self._cache.count + self._cache.size

    def find(self, names: Sequence[str]) -> Ints:
        """Return each name's number, or -1."""
        if not self.fresh:  # The cache needs kernels, which a small query can do without.
            return self._indexed(names)
        return self._looked_up(names)[1]

    def intern(self, names: Sequence[str]) -> Ints:
        """Return each name's number, adding those that are new."""
        entries, numbers = self._looked_up(names)
        unknown = np.flatnonzero(numbers < 0)
        new, labels = label(entries[unknown])
        examples = np.empty_like(new)
        examples[labels], numbers[unknown] = unknown, len(self) + labels
        self._add(new, list(map(names.__getitem__, examples.tolist())))
        return numbers

    def extend(self, names: list[str]) -> None:
        """Add names that are known to be new."""
        if names:
            self._add(self._entries_of(names), names)

    def remove(self, numbers: Ints) -> None:
        """Blank these numbers. Those that are blank already are let be."""
        self._removed = tally(np.append(self._removed, numbers))[0]

    def names(self, numbers: Ints) -> list[str]:
        found, listed, order = [""] * len(numbers), numbers.tolist(), numbers.argsort()
        if len(self._removed):
            order = order[~self._are_removed(numbers[order])]
        for index in order.tolist():  # In order, so that each page is read once.
            if (number := listed[index]) >= self._stored:
                found[index] = self.fresh[number - self._stored]
            else:
                text, starts = self._pages.get(number // PAGE) or self._cache_page(number // PAGE)
                found[index] = text[starts[number % PAGE] : starts[number % PAGE + 1]]
        return found

    def save(self, transaction: Transaction) -> None:
        """Have the transaction store the new names, and take the removed ones off their pages."""
        is_kept = ~self._are_removed(numbers := np.arange(self._stored, len(self)))
        is_kept &= np.array(list(map(bool, self.fresh)), np.bool_)
        self._index.add(_entries(list(compress(self.fresh, is_kept)), numbers[is_kept]))
        removed = {page: self._removed[part] for page, part in groups(self._removed // PAGE)}
        grown = range(self._stored // PAGE, (len(self) - 1) // PAGE + 1) if self.fresh else ()
        unindexed: dict[int, str] = {}
        for page_number in {*removed, *grown}:
            page = self._read(page_number)
            self._pages.pop(page_number, None)
            for number in removed.get(page_number, NO_INTS).tolist():
                name, page[number % PAGE] = page[number % PAGE], ""
                if name and number < self._stored:
                    unindexed[number] = name
            if any(page) or len(page) < PAGE:
                transaction.put(self._key(page_number), msgspec.msgpack.encode(page))
            else:
                transaction.delete(self._key(page_number))
        entries = _entries(list(unindexed.values()), np.array(list(unindexed), np.int64))
        self._index.add(entries.times(-1))
        self._numbers.values[self._are_removed(self._numbers.values)] = -1
        self._stored, self.fresh, self._removed = len(self), [], NO_INTS

    def forget(self) -> None:
        """Empty the cache. Only for a lexicon that was just saved."""
        self._cache = Numbering("\0")
        self._numbers = Growing(np.int32)
        """For each entry of the cache: its name's number, or -1 if that is not known."""
        self._is_all_cached = not self._stored

    def _add(self, entries: Ints, names: list[str]) -> None:
        if len(self) + len(names) > _MOST_NAMES:
            raise StateError(f"The state holds its limit of {_MOST_NAMES:,} distinct items.")
        self._numbers.values[entries] = np.arange(len(self), len(self) + len(names))
        self.fresh += names

    def _entries_of(self, names: Sequence[str]) -> Ints:
        entries = self._cache.number(as_strings(names))
        self._numbers.extend(np.full(self._cache.count - len(self._numbers.values), -1))
        return entries.astype(np.int64)

    def _looked_up(self, names: Sequence[str]) -> tuple[Ints, Ints]:
        """Return each name's entry in the cache, and its number or -1."""
        entries = self._entries_of(names)
        numbers = self._numbers.values[entries].astype(np.int64)
        numbers[self._are_removed(numbers)] = -1
        if not self._is_all_cached and len(unknown := np.flatnonzero(numbers < 0)):
            numbers[unknown] = self._indexed(list(map(names.__getitem__, unknown.tolist())))
            self._numbers.values[entries[unknown]] = numbers[unknown]
        return entries, numbers

    def _indexed(self, names: Sequence[str]) -> Ints:
        """Look for names among the stored ones."""
        candidates = split(self._index.rows(tally(_hashes(names))[0]).keys)[1]
        candidates = candidates[~self._are_removed(candidates)]
        found = dict(zip(self.names(candidates), candidates.tolist(), strict=True))
        return np.fromiter(map(found.get, names, repeat(-1)), np.int64, len(names))

    def _are_removed(self, numbers: Ints | Small) -> Flags:
        if not len(self._removed):
            return np.zeros(len(numbers), np.bool_)
        return np.asarray(self._removed[np.searchsorted(self._removed[:-1], numbers)] == numbers)

    def _cache_page(self, number: int) -> _Page:
        if self._pages_bytes > _PAGES_BYTES:
            self._pages, self._pages_bytes = {}, 0
        names = self._read(number)
        page = _Page("".join(names), array("I", accumulate(map(len, names), initial=0)))
        self._pages[number] = page
        self._pages_bytes += sum(map(sys.getsizeof, page))
        return page

    def _read(self, number: int) -> list[str]:
        """Return the names of a page, fresh ones included."""
        first, stored = number * PAGE - self._stored, []
        if first < 0:
            value = self._store.get_many([self._key(number)])[0]
            stored = msgspec.msgpack.decode(value, type=list[str]) if value else [""] * PAGE
        return stored + self.fresh[max(first, 0) : max(first + PAGE, 0)]

    def _key(self, page_number: int) -> bytes:
        return NAMES + b"%s/%08d" % (self._prefix.encode(), page_number)


def _entries(names: Sequence[str], numbers: Ints) -> Run:
    return sorted_run(join(_hashes(names), numbers), np.ones_like(numbers))


def _hashes(names: Sequence[str]) -> Ints:
    digests = map(xxh3_64_intdigest, map(str.encode, names))
    return (np.fromiter(digests, np.uint64, len(names)) >> 33).astype(np.int64)
