"""The stems of the words in the recent window, so that "resigns" and "resigned" can be matched.

Counts keep inflections apart, unless `--stem` is set. Stories always join them.
"""

from typing import NamedTuple

import numpy as np
from Stemmer import Stemmer
from xxhash import xxh32_intdigest

from oddpair.counts.lexicon import Lexicon
from oddpair.runtime.arrays import NO_INTS, Ints, Small
from oddpair.runtime.compiled import kernel
from oddpair.runtime.number_cache import NumberCache
from oddpair.sequence.chains import Chains
from oddpair.settings.counting import STEMMED, Counting

_LOW_HALF = (1 << 32) - 1


class StemChains(NamedTuple):
    """Like the items' own chains, with one element for each member of the recent window."""

    stems: Small
    """A hash of its word's stem."""
    earlier: Small
    """The member before it with the same stem, which may be in the same record, or -1."""


class StemIndex:
    """Links the members of a window by their stems. It does so only when asked for them."""

    def __init__(self, words: Lexicon, counting: Counting) -> None:
        """The stemmer is Snowball's for the first language. Without one, words stay as they are."""
        self._words = words
        is_needed = not (counting.stem or counting.exact_items)
        self._languages = [code for code in counting.language[:1] if is_needed and code in STEMMED]
        self._chains = StemChains(np.zeros(0, np.int32), np.zeros(0, np.int32))
        self._end = self._stem_count = 0
        self._latest = NO_INTS
        """A hash table. An entry's high half is a stem, and its low half its last member plus 1."""
        self.of = NumberCache(self._hashes)
        """The stems of some items."""

    def drop(self, members: int) -> None:
        """Follow a window that has dropped so many of its first members."""
        kept, self._end = slice(members, self._end), max(0, self._end - members)
        self._chains.stems[: self._end] = self._chains.stems[kept]
        self._chains.earlier[: self._end] = np.maximum(self._chains.earlier[kept] - members, -1)
        self._rehash(self._latest[self._latest & _LOW_HALF > members] - members, 0)

    def update(self, chains: Chains, end: int) -> StemChains:
        """Take in the members up to `end`."""
        if self._end < end:
            if len(self._chains.stems) < end:
                more = len(chains.items) - self._end
                self._chains = StemChains(
                    *(np.pad(a[: self._end], (0, more)) for a in self._chains)
                )
            new = slice(self._end, end)
            self._chains.stems[new] = self.of(chains.items[new])
            most = int(np.count_nonzero(chains.earlier[new] < 0))
            if 3 * (self._stem_count + most) > 2 * len(self._latest):
                self._rehash(self._latest[self._latest != 0], most)
            self._stem_count += _link(self._chains, self._latest, self._end, end)
            self._end = end
        return self._chains

    def _rehash(self, entries: Ints, room: int) -> None:
        self._stem_count = len(entries)
        self._latest = np.zeros(1 << (2 * (len(entries) + room)).bit_length(), np.int64)
        _insert(self._latest, entries)

    def _hashes(self, items: Ints) -> Small:
        words = [word.removeprefix("#") for word in self._words.names(items)]
        for language in self._languages:
            words = Stemmer(language, 0).stemWords(words)
        return np.array([xxh32_intdigest(word.encode()) >> 1 for word in words], np.int32)


@kernel
def _slot(latest: Ints, stem: int) -> int:
    slot = stem & len(latest) - 1
    while latest[slot] and latest[slot] >> 32 != stem:
        slot = slot + 1 & len(latest) - 1
    return slot


@kernel
def _insert(latest: Ints, entries: Ints) -> None:
    for entry in entries:
        latest[_slot(latest, entry >> 32)] = entry


@kernel
def _link(chains: StemChains, latest: Ints, first: int, end: int) -> int:
    """Make each of these members in turn the latest of its stem. Return how many stems are new."""
    new = 0
    for member in range(first, end):
        stem = int(chains.stems[member])
        slot = _slot(latest, stem)
        chains.earlier[member], new = (latest[slot] & _LOW_HALF) - 1, new + (not latest[slot])
        latest[slot] = stem << 32 | member + 1
    return new
