"""Queries live on the part of --memory that the intake is not using at the moment."""

import asyncio
import math
import time
from collections import deque
from threading import Event

from oddpair.runtime.process_memory import ProcessTree
from oddpair.web.worker import QueryWorker

IDLE_SECONDS = 120
_MARGIN = 48 << 20
"""What the processes may take between two looks."""
_LEAST_WORKER = 128 << 20
_LOOK_SECONDS = 0.02
_QUIET_LOOK_SECONDS = 0.1
_PEAK_SECONDS = 5


class MemoryGovernor:
    """Stops the query workers that idle, or that would take the service over --memory."""

    def __init__(self, memory: int, workers: list[QueryWorker], stopping: Event) -> None:
        self._limit = memory - _MARGIN
        self._workers = workers
        self._stopping = stopping
        self._watch: asyncio.Task[None] | None = None
        self._processes = ProcessTree()
        self._asked, self._lent = 0.0, 0
        self._intake: deque[tuple[float, dict[int, int]]] = deque()

    def admits_another(self, size: int = _LEAST_WORKER) -> bool:
        """Whether a process could start, were the others stopped. Asking starts the watch."""
        self._asked = time.monotonic()
        if self._watch is None or self._watch.done():
            self._watch = asyncio.create_task(self._watched())
        return self._free(self._sizes()) >= size

    def note_pause(self, *, is_paused: bool) -> None:
        """An intake that has paused will not return to its peaks, and needs no margin."""
        self._lent = _MARGIN // 2 * is_paused
        if is_paused:
            self._intake.clear()

    async def _watched(self) -> None:
        """Stop any worker that idles, or that could take the whole over its limit."""
        while self._is_wanted() and not self._stopping.is_set():
            sizes = self._sizes()
            free = self._free(sizes) - sum(sizes.get(each.pid or 0, 0) for each in self._workers)
            # The idle go first, and then the slow.
            for worker in sorted(self._workers, key=lambda w: (w.is_busy, -w.seconds)):
                is_idle = not worker.waiting and time.monotonic() - worker.used > IDLE_SECONDS
                if worker.pid and (is_idle or free < 0):
                    free += sizes.get(worker.pid, 0)
                    worker.evict()
            is_quiet = all(each.used == math.inf and not each.is_busy for each in self._workers)
            await asyncio.sleep(_QUIET_LOOK_SECONDS if is_quiet else _LOOK_SECONDS)
        for worker in self._workers:
            worker.evict()

    def _is_wanted(self) -> bool:
        is_busy = any(worker.pid or worker.waiting for worker in self._workers)
        return is_busy or time.monotonic() - self._asked < _PEAK_SECONDS

    def _free(self, sizes: dict[int, int]) -> int:
        """Return what the intake leaves at its recent peak, to which it can return at once."""
        now, own = time.monotonic(), {worker.pid for worker in self._workers}
        self._intake.append((now, {pid: size for pid, size in sizes.items() if pid not in own}))
        while self._intake[0][0] < now - _PEAK_SECONDS:
            self._intake.popleft()
        # A process that has ended will not return to its peak.
        peaks = (sum(then.get(pid, 0) for pid in sizes) for _, then in self._intake)
        return self._limit + self._lent - max(peaks)

    def _sizes(self) -> dict[int, int]:
        """Return the resident bytes of this process and of each of its children."""
        return self._processes.sizes(filter(None, (each.pid for each in self._workers)))
