"""Queries live on the part of --memory that the intake is not using at the moment."""

import asyncio
import time
from contextlib import suppress
from threading import Event

import psutil

from oddpair.web.worker import Worker

IDLE_SECONDS = 120
_MARGIN = 48 << 20
"""What the processes may take between two looks."""
_LEAST_WORKER = 128 << 20
_LOOK_SECONDS = 0.02
_CENSUS_SECONDS = 0.5


class Room:
    def __init__(self, memory: int, workers: list[Worker], stopping: Event) -> None:
        self._limit = memory - _MARGIN
        self._workers = workers
        self._stopping = stopping
        self._watch: asyncio.Task[None] | None = None
        self._children: set[int] = set()
        self._counted = 0.0

    def admits_another(self) -> bool:
        """Whether a process could start, were the others stopped."""
        own = {worker.pid for worker in self._workers}
        intake = sum(size for pid, size in self._sizes().items() if pid not in own)
        return intake + _LEAST_WORKER <= self._limit

    def watch(self) -> None:
        """While there are workers, stop any that idle or that take the whole over its limit."""
        if self._watch is None or self._watch.done():
            self._watch = asyncio.create_task(self._watched())

    async def _watched(self) -> None:
        while any(worker.pid or worker.waiting for worker in self._workers):
            sizes = self._sizes()
            # The idle go first, and then the slow.
            for worker in sorted(self._workers, key=lambda w: (w.is_busy, -w.seconds)):
                is_idle = not worker.waiting and time.monotonic() - worker.used > IDLE_SECONDS
                is_over = sum(sizes.values()) > self._limit
                if worker.pid and (is_idle or is_over or self._stopping.is_set()):
                    sizes.pop(worker.pid, None)
                    worker.evict()
            await asyncio.sleep(_LOOK_SECONDS)

    def _sizes(self) -> dict[int, int]:
        """Return the resident bytes of this process and of each of its children."""
        me, sizes = psutil.Process(), {}
        if time.monotonic() - self._counted > _CENSUS_SECONDS:  # It reads every process.
            self._children, self._counted = {each.pid for each in me.children()}, time.monotonic()
        for pid in {me.pid, *self._children, *(each.pid for each in self._workers if each.pid)}:
            with suppress(psutil.Error):
                sizes[pid] = psutil.Process(pid).memory_info().rss
        return sizes
