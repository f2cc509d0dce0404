"""Creating, checking and reading a cluster's topics."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from threading import Event
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition

from oddpair.cluster.plan import Plan
from oddpair.model.errors import BrokerError, SettingsError, suggestion
from oddpair.settings.units import DAY
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.names import CONTROL, STAGES
from oddpair.transport.kafka.retry import retry

_log = logging.getLogger(__name__)
_OVERDUE_SECONDS = 120
MOVE = "run `oddpair gather --retire`, and then `oddpair scatter` under a new --name."
_PROCESSED = "__processed_tp_offsets__"
"""The header in which Quix notes the last message behind a change."""
_PREFERRED = {"max.message.bytes": 1 << 20, "segment.bytes": 64 << 20, "segment.ms": 3_600_000}
_COMPACTION = {"max.compaction.lag.ms": DAY, "delete.retention.ms": 7 * DAY}
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
"""Nothing may expire while a cluster is stopped. `trim` deletes what has been read."""


class LogReader:
    """Reads the committed messages of some partitions, going on from where it last stopped."""

    def __init__(self, cluster: KafkaCluster, partitions: Iterable[Any]) -> None:
        self.consumer = cluster.consumer(fetch_max_wait_ms=100)
        self.close = self.consumer.close
        self._read = self.consumer.beginning_offsets(list(partitions))
        self.consumer.assign(list(self._read))

    def new(self) -> Iterator[Any]:
        """Yield up to the first open transaction of each partition, and so only whole ones."""
        ends = self.consumer.end_offsets(list(self._read))
        for name, offset in self._read.items():
            self.consumer.seek(name, offset)
        while any((self.consumer.position(name, 1000) or 0) < end for name, end in ends.items()):
            for name, messages in self.consumer.poll(200).items():
                yield from (message for message in messages if message.offset < ends[name])
        self._read = ends


def outwait_transactions(cluster: KafkaCluster, partitions: list[Any], stop: Event) -> None:
    """Wait until all that is now in some partitions can be read. An open transaction hides it."""
    ends, overdue = cluster.ends(partitions), time.monotonic() + _OVERDUE_SECONDS
    while any(at < ends[name] for name, at in cluster.ends(ends, "read_committed").items()):
        if stop.wait(0.05):
            raise InterruptedError
        if time.monotonic() > overdue:
            overdue += _OVERDUE_SECONDS
            _log.warning("A transaction stays open. See `kafka-transactions.sh find-hanging`.")


def existing(cluster: KafkaCluster, name: str) -> Plan:
    shard = Plan(name, 1).shards[0]
    if facts := cluster.describe(shard.changelog.topic) or cluster.describe(shard.topic):
        return Plan(name, len(facts.partitions))
    names = [each.removesuffix(CONTROL) for each in cluster.admin.list_topics() if CONTROL in each]
    hint = suggestion(name, names) or " Pass the --topic, and any --name, that its workers have."
    raise BrokerError(f"There is no cluster called {name!r} at {cluster.address}.{hint}")


def sizes(plan: Plan) -> dict[str, int]:
    """Return each of the cluster's own topics, with its number of partitions."""
    logs = [plan.control, *(log for place in plan.stages for log in place.logs)]
    return {each.topic: each.partition + 1 for each in (*plan.stages, *logs)}


def create(cluster: KafkaCluster, plan: Plan, *, is_scattered: bool = False) -> None:
    """Create the topics, with the brokers' own replication and not Quix's 1, or check them."""
    queues, offsets = {place.topic for place in plan.stages}, committed(cluster, plan)
    is_used = any(name.topic in queues for name in offsets)
    if cluster.describe(plan.name + STAGES):
        raise BrokerError(f"The cluster {plan.name!r} is of release 0.2.0. To move it, {MOVE}")
    if offsets and not is_scattered and not any(map(cluster.describe, sizes(plan))):
        raise BrokerError(
            f"The consumer group {plan.name!r} has been used before, perhaps by one process. To go "
            "on from its state, run `oddpair scatter`. To count and alert from the start again, "
            "pass a new --name."
        )
    for topic, size in sizes(plan).items():
        if (facts := cluster.describe(topic)) is None and is_used:
            raise BrokerError(
                f"The cluster's topic {topic!r} is gone. `oddpair scatter` a gathered folder under "
                "a new --name. To count and alert from the start again, just pass a new --name."
            )
        if facts is None:
            required = _KEPT if topic in queues else {"cleanup.policy": "compact"}
            preferred = _PREFERRED if topic in queues else _PREFERRED | _COMPACTION
            cluster.ensure(topic, required, {k: str(v) for k, v in preferred.items()}, size)
        if (found := len((facts or cluster.require(topic)).partitions)) != size:
            raise SettingsError(
                f"The cluster {plan.name!r} has --shards {len(plan.shards) + found - size}, not "
                f"{len(plan.shards)}. To change that, {MOVE}"
            )


def committed(cluster: KafkaCluster, plan: Plan) -> dict[Any, int]:
    """Return the group's offsets."""
    found = retry("read the offsets", lambda: cluster.admin.list_group_offsets(plan.name), Event())
    return {name: at.offset for name, at in found[plan.name].items() if at.offset >= 0}


def trim(cluster: KafkaCluster, plan: Plan) -> None:
    """Delete the messages between stages that have been read."""
    own = sizes(plan)
    if read := {name: at for name, at in committed(cluster, plan).items() if name.topic in own}:
        cluster.admin.delete_records(read)


def restore_offsets(cluster: KafkaCluster, plan: Plan) -> None:
    """A stopped group's offsets expire, and Quix would then skip its whole changelog."""

    def has_offsets() -> bool:
        return any(name.topic in sizes(plan) for name in committed(cluster, plan))

    if has_offsets():
        return
    with closing(LogReader(cluster, (place.changelog for place in plan.stages))) as log:
        offsets = {
            TopicPartition(topic, message.partition): OffsetAndMetadata(last + 1, "")
            for message in log.new()
            for topic, last in msgspec.json.decode(dict(message.headers)[_PROCESSED]).items()
        }
        for name, start in log.consumer.beginning_offsets(list(offsets)).items():
            offsets[name] = max(offsets[name], OffsetAndMetadata(start, ""))
    # The broker refuses this once another worker, which has done the same, has joined.
    if offsets and not has_offsets():
        cluster.admin.alter_group_offsets(plan.name, offsets)
