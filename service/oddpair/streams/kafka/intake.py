"""Reading the input topic from the positions that the state holds."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from kafka import TopicPartition
from kafka.errors import KafkaError, OffsetOutOfRangeError

from oddpair.arrays import NO_INTS, Ints
from oddpair.engine import Engine
from oddpair.errors import BrokerError
from oddpair.items.times import or_arrivals, own_times
from oddpair.streams.kafka.cluster import Cluster, TopicFacts
from oddpair.streams.kafka.merge import LOOKAHEAD, merge_order
from oddpair.streams.values import ValueReader

_POLL_MS = 100
_MOST_POLLED = 10_000
_BUFFERED_BYTES = 16 << 20
_SURVEY_SECONDS = 2
_ANSWER_MS = 3000


class _Positions(msgspec.Struct):
    topic_id: str
    offsets: dict[int, int]


@dataclass
class _Partition:
    name: Any
    offset: int
    """That of the next message to take."""
    end: int = 0
    messages: list[Any] = field(default_factory=list)
    times: Ints = field(default_factory=NO_INTS.copy)


class Intake:
    """All partitions go to this one consumer: a group could split them, and count half."""

    def __init__(self, cluster: Cluster, engine: Engine, topic: str) -> None:
        self.is_connected = True
        self._cluster = cluster
        self._engine = engine
        self._topic = topic
        self._key = f"topic/{topic}".encode()
        facts, stored = cluster.require(topic), engine.store.get_many([self._key])[0]
        self._saved = (
            msgspec.msgpack.decode(stored, type=_Positions) if stored else _Positions(facts.id, {})
        )
        self._partitions: dict[int, _Partition] = {}
        self._times = ValueReader(
            [engine.settings.time or "time"], "json", engine.settings.schema_registry
        )
        self._consumer = cluster.consumer(fetch_max_wait_ms=_POLL_MS, fetch_max_bytes=8 << 20)
        # On a connection of its own, where no long fetch is ahead of it.
        self._surveyor = cluster.consumer()
        self._surveyed = time.monotonic()
        self._assign(facts)
        self._find_ends()

    @property
    def offsets(self) -> dict[Any, int]:
        return {partition.name: partition.offset for partition in self._partitions.values()}

    @property
    def lags(self) -> dict[int, int]:
        return {number: max(0, p.end - p.offset) for number, p in self._partitions.items()}

    def take(self, wait_ms: int = _POLL_MS) -> list[Any]:
        """Return the next messages, waiting briefly for some."""
        try:
            polled = self._consumer.poll(wait_ms, _MOST_POLLED)
        except OffsetOutOfRangeError as error:
            raise BrokerError(
                f"The state's position in {self._topic!r} is no longer on the broker ({error}): "
                "records were deleted before they were counted. Count what is left into a new "
                "--state folder, under a new --name."
            ) from error
        for name, messages in polled.items():
            self._partitions[name.partition].messages += messages
        self._survey(now=bool(polled) and len(self._partitions) > 1)
        return self._next_in_order()

    def save(self) -> None:
        """Have the next commit hold the positions after the messages taken."""
        self._saved.offsets = {number: p.offset for number, p in self._partitions.items()}
        self._engine.changes.put(self._key, msgspec.msgpack.encode(self._saved))

    def close(self) -> None:
        for consumer in (self._consumer, self._surveyor):
            consumer.close(timeout_ms=1000)

    def _next_in_order(self) -> list[Any]:
        partitions = self._partitions
        fetched = {number: self._consumer.position(p.name, 0) for number, p in partitions.items()}
        if len(partitions) == 1:
            order = [number for number, p in partitions.items() for _ in p.messages]
        else:
            behind = [number for number, p in partitions.items() if (fetched[number] or 0) < p.end]
            order = merge_order({n: self._timed(p) for n, p in partitions.items()}, behind)
        queues = {number: iter(partition.messages) for number, partition in partitions.items()}
        taken = list(map(next, map(queues.__getitem__, order)))
        counts = Counter(order)
        for number, partition in partitions.items():
            self._release(partition, counts[number], fetched[number])
        return taken

    def _release(self, partition: _Partition, count: int, fetched: int | None) -> None:
        if count:
            partition.offset = partition.messages[count - 1].offset + 1
        partition.messages, partition.times = partition.messages[count:], partition.times[count:]
        if not partition.messages and fetched is not None:
            partition.offset = fetched  # Past the markers of transactions too.
        size = sum(len(message.value or b"") + 400 for message in partition.messages)
        if size > _BUFFERED_BYTES // len(self._partitions) and len(partition.messages) > LOOKAHEAD:
            self._consumer.pause(partition.name)
        else:
            self._consumer.resume(partition.name)

    def _timed(self, partition: _Partition) -> Ints:
        if new := partition.messages[len(partition.times) :]:
            records = self._times.read([message.value for message in new])
            records.arrivals = [message.timestamp for message in new]
            times = own_times(records, self._engine.settings.time, self._engine.settings.dates)
            partition.times = np.append(partition.times, or_arrivals(times, records))
        return partition.times

    def _survey(self, *, now: bool) -> None:
        """Find the partitions' ends and, now and then, new partitions."""
        is_due = time.monotonic() - self._surveyed > _SURVEY_SECONDS
        if not (now or is_due):
            return
        try:
            self._find_ends()
            if is_due:
                self._assign(self._cluster.require(self._topic))
            self.is_connected = True
        except KafkaError:
            self.is_connected = False
        if is_due:
            self._surveyed = time.monotonic()

    def _find_ends(self) -> None:
        for name, end in self._surveyor.end_offsets(list(self.offsets), _ANSWER_MS).items():
            self._partitions[name.partition].end = end

    def _assign(self, facts: TopicFacts) -> None:
        if facts.id != self._saved.topic_id:
            raise BrokerError(
                f"The topic {self._topic!r} is not the one that this state has been counting: it "
                "was recreated, or is on another cluster. Use a new --state folder and --name."
            )
        new = [
            TopicPartition(self._topic, n) for n in facts.partitions if n not in self._partitions
        ]
        if not new:
            return
        for name, start in self._surveyor.beginning_offsets(new).items():
            offset = self._saved.offsets.get(name.partition, start)
            self._partitions[name.partition] = _Partition(name, offset)
        self._consumer.assign(list(self.offsets))
        for partition in self._partitions.values():
            partition.messages, partition.times = [], NO_INTS
            self._consumer.seek(partition.name, partition.offset)
