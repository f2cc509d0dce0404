"""The settings for the state and for Kafka."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    ByteSize,
    field_validator,
)

from oddpair.settings.base import Options, option
from oddpair.settings.units import (
    Address,
    Listed,
    Topic,
)

LEAST_MEMORY = 512 << 20
RECENT_MEMORY = 128 << 20
"""What the recent past adds to the least. Alerts and the search for copies need it."""
CHILD_MEMORY = 320 << 20
"""The part of --memory for the process that looks for under-occurring pairs."""
DEFAULT_STATE = Path("oddpair-state")


class Keeping(Options):
    """Where the counts are kept."""

    state: Path | None = option(None, "DIR", "the state folder")
    memory: ByteSize = option(ByteSize(1 << 30), "SIZE", "the most memory to use; 1GiB by default")

    @field_validator("memory")
    @classmethod
    def _enough(cls, memory: ByteSize) -> ByteSize:
        if memory < LEAST_MEMORY:
            raise ValueError("the least is 512MiB")
        return memory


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
    listen: Address = option("127.0.0.1:9464", "HOST:PORT", "where /metrics and the probes are")
