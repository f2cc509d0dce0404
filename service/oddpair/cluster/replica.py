"""A copy of one stage's state in an ordinary RocksDB, read from Kafka."""

from threading import Event
from typing import Any

from oddpair.cluster.stages import PROGRESS, StageProgress
from oddpair.cluster.state import MORE, PART_MARK, joined, parts_of
from oddpair.cluster.topics import LogReader
from oddpair.state import keys
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction
from oddpair.transport.kafka.cluster import KafkaCluster

_HELD_BYTES = 64 << 20


class Replica:
    """Follows a stage's changelog and, if it has one, its journal topic too."""

    def __init__(
        self, cluster: KafkaCluster, logs: list[Any], store: RocksStore, stop: Event | None = None
    ) -> None:
        self._stop = stop or Event()
        self.store, self._changes = store, Transaction(store)
        self._log, self._has_journal = LogReader(cluster, logs), len(logs) > 1
        self.close = self._log.close
        self._split: set[bytes] = set()
        self._held = 0

    def catch_up(self) -> StageProgress | None:
        """Read on. Return how far the copy is, unless that is no place where a batch ends."""
        for message in self._log.new():
            self._apply(message.key.partition(b"|")[2], message.value)
            if self._held > _HELD_BYTES:
                self._commit()
                if self._stop.is_set():
                    raise InterruptedError
        progress, done = self._changes.read(PROGRESS), self._changes.get(keys.JOURNAL_DONE)
        if self._has_journal and int(done or 0) != progress.done:  # One shows before the other.
            return None
        self._commit()
        return None if progress.is_partial else progress

    def _apply(self, key: bytes, part: bytes | None) -> None:
        """The parts of a long value are kept too, since only those that change are sent again."""
        changes, whole = self._changes, key.partition(PART_MARK)[0]
        is_split = key != whole or (part or b"").startswith(MORE)
        changes.put(keys.PARTS + key, part) if part and is_split else changes.delete(
            keys.PARTS + key
        )
        if is_split:
            self._split.add(whole)
        else:
            changes.put(key, part[1:]) if part else changes.delete(key)
        self._held += len(key) + len(part or b"")

    def _commit(self) -> None:
        for key in self._split:
            if value := joined(parts_of(keys.PARTS + key, self._changes.get)):
                self._changes.put(key, value)
        if self._held:
            self._changes.commit()
        self._split, self._held = set(), 0
