"""Cutting text at white space, and numbering the distinct chunks, in compiled code."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddpair.arrays import Bytes, Ints
from oddpair.compiled import kernel

# In place of a chunk's number.
PARAGRAPH = -1
RECORD_END = -2

_NEWLINE, _RETURN, _SPACE = 10, 13, 32
_MIX = 0x9E3779B97F4A7C15 - (1 << 64)


class _Known(NamedTuple):
    slots: NDArray[np.int32]
    """A hash table of chunk numbers, plus one."""
    starts: Ints
    text: Bytes
    """The chunks, each followed by a newline."""


class Chunks:
    """The chunks seen so far. Its arrays are sized for the worst case, and mostly never touched."""

    def __init__(self, most_chunks: int, most_bytes: int) -> None:
        slots = np.zeros(1 << (most_chunks * 5 // 4).bit_length(), np.int32)
        starts = np.zeros(most_chunks + 1, np.int64)
        self._known = _Known(slots, starts, np.empty(most_bytes, np.uint8))
        self._count = 0

    def has_room_for(self, size: int) -> bool:
        known = self._known
        has_text = known.starts[self._count] + size < len(known.text)
        return bool(has_text) and self._count + size // 2 < len(known.starts) - 1

    def number(self, text: bytes) -> tuple[NDArray[np.int32], str]:
        """Return the chunks of records that each end in a NUL, and the new ones, one to a line."""
        known, first = self._known, self._count
        numbers, self._count = _number(np.frombuffer(text, np.uint8), known, first)
        return numbers, known.text[
            known.starts[first] : known.starts[self._count]
        ].tobytes().decode()


@kernel
def _number(text: Bytes, known: _Known, count: int) -> tuple[NDArray[np.int32], int]:
    numbers = np.empty(len(text), np.int32)
    size = newlines = position = 0
    slots, starts, stored = known.slots, known.starts, known.text
    while position < len(text):
        byte = text[position]
        if byte <= _SPACE:
            position += 1
            newlines += byte == _NEWLINE or (byte == _RETURN and text[position] != _NEWLINE)
            if byte == 0 or newlines == 2:
                numbers[size] = PARAGRAPH if byte else RECORD_END
                size, newlines = size + 1, 0
            continue
        first, digest, newlines = position, 0, 0
        while text[position] > _SPACE:
            digest = (digest + text[position]) * _MIX
            position += 1
        length = position - first
        slot = digest >> 36 & len(slots) - 1
        while slots[slot]:
            start, same = starts[slots[slot] - 1], 0
            while same < length and stored[start + same] == text[first + same]:
                same += 1
            if same == length and stored[start + length] == _NEWLINE:
                break
            slot = (slot + 1) & len(slots) - 1
        if not slots[slot]:
            for offset in range(length):
                stored[starts[count] + offset] = text[first + offset]
            stored[starts[count] + length] = _NEWLINE
            starts[count + 1] = starts[count] + length + 1
            count += 1
            slots[slot] = count
        numbers[size] = slots[slot] - 1
        size += 1
    return numbers[:size], count
