"""A child process for queries, started by the first of them and stopped at any time."""

import asyncio
import logging
import math
import signal
import time
from http import HTTPStatus
from pathlib import Path

from oddpair.runtime.children import ChildProcess, ChildStoppedError
from oddpair.web.messages import WARM, QueryReply, QueryRequest

_log = logging.getLogger(__name__)


class EvictedError(Exception):
    """The process was stopped to make room."""


class QueryWorker:
    """Answers one query at a time in a child process, which it starts whenever it has none."""

    def __init__(self, state: Path, memory: int, seconds: int) -> None:
        self.seconds = seconds
        """How long a query may take."""
        self.turn = asyncio.Lock()
        """Hold it to `ask`."""
        self.waiting = 0
        self.is_busy = False
        self.used = math.inf
        """When its process last answered a query, if it has."""
        self._arguments = state, memory
        self._child: ChildProcess | None = None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    async def ask(self, name: str, options: str, version: int) -> QueryReply:
        """Raises `EvictedError` if `evict` is called meanwhile."""
        if self._child is None or not self.pid:
            self.evict()
            self._child = ChildProcess("oddpair.web.child", *self._arguments, seconds=self.seconds)
        reply, self.is_busy = (
            self._child.submit(QueryRequest(name, options, version), QueryReply),
            True,
        )
        try:
            return await asyncio.wrap_future(reply)
        except ChildStoppedError as error:
            if self._child is None:
                raise EvictedError from None
            self.evict()
            return self._failure(error)
        finally:
            self.is_busy = False
            if self._child and name != WARM:
                self.used = time.monotonic()

    def evict(self) -> None:
        child, self._child, self.used = self._child, None, math.inf
        if child:
            child.close()

    def _failure(self, error: ChildStoppedError) -> QueryReply:
        if error.status == -signal.SIGALRM:
            return QueryReply.refusal(
                HTTPStatus.SERVICE_UNAVAILABLE,
                f"The query was stopped after {self.seconds} seconds. Ask for less, such as a "
                "shorter period, or use the command line, which has no time limit.",
            )
        _log.error("A query's process has stopped: %s.", error, extra={"event": "query_failed"})
        return QueryReply.refusal(HTTPStatus.INTERNAL_SERVER_ERROR, f"The query failed: {error}.")
