"""Runs queries beside the intake, within bounds of time, number and memory."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import psutil
from cachetools import LRUCache

from oddpair.settings.base import Options
from oddpair.web.catalogue import QUERIES, Lane
from oddpair.web.messages import Answer, Question, is_fresh
from oddpair.web.worker import Worker

SECONDS: dict[Lane, int] = {"quick": 30, "slow": 120}
MOST_WAITING = 32
IDLE_SECONDS = 120
_CACHE_BYTES = 4 << 20
_MARGIN = 48 << 20
"""What the processes may take between two looks at their memory."""


class _Kept(NamedTuple):
    answer: Answer
    made: float
    cost: float


class Pool:
    """Its processes live on the part of --memory that the intake is not using at the moment."""

    def __init__(self, state: Path, memory: int) -> None:
        self._memory = memory
        self._workers = {lane: Worker(state, memory, limit) for lane, limit in SECONDS.items()}
        self._kept: LRUCache[tuple[str, str], _Kept] = LRUCache(_CACHE_BYTES, _size)
        self._watch: asyncio.Task[None] | None = None

    async def ask(
        self, name: str, options: Options, version: int, is_abandoned: Callable[[], Awaitable[bool]]
    ) -> Answer:
        worker, key = self._workers[QUERIES[name].lane], (name, options.model_dump_json())
        if answer := self._recalled(key, version):
            return answer
        busy = Answer.refusal(HTTPStatus.TOO_MANY_REQUESTS, "Too many queries are waiting.")
        if worker.waiting >= MOST_WAITING:
            return busy
        must_wait, worker.waiting = worker.turn.locked(), worker.waiting + 1
        try:
            async with worker.turn:
                if must_wait and await is_abandoned():
                    return busy
                return self._recalled(key, version) or await self._run(worker, key, version)
        finally:
            worker.waiting -= 1

    async def close(self) -> None:
        for worker in self._workers.values():
            await worker.close()

    def _recalled(self, key: tuple[str, str], version: int) -> Answer | None:
        kept = self._kept.get(key)
        is_good = kept and (kept.answer.version == version or is_fresh(kept.made, kept.cost))
        return kept.answer if kept and is_good else None

    async def _run(self, worker: Worker, key: tuple[str, str], version: int) -> Answer:
        if self._watch is None or self._watch.done():
            self._watch = asyncio.create_task(self._watched())
        started = time.monotonic()
        answer = await worker.ask(Question(*key, version, worker.seconds))
        if answer.status == HTTPStatus.OK:
            with suppress(ValueError):  # It is larger than the cache.
                self._kept[key] = _Kept(answer, time.monotonic(), time.monotonic() - started)
        return answer

    async def _watched(self) -> None:
        """Stop processes that are idle, or that would take the whole over its limit."""
        workers, me = self._workers.values(), psutil.Process()
        while any(worker.pid or worker.waiting for worker in workers):
            family = [me, *me.children()]
            for _ in range(25):
                self._make_room(family)
                await asyncio.sleep(0.02)
                if {worker.pid for worker in workers} - {None, *(each.pid for each in family)}:
                    break
            for worker in workers:
                if not worker.waiting and time.monotonic() - worker.used > IDLE_SECONDS:
                    worker.stop()

    def _make_room(self, family: list[psutil.Process]) -> None:
        sizes = {}
        for process in family:
            with suppress(psutil.Error):
                sizes[process.pid] = process.memory_info().rss
        # The idle go first, and then the slow.
        for worker in sorted(self._workers.values(), key=lambda w: (w.waiting > 0, -w.seconds)):
            if worker.pid and sum(sizes.values()) > self._memory - _MARGIN:
                sizes.pop(worker.pid, None)
                worker.stop(
                    f"This query needs more memory than --memory {self._memory >> 20}MiB leaves "
                    "free just now. Raise that, or run `oddpair view` on the same state."
                )


def _size(kept: _Kept) -> int:
    return len(kept.answer.body) + 2000
