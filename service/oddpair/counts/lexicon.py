"""Names and their numbers, given out in order of first appearance."""

from collections.abc import Sequence
from itertools import compress, repeat

import msgspec
import numpy as np
from cachetools import LRUCache
from xxhash import xxh3_64_intdigest

from oddpair.counts.blocks import Run, join, sorted_run, split
from oddpair.counts.table import Table
from oddpair.model.errors import StateError
from oddpair.runtime.arrays import Ints, groups, tally
from oddpair.state.base import Store
from oddpair.state.keys import NAMES
from oddpair.state.values import Transaction

PAGE = 512
_MOST_NAMES = (1 << 31) - 1
_CACHED_PAGES = 64
_ENTRY_BYTES = 130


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
        self._blanked: dict[int, bytes] = {}
        """Stored pages that have lost names since they were saved."""
        self._pages: LRUCache[int, list[str]] = LRUCache(_CACHED_PAGES)

    def __len__(self) -> int:
        return self._stored + len(self.fresh)

    def find(self, names: Sequence[str]) -> Ints:
        """Return each name's number, or -1."""
        numbers = self._cached(names)
        unknown = np.flatnonzero(numbers < 0)
        if len(unknown) and len(self._cache) < len(self):
            missed = [names[index] for index in unknown.tolist()]
            candidates = split(self._index.rows(tally(_hashes(missed))[0]).keys)[1]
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
        """Take distinct, ascending numbers. Those that are blank already are let be."""
        names, listed = list[str](), numbers.tolist()
        for page_number, part in groups(numbers // PAGE):
            page, first = self._page(page_number), page_number * PAGE
            for number in listed[part]:
                names.append(page[number - first])
                page[number - first] = ""
                if number >= self._stored:
                    self.fresh[number - self._stored] = ""
            if listed[part.start] < self._stored:
                self._pages[page_number] = kept = page[: self._stored - first]
                value = msgspec.msgpack.encode(kept)
                self.cache_bytes += len(value) - len(self._blanked.get(page_number, b""))
                self._blanked[page_number] = value
        for name in filter(None, names):
            self._cache.pop(name, None)
        is_indexed = np.array(list(map(bool, names)), np.bool_) & (numbers < self._stored)
        self._index.add(_entries(list(compress(names, is_indexed)), numbers[is_indexed]).times(-1))

    def names(self, numbers: Ints) -> list[str]:
        found, order = [""] * len(numbers), np.argsort(numbers)
        indexes, offsets = order.tolist(), (numbers[order] % PAGE).tolist()
        for page_number, part in groups(numbers[order] // PAGE):
            page = self._page(page_number)
            for index, offset in zip(indexes[part], offsets[part], strict=True):
                found[index] = page[offset]
        return found

    def save(self, transaction: Transaction) -> None:
        numbers = np.flatnonzero(list(map(bool, self.fresh))) + self._stored
        self._index.add(_entries(list(filter(None, self.fresh)), numbers))
        grown = range(self._stored // PAGE, (len(self) - 1) // PAGE + 1) if self.fresh else ()
        for page_number in {*self._blanked, *grown}:
            page = self._page(page_number)
            if any(page) or len(page) < PAGE:
                transaction.put(self._key(page_number), msgspec.msgpack.encode(page))
            else:
                transaction.delete(self._key(page_number))
        self._stored, self.fresh, self._blanked = len(self), [], {}
        self._pages.clear()

    def forget(self) -> None:
        """Empty the cache. Only for a lexicon that was just saved."""
        self._cache, self.cache_bytes = {}, 0

    def _cached(self, names: Sequence[str]) -> Ints:
        return np.fromiter(map(self._cache.get, names, repeat(-1)), np.int64, len(names))

    def _page(self, number: int) -> list[str]:
        first = number * PAGE - self._stored
        stored = self._stored_page(number) if first < 0 else []
        fresh = self.fresh[max(first, 0) : max(first + PAGE, 0)]
        return stored + fresh if fresh else stored

    def _stored_page(self, number: int) -> list[str]:
        if (page := self._pages.get(number)) is None:
            value = self._blanked.get(number) or self._store.get_many([self._key(number)])[0]
            page = msgspec.msgpack.decode(value, type=list[str]) if value else [""] * PAGE
            self._pages[number] = page
        return page

    def _key(self, page_number: int) -> bytes:
        return NAMES + b"%s/%08d" % (self._prefix.encode(), page_number)


def _entries(names: Sequence[str], numbers: Ints) -> Run:
    return sorted_run(join(_hashes(names), numbers), np.ones_like(numbers))


def _hashes(names: Sequence[str]) -> Ints:
    digests = map(xxh3_64_intdigest, map(str.encode, names))
    return (np.fromiter(digests, np.uint64, len(names)) >> 33).astype(np.int64)
