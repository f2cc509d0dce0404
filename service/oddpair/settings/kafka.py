"""The settings for Kafka."""

from typing import Annotated

from oddpair.settings.base import Options, option
from oddpair.settings.units import Address, Listed, Topic


class Connecting(Options):
    """Where Kafka is."""

    brokers: Annotated[tuple[Address, ...], Listed] = option(
        ("localhost:9092",), "HOST:PORT,...", "the Kafka brokers", min_length=1
    )
    topic: Topic | None = option(None, "TOPIC", "the topic of records")


class Serving(Options):
    """What `serve` publishes, and where."""

    alerts_topic: Topic | None = option(None, "TOPIC", "the topic of alerts; TOPIC.alerts")
    dead_letter_topic: Topic | None = option(
        None, "TOPIC", "the topic for records that cannot be read; TOPIC.dead-letters"
    )
    name: str | None = option(
        None, "NAME", "the consumer group and transactional id; oddpair.TOPIC.ALERTS_TOPIC"
    )
