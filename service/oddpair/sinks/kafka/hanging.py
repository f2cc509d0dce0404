"""Commits that the brokers acknowledged, and then left open in some partitions.

Kafka takes a partition that has no leader for a moment, as after a broker's crash, for one that
was deleted, and does not tell it of the commit. Readers then wait there for ever. The next commit
of the same producer that names the partition ends both, so an empty one is made.
"""

import time
from contextlib import closing, suppress
from typing import Any

from kafka import TopicPartition
from kafka.errors import IncompatibleBrokerVersion, KafkaError, TransactionalIdNotFoundError

from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.private import add_to_transaction
from oddpair.transport.kafka.retry import bounded

_LOOK_SECONDS = 2
_AGAIN_SECONDS = 30
"""Another producer's long transaction looks the same, and is not ours to end."""


class Hanging:
    """Finds and ends the transactions that brokers acknowledged and then left open."""

    def __init__(
        self, cluster: KafkaCluster, transactional_id: str, group: str, topics: list[str]
    ) -> None:
        self.is_possible = False
        """Set it after sending. It is cleared once readers can see all that was sent."""
        self._cluster = cluster
        self._id, self._group, self._topics = transactional_id, group, topics
        self._was_committed = False
        self._held: set[tuple[Any, int]] = set()
        self._due = 0.0

    def is_likely(self, *, now: bool) -> bool:
        """Whether readers are held at one offset on two looks in a row, or on one `now`."""
        if not self.is_possible or not (now or time.monotonic() > self._due):
            return False
        is_held = False
        with suppress(KafkaError):
            before, self._held = self._held, bounded(self._open, seconds=_LOOK_SECONDS)
            self.is_possible = bool(self._held)
            is_held = bool(self._held if now else self._held & before)
        self._due = time.monotonic() + (_AGAIN_SECONDS if is_held else _LOOK_SECONDS)
        return is_held

    def before_fencing(self) -> None:
        """Learn how the last transaction ended, which fencing makes the brokers forget."""
        with suppress(TransactionalIdNotFoundError, IncompatibleBrokerVersion):
            (last,) = self._cluster.admin.describe_transactions([self._id]).values()
            self._was_committed |= last.state in ("PrepareCommit", "CompleteCommit")

    def end(self, producer: Any) -> None:
        """Repeat that commit in the group's offsets, and wherever readers are held."""
        if self._was_committed:
            held = self._open()
            producer.begin_transaction()
            for partition, _ in held:
                add_to_transaction(producer, partition)
            producer.send_offsets_to_transaction({}, self._group)
            producer.commit_transaction()
            self._was_committed = False

    def take_over(self) -> None:
        """Fence a producer of another process, and end its last commit."""
        self.before_fencing()
        with closing(self._cluster.producer(transactional_id=self._id)) as producer:
            bounded(producer.init_transactions)
            bounded(lambda: self.end(producer))

    def _open(self) -> set[tuple[Any, int]]:
        return _open(self._cluster, self._topics)


def hanging_commits(cluster: KafkaCluster, topics: list[str], prefix: str) -> list[str]:
    """Return the transactional ids with a prefix whose commits hold up readers for some seconds."""
    if held := _open(cluster, topics):
        time.sleep(_LOOK_SECONDS)
        held &= _open(cluster, topics)
    found = cluster.admin.describe_producers(partition for partition, _ in held)
    holders = [
        producer.producer_id
        for partition, offset in held
        for producer in found[partition].active_producers
        if producer.current_transaction_start_offset == offset
    ]
    listed = cluster.admin.list_transactions(None, holders, ["CompleteCommit"]) if holders else {}
    names = [each.transactional_id for own in listed.values() for each in own]
    # The commit may have come since the last look.
    is_held = names and held & _open(cluster, topics)
    return [name for name in names if is_held and name.startswith(prefix)]


def _open(cluster: KafkaCluster, topics: list[str]) -> set[tuple[Any, int]]:
    """Return the partitions that have an open transaction, each with its first offset."""
    partitions = [
        TopicPartition(topic, number)
        for topic in topics
        if (facts := cluster.describe(topic))
        for number in facts.partitions
    ]
    ends, stable = cluster.ends(partitions), cluster.ends(partitions, "read_committed")
    return {(at, stable[at]) for at in partitions if stable[at] < ends[at]}
