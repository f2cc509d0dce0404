"""Working out the board from a state folder, on the memory that the intake leaves free."""

import time
from contextlib import closing, suppress
from pathlib import Path
from threading import Event

from oddpair.queries.board import board_of
from oddpair.queries.snapshot import read_view
from oddpair.runtime.allocator import Allocator
from oddpair.runtime.process_memory import ProcessTree
from oddpair.settings.commands import ServeSettings
from oddpair.state.rocks import RocksStore

_SHARE = 16
"""Its counting is sized as for one part in so many of the process's memory."""
_MARGIN = 40 << 20
"""What may be taken between two looks. The page's queries have more, and so give way first."""
_LOOK_SECONDS = 0.01


class Reader:
    """Works out the board's entries.

    It reads the last commit as a query does, and shares nothing with the pipeline.
    """

    def __init__(self, folder: Path, settings: ServeSettings) -> None:
        self._folder, self._settings = folder, settings
        self._heap = Allocator(settings.own_memory)

    def entries(self, stop: Event) -> dict[str, bytes]:
        memory = self._settings.own_memory // _SHARE
        halt = _StopOrMemoryLimit(stop, self._settings.memory)
        entries = None
        with suppress(InterruptedError), closing(RocksStore.reader(self._folder)) as store:
            entries = board_of(read_view(store, memory, halt), self._settings, memory)
        self._heap.tidy(fully=True)
        if entries is None:
            raise InterruptedError("--memory leaves no room for a refresh just now")
        return entries


class _StopOrMemoryLimit:
    """It is set when the service is stopping, or is near its limit of memory."""

    def __init__(self, stop: Event, limit: int) -> None:
        self._stop, self._limit, self._processes = stop, limit - _MARGIN, ProcessTree()
        self._looked = 0.0

    def is_set(self) -> bool:
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            if sum(self._processes.sizes().values()) > self._limit:
                return True
            self._looked = time.monotonic()
        return self._stop.is_set()
