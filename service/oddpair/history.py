"""`--history`: when a day of stream time begins, the days that have grown too old are forgotten."""

from collections.abc import Iterator
from typing import NamedTuple

from oddpair.alerts.log import AlertLog
from oddpair.alerts.memory import AlertsMemory
from oddpair.arrays import Flags, Ints, groups
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.items.times import NO_TIME, as_datetime
from oddpair.refits.outcomes import Outcomes
from oddpair.settings.units import DAY

_CHUNK_WEIGHT = 1 << 19
_LEAP_DAYS = 4
"""A longer step of the clock is doubted. That over a long weekend is not."""
_TO_TRUST = 50


class Dawn(NamedTuple):
    """What comes before a record of this time is kept apart, so that it can be forgotten apart."""

    time: int
    forgets: bool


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
        self._is_erasable = bool(journal.cuts)
        self._is_busy = False

    def days(self, before: int, times: Ints, is_late: Flags) -> Iterator[tuple[slice, Dawn | None]]:
        """Cut a batch where days begin, and where a leap comes to be trusted."""
        if self._days is None:
            yield slice(0, len(times)), None
            return
        for day, part in groups(times // DAY):
            first, dawn = part.start, None
            if day != before // DAY:
                is_leap = before != NO_TIME and day - before // DAY > _LEAP_DAYS
                self._memory.doubt = _TO_TRUST * is_leap
                dawn = Dawn(int(times[first]), forgets=not is_leap)
            if (trusted := self._trusted_at(part, is_late)) is not None:
                if trusted > first:
                    yield slice(first, trusted), dawn
                first, dawn = trusted, Dawn(int(times[trusted]), forgets=True)
            yield slice(first, part.stop), dawn
            before = int(times[part.stop - 1])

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
            checked, self._is_erasable, self._is_busy = self._memory.checked, True, True
            checked.records = max(checked.records, self._counts.forgotten)
            checked.resume = max(checked.resume, self._journal.start)
            yield sum(batch.size for batch in batches)

    def wants_fold(self) -> bool:
        """Ask at each commit. It waits for one that forgets nothing, which a backlog seldom has."""
        was_busy, self._is_busy = self._is_busy, False
        return bool(self._journal.cuts) and not was_busy

    def erase(self) -> None:
        """After a fold is committed: have the words of forgotten records leave the disk."""
        if self._is_erasable:
            self._is_erasable = False
            self._journal.erase_expired()
            self._counts.store.erase(self._log.key(0), self._log.key(self._log.last + 1))
            self._counts.store.erase(b"names/", b"names0")

    def _trusted_at(self, part: slice, is_late: Flags) -> int | None:
        """A few wrong dates can move the clock. The records after them are then all late."""
        memory = self._memory
        for place in range(part.start, part.stop) if memory.doubt else ():
            memory.doubt = _TO_TRUST if is_late[place] else memory.doubt - 1
            if not memory.doubt:
                return place
        return None
