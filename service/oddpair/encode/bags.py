"""The items of many records, laid end to end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddpair.encode.strings import as_strings
from oddpair.runtime.arrays import Flags, Ints, label, owners_of, spans, starts_of
from oddpair.runtime.compiled import kernel

# The bits of a token's mark.
STOP = 1
JOINED = 2
"""It follows the token before it directly, so the two can be a phrase."""
MEMBER = 4
"""It stands for its item in this record: not a stop word, a second use, or past the cap."""
RELAYED = 8
"""It starts a text that has a link, or is a retweet."""
REPEAT = 16
"""Of a word, which has no column: it is in a command to a bot, or in one author's flood."""
FIELD_SHIFT = 4
"""The bits from here up hold the number of its column."""

# A draft of texts has these too, until the stream's language has been applied to it.
DOUBTFUL = MEMBER
"""It is a stop word if the stream is in a language that has it as one."""
VOTE_SHIFT = REPEAT.bit_length()
"""In a text's first token, the bits from here up hold the language that the text seems to be in."""


class Draft(NamedTuple):
    """Tokens as the encoder finds them: indexes of lists that later batches may extend."""

    starts: Ints
    tokens: Ints
    marks: Ints
    spellings: Any
    keys: Any
    """For each spelling, the form that it is matched by. Both are lists, or `Strings`."""
    overlong: int
    """How many items were left out for their length."""

    def of_records(self, is_kept: Flags) -> "Draft":
        sizes = np.diff(self.starts)
        indexes = np.repeat(is_kept, sizes)
        starts = starts_of(sizes[is_kept])
        return self._replace(starts=starts, tokens=self.tokens[indexes], marks=self.marks[indexes])

    def part(self, records: slice) -> "Draft":
        starts = self.starts[records.start : records.stop + 1]
        indexes, overlong = slice(starts[0], starts[-1]), 0 if records.start else self.overlong
        own = starts - starts[0], self.tokens[indexes], self.marks[indexes]
        return Draft(*own, self.spellings, self.keys, overlong)

    def unshared(self) -> "Draft":
        """Return the same tokens, with `Strings` that hold only their own spellings."""
        used, tokens = label(self.tokens)
        spellings, keys = (as_strings([own[at] for at in used.tolist()]) for own in self[3:5])
        return self._replace(tokens=tokens, spellings=spellings, keys=keys)


class Bags(NamedTuple):
    """Tokens under the state's own numbers. Record `r` has those from `starts[r]` on."""

    starts: Ints
    items: Ints
    spellings: Ints
    marks: Ints

    def records(self) -> Ints:
        return owners_of(self.starts)

    def marked(self, bit: int) -> Flags:
        return (self.marks & bit).astype(np.bool_)

    def members(self) -> tuple[Ints, Ints]:
        """Return where each record's members start, and the members' indexes among the tokens."""
        return _members(self.starts, self.marks)

    def of_records(self, is_kept: Flags) -> "Bags":
        sizes = np.diff(self.starts)
        indexes = np.flatnonzero(np.repeat(is_kept, sizes))
        return Bags(starts_of(sizes[is_kept]), *(values[indexes] for values in self[1:]))

    def taken(self, records: Ints) -> "Bags":
        firsts, ends = self.starts[records], self.starts[records + 1]
        indexes = spans(firsts, ends)[1]
        return Bags(starts_of(ends - firsts), *(values[indexes] for values in self[1:]))


def joined_starts(parts: Sequence[Ints]) -> Ints:
    return starts_of(np.concatenate([np.diff(starts) for starts in parts]))


def joined_bags(parts: Sequence[Bags]) -> Bags:
    starts, *arrays = zip(*parts, strict=True)
    return Bags(joined_starts(starts), *map(np.concatenate, arrays))


@kernel(refcounts=True)
def _members(starts: Ints, marks: Ints) -> tuple[Ints, Ints]:
    own_starts, indexes, size = np.zeros_like(starts), np.empty_like(marks), 0
    for record in range(len(starts) - 1):
        for token in range(starts[record], starts[record + 1]):
            indexes[np.uint64(size)] = token
            size += marks[np.uint64(token)] & MEMBER != 0
        own_starts[record + 1] = size
    return own_starts, indexes[:size]
