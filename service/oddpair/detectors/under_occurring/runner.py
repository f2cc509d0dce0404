"""Runs the checks that have fallen due: at once, or in a thread while records are counted."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import takewhile

import msgspec

from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.detectors.under_occurring.report import Pattern, Report
from oddpair.detectors.under_occurring.reporter import CheckProgress, Reporter
from oddpair.detectors.under_occurring.schedule import Due, checkpoints
from oddpair.model.relations import RelationName

MOST_LAG = 200_000
"""Counting waits for a check that fell due so many records ago."""

Checked = tuple[Report, CheckProgress]


class CheckRunner:
    """Hands out the checks' reports in order, and keeps `progress` at the last that was taken."""

    def __init__(
        self,
        relations: Sequence[RelationName],
        counts: Counts,
        journal: Journal,
        progress: CheckProgress,
        relayed: dict[int, Checked],
    ) -> None:
        """A check that is in `relayed`, under its record count, was run by another process."""
        self._relayed = relayed
        self._relations = relations
        self._counts = counts
        self._journal = journal
        self._progress = progress
        self._thread = ThreadPoolExecutor(1, "oddpair-checks")
        self.restart()

    @property
    def pending(self) -> int:
        """How many checkpoints are due. Any thread may ask."""
        return len(self._dues(self._progress.records)) if self._relations else 0

    @property
    def finished(self) -> int:
        """The record count up to which `reports` would not have to wait."""
        done = [due.records for due, job in self._under_way if job.done()]
        return max(done, default=self._progress.records)

    def reports(self, chances: dict[Pattern, float], until: int | None) -> Iterator[Report]:
        """Yield the due reports. Each counts as taken once the next is asked for.

        With `until`, the checks of more records than that go on in the thread.
        """
        progress, end, forgotten = self._progress, self._counts.end, self._counts.forgotten
        if not self._relations:
            # Should this kind be turned on later, it starts from the recent window.
            progress.records, progress.fitted = end, None
            progress.resume = self._journal.recent_start
            return
        progress.records = max(progress.records, forgotten)
        dues = self._take_dues()
        if until is not None:
            while dues:
                job = self._thread.submit(self._reporter.report, dues[0], forgotten, chances)
                self._under_way.append((dues.pop(0), job))
        last = end if until is None else max(until, end - MOST_LAG)
        while self._under_way and self._under_way[0][0].records <= last:
            yield from self._handed(*self._under_way.popleft()[1].result())
        for due in dues:
            if relayed := self._relayed.pop(due.records, None):
                report, reached = relayed
                # Each process joins the journal's entries in its own way, since a flush ends one.
                reached.resume = self._journal.entry_start(reached.resume)
                yield from self._handed(report, reached)
            else:
                yield from self._handed(*self._reporter.report(due, forgotten, chances))

    def restart(self) -> None:
        """Drop the checks under way and all that they have read. The next call begins them anew."""
        self._thread.shutdown(cancel_futures=True)
        self._thread = ThreadPoolExecutor(1, "oddpair-checks")
        self._under_way = deque[tuple[Due, Future[Checked]]]()
        self._reporter = Reporter(self._relations, self._journal, self._progress)
        self._next = next(checkpoints(self._progress.records))

    def _take_dues(self) -> list[Due]:
        """Return the due checkpoints that have not been begun."""
        if self._next.records > self._counts.end:
            return []
        self._journal.seal()  # So that the entries which they read stay as they are.
        dues = self._dues(max(self._next.records - 1, self._progress.records))
        self._next = next(checkpoints(self._counts.end))
        return dues

    def _dues(self, after: int) -> list[Due]:
        end = self._counts.end
        return list(takewhile(lambda due: due.records <= end, checkpoints(after)))

    def _handed(self, report: Report, reached: CheckProgress) -> Iterator[Report]:
        yield report
        progress = self._progress
        progress.records, progress.resume, progress.fitted = msgspec.structs.astuple(reached)
