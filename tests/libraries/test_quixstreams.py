"""What oddpair relies on among Quix's private names. A new Quix Streams may break these."""

import signal

import pytest
from quixstreams.exceptions import QuixException

from oddpair.cluster.private import PatchedApplication
from tests.support.kafka import Topic


class Recording(PatchedApplication):
    """Copies the first message of a topic, and notes what happens."""

    def __init__(self, topic):
        self.events = []
        super().__init__(
            topic.brokers,
            consumer_group=topic.name,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            loglevel=None,
        )
        self.start_producer()
        self.flow = self.dataframe(self.topic(topic.name))
        self.flow.to_topic(self.topic(f"{topic.name}.copy"))

    def before_recovery(self, partitions):
        self.events.append({each.topic for each in partitions})

    def stop(self, **options):
        self.events.append(options)
        super().stop(**options)


def test_quix_calls_the_hooks_and_commits_nothing_once_it_has_lost_its_partitions(broker):
    topic, numbers = Topic(broker), (signal.SIGINT, signal.SIGTERM)
    handlers = {number: signal.getsignal(number) for number in numbers}
    topic.produce([{"text": "red fox"}])
    application = Recording(topic)
    try:
        application.run(count=1)
        signal.raise_signal(signal.SIGTERM)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    # Only a signal stops it without a word on failure.
    assert application.events == [{topic.name}, {"fail": False}, {}]
    assert len(topic.committed(".copy")) == 1

    application._on_lost(None, [])
    with pytest.raises(QuixException, match="has not heard from this worker"):
        application.flow.processing_context.commit_checkpoint(force=True)
