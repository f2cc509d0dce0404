"""One stored, sorted run of a table, cut into blocks."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from oddpair.counts.blocks import EMPTY, Blocks, Run, chained, find, rows_in
from oddpair.counts.merging import merge_with_totals
from oddpair.counts.packed import add_counts, entries_of_rows
from oddpair.runtime.arrays import Ints, Packed, groups, pack, spans, unpack

BLOCK_ENTRIES = 8192
BLOCKS_AT_ONCE = 32
_CACHED_SHARE = 4
"""A lookup that would fill more than this part of the cache searches its blocks as they are stored.

That is several times quicker than unpacking blocks only to evict them.
"""

Directory = tuple[Packed, Packed]
"""The first key and the number of each block."""


class Level:
    """Keys and counts in stored blocks. Its methods take keys and rows distinct and ascending."""

    def __init__(self, blocks: Blocks, directory: Directory = ((1, b""), (1, b""))) -> None:
        self._blocks = blocks
        # Block `_numbers[i]` holds the keys from `firsts[i]` up to the next block's first.
        self.firsts, self._numbers = map(unpack, directory)

    def __len__(self) -> int:
        """Return the number of blocks."""
        return len(self._numbers)

    @property
    def directory(self) -> Directory:
        return pack(self.firsts), pack(self._numbers)

    def add_counts(self, keys: Ints, counts: Ints) -> None:
        """Add the count of each key to its element of `counts`."""
        parts = dict(self._parts(keys)) if self else {}
        if self._can_cache(len(parts)):
            for index, part in parts.items():
                counts[part] += find(self._read(index), keys[part])
            return
        blocks = self._blocks.packed(self._numbers[list(parts)].tolist())
        for block, part in zip(blocks, parts.values(), strict=True):
            add_counts(block, keys[part], counts[part])

    def rows(self, rows: Ints) -> Run:
        """Return every entry of these rows."""
        if not self:
            return EMPTY
        firsts, lasts = self._indexes(rows << 32), self._indexes((rows << 32) + (1 << 31))
        which, indexes = spans(firsts, lasts + 1)
        wanted = {index: rows[which[part]] for index, part in groups(indexes)}
        if self._can_cache(len(wanted)):
            return chained([rows_in(self._read(index), own) for index, own in wanted.items()])
        blocks = self._blocks.packed(self._numbers[list(wanted)].tolist())
        return chained([Run(*found) for found in map(entries_of_rows, blocks, wanted.values())])

    def between(self, first: int, last: int) -> Run:
        """Return the entries from one key to another, both included."""
        start, stop = self._indexes(np.array([first, last])).tolist()
        run = chained([self._read(index) for index in range(len(self))[start : stop + 1]])
        return run.part(slice(run.keys.searchsorted(first), run.keys.searchsorted(last, "right")))

    def absorb(self, run: Run) -> Ints:
        """Add a run to the blocks that it touches. Return its keys' new counts."""
        totals = np.empty(run.size, np.int64)
        written, replaced, carried = [], [], EMPTY
        parts = dict(self._parts(run.keys))
        for index, part in parts.items():
            new, old = run.part(part), EMPTY
            if self:
                old = self._blocks.take(int(self._numbers[index]))
                replaced.append(index)
            if old.size and old.keys[-1] >= new.keys[0]:
                keys, counts, totals[part] = merge_with_totals(old, new)
                new, old = Run(keys, counts), EMPTY
            else:
                totals[part] = new.counts
            new = chained([carried, old, new]) if carried.size or old.size else new
            # A block that has dwindled joins the next, if that is being rewritten too.
            carried = new if index + 1 in parts and new.size < BLOCK_ENTRIES // 4 else EMPTY
            written += [] if carried.size else self._write(new)
        firsts, numbers = np.array(written, np.int64).reshape(-1, 2).T
        self.firsts = np.delete(self.firsts, replaced)
        indexes = np.searchsorted(self.firsts, firsts)
        self.firsts = np.insert(self.firsts, indexes, firsts)
        self._numbers = np.insert(np.delete(self._numbers, replaced), indexes, numbers)
        return totals

    def take_over(self, other: "Level") -> None:
        """Add all of another level, whose blocks are then deleted."""
        for first in range(0, len(other), BLOCKS_AT_ONCE):
            numbers = other._numbers[first : first + BLOCKS_AT_ONCE].tolist()
            self.absorb(chained(list(map(self._blocks.take, numbers))))

    def _write(self, run: Run) -> list[tuple[int, int]]:
        """Store a run in blocks of even size. Return each one's first key and number."""
        blocks = -(-run.size // BLOCK_ENTRIES)
        cuts = [run.size * block // max(1, blocks) for block in range(blocks + 1)]
        return [
            (int(run.keys[first]), self._blocks.write(run.part(slice(first, end))))
            for first, end in pairwise(cuts)
        ]

    def _parts(self, keys: Ints) -> Iterator[tuple[int, slice]]:
        """Yield the index of each block that some of the keys belong in, and which those are."""
        if len(keys) < len(self):
            return groups(self._indexes(keys))
        cuts = np.concatenate([[0], np.searchsorted(keys, self.firsts[1:]), [len(keys)]])
        indexes = np.flatnonzero(np.diff(cuts))
        parts = map(slice, cuts[indexes].tolist(), cuts[indexes + 1].tolist())
        return zip(indexes.tolist(), parts, strict=True)

    def _indexes(self, keys: Ints) -> Ints:
        return np.searchsorted(self.firsts[1:], keys, "right")

    def _can_cache(self, blocks: int) -> bool:
        return blocks * BLOCK_ENTRIES * 16 * _CACHED_SHARE <= self._blocks.cache_bytes

    def _read(self, index: int) -> Run:
        return self._blocks.read(int(self._numbers[index]))
