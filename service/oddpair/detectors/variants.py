"""Telling from their names that two products are variants of one, or belong to one range."""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain

import numpy as np

from oddpair.sequence.rows import RecentRows
from oddpair.stream.state import StreamState

_WORD = re.compile(r"[^\W\d_]{3,}")
_STEM = 4
_CACHED_NAMES = 8192
_USUAL, _LEAST_NAMES, _NAMES_READ = 0.25, 8, 1000
"""A word in this share of the names, such as the shop's brand, tells nothing."""


class ProductNames:
    """Compares the names of a basket's members."""

    def __init__(self, stream: StreamState, rows: RecentRows) -> None:
        self._keys = stream.counts.vocabularies["basket"].keys
        self._stop_words = frozenset(stream.identity.stop_words)
        self._rows = rows
        self._words = lru_cache(_CACHED_NAMES)(self._words_of)
        self._usual: tuple[object, set[str]] = None, set()

    def are_alike(self, items: tuple[int, ...], record: int) -> bool:
        """Whether two names of several words share one that most names, up to a record, lack."""
        one, other = map(self._words, items)
        if min(len(one), len(other)) < 2 or one.isdisjoint(other):
            return False
        if (profile := self._rows.profile(record)) is not self._usual[0]:
            names = list(map(self._words, profile.items()[:_NAMES_READ].tolist()))
            counts = Counter(chain.from_iterable(names))
            least = max(_LEAST_NAMES, _USUAL * len(names))
            self._usual = profile, {word for word in counts if counts[word] >= least}
        return bool(one & other - self._usual[1])

    def _words_of(self, item: int) -> frozenset[str]:
        """Return the words of a name, cut short so that plurals and compounds match."""
        words = _WORD.findall(self._keys.names(np.array([item]))[0].lower())
        return frozenset(word.rstrip("s")[:_STEM] for word in words if word not in self._stop_words)
