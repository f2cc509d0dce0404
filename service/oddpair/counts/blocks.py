"""Sorted runs of keys and counts, and their storage as immutable, numbered blocks.

A key is two 31-bit numbers, a row and a column. Blocks are never overwritten: a change makes new
ones, and the commit that starts referring to those deletes the old. So a crash at any moment
leaves the last commit whole.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from oddpair.counts.packed import PackedBlock
from oddpair.runtime.arrays import (
    NO_INTS,
    Flags,
    Ints,
    as_stored,
    pack,
    run_starts,
    spans,
    starts_of,
    unpack,
)
from oddpair.state.base import Store, require
from oddpair.state.keys import BLOCKS
from oddpair.state.values import Transaction

_COLUMN = (1 << 32) - 1
_STAGED_BYTES = 2 << 20
_READ_AT_ONCE = 16
_parse = msgspec.msgpack.Decoder(PackedBlock).decode


def join(rows: Ints, columns: Ints | int) -> Ints:
    return rows << 32 | columns


def split(keys: Ints) -> tuple[Ints, Ints]:
    return keys >> 32, keys & _COLUMN


def swapped(keys: Ints) -> Ints:
    rows, columns = split(keys)
    return join(columns, rows)


class Run(NamedTuple):
    """Distinct keys in ascending order, with their counts."""

    keys: Ints
    counts: Ints

    @property
    def size(self) -> int:
        return len(self.keys)

    def part(self, which: slice | Ints | Flags) -> "Run":
        return Run(self.keys[which], self.counts[which])

    def times(self, sign: int) -> "Run":
        return self if sign == 1 else Run(self.keys, sign * self.counts)


EMPTY = Run(NO_INTS, NO_INTS)


def sorted_run(keys: Ints, counts: Ints) -> Run:
    """Put distinct keys in order."""
    return Run(keys, counts).part(np.argsort(keys))


def row_sums(run: Run) -> Run:
    rows = split(run.keys)[0]
    starts = run_starts(rows)
    return Run(rows[starts[:-1]], np.diff(starts_of(run.counts)[starts]))


def rows_in(run: Run, rows: Ints) -> Run:
    """Return the entries of some distinct, ascending rows."""
    firsts, ends = (np.searchsorted(run.keys, join(rows, edge)) for edge in (0, 1 << 31))
    return run.part(spans(firsts, ends)[1])


def find(run: Run, keys: Ints) -> Ints:
    """Return the count of each key in a run that is not empty."""
    if 2 * run.size < len(keys):  # Searching for the fewer is quicker.
        indexes, counts = np.searchsorted(keys[:-1], run.keys), np.zeros(len(keys), np.int64)
        is_found = keys[indexes] == run.keys
        counts[indexes[is_found]] = run.counts[is_found]
        return counts
    indexes = np.searchsorted(run.keys[:-1], keys)
    return np.where(run.keys[indexes] == keys, run.counts[indexes], 0)


def chained(runs: Sequence[Run]) -> Run:
    """Join runs whose keys follow one another."""
    return Run(*map(np.concatenate, zip(EMPTY, *runs, strict=True)))


class Blocks:
    """The blocks of all tables, behind one cache."""

    def __init__(self, store: Store, next_number: int, cache_bytes: int) -> None:
        self.next_number = next_number
        self.cache_bytes = cache_bytes
        self.on_write: Callable[[], None] = lambda: None
        self._store = store
        self._committed = next_number
        self._cache: OrderedDict[int, Run] = OrderedDict()
        self._free_bytes = cache_bytes
        self._unstaged: dict[bytes, bytes] = {}
        self._unstaged_bytes = 0
        self._retired: list[int] = []

    @property
    def changed(self) -> bool:
        return self.next_number > self._committed

    def drop_cache(self) -> None:
        self._cache.clear()
        self._free_bytes = self.cache_bytes

    def read(self, number: int) -> Run:
        if number in self._cache:
            self._cache.move_to_end(number)
            return self._cache[number]
        run = self._cache[number] = self._load(number)
        self._free_bytes -= _weight(run)
        while self._free_bytes < 0:
            self._free_bytes += _weight(self._cache.popitem(last=False)[1])
        return run

    def packed(self, numbers: Sequence[int]) -> Iterator[PackedBlock]:
        """Yield blocks as they are stored, and leave the cache alone."""
        for first in range(0, len(numbers), _READ_AT_ONCE):
            keys = list(map(_key, numbers[first : first + _READ_AT_ONCE]))
            stored = iter(require(self._store, [key for key in keys if key not in self._unstaged]))
            yield from [_parse(self._unstaged.get(key) or next(stored)) for key in keys]

    def take(self, number: int) -> Run:
        """Read a block that is about to be replaced."""
        if number in self._cache:
            self._free_bytes += _weight(self._cache[number])
        self._retired.append(number)
        return self._cache.pop(number, None) or self._load(number)

    def write(self, run: Run) -> int:
        value = self._unstaged[_key(self.next_number)] = _encode(run)
        self._unstaged_bytes += len(value)
        if self._unstaged_bytes > _STAGED_BYTES:
            self._stage()
        self.on_write()
        self.next_number += 1
        return self.next_number - 1

    def save(self, transaction: Transaction) -> None:
        """Stage the new blocks, and have the commit delete those that they replace."""
        self._stage()
        self._committed = self.next_number
        for number in self._retired:
            transaction.delete(_key(number))
        self._retired.clear()

    def _stage(self) -> None:
        uncommitted = [_key(number) for number in self._retired if number >= self._committed]
        self._retired = [number for number in self._retired if number < self._committed]
        for key in uncommitted:
            self._unstaged.pop(key, None)
        self._store.stage(self._unstaged, uncommitted)
        self._unstaged, self._unstaged_bytes = {}, 0

    def _load(self, number: int) -> Run:
        return _decode(next(self.packed([number])))


def _key(number: int) -> bytes:
    return BLOCKS + b"%012d" % number


def _weight(run: Run) -> int:
    return 16 * run.size + 400


def _encode(run: Run) -> bytes:
    rows, columns = split(run.keys)
    starts, least = run_starts(rows), int(run.counts.min(initial=0))
    counts = run.counts - least if least else run.counts
    parts = rows[starts[:-1]], starts[1:] - starts[:-1], columns, counts
    return msgspec.msgpack.encode([*map(pack, parts), least])


def _decode(block: PackedBlock) -> Run:
    keys = np.repeat(unpack(block.rows) << 32, as_stored(block.sizes))
    keys |= unpack(block.columns)
    counts = unpack(block.counts)
    return Run(keys, counts + block.least if block.least else counts)
