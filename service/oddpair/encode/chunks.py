"""Cutting text into chunks at white space, in compiled code."""

import numpy as np

from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import Bytes, Ints
from oddpair.runtime.bits import RowSet, Words, lowest_bit, mask
from oddpair.runtime.compiled import kernel

# In place of where a chunk starts.
PARAGRAPH = -1
RECORD_END = -2
LINE_END = -3

_NEWLINE, _RETURN, _SPACE = 10, 13, 32


def chunks_of(texts: Strings) -> Strings:
    """Return the chunks of some texts, with a mark for each end of a line, paragraph or text."""
    spaces = RowSet.of(texts.data <= _SPACE, 0)
    firsts, ends = np.empty((2, 2 * (spaces.count() + len(texts)) + 1), np.int64)
    size = _cut(texts.data, spaces.words, texts.firsts, texts.ends, firsts, ends)
    return Strings(texts.data, firsts[:size], ends[:size])


@kernel
def _cut(
    data: Bytes, spaces: Words, text_firsts: Ints, text_ends: Ints, firsts: Ints, ends: Ints
) -> int:
    size = 0
    for record in range(len(text_firsts)):
        first, end = text_firsts[record], text_ends[record]
        newlines, counted_at = 0, size  # The line endings since there were so many entries.
        for word in range(first >> 6, end + 63 >> 6 if end > first else 0):
            bits = np.int64(spaces[word] & mask(word, text_firsts[record], end))
            while bits:
                at, bits = 64 * word + lowest_bit(bits), bits & bits - 1
                firsts[np.uint64(size)], ends[np.uint64(size)] = first, at
                size, first = size + (at > first), at + 1
                if data[np.uint64(at)] <= _RETURN and _ends_line(data, at, end):
                    newlines = (newlines if size == counted_at else 0) + 1
                    firsts[size] = ends[size] = LINE_END if newlines % 2 else PARAGRAPH
                    size = counted_at = size + 1
        firsts[size], ends[size] = first, end
        size += end > first
        firsts[size] = ends[size] = RECORD_END
        size += 1
    return size


@kernel
def _ends_line(data: Bytes, at: int, end: int) -> bool:
    if data[at] == _RETURN:
        return at + 1 == end or data[at + 1] != _NEWLINE
    return bool(data[at] == _NEWLINE)
