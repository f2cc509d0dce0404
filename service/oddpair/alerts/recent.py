"""The recent past of one source, with each item's records linked from newest to oldest.

How far back a record sees depends on the records alone, never on batches or the memory limit.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddpair.arrays import Ints
from oddpair.compiled import kernel
from oddpair.counts.batch import RECORD_WEIGHT, Batch
from oddpair.items.bags import MEMBER
from oddpair.relations import Source

HORIZON = 1 << 21
"""How far back a record sees, in the weight of the records between."""

Small = NDArray[np.int32]


class PastRecords(NamedTuple):
    times: Ints
    authors: Ints
    weights: Ints
    """The weight of all records before this one."""
    oldest: Ints
    """The first record that this one sees."""
    starts: Ints
    """Its first token. The element after the last record's is valid too."""


class PastTokens(NamedTuple):
    items: Small
    spellings: Small
    marks: Small
    records: Small
    earlier: Small
    """For a member, the same item's member in the last record before that has it, or -1."""


class Recent:
    """Records and tokens are known by their places in its arrays, valid until the next `add`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.first = 0
        """The number, in the stream, of the record at place 0."""
        self.size = 0
        self.records = PastRecords(*(np.zeros(1, np.int64) for _ in PastRecords._fields))
        self.tokens = PastTokens(*(np.zeros(0, np.int32) for _ in PastTokens._fields))
        self._latest = np.zeros(1, np.int32)

    def add(self, batch: Batch) -> None:
        bags = batch.bags[self.source]
        self._make_room(batch.size, len(bags.items))
        self.first = batch.first - self.size
        past, tokens, start = self.records, self.tokens, int(self.records.starts[self.size])
        new = slice(self.size, self.size + batch.size)
        with_end, new_tokens = slice(new.start, new.stop + 1), slice(start, start + len(bags.items))
        weights = sum(other.starts for other in batch.bags.values())
        weights += RECORD_WEIGHT * np.arange(batch.size + 1) + past.weights[self.size]
        past.times[new], past.authors[new] = batch.times, batch.authors
        past.weights[with_end], past.starts[with_end] = weights, start + bags.starts
        past.oldest[new] = np.searchsorted(past.weights[: new.stop], past.weights[new] - HORIZON)
        tokens.items[new_tokens], tokens.spellings[new_tokens] = bags.items, bags.spellings
        tokens.marks[new_tokens] = bags.marks
        tokens.records[new_tokens] = self.size + bags.records()
        self.size = new.stop
        _link(tokens, self._latest, new_tokens.start, new_tokens.stop, MEMBER)

    def span(self, record: int) -> slice:
        """Return the places of a record's tokens."""
        return slice(int(self.records.starts[record]), int(self.records.starts[record + 1]))

    def holders(self, record: int, item: int) -> Iterator[int]:
        """Yield this record, which holds `item`, and then those before it that do."""
        span = self.span(record)
        token = span.start + int(np.argmax(self.tokens.items[span] == item))
        while token >= 0 and self.tokens.records[token] >= self.records.oldest[record]:
            yield int(self.tokens.records[token])
            token = self.tokens.earlier[token]

    def _make_room(self, records: int, tokens: int) -> None:
        """If the arrays are full, move what is still in sight to the front of new ones."""
        past, end = self.records, int(self.records.starts[self.size])
        if self.size + records < len(past.starts) and end + tokens <= len(self.tokens.items):
            return
        gone = int(past.oldest[self.size - 1]) if self.size else 0
        start, size = int(past.starts[gone]), self.size - gone
        room = size + records + HORIZON // 8
        self.records = PastRecords(*(_moved(part[gone : self.size + 1], room) for part in past))
        room = end - start + tokens + HORIZON // 2
        self.tokens = PastTokens(*(_moved(part[start:end], room) for part in self.tokens))
        self.records.starts[: size + 1] -= start
        self.records.oldest[:size] = np.maximum(self.records.oldest[:size] - gone, 0)
        self.tokens.records[: end - start] -= gone
        self.size = size
        self._latest = np.zeros(1 << room.bit_length(), np.int32)
        _link(self.tokens, self._latest, 0, end - start, MEMBER)


def _moved(values: NDArray[Any], room: int) -> NDArray[Any]:
    moved = np.zeros(room, values.dtype)
    moved[: len(values)] = values
    return moved


@kernel
def _link(tokens: PastTokens, latest: Small, first: int, end: int, member: int) -> None:
    """Fill in `earlier`. `latest` is a hash table of each item's last member, plus one."""
    mask = len(latest) - 1
    for token in range(first, end):
        tokens.earlier[token] = -1
        if tokens.marks[token] & member:
            item = np.int64(tokens.items[token])
            slot, step = item & mask, item * 40503 >> 4 | 1
            while latest[slot] and tokens.items[latest[slot] - 1] != item:
                slot = (slot + step) & mask
            tokens.earlier[token], latest[slot] = latest[slot] - 1, token + 1
