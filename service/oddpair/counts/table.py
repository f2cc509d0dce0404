"""A sorted map from keys to counts that may be far larger than memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import pairwise

import numpy as np

from oddpair.counts.blocks import EMPTY, Blocks, Run, rows_in
from oddpair.counts.level import BLOCK_ENTRIES, BLOCKS_AT_ONCE, Directory, Level
from oddpair.counts.merging import add_found, merged
from oddpair.runtime.arrays import Ints

_RATIO = 4
"""Each level has over this many times the blocks of the next."""

Listener = Callable[[Run, Ints], None]
"""Told of each run that reaches the blocks, and of its keys' new totals."""


class Table:
    """Counts in stored levels, plus recent additions in memory until the next `flush`.

    A key's count is the sum of all those. It is a log-structured merge tree: a flush goes to the
    last and smallest level, which joins the one before when it has grown enough. So an entry is
    rewritten a few times in each level, and not at every flush.

    Additions may be negative, and a key whose count reaches zero is gone.
    Every method but `look_up` takes its keys or rows distinct and in ascending order.
    """

    def __init__(self, blocks: Blocks, directories: Sequence[Directory], most_pending: int) -> None:
        self.listener: Listener | None = None
        self.most_pending = most_pending
        self._blocks = blocks
        self._pending: list[Run] = []
        self._levels = [Level(blocks, directory) for directory in directories] or [Level(blocks)]

    @property
    def directories(self) -> list[Directory]:
        return [level.directory for level in self._levels]

    @property
    def pending_size(self) -> int:
        return sum(run.size for run in self._pending)

    @property
    def is_empty(self) -> bool:
        """Whether it holds nothing, not even additions that cancel out."""
        return not self._pending and not any(self._levels)

    def add(self, run: Run) -> None:
        # Merging runs of like size keeps their number, and each key's merges, logarithmic.
        while self._pending and self._pending[-1].size <= 2 * run.size:
            run = merged(self._pending.pop(), run)
        if run.size:
            self._pending.append(run)
        if self.pending_size > self.most_pending:
            self.flush()

    def remove(self, keys: Ints) -> None:
        counts = self.get(keys)
        self.add(Run(keys, -counts).part(counts != 0))

    def get(self, keys: Ints) -> Ints:
        counts = np.zeros(len(keys), np.int64)
        for level in self._levels:
            level.add_counts(keys, counts)
        for run in self._pending:
            add_found(run, keys, counts)
        return counts

    def look_up(self, keys: Ints) -> Ints:
        """Like `get`, for keys in any order."""
        if len(keys) and (span := int(keys.max()) + 1) <= len(keys):
            return self.get(np.arange(span))[keys]
        distinct, indexes = np.unique(keys, return_inverse=True)
        return self.get(distinct)[indexes]

    def rows(self, rows: Ints) -> Run:
        """Return every entry of these rows."""
        stored = [level.rows(rows) for level in self._levels]
        return _summed([*stored, *(rows_in(run, rows) for run in self._pending)])

    def scan(self) -> Iterator[Run]:
        """Yield all entries in order, a bounded number at a time."""
        pending = self.pending()
        firsts = np.sort(np.concatenate([level.firsts for level in self._levels]))
        for first, end in pairwise([0, *firsts[BLOCKS_AT_ONCE::BLOCKS_AT_ONCE].tolist(), 1 << 63]):
            own = slice(
                pending.keys.searchsorted(first), pending.keys.searchsorted(end - 1, "right")
            )
            stored = [level.between(first, end - 1) for level in self._levels]
            yield _summed([*stored, pending.part(own)])

    def pending(self) -> Run:
        """Return all that has been added since the last flush."""
        while len(self._pending) > 1:
            self._pending.append(merged(self._pending.pop(), self._pending.pop()))
        return self._pending[0] if self._pending else EMPTY

    def flush(self) -> None:
        """Store what has been added."""
        pending, most = self.pending(), BLOCK_ENTRIES * BLOCKS_AT_ONCE
        self._pending.clear()
        if size := pending.size:
            self.store((pending.part(slice(at, at + most)) for at in range(0, size, most)), size)

    def store(self, runs: Iterable[Run], size: int) -> None:
        """Store runs whose keys follow one another, and which have at most `size` entries."""
        if len(self._levels[-1]) > _RATIO * (size // BLOCK_ENTRIES + 1):
            self._levels.append(Level(self._blocks))
        for run in runs:
            self.absorb(run)
        while len(self._levels) > 1 and len(self._levels[-2]) <= _RATIO * len(self._levels[-1]):
            self._merge_last()

    def absorb(self, run: Run) -> None:
        """Add a run straight to the blocks of the last level that it touches."""
        totals = self._levels[-1].absorb(run)
        if self.listener:
            for level in self._levels[:-1]:
                level.add_counts(run.keys, totals)
            self.listener(run, totals)

    def compact(self) -> None:
        """Make one level of all, which is quickest to read."""
        while len(self._levels) > 1:
            self._merge_last()

    def _merge_last(self) -> None:
        last = self._levels.pop()
        self._levels[-1].take_over(last)


def _summed(runs: list[Run]) -> Run:
    """The last runs are the smallest, so they are merged first."""
    return reduce(merged, reversed(runs))
