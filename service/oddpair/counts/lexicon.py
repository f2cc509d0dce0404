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
from oddpair.model.errors import StateError
from oddpair.runtime.arrays import NO_INTS, Flags, Ints, groups, tally
from oddpair.state.base import Store
from oddpair.state.keys import NAMES
from oddpair.state.values import Transaction

PAGE = 512
_MOST_NAMES = (1 << 31) - 1
_PAGES_BYTES = 6 << 20
_ENTRY_BYTES = 130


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
        self.cache_bytes = 0
        self._store = store
        self._prefix = prefix
        self._index = index
        self._stored = stored
        self._cache: dict[str, int] = {}
        self._is_all_cached = not stored
        self._removed = NO_INTS
        """The numbers, ascending, whose names are gone but stay on their pages until `save`."""
        self._pages: dict[int, _Page] = {}
        self._pages_bytes = 0

    def __len__(self) -> int:
        return self._stored + len(self.fresh)

    def find(self, names: Sequence[str]) -> Ints:
        """Return each name's number, or -1."""
        numbers = self._cached(names)
        unknown = np.flatnonzero(numbers < 0)
        if len(unknown) and not self._is_all_cached:
            missed = [names[index] for index in unknown.tolist()]
            candidates = split(self._index.rows(tally(_hashes(missed))[0]).keys)[1]
            candidates = candidates[~self._are_removed(candidates)]
            for name, number in zip(self.names(candidates), candidates.tolist(), strict=True):
                self._cache[name] = number
                self.cache_bytes += _ENTRY_BYTES + len(name)
            numbers[unknown] = self._cached(missed)
        return numbers

    def intern(self, names: Sequence[str]) -> Ints:
        """Return each name's number, adding those that are new."""
        numbers = self.find(names)
        unknown = np.flatnonzero(numbers < 0)
        missed = [names[index] for index in unknown.tolist()]
        first, new = len(self), list(dict.fromkeys(missed))
        self.extend(new)
        are_distinct = len(new) == len(missed)
        numbers[unknown] = np.arange(first, len(self)) if are_distinct else self._cached(missed)
        return numbers

    def extend(self, names: list[str]) -> None:
        """Add names that are known to be new."""
        if len(self) + len(names) > _MOST_NAMES:
            raise StateError(f"The state holds its limit of {_MOST_NAMES:,} distinct items.")
        self._cache.update(zip(names, range(len(self), len(self) + len(names)), strict=True))
        self.fresh += names
        self.cache_bytes += _ENTRY_BYTES * len(names) + sum(map(len, names))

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
                if self._cache.get(name) == number:
                    del self._cache[name]
                    self.cache_bytes -= _ENTRY_BYTES + len(name)
            if any(page) or len(page) < PAGE:
                transaction.put(self._key(page_number), msgspec.msgpack.encode(page))
            else:
                transaction.delete(self._key(page_number))
        entries = _entries(list(unindexed.values()), np.array(list(unindexed), np.int64))
        self._index.add(entries.times(-1))
        self._stored, self.fresh, self._removed = len(self), [], NO_INTS

    def forget(self) -> None:
        """Empty the cache. Only for a lexicon that was just saved."""
        self._cache, self.cache_bytes, self._is_all_cached = {}, 0, False

    def _cached(self, names: Sequence[str]) -> Ints:
        numbers = np.fromiter(map(self._cache.get, names, repeat(-1)), np.int64, len(names))
        return np.where(self._are_removed(numbers), -1, numbers) if len(self._removed) else numbers

    def _are_removed(self, numbers: Ints) -> Flags:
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
