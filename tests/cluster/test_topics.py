"""Parts of a worker on a real broker, in this process."""

from contextlib import ExitStack, closing
from threading import Event

import pytest
import zstandard
from kafka import OffsetAndMetadata, TopicPartition

from oddpair.cluster import control, topics
from oddpair.cluster.control import Control
from oddpair.cluster.dispatcher import Dispatcher, RawBatch
from oddpair.cluster.journal import JournalTopic
from oddpair.cluster.messages import Fragment, packed, unpacked
from oddpair.cluster.plan import Plan
from oddpair.cluster.replica import Replica
from oddpair.cluster.scattering import scatter
from oddpair.cluster.state import QuixStore
from oddpair.model.errors import BrokerError
from oddpair.settings.commands import ClusterSettings
from oddpair.sinks.kafka import hanging
from oddpair.sources.kafka import intake
from oddpair.sources.kafka.batches import Messages
from oddpair.state import keys
from oddpair.state.rocks import RocksStore
from oddpair.transport.kafka.cluster import KafkaCluster
from tests.cluster.test_stages import Values, lent
from tests.cluster.workers import leave_hanging
from tests.support.commands import refusal, wait_for
from tests.support.kafka import Topic


@pytest.fixture
def topic(broker):
    return Topic(broker)


@pytest.fixture
def settings(topic):
    return ClusterSettings(brokers=topic.brokers, topic=topic.name, board_topic="none")


@pytest.fixture
def cluster(settings):
    with closing(KafkaCluster(settings)) as opened:
        yield opened


@pytest.fixture
def plan(topic, cluster):
    topics.create(cluster, made := Plan(topic.name, 1))
    return made


class Intake(ExitStack):
    """A dispatcher, whose batches this announces in the place of the stages."""

    def __init__(self, plan, settings, cluster):
        super().__init__()
        self.control, self.records = self.enter_context(closing(Control(cluster, plan))), 0
        self.own = Dispatcher(plan, settings, cluster, self.control)
        self.callback(self.own.close)
        self.largest = 0

    def turn_until(self, condition, *, announces=True):
        def turn():
            if parts := [unpacked(out.message.value, Fragment).data for out in self.own.turn()]:
                raw = unpacked(zstandard.decompress(b"".join(parts)), RawBatch)
                self.records += len(messages := Messages.unpacked(raw.messages))
                self.largest = max(self.largest, messages.sizes.sum())
                if announces:
                    self.control.put(keys.MANIFEST, packed(raw.header.manifest))
                    self.control.put(control.HEAD, packed(raw.header.head))
            return condition()

        wait_for(turn, 30)


def test_one_process_is_refused_a_clusters_name(topic, plan):
    message = refusal("serve", *topic.flags, "--name", plan.name, "--listen", "127.0.0.1:0")
    assert "Pass its --shards" in message


def test_offsets_without_records_may_expire_once_passed(topic, settings, cluster, plan):
    topic.produce([{"text": "otter fountain"}])
    with closing(cluster.producer(transactional_id=topic.name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic.name, b"aborted").get()
        producer.abort_transaction()
    with Intake(plan, settings, cluster) as first:
        first.turn_until(lambda: first.records and first.own.intake.offsets == {0: 3})
        sent = first.own.sent.number
        first.turn_until(lambda: first.own.sent.number > sent)
    cluster.admin.delete_records({TopicPartition(topic.name, 0): 3})
    topic.produce([{"text": "otter pond"}])
    with Intake(plan, settings, cluster) as second:
        second.turn_until(lambda: second.own.intake.offsets == {0: 4})
    assert (first.records, second.records) == (1, 1)


def test_a_backlog_stays_unread_while_a_stage_stalls(topic, settings, cluster, plan, monkeypatch):
    monkeypatch.setattr(intake, "_SURVEY_SECONDS", 0)
    monkeypatch.setattr("oddpair.cluster.dispatcher._LEAST_UNDER_WAY", 0)
    record = {"text": "otter fountain"}
    topic.produce([record])
    with Intake(plan, settings, cluster) as own:
        own.turn_until(lambda: own.own.sent.number)
        own.turn_until(lambda: own.records, announces=False)
        topic.produce([record] * 5)
        reader = own.own.intake
        own.turn_until(lambda: reader.survey() or reader.lags == {0: 5}, announces=False)
        assert (own.records, own.own.under_way) == (1, 1)


def test_a_batch_is_bounded_however_well_its_messages_compress(topic, settings, cluster, plan):
    topic.produce([{"text": "otter " * 30_000}] * 60, compression_type="gzip", batch_size=900_000)
    with Intake(plan, settings, cluster) as own:
        own.turn_until(lambda: own.records == 60)
    assert settings.step_bytes / 2 < own.largest <= settings.step_bytes


@pytest.mark.parametrize("lost", ["changelog", "journal"])
def test_a_lost_topic_is_not_replaced_by_an_empty_one(settings, cluster, plan, lost):
    read = {TopicPartition(plan.shards[0].topic, 0): OffsetAndMetadata(0, "")}
    cluster.admin.alter_group_offsets(plan.name, read)
    name = (plan.journal if lost == "journal" else plan.shards[0].changelog).topic
    cluster.admin.delete_topics([name])
    wait_for(lambda: not cluster.describe(name))
    with pytest.raises(BrokerError, match=f"topic {name!r} is gone"):
        topics.create(cluster, plan)
    with pytest.raises(BrokerError, match="already"):
        scatter(cluster, plan, settings, None)
    assert topics.existing(cluster, plan.name).stages == plan.stages


def test_long_values_are_read_back_as_they_grow_and_shrink(cluster, plan, tmp_path, monkeypatch):
    monkeypatch.setattr("oddpair.cluster.state.PART", 4)
    with ExitStack() as cleanup:
        producer = cleanup.enter_context(closing(cluster.producer()))
        store = cleanup.enter_context(closing(RocksStore.writer(tmp_path / "copy")))
        replica = cleanup.enter_context(closing(Replica(cluster, [plan.journal], store)))
        journal = cleanup.enter_context(closing(JournalTopic(cluster, plan.journal, Event())))
        stage = lent(QuixStore(None, b""), values := Values())
        for value in (b"0123456789", b"0123x56789", b"01234567", b"", b"012345", None):
            before = dict(values)
            stage.commit({}, [b"key"]) if value is None else stage.commit({b"key": value})
            for key in before | values:
                if before.get(key) != values.get(key):
                    producer.send(plan.journal.topic, values.get(key), b"|" + key).get()
            replica.catch_up()
            assert store.get_many([b"key"]) == [value]
            assert journal.read(b"key") == values.get(b"key")
        assert not list(store.scan())


def test_a_dead_workers_hanging_commit_is_ended(topic, cluster, plan, monkeypatch):
    monkeypatch.setattr(hanging, "_LOOK_SECONDS", 0.5)
    name, written = f"{plan.name}.dead", list(topics.sizes(plan))

    leave_hanging(cluster, name, plan.control, plan.journal, b"untold")
    assert not topic.committed(".journal")
    assert hanging.hanging_commits(cluster, written, "another.") == []
    assert hanging.hanging_commits(cluster, written, f"{plan.name}.") == [name]
    hanging.Hanging(cluster, name, plan.name, written).take_over()
    assert wait_for(lambda: topic.committed(".journal"))[0].value == b"untold"
