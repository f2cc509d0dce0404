"""`--history`: subtracting old days from the counts, and clearing their words off the disk."""

from collections.abc import Iterator

from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.encode.times import NO_TIME
from oddpair.settings.units import DAY
from oddpair.state import keys
from oddpair.state.values import Transaction

_CHUNK_WEIGHT = 1 << 19


class Retention:
    """Applies --history: it subtracts records that are older than so many days, if any are set."""

    def __init__(
        self, days: int | None, transaction: Transaction, counts: Counts, journal: Journal
    ) -> None:
        self._days = days
        self._transaction = transaction
        self._counts = counts
        self._journal = journal
        self._is_erasable = journal.has_expired
        self._is_busy = False
        transaction.purges = int(counts.forgotten > 0)

    def cutoff(self, time: int, began: int) -> int | None:
        """Return the time before which records are too old at `time`, if any can be."""
        if self._days is None or time == NO_TIME:
            return None
        cutoff = (time // DAY - self._days) * DAY
        return cutoff if cutoff > began else None

    def forget(self, cutoff: int) -> Iterator[int]:
        """Work a chunk at a time, and yield how many records each had. A commit may follow any."""
        while batches := self._journal.expire(cutoff, _CHUNK_WEIGHT):
            for batch in batches:
                self._counts.subtract(batch)
            self._is_erasable = self._is_busy = True
            yield sum(batch.size for batch in batches)

    def wants_flush(self) -> bool:
        """Ask at each commit. It waits for one that forgets nothing, which a backlog seldom has."""
        was_busy, self._is_busy = self._is_busy, False
        return self._journal.has_expired and not was_busy

    def purge(self) -> None:
        """After a flush that was asked for: have the words of forgotten records leave the disk.

        It is slow, so it does not follow the flushes that a backlog needs for its memory.
        """
        if self._is_erasable:
            self._is_erasable = False
            self._journal.erase_expired()
            for prefix in (keys.NAMES, *keys.WITH_EXAMPLES):
                self._transaction.store.erase(*keys.starting_with(prefix))
            self._transaction.purges += 1
