"""Parsing and encoding a backlog's next messages on another core, while the last are counted."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from oddpair.encode.encoder import Encoded
from oddpair.encode.records import Records
from oddpair.sources.kafka.batches import NO_MESSAGES, Messages


class Lookahead:
    """Encodes messages, in a thread if they were expected. It encodes one batch at a time."""

    def __init__(
        self, read: Callable[[Messages], Records], encode: Callable[[Records], Encoded]
    ) -> None:
        self._read, self._encode = read, encode
        self._thread = ThreadPoolExecutor(1, "oddpair-ahead")
        self._expected = NO_MESSAGES
        self._result: Future[tuple[Records, Encoded]] | None = None

    def expect(self, messages: Messages) -> None:
        """Start on the messages that the next call of `encoded` will probably be given."""
        if messages:
            self._expected, self._result = messages, self._thread.submit(self._work, messages)

    def encoded(self, messages: Messages) -> tuple[Records, Encoded]:
        expected, result = self._expected, self._result
        self._expected, self._result = NO_MESSAGES, None
        if result and np.array_equal(messages.table, expected.table):
            return result.result()
        wait([result] if result else [])
        return self._work(messages)

    def close(self) -> None:
        self._thread.shutdown()

    def _work(self, messages: Messages) -> tuple[Records, Encoded]:
        records = self._read(messages)
        return records, self._encode(records)
