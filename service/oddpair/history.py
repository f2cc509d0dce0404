"""`--history`: when a day of stream time begins, the days that have grown too old are forgotten."""

from collections.abc import Iterator

from oddpair.alerts.log import AlertLog
from oddpair.alerts.memory import AlertsMemory
from oddpair.arrays import Ints, groups
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.items.times import NO_TIME, as_datetime
from oddpair.refits.outcomes import Outcomes
from oddpair.settings.units import DAY

_CHUNK_WEIGHT = 1 << 19


class History:
    def __init__(
        self,
        days: int | None,
        counts: Counts,
        journal: Journal,
        memory: AlertsMemory,
        log: AlertLog,
        outcomes: Outcomes,
    ) -> None:
        self._days = days
        self._counts = counts
        self._journal = journal
        self._memory = memory
        self._log = log
        self._outcomes = outcomes
        self._is_erasable = False

    def days(self, before: int, times: Ints) -> Iterator[tuple[slice, bool]]:
        """Cut a batch where days begin. Yield each part, and whether it begins one."""
        if self._days is None:
            yield slice(0, len(times)), False
            return
        for day, part in groups(times // DAY):
            yield part, day != before // DAY

    def cutoff(self, time: int) -> int | None:
        """Return the time before which records are too old at `time`, if any can be."""
        if self._days is None or time == NO_TIME:
            return None
        cutoff = (time // DAY - self._days) * DAY
        return cutoff if cutoff > self._memory.clock.began else None

    def forget(self, cutoff: int) -> Iterator[int]:
        """Work a chunk at a time, and yield how many records each had. A commit may follow any."""
        self._log.forget(as_datetime(cutoff))  # type: ignore[arg-type]
        self._outcomes.forget(cutoff)
        while batches := self._journal.expire(cutoff, _CHUNK_WEIGHT):
            for batch in batches:
                self._counts.subtract(batch)
            checked, self._is_erasable = self._memory.checked, True
            checked.records = max(checked.records, self._counts.forgotten)
            checked.resume = max(checked.resume, self._journal.start)
            yield sum(batch.size for batch in batches)

    def erase(self) -> None:
        """After a fold is committed: have the words of forgotten records leave the disk."""
        if self._is_erasable:
            self._is_erasable = False
            self._journal.erase_expired()
            self._counts.store.erase(self._log.key(0), self._log.key(self._log.last + 1))
            self._counts.store.erase(b"names/", b"names0")
