"""Stored values, numbered from 1, that are added at one end and dropped from the other."""

from collections.abc import Iterator, Sequence

from oddpair.state.base import require
from oddpair.state.values import Transaction, Value

_PAGE = 200


class PendingErasure:
    """Tells when a queue of outgoing messages should be erased from the disk.

    A message that was waiting when `--history` erased its records still quotes them, and deleting
    it leaves its bytes in RocksDB's files. Erasing is slow, so it is done once, after the last
    such message has been sent.
    """

    def __init__(self) -> None:
        self._purges = 0
        self._last = 0

    def is_due(self, purges: int, sent: int, last: int, *, is_closing: bool = False) -> bool:
        """`purges` is `Transaction.purges`. `sent` and `last` are message numbers."""
        if purges != self._purges:
            self._purges, self._last = purges, last
        if is_due := self._last > 0 and (sent >= self._last or is_closing):
            self._last = 0
        return is_due


class Queue:
    """A stored queue of numbered values.

    None of it stays in memory. Its changes are made durable by the next commit.
    """

    def __init__(self, transaction: Transaction, name: bytes) -> None:
        self._transaction = transaction
        self._head = Value(name, tuple[int, int])
        self.dropped, self.last = transaction.read(self._head) or (0, 0)

    def __len__(self) -> int:
        return self.last - self.dropped

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        for after in range(self.dropped, self.last, _PAGE):
            yield from self.read(after, _PAGE)

    def __reversed__(self) -> Iterator[tuple[int, bytes]]:
        for end in range(self.last, self.dropped, -_PAGE):
            after = max(end - _PAGE, self.dropped)
            yield from reversed(self.read(after, end - after))

    def extend(self, values: Sequence[bytes]) -> None:
        for number, value in enumerate(values, self.last + 1):
            self.replace(number, value)
        if values:
            self.last += len(values)
            self._save()

    def replace(self, number: int, value: bytes) -> None:
        self._transaction.put(self.key(number), value)

    def read(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        """Return the first `limit` values after number `after`, each with its number."""
        numbers = range(max(after, self.dropped) + 1, self.last + 1)[:limit]
        keys, puts = list(map(self.key, numbers)), self._transaction.puts
        committed = [key for key in keys if key not in puts]
        stored = iter(require(self._transaction.store, committed) if committed else ())
        values = (puts[key] if key in puts else next(stored) for key in keys)
        return list(zip(numbers, values, strict=True))

    def drop(self, last: int) -> None:
        """Drop the values up to number `last`. Later ones are numbered after it in any case."""
        for number in range(self.dropped, min(last, self.last)):
            self._transaction.delete(self.key(number + 1))
        if last > self.dropped:
            self.dropped, self.last = last, max(last, self.last)
            self._save()

    def key(self, number: int) -> bytes:
        return b"%s/%016d" % (self._head.key, number)

    def _save(self) -> None:
        self._transaction.write(self._head, (self.dropped, self.last))
