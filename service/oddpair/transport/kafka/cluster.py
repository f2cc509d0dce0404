"""Reaching the brokers, and finding or creating topics."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import (
    InvalidConfigurationError,
    InvalidRequestError,
    KafkaError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
)

from oddpair.model.errors import BrokerError, suggestion
from oddpair.settings.kafka import Connecting
from oddpair.transport.kafka.names import Names
from oddpair.transport.kafka.private import forbid_topic_creation
from oddpair.transport.kafka.security import ConnectionErrors, client_options

CONNECT_SECONDS = 8
LARGEST_MESSAGE = 32 << 20
USUAL_LIMIT = 1_000_000
"""What a topic takes with the defaults of any Kafka."""
_DEAD_LETTER_LIMIT = 8 << 20
"""The most that Confluent Cloud and MSK Serverless allow."""
_REFUSED_CONFIG = (PolicyViolationError, InvalidConfigurationError, InvalidRequestError)
_log = logging.getLogger(__name__)


class TopicFacts(NamedTuple):
    """A topic's id and its partitions."""

    id: str
    partitions: list[int]


class KafkaCluster:
    """The Kafka cluster: it makes consumers and producers, and finds or creates topics."""

    def __init__(self, settings: Connecting) -> None:
        self.address = ",".join(settings.brokers)
        self._common = {
            "bootstrap_servers": list(settings.brokers),
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "client_id": "oddpair",
            "reconnect_backoff_max_ms": 2000,
            "retry_backoff_ms": 20,
            **client_options(settings),
        }
        self.connection_errors = ConnectionErrors(settings)
        try:
            self.admin = KafkaAdminClient(**self._common)
        except (KafkaError, OSError):
            self.connection_errors.close()
            raise BrokerError(self.connection_errors.explanation()) from None

    def consumer(self, **options: Any) -> Any:
        consumer = KafkaConsumer(
            **self._common,
            isolation_level="read_committed",
            enable_auto_commit=False,
            metrics_enabled=False,
            **{"auto_offset_reset": "none"} | options,
        )
        forbid_topic_creation(consumer)
        return consumer

    def producer(self, **options: Any) -> Any:
        producer = KafkaProducer(
            **self._common,
            metrics_enabled=False,
            max_request_size=LARGEST_MESSAGE,
            batch_size=1 << 18,
            **options,
        )
        forbid_topic_creation(producer)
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

    def ensure(
        self,
        topic: str,
        required: Mapping[str, str] = {},
        preferred: Mapping[str, str] = {},
        partitions: int = -1,
    ) -> None:
        """Create a topic unless it exists, with those `preferred` configs that the brokers allow.

        All else is the brokers' default. Raises `BrokerError` if they refuse what is `required`.
        """
        if self.describe(topic):
            return

        def refusal(configs: Mapping[str, str], *, is_trial: bool) -> str | None:
            wanted = {"num_partitions": partitions, "configs": {**required, **configs}}
            try:
                self.admin.create_topics({topic: wanted}, validate_only=is_trial)
            except TopicAlreadyExistsError:
                pass
            except _REFUSED_CONFIG as error:
                return type(error).__name__
            return None

        if refusal(preferred, is_trial=False):
            allowed = {k: v for k, v in preferred.items() if not refusal({k: v}, is_trial=True)}
            if cause := refusal(allowed, is_trial=False):
                needs = [f"{name}={value}" for name, value in required.items()]
                needs += [f"{partitions} partitions"] * (partitions > 0)
                raise BrokerError(
                    f"The brokers refuse to create the topic {topic!r} ({cause}). Have it "
                    f"created, with {', '.join(needs) or 'any settings'}."
                )
            message = "The topic %r has the brokers' own %s, as they allow no other."
            left_out = ", ".join(name for name in preferred if name not in allowed)
            _log.info(message, topic, left_out, extra={"event": "topic_defaults"})
        self.require(topic)

    def ensure_outputs(self, names: Names) -> None:
        self.ensure(names.alerts)
        self.ensure(names.dead_letters, preferred={"max.message.bytes": str(_DEAD_LETTER_LIMIT)})

    def config(self, topic: str, name: str) -> str | None:
        """Return one of a topic's configs, or None if the brokers will not tell this login."""
        with suppress(KafkaError, KeyError):
            asked = ConfigResource("TOPIC", topic, [name])
            found = self.admin.describe_configs([asked], config_filter="all")
            value: str | None = found["topic"][topic][name]["value"]
            return value
        return None

    def message_limit(self, topic: str, otherwise: int = USUAL_LIMIT) -> int:
        """Return the most bytes that one message to a topic may have."""
        return min(int(self.config(topic, "max.message.bytes") or otherwise), LARGEST_MESSAGE)

    def ends(
        self, partitions: Iterable[Any], isolation: str = "read_uncommitted"
    ) -> dict[Any, int]:
        """Return where partitions end. Unlike a consumer, it counts open transactions in."""
        asked = dict.fromkeys(partitions, OffsetSpec.LATEST)
        found = self.admin.list_partition_offsets(asked, isolation) if asked else {}
        return {partition: end.offset for partition, end in found.items()}

    def backlog(self, topic: str) -> Iterator[list[Any]]:
        """Yield all that is committed in a topic, a poll at a time. A poll may bring nothing."""
        partitions = [TopicPartition(topic, number) for number in self.require(topic).partitions]
        # Another producer's open transaction hides what follows it, so wait for the true end.
        ends = self.ends(partitions)
        with closing(self.consumer(fetch_max_wait_ms=100)) as consumer:
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            while any((consumer.position(at, 1000) or 0) < end for at, end in ends.items()):
                yield [message for some in consumer.poll(200).values() for message in some]

    def close(self) -> None:
        self.connection_errors.close()
        self.admin.close()


def first_refused(producer: Any, futures: Sequence[Any]) -> int | None:
    """Wait for the fate of sent messages, and return the index of the first that failed."""
    with suppress(KafkaError):  # It gives up if the broker has a large batch split.
        producer.flush()
    for index, future in enumerate(futures):
        if not future.is_done:
            with suppress(KafkaError):
                future.get()
        if future.failed():
            return index
    return None


def confirm(producer: Any, futures: Sequence[Any]) -> None:
    """Wait until the brokers have all of some sent messages, or raise the first one's error."""
    if (refused := first_refused(producer, futures)) is not None:
        raise futures[refused].exception


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turn kafka-python's errors into one message."""
    try:
        yield
    except KafkaError as error:
        raise BrokerError(f"Kafka failed while {doing}: {error}") from error
