"""Texts to tokens. The rules in `words` run once for each distinct chunk, and are remembered."""

from collections.abc import Collection
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddpair.arrays import Growing, Ints
from oddpair.compiled import kernel
from oddpair.items.bags import JOINED, STOP, Draft
from oddpair.items.chunks import RECORD_END, Chunks
from oddpair.items.markup import without_markup
from oddpair.items.words import BREAK, END, pieces, word_keys

LONGEST_WORD = 100

# In place of a spelling's number.
_BREAK, _OVERLONG, _END = -1, -2, -3


class _Splits(NamedTuple):
    """Chunk `c` consists of `codes[starts[c] : starts[c + 1]]`."""

    starts: Ints
    codes: Ints
    places: Ints
    """Scratch: a zero for each spelling."""


class Tokeniser:
    def __init__(self, stop_words: Collection[str], *, exact: bool, remembered: int) -> None:
        """`remembered` is about how many distinct chunks to keep in memory."""
        self._stop_words = frozenset(stop_words)
        self._exact = exact
        self._remembered = remembered
        self._start_afresh(0)

    def encode(self, texts: list[str]) -> Draft:
        data = without_markup(_terminated(texts)).encode()
        known = max(len(self._starts.values), 3 * len(self._spellings))
        if known > self._remembered or not self._chunks.has_room_for(len(data)):
            self._start_afresh(len(data))
        chunks, new_chunks = self._chunks.number(data)
        self._learn(pieces(new_chunks))
        splits = _Splits(self._starts.values, self._pieces.values, self._places.values)
        starts, tokens, joined, used, overlong = _expand(chunks, splits, RECORD_END)
        marks = joined * JOINED | self._marks.values[used][tokens]
        spellings = list(map(self._spellings.__getitem__, numbers := used.tolist()))
        keys = spellings if self._exact else list(map(self._keys.__getitem__, numbers))
        return Draft(starts, tokens, marks, spellings, keys, overlong)

    def _start_afresh(self, size: int) -> None:
        self._chunks = Chunks(self._remembered + size + 1, 16 * self._remembered + 2 * size + 1)
        self._starts, self._pieces, self._places, self._marks = (Growing() for _ in range(4))
        self._starts.extend(np.zeros(1, np.int64))
        self._codes = {BREAK: _BREAK, END: _END}
        self._spellings: list[str] = []
        self._keys: list[str] = []

    def _learn(self, found: list[str]) -> None:
        if not found:
            return
        unseen = [word for word in dict.fromkeys(found) if word not in self._codes]
        self._codes.update((word, _OVERLONG) for word in unseen if len(word) > LONGEST_WORD)
        new = [word for word in unseen if len(word) <= LONGEST_WORD]
        self._codes.update(zip(new, count(len(self._spellings))))
        keys = word_keys(new)
        self._spellings += new
        self._keys += keys
        stops = np.fromiter(map(self._stop_words.__contains__, keys), np.int64, len(keys))
        self._marks.extend(stops * STOP)
        self._places.extend(np.zeros_like(stops))
        codes = np.fromiter(map(self._codes.__getitem__, found), np.int64, len(found))
        ends = np.flatnonzero(codes == _END)
        self._starts.extend(ends - np.arange(len(ends)) + len(self._pieces.values))
        self._pieces.extend(codes[codes != _END])


def _terminated(texts: list[str]) -> str:
    joined = "\0".join([*texts, ""])
    if joined.count("\0") == len(texts):
        return joined
    return _terminated([text.replace("\0", " ") for text in texts])


@kernel
def _expand(
    chunks: NDArray[np.int32], splits: _Splits, record_end: int
) -> tuple[Ints, Ints, Ints, Ints, int]:
    """Return the records' starts, their tokens, which are joined, the spellings, and the skips."""
    most = records = 0
    for chunk in chunks:
        records += chunk == record_end
        most += splits.starts[chunk + 1] - splits.starts[chunk] if chunk >= 0 else 0
    starts = np.zeros(records + 1, np.int64)
    tokens, joined = np.empty(most, np.int64), np.empty(most, np.int64)
    used, places = np.empty(most, np.int64), splits.places
    size = record = distinct = overlong = follows = 0
    for chunk in chunks:
        if chunk < 0:
            follows = 0
            if chunk == record_end:
                record += 1
                starts[record] = size
            continue
        for position in range(splits.starts[chunk], splits.starts[chunk + 1]):
            code = splits.codes[position]
            if code < 0:
                follows, overlong = 0, overlong + (code == _OVERLONG)
                continue
            if not places[code]:
                used[distinct] = code
                distinct += 1
                places[code] = distinct
            tokens[size], joined[size] = places[code] - 1, follows
            size, follows = size + 1, 1
    for place in range(distinct):
        places[used[place]] = 0
    return starts, tokens[:size], joined[:size], used[:distinct], overlong
