"""The long journals of the announcer and the checker, which are kept in Kafka alone."""

from pathlib import Path
from threading import Event

from cachetools import LRUCache
from kafka import TopicPartition

from oddpair.cluster.messages import Outgoing
from oddpair.cluster.state import PART, QuixStore
from oddpair.cluster.topics import LogReader, outwait_transactions
from oddpair.sinks.outbox import OutboundMessage
from oddpair.state import keys
from oddpair.transport.kafka.cluster import KafkaCluster

_IN_TOPIC = (keys.BATCHES, keys.EXCERPTS, keys.JOURNAL_DONE)


class JournalTopic:
    """Reads single values of a compacted journal topic, through an index of their offsets."""

    def __init__(self, cluster: KafkaCluster, partition: TopicPartition, stop: Event) -> None:
        self.offsets: dict[bytes, int] = {}
        self._cluster, self.partition, self._stop = cluster, partition, stop
        self._log: LogReader | None = None

    def catch_up(self) -> LogReader:
        self._log = self._log or LogReader(self._cluster, [self.partition])
        outwait_transactions(self._cluster, [self.partition], self._stop)
        for message in self._log.new():
            self.offsets[key := message.key[1:]] = message.offset
            if message.value is None:
                del self.offsets[key]
        return self._log

    def read(self, key: bytes) -> bytes | None:
        while (consumer := self.catch_up().consumer) and key in self.offsets:
            consumer.seek(self.partition, self.offsets[key])
            for message in consumer.poll(5000, 1).get(self.partition, ()):
                if message.key[1:] == key:  # Otherwise a later value has just replaced it.
                    return bytes(message.value)
        return None

    def close(self) -> None:
        if self._log:
            self._log.close()


class JournalStore(QuixStore):
    """A state whose journal's entries go to a topic, and the latest stay in memory."""

    def __init__(self, folder: Path, prefix: bytes, topic: JournalTopic, memory: int) -> None:
        super().__init__(folder, prefix)
        topic.catch_up()
        self._topic = topic
        self._stored, self._unsent = set(topic.offsets), dict[bytes, bytes | None]()
        self._cache = LRUCache[bytes, bytes](max(memory, 2 * PART), len)

    def unsent(self) -> list[Outgoing]:
        """Return the changes since the last call, to be sent in the state's own transaction."""
        topic, changes, self._unsent = self._topic.partition.topic, self._unsent, {}
        for key, part in changes.items():
            self._stored.add(key) if part else self._stored.discard(key)
            self._cache.update({key: part}) if part else self._cache.pop(key, None)
        return [Outgoing(topic, OutboundMessage(v, b"|" + key)) for key, v in changes.items()]

    def _get(self, key: bytes) -> bytes | None:
        if not key.startswith(_IN_TOPIC):
            return super()._get(key)
        if key in self._unsent or key not in self._stored:
            return self._unsent.get(key)
        if key not in self._cache and (part := self._topic.read(key)):
            self._cache[key] = part
        return self._cache.get(key)

    def _set(self, key: bytes, part: bytes | None) -> None:
        if key.startswith(_IN_TOPIC):
            self._unsent[key] = part
        else:
            super()._set(key, part)
