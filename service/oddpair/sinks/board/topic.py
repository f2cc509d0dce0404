"""Making a compacted topic hold given entries, by writing only the difference.

What the topic holds is read from the topic, at the start and after any failure. So nothing about
it is kept in the state, and no crash can leave an entry behind.
"""

import logging
import time
from collections.abc import Mapping
from threading import Event
from typing import Any

from oddpair.model.errors import BrokerError, SettingsError
from oddpair.settings.commands import ServeSettings
from oddpair.sinks.kafka.sizes import usable_bytes
from oddpair.transport.kafka.cluster import KafkaCluster, TopicFacts, confirm
from oddpair.transport.kafka.names import Names
from oddpair.transport.kafka.retry import abandon

_log = logging.getLogger(__name__)
_HEADER = "oddpair-board"
_SENDING_MS = 40_000
_SILENT_SECONDS = 60
# Only closed segments are compacted, and a reader has to get through the open one.
_PREFERRED = {"segment.ms": "600000", "min.cleanable.dirty.ratio": "0.1"}


class BoardTopic:
    """The board's compacted topic. Only the entries that have changed are written."""

    def __init__(self, cluster: KafkaCluster, settings: ServeSettings) -> None:
        names = Names.of(settings)
        self.name = settings.board_topic or f"{names.topic}.board"
        if self.name in (names.topic, names.alerts, names.dead_letters):
            raise SettingsError(f"{self.name!r} has another use. Name another --board-topic.")
        self._owner = f"{names.topic} {names.alerts}".encode()
        self._may_take_over = settings.board_topic is not None
        self._cluster = cluster
        self._facts: TopicFacts | None = None
        self._producer: Any = None
        self._held: dict[bytes, bytes] = {}
        self._usable_bytes = 0
        self._too_large: set[bytes] = set()

    def open(self, stop: Event) -> None:
        """Create the topic if need be, and read it, unless that has been done. It blocks."""
        if self._facts and self._facts == self._cluster.describe(self.name):
            return
        self.close()
        self._cluster.ensure(self.name, {"cleanup.policy": "compact"}, _PREFERRED)
        facts = self._cluster.require(self.name)
        self._held = self._read(stop)
        self._check_compaction()
        self._usable_bytes = usable_bytes(self._cluster.message_limit(self.name)) - len(self._owner)
        self._producer = self._cluster.producer(linger_ms=5, delivery_timeout_ms=_SENDING_MS)
        self._facts = facts

    def publish(self, entries: Mapping[str, bytes]) -> int:
        """Return how many messages it took. It blocks. After an error, `close` and `open`."""
        wanted = self._fitting({key.encode(): value for key, value in entries.items()})
        changes: dict[bytes, bytes | None] = dict.fromkeys(self._held.keys() - wanted.keys())
        changes |= {key: value for key, value in wanted.items() if self._held.get(key) != value}
        futures = [
            self._producer.send(self.name, value, key, [(_HEADER, self._owner)])
            for key, value in changes.items()
        ]
        confirm(self._producer, futures)
        self._held = wanted
        return len(changes)

    def close(self) -> None:
        producer, self._producer, self._facts = self._producer, None, None
        abandon(producer)

    def _read(self, stop: Event) -> dict[bytes, bytes]:
        latest: dict[bytes, tuple[bytes, bytes]] = {}
        heard = time.monotonic()
        for messages in self._cluster.backlog(self.name):
            heard = time.monotonic() if messages else heard
            if stop.is_set() or time.monotonic() - heard > _SILENT_SECONDS:
                raise BrokerError("it could not be read to its end")
            for message in messages:
                if message.value is None:
                    latest.pop(message.key, None)
                elif owner := dict(message.headers).get(_HEADER):
                    latest[message.key] = owner, message.value
                else:
                    raise BrokerError("it holds messages that are not a board's")
        if not self._may_take_over and any(owner != self._owner for owner, _ in latest.values()):
            raise BrokerError("it is the board of a service with other topics")
        # Another's entry differs from any of ours, so it is written again or removed.
        return {key: value if by == self._owner else b"" for key, (by, value) in latest.items()}

    def _fitting(self, entries: dict[bytes, bytes]) -> dict[bytes, bytes]:
        too_large = {
            key for key, value in entries.items() if len(key) + len(value) > self._usable_bytes
        }
        if too_large - self._too_large:
            message = "%d of the board's entries are too large for %r, and are left out."
            _log.warning(message, len(too_large), self.name, extra={"event": "too_large"})
        self._too_large = too_large
        return {key: value for key, value in entries.items() if key not in too_large}

    def _check_compaction(self) -> None:
        if self._cluster.config(self.name, "cleanup.policy") not in ("compact", None):
            message = "Set cleanup.policy=compact on %r, or its entries may expire."
            _log.warning(message, self.name, extra={"event": "board"})
