"""Names and their numbers, given out in order of first appearance."""

from collections.abc import Sequence
from itertools import repeat

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from oddpair.arrays import Ints, groups, tally
from oddpair.counts.blocks import join, sorted_run, split
from oddpair.counts.table import Table
from oddpair.errors import StateError
from oddpair.store.base import Changes, Store, require

PAGE = 512
_MOST_NAMES = (1 << 31) - 1
_ENTRY_BYTES = 130


class Lexicon:
    """Stored as pages of names, with an index whose rows are hashes and columns are numbers."""

    def __init__(self, store: Store, prefix: str, index: Table, stored: int) -> None:
        self.fresh: list[str] = []
        """The names that are not stored yet."""
        self.cache_bytes = 0
        self._store = store
        self._prefix = prefix
        self._index = index
        self._stored = stored
        self._cache: dict[str, int] = {}

    def __len__(self) -> int:
        return self._stored + len(self.fresh)

    def find(self, names: Sequence[str]) -> Ints:
        """Return each name's number, or -1."""
        numbers = self._cached(names)
        unknown = np.flatnonzero(numbers < 0)
        if len(unknown) and len(self._cache) < len(self):
            missed = [names[place] for place in unknown.tolist()]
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
        missed = [names[place] for place in unknown.tolist()]
        self.extend(list(dict.fromkeys(missed)))
        numbers[unknown] = self._cached(missed)
        return numbers

    def extend(self, names: list[str]) -> None:
        """Add names that are known to be new."""
        if len(self) + len(names) > _MOST_NAMES:
            raise StateError(f"The state holds its limit of {_MOST_NAMES:,} distinct items.")
        self._cache.update(zip(names, range(len(self), len(self) + len(names)), strict=True))
        self.fresh += names
        self.cache_bytes += _ENTRY_BYTES * len(names) + sum(map(len, names))

    def names(self, numbers: Ints) -> list[str]:
        found = [""] * len(numbers)
        order = np.argsort(numbers)
        for page_number, part in groups(numbers[order] // PAGE):
            page = self._page(page_number)
            for place in order[part].tolist():
                found[place] = page[numbers[place] % PAGE]
        return found

    def save(self, changes: Changes) -> None:
        if not self.fresh:
            return
        numbers = np.arange(self._stored, len(self))
        self._index.add(sorted_run(join(_hashes(self.fresh), numbers), np.ones_like(numbers)))
        for page_number in range(self._stored // PAGE, (len(self) - 1) // PAGE + 1):
            changes.put(self._key(page_number), msgspec.msgpack.encode(self._page(page_number)))
        self._stored, self.fresh = len(self), []

    def forget(self) -> None:
        """Empty the cache. Only for a lexicon that was just saved."""
        self._cache, self.cache_bytes = {}, 0

    def _cached(self, names: Sequence[str]) -> Ints:
        return np.fromiter(map(self._cache.get, names, repeat(-1)), np.int64, len(names))

    def _page(self, number: int) -> list[str]:
        first, stored = number * PAGE - self._stored, []
        if first < 0:
            value = require(self._store, [self._key(number)])[0]
            stored = msgspec.msgpack.decode(value, type=list[str])
        return stored + self.fresh[max(first, 0) : max(first + PAGE, 0)]

    def _key(self, page_number: int) -> bytes:
        return b"names/%s/%08d" % (self._prefix.encode(), page_number)


def _hashes(names: Sequence[str]) -> Ints:
    digests = map(xxh3_64_intdigest, map(str.encode, names))
    return (np.fromiter(digests, np.uint64, len(names)) >> 33).astype(np.int64)
