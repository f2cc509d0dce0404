"""Reaching the brokers, and finding or creating topics."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError, TopicAlreadyExistsError, TopicAuthorizationFailedError

from oddpair.errors import BrokerError, suggestion
from oddpair.settings import Settings
from oddpair.streams.kafka.security import Refusals, client_options

CONNECT_SECONDS = 8
LARGEST_MESSAGE = 32 << 20
_NO_CREATION = {"allow_auto_create_topics": False}
"""kafka-python's clients take this option but drop it, and so bring back a deleted topic."""


class TopicFacts(NamedTuple):
    id: str
    partitions: list[int]


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.address = ",".join(settings.brokers)
        self._common = {
            "bootstrap_servers": list(settings.brokers),
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "client_id": "oddpair",
            "reconnect_backoff_max_ms": 2000,
            "retry_backoff_ms": 20,
            **client_options(settings),
        }
        self.refusals = Refusals(settings)
        try:
            self.admin = KafkaAdminClient(**self._common)
        except (KafkaError, OSError):
            self.refusals.close()
            raise BrokerError(self.refusals.explanation()) from None

    def consumer(self, **options: Any) -> Any:
        consumer = KafkaConsumer(
            **self._common,
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            metrics_enabled=False,
            **options,
        )
        consumer._cluster.config |= _NO_CREATION
        return consumer

    def producer(self, **options: Any) -> Any:
        producer = KafkaProducer(
            **self._common,
            metrics_enabled=False,
            max_request_size=LARGEST_MESSAGE,
            batch_size=1 << 18,
            **options,
        )
        producer._metadata.config |= _NO_CREATION
        return producer

    def describe(self, topic: str) -> TopicFacts | None:
        found = self.admin.describe_topics([topic])[0]
        if found["error_code"] == TopicAuthorizationFailedError.errno:
            raise BrokerError(f"This login may not use the topic {topic!r}. Grant it access.")
        partitions = sorted(partition["partition_index"] for partition in found["partitions"])
        return TopicFacts(str(found.get("topic_id")), partitions) if partitions else None

    def require(self, topic: str) -> TopicFacts:
        """Describe a topic, giving whoever is creating it a few seconds."""
        deadline = time.monotonic() + CONNECT_SECONDS
        while (facts := self.describe(topic)) is None:
            if time.monotonic() > deadline:
                hint = suggestion(topic, self.admin.list_topics())
                hint = hint or " Create it, or send to it first."
                raise BrokerError(f"There is no topic {topic!r} at {self.address}.{hint}")
            time.sleep(0.2)
        return facts

    def ensure(self, topic: str, configs: dict[str, str] | None = None) -> None:
        """Create a topic, with the brokers' defaults, unless it exists."""
        if self.describe(topic):
            return
        with suppress(TopicAlreadyExistsError):
            self.admin.create_topics({topic: {"configs": configs or {}}})
        self.require(topic)

    def backlog(self, topic: str) -> Iterator[list[Any]]:
        """Yield all that is committed in a topic, a poll at a time. A poll may bring nothing."""
        partitions = [TopicPartition(topic, number) for number in self.require(topic).partitions]
        # Another producer's open transaction hides what follows it, so wait for the true end.
        ends = self.admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
        with closing(self.consumer(fetch_max_wait_ms=100)) as consumer:
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            while any((consumer.position(at, 1000) or 0) < end.offset for at, end in ends.items()):
                yield [message for some in consumer.poll(200).values() for message in some]

    def close(self) -> None:
        self.refusals.close()
        self.admin.close()


def first_refused(producer: Any, futures: Sequence[Any]) -> int | None:
    """Wait for the fate of sent messages, and return the place of the first that failed."""
    with suppress(KafkaError):  # It gives up if the broker has a large batch split.
        producer.flush()
    for place, future in enumerate(futures):
        if not future.is_done:
            with suppress(KafkaError):
                future.get()
        if future.failed():
            return place
    return None


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turn kafka-python's errors into one message."""
    try:
        yield
    except KafkaError as error:
        raise BrokerError(f"Kafka failed while {doing}: {error}") from error
