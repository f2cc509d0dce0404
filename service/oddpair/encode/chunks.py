"""Cutting text into chunks at white space, in compiled code."""

import numpy as np

from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import Bytes, Ints
from oddpair.runtime.compiled import kernel

# In place of where a chunk starts.
PARAGRAPH = -1
RECORD_END = -2
LINE_END = -3

_NEWLINE, _RETURN, _SPACE = 10, 13, 32


def chunks_of(texts: Strings) -> Strings:
    """Return the chunks of some texts, with a mark for each end of a line, paragraph or text."""
    most = 2 * (np.count_nonzero(texts.data <= _SPACE) + len(texts)) + 1
    firsts, ends = np.empty((2, most), np.int64)
    size = _cut(texts.data, texts.firsts, texts.ends, firsts, ends)
    return Strings(texts.data, firsts[:size], ends[:size])


@kernel
def _cut(data: Bytes, text_firsts: Ints, text_ends: Ints, firsts: Ints, ends: Ints) -> int:
    size = 0
    for record in range(len(text_firsts)):
        first, end = text_firsts[record], text_ends[record]
        newlines, counted_at = 0, size  # The line endings since there were so many entries.
        for at in range(first, end):
            byte = data[np.uint64(at)]
            # With no branch for a space, whose position the processor could not predict.
            firsts[np.uint64(size)], ends[np.uint64(size)] = first, at
            size += (byte <= _SPACE) & (at > first)
            first = at + 1 if byte <= _SPACE else first
            if byte <= _RETURN and _ends_line(data, at, end):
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
