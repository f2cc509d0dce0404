"""The topic of a state's edits. It is created by the first, and compacted, so that none expires."""

from collections.abc import Iterable
from contextlib import closing
from threading import Event

import msgspec

from oddpair.model.errors import BrokerError
from oddpair.stream.edits import Edit
from oddpair.transport.kafka.cluster import KafkaCluster, confirm
from oddpair.transport.kafka.retry import StoppedWaitingError

_SENDING_MS = 40_000


def published_edits(cluster: KafkaCluster, topic: str, stop: Event) -> dict[str, Edit]:
    """Read the topic, if there is one, and return its edits by name. It blocks."""
    try:
        if cluster.describe(topic) is None:
            return {}
    except BrokerError:  # A login that may not use the topic has never written to it.
        return {}
    found = []
    for messages in cluster.backlog(topic):
        if stop.is_set():
            raise StoppedWaitingError
        try:
            found += [msgspec.json.decode(one.value, type=Edit) for one in messages if one.value]
        except msgspec.DecodeError:
            raise BrokerError(
                f"The topic {topic!r} holds messages that are not oddpair's edits. "
                "Pass another --alerts-topic."
            ) from None
    return {edit.name: edit for edit in found}


def publish_edits(cluster: KafkaCluster, topic: str, edits: Iterable[Edit]) -> None:
    """Block until Kafka has them. Raises `BrokerError` or `KafkaError`."""
    cluster.ensure(topic, {"cleanup.policy": "compact"}, partitions=1)
    with closing(cluster.producer(delivery_timeout_ms=_SENDING_MS)) as producer:
        sent = [producer.send(topic, msgspec.json.encode(one), one.name.encode()) for one in edits]
        confirm(producer, sent)
