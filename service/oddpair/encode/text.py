"""Texts to tokens. The rules in `words` run once for each distinct chunk, and are remembered."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from oddpair.encode.bags import DOUBTFUL, JOINED, RELAYED, REPEAT, STOP, Draft
from oddpair.encode.chunks import LINE_END, RECORD_END, chunks_of
from oddpair.encode.context import LINE_START, KnownWords
from oddpair.encode.languages import WordRules
from oddpair.encode.markup import SIGNS, without_markup
from oddpair.encode.numbering import Numbering
from oddpair.encode.strings import Strings, as_strings
from oddpair.encode.words import BREAK, END
from oddpair.runtime.arrays import Growing, Ints, Small, spans
from oddpair.runtime.compiled import kernel

LONGEST_WORD = 100
_LONGEST_COMMAND = 8

# In place of a piece's code, which is its spelling's number and then the marks that it always has.
_BREAK, _OVERLONG, _END, _SEVERAL = -1, -2, -3, -4
_NOT_WORDS = {BREAK: _BREAK, END: _END}
_MARK_BITS, _OWN_MARKS = 3, STOP | DOUBTFUL


class _Splits(NamedTuple):
    """Chunk `c` consists of `codes[starts[c] : starts[c + 1]]`."""

    starts: Small
    codes: Small
    only: Small
    """The code of a chunk that is one piece, as most are. It spares two looks into memory."""


class Tokeniser:
    """Turns texts into tokens. A text has the same tokens whatever came before it."""

    def __init__(self, rules: WordRules, remembered: int) -> None:
        """`remembered` is about how many distinct chunks to keep in memory."""
        self._rules = rules
        self._remembered = remembered
        self._start_afresh()

    def encode(self, values: Sequence[str]) -> Draft:
        texts = as_strings(values)
        known = max(self._chunks.count, self._chunks.size // 16, 3 * len(self._words.spellings))
        if known > self._remembered:
            self._start_afresh()
        known = self._chunks.count
        chunks = self._chunks.number(chunks_of(_without_markup(texts)))
        if self._chunks.count > known:
            self._learn(self._rules.pieces(self._chunks.since(known)))
        splits = _Splits(self._starts.values, self._codes.values, self._only.values)
        starts = np.zeros(len(texts) + 1, np.int64)
        tokens, marks = np.empty((2, _most_tokens(chunks, splits)), np.int64)
        overlong = _expand(chunks, splits, starts, tokens, marks)
        tokens, marks = tokens[: starts[-1]], marks[: starts[-1]]
        self._words.settle(starts, tokens, marks)
        relayed = texts.holding(b"://", b"RT @")
        marks[starts[relayed[starts[relayed] < starts[relayed + 1]]]] |= RELAYED
        commands = _commands(texts, np.diff(starts))
        marks[spans(starts[commands], starts[commands + 1])[1]] |= REPEAT
        return Draft(starts, tokens, marks, self._words.spellings, self._words.keys, overlong)

    def _start_afresh(self) -> None:
        self._chunks, self._pieces = Numbering(END), Numbering("\0")
        self._starts, self._codes, self._only = (Growing(np.int32) for _ in _Splits._fields)
        self._starts.extend(np.zeros(1, np.int32))
        self._piece_codes = Growing(np.int32)
        self._words = KnownWords(self._rules)

    def _learn(self, found: list[str]) -> None:
        """Take the pieces of the new chunks."""
        known = self._pieces.count
        numbers = self._pieces.number(as_strings(found))
        self._piece_codes.extend(self._coded(self._pieces.listed_since(known)))
        codes = self._piece_codes.values[numbers]
        ends = np.flatnonzero(codes == _END)
        self._only.extend(np.where(np.diff(ends, prepend=-1) == 2, codes[ends - 1], _SEVERAL))
        self._starts.extend(ends - np.arange(len(ends)) + len(self._codes.values))
        self._codes.extend(codes[codes != _END])

    def _coded(self, new: list[str]) -> Ints:
        codes = np.where(np.fromiter(map(len, new), np.int64) > LONGEST_WORD, _OVERLONG, 0)
        for piece in _NOT_WORDS.keys() & new:
            codes[new.index(piece)] = _NOT_WORDS[piece]
        is_word = codes == 0
        first = len(self._words.spellings)
        marks = self._words.add(list(compress(new, is_word.tolist())))
        codes[is_word] = (np.arange(len(marks)) + first) << _MARK_BITS | marks
        return codes


def _without_markup(texts: Strings) -> Strings:
    if not len(marked := texts.holding(*SIGNS)):
        return texts
    joined = "\0".join(text.replace("\0", " ") for text in texts.take(marked))
    return texts.replaced(marked, as_strings(without_markup(joined).split("\0")))


def _commands(texts: Strings, sizes: Ints) -> Ints:
    """Return the short texts that begin like `!vote`, as commands to a chat's bots do."""
    short = np.flatnonzero((sizes > 0) & (sizes <= _LONGEST_COMMAND))
    marked = short[texts.data[texts.firsts[short]] == ord("!")]
    is_command = [texts[text].lstrip("!")[:1].isalnum() for text in marked.tolist()]
    return np.asarray(marked[np.array(is_command, np.bool_)])


@kernel
def _most_tokens(chunks: Small, splits: _Splits) -> int:
    most = len(chunks)
    for chunk in chunks:
        if chunk >= 0 and splits.only[chunk] == _SEVERAL:
            most += splits.starts[chunk + 1] - splits.starts[chunk]
    return most


@kernel
def _expand(chunks: Small, splits: _Splits, starts: Ints, tokens: Ints, marks: Ints) -> int:
    """Fill in the records' starts, tokens and marks. Return how many words were too long."""
    size = record = overlong = 0
    position = LINE_START
    for chunk in chunks:
        if chunk < 0:
            position = LINE_START | (position if chunk == LINE_END else 0)
            if chunk == RECORD_END:
                record += 1
                starts[record] = size
        elif splits.only[chunk] >= 0:
            code = splits.only[chunk]
            tokens[size], marks[size] = code >> _MARK_BITS, position | code & _OWN_MARKS
            size, position = size + 1, JOINED
        else:
            for piece in range(splits.starts[chunk], splits.starts[chunk + 1]):
                code = splits.codes[piece]
                tokens[size], marks[size] = code >> _MARK_BITS, position | code & _OWN_MARKS
                size, position = size + (code >= 0), JOINED if code >= 0 else position & LINE_START
                overlong += code == _OVERLONG
    return overlong
