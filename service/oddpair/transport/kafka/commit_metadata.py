"""What Kafka remembers of a service: whose it is, and how far its messages have been sent.

Each transaction commits `CommitMetadata` with the group's offsets. Those expire, so the
last message to each topic carries the commit metadata too, as its last header.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from threading import Event
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaTimeoutError

from oddpair.model.errors import BrokerError
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.names import CONTROL, STAGES, Names
from oddpair.transport.kafka.retry import GIVE_UP_SECONDS, StoppedWaitingError

HEADER = "oddpair-marker"
_QUIET_SECONDS = 3
_log = logging.getLogger(__name__)


class CommitMetadata(msgspec.Struct, omit_defaults=True):
    """Stored with each offset commit: which state published, and how far it has sent."""

    state: str
    sent: dict[str, int]
    """The number of each outbox's last message."""
    offsets: dict[int, int] = {}
    """Every alert and dead letter of the messages before these has been sent."""
    checked: int | None = None
    """And so has every under-occurring alert of the checkpoints up to so many records."""
    group: str = ""
    topic_id: str = ""
    run: str = ""
    """The process that wrote it."""
    is_checked: bool = False
    """No checkpoint before the offsets is owed, however many records a new count finds there."""

    def offsets_in(self, topic_id: str) -> dict[int, int]:
        """Those of a topic that has since been recreated mean nothing."""
        return self.offsets if self.topic_id in (topic_id, "") else {}

    def as_offsets(self, topic: str) -> dict[Any, Any]:
        note = msgspec.json.encode(msgspec.structs.replace(self, offsets={})).decode()
        return {
            TopicPartition(topic, partition): OffsetAndMetadata(offset, note)
            for partition, offset in self.offsets.items()
        }


def metadata_in_group(cluster: KafkaCluster, names: Names) -> CommitMetadata | None:
    committed = cluster.admin.list_group_offsets(names.group)[names.group]
    committed = {at: found for at, found in committed.items() if found.offset >= 0}
    all_metadata = [
        metadata for found in committed.values() if (metadata := _decoded(found.metadata))
    ]
    is_foreign = len(all_metadata) < len(committed)
    # Listed and not described, which would need the right to that topic.
    of_a_cluster = {names.group + CONTROL, names.group + STAGES}
    if (is_foreign or not all_metadata) and of_a_cluster & set(cluster.admin.list_topics()):
        raise BrokerError(
            f"The name {names.group!r} is a cluster's. Pass its --shards to join it, or a new "
            "--name to run as one process."
        )
    if not committed:
        return None
    if is_foreign:
        raise BrokerError(
            f"The offsets of the consumer group {names.group!r} were set by another program. "
            "Pass another --name, or delete the group if nothing else uses it."
        )
    metadata = max(all_metadata, key=_total_sent)
    metadata.offsets = {
        at.partition: found.offset for at, found in committed.items() if at.topic == names.topic
    }
    return metadata


def metadata_in_topics(
    cluster: KafkaCluster, names: Names, state: str, stop: Event
) -> CommitMetadata | None:
    """Return the latest metadata of this state, or else of any with this name and input topic."""
    topic_id = cluster.require(names.topic).id
    latest, best = None, (False, -1)
    for message in _published(cluster, names, stop):
        # A dead letter's other headers are those of the input, which anyone may have written.
        name, value = message.headers[-1] if message.headers else ("", b"")
        if name != HEADER or not (metadata := _decoded(value)):
            continue
        is_own = metadata.state == state
        rank = is_own, _total_sent(metadata) if is_own else message.timestamp
        if rank >= best and (
            is_own or (metadata.group, metadata.topic_id) == (names.group, topic_id)
        ):
            latest, best = metadata, rank
    return latest


def _published(cluster: KafkaCluster, names: Names, stop: Event) -> Iterator[Any]:
    for topic in filter(cluster.describe, (names.alerts, names.dead_letters)):
        heard, is_told = time.monotonic(), False
        for messages in cluster.backlog(topic):
            yield from messages
            heard = time.monotonic() if messages else heard
            waited = time.monotonic() - heard
            if stop.is_set():
                raise StoppedWaitingError
            if waited > GIVE_UP_SECONDS:
                raise KafkaTimeoutError(f"another producer's transaction in {topic!r} stays open")
            if waited > _QUIET_SECONDS and not is_told:
                message = "Waiting to read to the end of %r. Another transaction may be open in it."
                _log.warning(message, topic, extra={"event": "waiting"})
                is_told = True


def _decoded(note: str | bytes | None) -> CommitMetadata | None:
    with suppress(msgspec.MsgspecError, UnicodeError):
        return msgspec.json.decode(note or "", type=CommitMetadata)
    return None


def _total_sent(metadata: CommitMetadata) -> int:
    return sum(metadata.sent.values())
