"""Runs queries beside the intake, within bounds of time, number and memory."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from threading import Event
from typing import NamedTuple

from cachetools import LRUCache

from oddpair.runtime.memory_demand import MemoryDemand
from oddpair.settings.base import Options
from oddpair.settings.operating import LEAST_MEMORY
from oddpair.web.catalogue import QUERIES
from oddpair.web.governor import MemoryGovernor
from oddpair.web.messages import WARM, QueryReply, is_fresh
from oddpair.web.worker import EvictedError, QueryWorker

QUICK_SECONDS = 30
SLOW_SECONDS = 120
MOST_WAITING = 32
_CACHE_BYTES = 4 << 20
_REFUSAL_SECONDS = 5
_ALONE_SECONDS = 30
_PAUSING_SECONDS = 60
_ROOM_SECONDS = 10
_REWARM_SECONDS = 60
_USUAL_WORKER = 256 << 20
_BUSY = QueryReply.refusal(HTTPStatus.TOO_MANY_REQUESTS, "Too many queries are waiting. Try again.")


class _Key(NamedTuple):
    name: str
    options: str


class _Kept(NamedTuple):
    answer: QueryReply
    made: float
    cost: float


class QueryPool:
    """Two child processes, for quick and for slow queries, and a cache of their replies."""

    def __init__(
        self, state: Path, memory: int, stopping: Event, demand: MemoryDemand | None = None
    ) -> None:
        self._demand = demand or MemoryDemand()
        self._workers = {
            "quick": QueryWorker(state, max(LEAST_MEMORY, memory // 2), QUICK_SECONDS),
            "slow": QueryWorker(state, memory, SLOW_SECONDS),
        }
        limit = memory + self._demand.beside
        self._governor = MemoryGovernor(limit, list(self._workers.values()), stopping)
        self._stopping = stopping
        self._kept: LRUCache[_Key, _Kept] = LRUCache(_CACHE_BYTES, _size)
        self._lineage: object = None
        self._warm_at = 0.0
        self._refused_until: dict[str, float] = {}
        self._alone_until: dict[str, float] = {}
        """For each query that has lately needed the intake to pause."""
        self._pausing, self._next_pause = asyncio.Lock(), 0.0
        self._cramped = QueryReply.refusal(
            HTTPStatus.SERVICE_UNAVAILABLE,
            f"This needs more memory than --memory {memory >> 20}MiB has free just now. Raise "
            "--memory, or run `oddpair view` on this state.",
        )

    async def ask(
        self, name: str, options: Options, version: int, is_abandoned: Callable[[], Awaitable[bool]]
    ) -> QueryReply:
        worker, key = self._workers[QUERIES[name].lane], _Key(name, options.model_dump_json())
        self._demand.renew(is_short=False)
        if answer := self._recalled(key, version):
            return answer
        if worker.waiting >= MOST_WAITING:
            return _BUSY
        must_wait, worker.waiting = worker.turn.locked(), worker.waiting + 1
        try:
            with suppress(EvictedError):
                async with worker.turn:
                    if must_wait and await is_abandoned():
                        return _BUSY
                    if time.monotonic() > self._alone_until.get(name, 0):
                        return await self._run(worker, key, version)
            return await self._run_alone(worker, key, version)
        finally:
            worker.waiting -= 1

    async def warm(self, version: int) -> None:
        """Start the process for quick queries ahead of them, if there is memory to spare."""
        worker = self._workers["quick"]
        if worker.pid or worker.turn.locked() or self._demand.can_be_met:
            return
        if time.monotonic() > self._warm_at and self._governor.admits_another(_USUAL_WORKER):
            self._warm_at = time.monotonic() + _REWARM_SECONDS
            with suppress(EvictedError):
                async with worker.turn:
                    await worker.ask(WARM, "", version)

    def follow(self, lineage: object) -> None:
        """Forget every answer and snapshot if records were erased, or this is another state."""
        if self._lineage not in (None, lineage):
            self._kept.clear()
            self.close()
        self._lineage = lineage

    def close(self) -> None:
        for worker in self._workers.values():
            worker.evict()

    def _recalled(self, key: _Key, version: int) -> QueryReply | None:
        kept = self._kept.get(key)
        is_good = kept and (kept.answer.version == version or is_fresh(kept.made, kept.cost))
        return kept.answer if kept and is_good else None

    async def _run(self, worker: QueryWorker, key: _Key, version: int) -> QueryReply:
        if answer := self._recalled(key, version):
            return answer
        if self._stopping.is_set():
            return QueryReply.refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping.")
        started = time.monotonic()
        is_refused = started < self._refused_until.get(key.name, 0)
        if is_refused and not worker.pid:
            return self._cramped
        if not worker.pid and not await self._has_room():
            raise EvictedError
        answer = await worker.ask(*key, version)
        if answer.status == HTTPStatus.OK:
            with suppress(ValueError):  # It is larger than the cache.
                self._kept[key] = _Kept(answer, time.monotonic(), time.monotonic() - started)
        return answer

    async def _has_room(self) -> bool:
        if not self._governor.admits_another() and not self._demand.is_paused:
            await self._make_room()
        return self._governor.admits_another()

    async def _make_room(self) -> None:
        """Ask an intake that reads a backlog to give way, and wait a while for it to do so."""
        self._demand.renew(is_short=True)
        deadline = time.monotonic() + _ROOM_SECONDS
        while self._demand.is_raised and time.monotonic() < deadline:
            if self._stopping.is_set() or self._governor.admits_another(_USUAL_WORKER):
                return
            await asyncio.sleep(0.1)

    async def _run_alone(self, worker: QueryWorker, key: _Key, version: int) -> QueryReply:
        """Try once more in a new process, with no other query or intake to share the memory."""
        async with self._alone():
            worker.evict()
            try:
                return await self._run(worker, key, version)
            except EvictedError:
                if self._governor.admits_another():  # So it ran, and would outgrow the room again.
                    self._refused_until[key.name] = time.monotonic() + _REFUSAL_SECONDS
                return self._cramped
            finally:
                if self._demand.is_paused and self._demand.can_be_met:
                    worker.evict()  # The backlog is about to take its memory back.
                    if QUERIES[key.name].lane == "slow":
                        self._alone_until[key.name] = time.monotonic() + _ALONE_SECONDS

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Hold off the other queries and the intake. A backlog still gets half of the time."""
        demand = self._demand
        async with self._pausing:
            while demand.can_be_met and time.monotonic() < self._next_pause:
                await asyncio.sleep(0.1)
            async with self._workers["slow"].turn, self._workers["quick"].turn:
                started, demand.wants_pause = time.monotonic(), True
                try:
                    await self._until_paused(started + _PAUSING_SECONDS)
                    yield
                finally:
                    self._governor.note_pause(is_paused=False)
                    demand.wants_pause = False
                    self._next_pause = 2 * time.monotonic() - started

    async def _until_paused(self, deadline: float) -> None:
        demand = self._demand
        while demand.can_pause and time.monotonic() < deadline and not self._stopping.is_set():
            if demand.is_paused:
                self._governor.note_pause(is_paused=True)
                return
            await asyncio.sleep(0.05)


def _size(kept: _Kept) -> int:
    return len(kept.answer.body) + 2000
