"""All that is done through the private names of Quix Streams, each for one fault of Quix.

tests/libraries/test_quixstreams.py checks that Quix still has them, and uses them as here.
"""

from typing import Any

from confluent_kafka import Producer  # type: ignore[import-untyped]
from quixstreams import Application
from quixstreams.exceptions import QuixException

_START_SECONDS = 30
"""How long to try to reach Kafka. No signal is heard meanwhile."""


class PatchedApplication(Application):
    """A Quix application without three of its faults."""

    def before_recovery(self, partitions: list[Any]) -> None:
        """Called at each rebalance, before Quix opens the states of these partitions."""

    def start_producer(self) -> None:
        """Quix starts its transactions without the poll that fetches an OAuth token, and hangs."""
        wrapper = self._producer._producer
        wrapper._inner_producer = producer = Producer(wrapper._producer_config)
        producer.poll(0)
        producer.init_transactions(_START_SECONDS)

    def _on_assign(self, _: Any, topic_partitions: list[Any]) -> None:
        """Quix recovers up to the first open transaction, and misses any commit behind it."""
        self.before_recovery(topic_partitions)
        super()._on_assign(_, topic_partitions)

    def _on_lost(self, _: Any, topic_partitions: list[Any]) -> None:
        """Quix keeps its checkpoint, and commits that stale work once it is a member again."""
        vars(self._processing_context)["commit_checkpoint"] = _refuse_to_commit
        self.stop(fail=True)
        super()._on_lost(_, topic_partitions)


def _refuse_to_commit(**_: bool) -> None:
    raise QuixException("the group has not heard from this worker, and has taken its stages")
