"""Sets of a table's rows at one bit a row, and the kernels for single words of bits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddpair.runtime.arrays import Flags
from oddpair.runtime.compiled import kernel

Words = NDArray[np.uint64]

_ONE, _ALL = np.uint64(1), np.uint64((1 << 64) - 1)
_PAIRS, _NIBBLES, _BYTES, _SUM = (_ALL // np.uint64(each) for each in (3, 5, 17, 255))


@dataclass(slots=True)
class RowSet:
    """Row `r` is bit `skip + r` of `words`. The bits outside its `size` rows mean nothing.

    Sets that are combined must have the same `skip` and `size`.
    """

    words: Words
    skip: int
    size: int

    @classmethod
    def filled(cls, skip: int, size: int, *, bit: bool) -> "RowSet":
        return cls(np.full(skip + size + 63 >> 6, _ALL if bit else 0, np.uint64), skip, size)

    @classmethod
    def of(cls, flags: Flags, skip: int) -> "RowSet":
        padded = np.zeros(skip + len(flags) + 63 & -64, np.bool_)
        padded[skip : skip + len(flags)] = flags
        return cls(np.packbits(padded, bitorder="little").view("<u8"), skip, len(flags))

    def __and__(self, other: "RowSet") -> "RowSet":
        return RowSet(self.words & other.words, self.skip, self.size)

    def __invert__(self) -> "RowSet":
        return RowSet(~self.words, self.skip, self.size)

    def part(self, first: int, end: int) -> "RowSet":
        """Return the set for a table of only these rows, which then count from 0."""
        first, end = self.skip + first, self.skip + end
        return RowSet(self.words[first >> 6 : end + 63 >> 6], first & 63, end - first)

    def between(self, first: int, end: int) -> "RowSet":
        """Return those of its rows from `first` up to `end`, which may lie beyond the table."""
        first, end = self.skip + max(first, 0), self.skip + min(end, self.size)
        return RowSet(_between(self.words, first, end), self.skip, self.size)

    def flags(self) -> Flags:
        bits = np.unpackbits(self.words.view(np.uint8), bitorder="little")
        return bits.view(np.bool_)[self.skip : self.skip + self.size]

    def count(self) -> int:
        return int(np.bitwise_count(self.between(0, self.size).words).sum())


@kernel
def mask(word: int, first: int, end: int) -> np.uint64:
    """Return those bits of a word that lie from bit `first` up to `end`. There must be some."""
    low, high = max(first - 64 * word, 0), max(64 * word + 64 - end, 0)
    return _ALL << np.uint64(low) & _ALL >> np.uint64(high)


@kernel
def bit_count(word: np.uint64) -> int:
    """LLVM knows this idiom, and makes one instruction of it."""
    word -= word >> _ONE & _PAIRS
    word = (word & _NIBBLES) + (word >> np.uint64(2) & _NIBBLES)
    word = (word + (word >> np.uint64(4)) & _BYTES) * _SUM >> np.uint64(56)
    return np.int64(word)  # type: ignore[return-value]


@kernel
def lowest_bit(word: int | np.int64) -> int:
    """Return the place of the lowest bit that is set."""
    return bit_count(np.uint64((word & -word) - 1))


@kernel(refcounts=True)
def _between(words: Words, first: int, end: int) -> Words:
    kept = np.zeros_like(words)
    for word in range(first >> 6, end + 63 >> 6 if end > first else 0):
        kept[word] = words[word] & mask(word, first, end)
    return kept
