"""Makes the report of each checkpoint from the records of the journal.

The state holds only how far the checks have come, which is committed with their alerts. After a
restart the last refit is done again from the journal, so the later checks have the same results.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING

import msgspec

from oddpair.counts.journal import Journal
from oddpair.detectors.under_occurring.report import Pattern, Report, Shortfall
from oddpair.detectors.under_occurring.schedule import Due
from oddpair.detectors.under_occurring.window import CheckWindow, WindowPart
from oddpair.model.errors import TooLittleDataError
from oddpair.model.relations import RELATIONS, RelationName
from oddpair.state import keys
from oddpair.state.values import Value

if TYPE_CHECKING:
    from oddpair.detectors.under_occurring.checker import Checker


class CheckProgress(msgspec.Struct):
    """How far the search for under-occurring pairs has come."""

    records: int = 0
    resume: int = 0
    """Where in the journal the records of the last refit start."""
    fitted: tuple[int, int] | None = None
    """How many records had been forgotten at that refit, and how many counted."""


CHECKS = Value(keys.DETECTORS + b"under_occurring", CheckProgress)


class Reporter:
    """Keeps each relation's window and `Checker`.

    It only reads sealed entries of the journal, so it can run beside the thread that appends.
    """

    def __init__(
        self, relations: Sequence[RelationName], journal: Journal, progress: CheckProgress
    ) -> None:
        self._relations, self._journal, self._progress = relations, journal, copy(progress)
        self._windows = dict.fromkeys(relations, CheckWindow())
        self._checkers: dict[RelationName, Checker] | None = None
        self._unread, self._end, self._forgotten = progress.resume, 0, 0

    def report(
        self, due: Due, forgotten: int, chances: dict[Pattern, float]
    ) -> tuple[Report, CheckProgress]:
        """Run the next check, and return the progress to store with its alerts."""
        progress, self._forgotten = self._progress, forgotten
        # A refit of records that have since been forgotten could not be done again.
        if due.refit or not progress.fitted or progress.fitted[0] != forgotten:
            progress.fitted, self._checkers = (forgotten, due.records), None
        if self._checkers is None:
            self._checkers = dict(self._refitted(progress.fitted[1]))
        windows, shortfalls, spellings = self._until(due.records), list[Shortfall](), {}
        for name, checker in self._checkers.items():
            found = list(checker.gaps(chances["gap"])) if due.refit else []
            found += checker.quiet(windows[name], chances["quiet"])
            named = {item for shortfall in found for item in (*shortfall.items, *shortfall.links)}
            spellings[name] = windows[name].spellings(named)
            shortfalls += found
        time = int(windows[self._relations[0]].parts[-1].times[-1])
        progress.records = due.records
        return Report(due.records, time, due.refit, shortfalls, spellings), copy(progress)

    def _refitted(self, records: int) -> "Iterator[tuple[RelationName, Checker]]":
        from oddpair.detectors.under_occurring.checker import Checker  # scipy is slow to import.

        windows = self._until(records)
        self._progress.resume = min(window.parts[0].entry for window in windows.values())
        for name, window in windows.items():
            with suppress(TooLittleDataError):
                yield name, Checker(name, window)

    def _until(self, records: int) -> dict[RelationName, CheckWindow]:
        """Read the journal as far as needed, and return the windows as of a record count."""
        forgotten, journal = self._forgotten, self._journal
        while self._end < records:
            batch = next(journal.read(max(self._unread, journal.start)))
            self._unread, self._end = batch.end, batch.first + batch.size
            for name, window in self._windows.items() if batch.size else ():
                part = WindowPart.of(batch, RELATIONS[name].source)
                self._windows[name] = CheckWindow((*window.latest().parts, part))
        for name, window in self._windows.items():
            self._windows[name] = window.between(forgotten, self._end)
        return {name: own.between(0, records).latest() for name, own in self._windows.items()}
