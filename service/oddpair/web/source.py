"""What the server reads from the state by itself: a few small values, and never the counts."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import Field

from oddpair.alerting.list_edits import listed_entries
from oddpair.alerting.log import AlertLog
from oddpair.alerting.marks.log import Marks
from oddpair.alerting.rules import RULES
from oddpair.counts.journal import Journal
from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.model.errors import DamagedStateError
from oddpair.model.output import ListedEntry, Output
from oddpair.model.relations import RelationName
from oddpair.queries.period import Span, kept_times
from oddpair.sequence.watermark import WATERMARK, Watermark
from oddpair.settings.base import Options
from oddpair.settings.counting import Counting
from oddpair.settings.units import milliseconds_in
from oddpair.state.identity import read_identity
from oddpair.state.migrations import migrated
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction
from oddpair.web.messages import version_of

ALPHAS = [0, 0.1, 0.3, 1, 3, 10, 30, 100, 1000]
_PERIODS = ("10m", "1h", "6h", "24h", "7d", "30d", "365d")
_ENOUGH_RECORDS = 3000
_LOOK_SECONDS = 0.5


class Status(Output):
    """The state as of its last commit."""

    id: str | None = Field(description="It tells this state from any other. Null until a commit.")
    version: int = Field(description="A query's Oddpair-Version header has it too, if up to date.")
    revision: int = Field(description="It rises whenever records are erased.")
    name: str = Field(description="The name of its folder.")
    is_generated: bool = Field(description="Whether its records are the demo's.")
    read: int = Field(description="How many records it has taken in, duplicates included.")
    relations: list[RelationName]
    columns: list[str]
    by: str | None = Field(description="The column that `--by` names.")
    began: datetime | None = Field(description="The time of its oldest record.")
    now: datetime | None = Field(description="The stream's time.")
    window: float = Field(description="--window, in seconds.")
    recent: str | None = Field(description="A period for `since` that suits the stream's pace.")
    alphas: list[float] = Field(ALPHAS, description="The values that the page's slider has.")
    last_alert: int = Field(description="The number of the latest alert, or 0.")


class StateReader:
    """Reads a state's status and alert log for the server, without opening its counts."""

    has_writer = True
    """Whether the state is known to have a process that answers commands."""

    def __init__(self, store: RocksStore, *, is_generated: bool = False) -> None:
        """Read through the store of this process's writer, which shows every commit at once."""
        self.folder = store.folder
        self._store = store
        self._is_generated = is_generated

    @property
    def version(self) -> int:
        return version_of(self._journal())

    @property
    def lineage(self) -> tuple[str, int]:
        """While it stays the same, an old answer is only late, and shows nothing that is gone."""
        identity = read_identity(self._current())
        return identity.id if identity else "", self._journal().revision

    def log(self) -> AlertLog:
        return AlertLog(Transaction(self._current()))

    def lists(self) -> list[ListedEntry]:
        return listed_entries(migrated(self._current()))

    def verdicts(self) -> dict[str, bool | None]:
        """Return whether each marked alert is useful, by its id."""
        return {mark.alert: mark.useful for mark in Marks(Transaction(self._current())).entries}

    def look_again(self) -> None:
        """Have the next read see a commit that is known to have been made."""

    async def visit(self) -> None:
        """Get ready for a request."""

    async def answer(self, name: str, options: Options) -> Output | None:
        """Return the answer to a query, if it does not come from the folder."""
        return None

    def watermark(self) -> Watermark:
        return migrated(self._current()).read(WATERMARK)

    def alerts(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        """Return the first `limit` alerts after number `after`, each with its number."""
        while True:
            log = self.log()
            try:
                return log.read(after, limit)
            except DamagedStateError:
                if self.log().dropped == log.dropped:  # Otherwise the writer has just dropped them.
                    raise

    def status(self) -> Status:
        store = self._current()
        identity, state = read_identity(store), migrated(store)
        watermark = state.read(WATERMARK)
        counting = Counting(**identity.counting) if identity else None
        journal = Journal(state)
        try:
            kept, lately = kept_times(watermark, journal), _time_of_enough(journal)
        except DamagedStateError:  # The writer may have just forgotten or joined some entries.
            journal = self._journal()
            kept, lately = kept_times(watermark, journal), _time_of_enough(journal)
        return Status(
            id=identity.id if identity else None,
            version=version_of(journal),
            revision=journal.revision,
            name=self.folder.resolve().name,
            is_generated=self._is_generated,
            read=journal.end,
            relations=list(counting.relations) if counting else [],
            columns=list(counting.columns) if counting else [],
            by=counting.by if counting else None,
            began=as_datetime(kept.first),
            now=as_datetime(watermark.now),
            window=state.read(RULES).window / 1000,
            recent=_recent(kept, lately),
            last_alert=self.log().last,
        )

    def _journal(self) -> Journal:
        return Journal(Transaction(self._current()))

    def _current(self) -> RocksStore:
        return self._store


class FolderReader(StateReader):
    """A state that is finished, or that another process is writing."""

    has_writer = False

    def __init__(self, folder: Path) -> None:
        self._files, self._look_after = dict(_files(folder)), 0.0
        super().__init__(RocksStore.reader(folder))

    def look_again(self) -> None:
        self._look_after = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def _current(self) -> RocksStore:
        if (started := time.monotonic()) > self._look_after:
            if (files := dict(_files(self.folder))) != self._files:
                outdated, self._store = self._store, RocksStore.reader(self.folder)
                self._files = files
                outdated.close()
            self._look_after = started + max(_LOOK_SECONDS, 10 * (time.monotonic() - started))
        return self._store


def _time_of_enough(journal: Journal) -> int:
    """Return the time since which there have been enough records, or a quarter of all."""
    return journal.time_back(min(_ENOUGH_RECORDS, (journal.end - journal.start) // 4))


def _recent(kept: Span, since: int) -> str | None:
    """Return a period that reaches back to `since`.

    It is a round one if that leaves half of the stream outside, to compare with.
    """
    if kept.last == NO_TIME:
        return None
    needed, half = max(1, kept.last - max(since, kept.first)), (kept.last - kept.first) / 2
    for name in _PERIODS:
        if needed <= milliseconds_in(name) <= half:
            return name
    unit = next((unit for unit in "dhm" if needed > 3 * milliseconds_in(f"1{unit}")), "s")
    return f"{min(math.ceil(needed / milliseconds_in(f'1{unit}')), 999_999)}{unit}"


def _files(folder: Path) -> Iterator[tuple[str, tuple[int, int]]]:
    """Every commit makes one of these longer. `gather` puts a new folder in the old one's place."""
    for path in (*folder.glob("*.log"), *folder.glob("MANIFEST-*")):
        with suppress(FileNotFoundError):
            facts = path.stat()
            yield path.name, (facts.st_size, facts.st_mtime_ns)
