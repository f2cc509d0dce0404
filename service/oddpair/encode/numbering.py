"""Numbering distinct strings by first appearance, in compiled code."""

from typing import NamedTuple

import numpy as np

from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import Bytes, Growing, Ints, Small
from oddpair.runtime.compiled import kernel

_INLINE = 15
"""A string of up to so many bytes is its own key. A longer one is hashed, and then compared."""
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(8)] + [-1])
_MIX = 0x9E3779B97F4A7C15 - (1 << 64)


class _Text(NamedTuple):
    data: Bytes
    words: Ints
    firsts: Ints
    ends: Ints


class _Known(NamedTuple):
    slots: Ints
    """A hash table, whose lines are the two halves of a key, and its number plus one."""
    starts: Ints
    data: Bytes
    words: Ints


class Numbering:
    """A hash table that numbers distinct strings in order of first appearance."""

    def __init__(self, separator: str) -> None:
        self.count = 0
        self._separator = ord(separator)
        self._slots = np.zeros((1 << 12, 3), np.int64)
        self._starts, self._data = Growing(np.int64), Growing(np.uint8)
        self._starts.extend(np.zeros(1, np.int64))

    @property
    def size(self) -> int:
        """How many bytes the known strings have."""
        return len(self._data.values)

    def number(self, strings: Strings) -> Small:
        """Return the number of each string. Where one's `first` is negative, that is passed on."""
        data, firsts, ends = strings.data, strings.firsts, strings.ends
        if len(data) < 16:
            data = np.frombuffer(data.tobytes().ljust(16), np.uint8)
        text, room = _Text(data, _words(data), firsts, ends), len(data) + len(firsts) + 16
        numbers, done = np.empty(len(firsts), np.int32), 0
        while done < len(firsts):
            if 2 * self.count >= len(self._slots):
                self._slots, old = np.zeros((2 * len(self._slots), 3), np.int64), self._slots
                _rehash(old, self._slots)
            starts = self._starts.room_for(len(self._slots) // 2 - self.count)
            known = _Known(self._slots, starts, own := self._data.room_for(room), _words(own))
            done, self.count = _number(text, done, known, self.count, self._separator, numbers)
            self._starts.grow_to(self.count + 1)
            self._data.grow_to(int(starts[self.count]))
        return numbers

    def since(self, number: int) -> str:
        """Return the strings from this number on, each followed by the separator."""
        return self._data.values[self._starts.values[number] :].tobytes().decode()

    def listed_since(self, number: int) -> list[str]:
        found = self.since(number).split(chr(self._separator))[:-1]
        if len(found) == self.count - number:
            return found
        starts = self._starts.values[number:]
        return list(Strings(self._data.values, starts[:-1], starts[1:] - 1))


def distinct(strings: Strings) -> tuple[list[str], Small]:
    """Return the different strings, and the index of each string among them."""
    numbering = Numbering("\0")
    numbers = numbering.number(strings)
    return numbering.listed_since(0), numbers


def _words(data: Bytes) -> Ints:
    """Return the eight bytes from each byte on."""
    return np.ndarray(len(data) - 7, np.int64, data, strides=(1,))


@kernel
def _number(
    text: _Text, index: int, known: _Known, count: int, separator: int, numbers: Small
) -> tuple[int, int]:
    """Go on from `index` until the table is half full. Return the next index and the count."""
    slots, mask = known.slots, len(known.slots) - 1
    while index < len(numbers) and 2 * count <= mask:
        first, end = text.firsts[index], text.ends[index]
        numbers[index] = first
        if first >= 0:
            head, tail = _key(text.words, first, end - first)
            slot = _home(head, tail) & mask
            while slots[slot, 2] and not (
                slots[slot, 0] == head
                and slots[slot, 1] == tail
                and (tail >= 0 or _is_same(text.words, first, end, known, slots[slot, 2] - 1))
            ):
                slot = slot + 1 & mask
            if not slots[slot, 2]:
                _append(text.data, first, end, known, count, separator)
                count += 1
                slots[slot, 0], slots[slot, 1], slots[slot, 2] = head, tail, count
            numbers[index] = slots[slot, 2] - 1
        index += 1
    return index, count


@kernel
def _word(words: Ints, at: int) -> int:
    """Near the end of the data, only the bytes up to that end are valid."""
    last = len(words) - 1
    return int(words[np.uint64(min(at, last))] >> (8 * max(at - last, 0) & 63))


@kernel
def _key(words: Ints, first: int, length: int) -> tuple[int, int]:
    """The second half is negative if it is a hash."""
    head = _word(words, first) & _MASKS[min(length, 8)]
    if length <= _INLINE:
        return head, _word(words, first + 8) & _MASKS[max(length - 8, 0)] | length << 56
    digest = words[first + length - 8] + length
    for offset in range(8, length - 8, 8):
        digest = (digest ^ digest >> 32) * _MIX + words[first + offset]
    return head, (digest ^ digest >> 32) * _MIX | -1 << 63


@kernel
def _home(head: int, tail: int) -> int:
    mixed = head * _MIX + tail
    return (mixed ^ mixed >> 32) * _MIX >> 32


@kernel
def _is_same(words: Ints, first: int, end: int, known: _Known, number: int) -> bool:
    start, length = known.starts[number], end - first
    if known.starts[number + 1] - start - 1 != length:
        return False
    differences = known.words[start + length - 8] ^ words[end - 8]
    offset = 8  # The first word is in the key.
    while offset < length - 8 and not differences:
        differences, offset = known.words[start + offset] ^ words[first + offset], offset + 8
    return not differences


@kernel
def _append(data: Bytes, first: int, end: int, known: _Known, number: int, separator: int) -> None:
    start = known.starts[number]
    for offset in range(end - first):
        known.data[start + offset] = data[first + offset]
    known.data[start + end - first] = separator
    known.starts[number + 1] = start + end - first + 1


@kernel
def _rehash(old: Ints, new: Ints) -> None:
    for line in range(len(old)):
        if old[line, 2]:
            slot = _home(old[line, 0], old[line, 1]) & len(new) - 1
            while new[slot, 2]:
                slot = slot + 1 & len(new) - 1
            new[slot, 0], new[slot, 1], new[slot, 2] = old[line, 0], old[line, 1], old[line, 2]
