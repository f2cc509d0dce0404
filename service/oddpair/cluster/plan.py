"""A cluster's topics, and which of their partitions is which stage."""

import re
from itertools import count
from typing import NamedTuple

from kafka import TopicPartition
from kafka.partitioner import murmur2

from oddpair.counts.share import NOTHING, Share
from oddpair.model.errors import SettingsError
from oddpair.transport.kafka.names import CONTROL


class Placement(NamedTuple):
    """Where one stage is in Kafka: the partition that it reads, and that which holds its state."""

    label: str
    topic: str
    partition: int
    key: bytes
    """A key that Kafka hashes to that partition. Quix sends by key, and keeps state under it."""
    changelog: TopicPartition
    share: Share
    journal: TopicPartition | None = None
    """Where its journal is, if that is too long for its state."""

    @property
    def logs(self) -> list[TopicPartition]:
        return [self.changelog, self.journal] if self.journal else [self.changelog]


class Plan:
    """The layout of a cluster.

    Quix gives a worker the same partition numbers of every topic. So the sequencer, the announcer
    and the checker each read only the last partition of a longer topic, which keeps them apart from
    the shards, and from each other.
    """

    def __init__(self, name: str, shards: int) -> None:
        # A changelog's name holds it twice.
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", name):
            raise SettingsError(
                f"A cluster's topics are named after it, so it cannot be called {name!r}. "
                "Pass a --name of up to 100 letters, digits, dots, dashes and _."
            )
        self.name = name
        self.eraser = f"{name}.erasing"
        """The transactional id under which an erasure replaces the stages' states."""
        self.control = TopicPartition(name + CONTROL, 0)
        self.journal = TopicPartition(f"{name}.journal", 0)
        self.encoders = [self.place(f"encoder-{n}", "raw", n, shards) for n in range(shards)]
        self.sequencer = self.place("sequencer", "tokens", shards, shards + 1)
        self.shards = [
            self.place(f"shard-{n}", "batches", n, shards, Share(n, shards)) for n in range(shards)
        ]
        announcer = self.place("announcer", "findings", shards + 1, shards + 2)
        self.announcer = announcer._replace(journal=self.journal)
        checker = self.place("checker", "checks", shards + 2, shards + 3)
        self.checker = checker._replace(journal=TopicPartition(f"{name}.window", 0))
        self.counting = [self.sequencer, *self.shards, self.checker, self.announcer]
        self.stages = [*self.encoders, *self.counting]

    def place(
        self, label: str, suffix: str, partition: int, partitions: int, share: Share = NOTHING
    ) -> Placement:
        topic, keys = f"{self.name}.{suffix}", (b"%d" % number for number in count())
        key = next(key for key in keys if (murmur2(key) & 0x7FFFFFFF) % partitions == partition)
        changelog = TopicPartition(f"changelog__{self.name}--{topic}--default", partition)
        return Placement(label, topic, partition, key, changelog, share)
