"""What a child process does with each query."""

import gc
import os
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from oddpair.model.errors import OddpairError
from oddpair.queries.snapshot import Snapshot
from oddpair.web.catalogue import QUERIES, without_flags
from oddpair.web.messages import WARM, QueryReply, QueryRequest, is_fresh, status_of, version_of

_NICENESS = 10


class Answerer:
    """Keeps a snapshot open, and takes a new one only when that has become worth its cost."""

    def __init__(self, state: Path, memory: int) -> None:
        self._state, self._memory = state, memory
        self._snapshot: Snapshot | None = None
        self._version = -1
        self._opened = self._cost = 0.0

    def answer(self, request: QueryRequest) -> QueryReply:
        if request.name == WARM:
            return self._warm()
        is_behind = self._version != request.version
        reply = self._answer(request, is_stale=is_behind and not is_fresh(self._opened, self._cost))
        # A new alert may name an item, or have a number, that an older snapshot does not know.
        if reply.status == HTTPStatus.BAD_REQUEST and self._version < request.version:
            return self._answer(request, is_stale=True)
        return reply

    def _answer(self, request: QueryRequest, *, is_stale: bool) -> QueryReply:
        query = QUERIES[request.name]
        started = time.monotonic()
        try:
            if self._snapshot is None or is_stale:
                self._snapshot = self._open()
            options = query.options.model_validate_json(request.options)
            found = query.run(self._snapshot, options)
        except OddpairError as error:
            message = without_flags(str(error), query.options)
            return QueryReply.refusal(status_of(error), message, self._version)
        finally:
            self._cost = max(self._cost, time.monotonic() - started)
        return QueryReply(HTTPStatus.OK, found.model_dump_json().encode(), self._version)

    def _warm(self) -> QueryReply:
        """Keep no snapshot afterwards, since it holds files that the writer has deleted."""
        with suppress(OddpairError), Snapshot(self._state, memory=self._memory) as snapshot:
            for row in snapshot.records_of(limit=1):
                snapshot.records_of(*(row.words or ())[:2], limit=1)
        gc.collect()
        return QueryReply(HTTPStatus.OK, b"{}")

    def _open(self) -> Snapshot:
        if self._snapshot:
            self._snapshot.close()
        self._snapshot, self._cost, self._opened = None, 0.0, time.monotonic()
        gc.collect()  # Or two snapshots' memory would be held at once.
        snapshot = Snapshot(self._state, memory=self._memory)
        self._version = version_of(snapshot.view(ranking=False).journal)
        return snapshot


def handler(
    state: str, memory: str
) -> tuple[type[QueryRequest], Callable[[QueryRequest], QueryReply]]:
    os.nice(_NICENESS)
    return QueryRequest, Answerer(Path(state), int(memory)).answer
