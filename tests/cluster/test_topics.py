"""Parts of a worker on a real broker, in this process."""

from contextlib import closing

import msgspec
import pytest

from oddpair.settings import Settings
from oddpair.streams.kafka.cluster import Cluster
from oddpair.streams.shards.asking import Question, heard, listen, tell
from oddpair.streams.shards.plan import Plan
from tests.support.commands import wait_for
from tests.support.kafka import Topic


@pytest.fixture
def topic(broker):
    return Topic(broker)


@pytest.fixture
def settings(topic):
    return Settings(brokers=topic.brokers, topic=topic.name, board_topic="none")


@pytest.fixture
def cluster(settings):
    with closing(Cluster(settings)) as opened:
        yield opened


@pytest.fixture
def plan(topic):
    return Plan(topic.name, 1)


def test_questions_are_heard_where_topics_get_several_partitions(broker, cluster, plan):
    Topic(broker, partitions=4, name=plan.questions)
    asked, found = [Question(number, []) for number in range(12)], []
    with closing(cluster.consumer()) as consumer, closing(cluster.producer()) as producer:
        listen(consumer, plan)
        for question in asked:
            tell(producer, plan, msgspec.msgpack.encode(question))
        wait_for(lambda: found.extend(heard(consumer)) or found == asked, 20)
