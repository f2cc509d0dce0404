"""What oddpair relies on among kafka-python's private names. A new version may break these."""

import random
from contextlib import closing, suppress

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import CorruptRecordError, KafkaTimeoutError
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords

from oddpair.sources.kafka.batches import Message, Messages, messages_in
from oddpair.transport.kafka.private import (
    RecordBatch,
    add_to_transaction,
    batch_of,
    forbid_topic_creation,
    poll_whole_batches,
)
from tests.support.commands import wait_for
from tests.support.kafka import Topic


def ask_as_consumer(brokers, name, prepare):
    with closing(KafkaConsumer(bootstrap_servers=brokers)) as consumer:
        prepare(consumer)
        consumer.assign([TopicPartition(name, 0)])
        consumer.poll(500)


def ask_as_producer(brokers, name, prepare):
    with closing(KafkaProducer(bootstrap_servers=brokers, max_block_ms=500)) as producer:
        prepare(producer)
        with suppress(KafkaTimeoutError):
            producer.partitions_for(name)


@pytest.mark.parametrize("ask", [ask_as_consumer, ask_as_producer])
def test_a_client_can_be_kept_from_creating_topics(broker, ask):
    topic = Topic(broker)
    forbidden, usual = f"{topic.name}.forbidden", f"{topic.name}.usual"
    ask(topic.brokers, forbidden, forbid_topic_creation)
    with topic.admin() as admin:
        wait_for(lambda: ask(topic.brokers, usual, id) or usual in admin.list_topics(), 30)
        assert forbidden not in admin.list_topics()


def test_a_partition_gets_a_commit_marker_without_a_message(broker):
    topic = Topic(broker)
    partition, address = TopicPartition(topic.name, 0), {"bootstrap_servers": topic.brokers}
    with (
        closing(KafkaProducer(**address, transactional_id=topic.name)) as producer,
        closing(KafkaConsumer(**address)) as consumer,
    ):
        producer.init_transactions()
        producer.begin_transaction()
        add_to_transaction(producer, partition)
        producer.commit_transaction()
        wait_for(lambda: consumer.end_offsets([partition])[partition] == 1, 30)


def as_messages(records):
    return [Message(*(getattr(record, name) for name in Message._fields)) for record in records]


def polled(topic, start, prepare):
    name, found = TopicPartition(topic.name, 0), []
    options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 20}
    with closing(KafkaConsumer(bootstrap_servers=topic.brokers, **options)) as consumer:
        prepare(consumer)
        consumer.assign([name])
        consumer.seek(name, start)
        end = consumer.end_offsets([name])[name]
        while consumer.position(name) < end:
            found += consumer.poll(200).get(name, [])
    return found


@pytest.mark.parametrize("clock", ["CreateTime", "LogAppendTime"])
def test_whole_batches_hold_what_a_poll_gives(broker, clock):
    topic = Topic(broker, configs={"message.timestamp.type": clock})
    address = {"bootstrap_servers": topic.brokers, "linger_ms": 1000}

    def send(producer, word):
        headers = [("é", b""), ("id", b"1"), ("id", word)]
        producer.send(topic.name, word * 100, b"key", headers, timestamp_ms=2000)
        producer.send(topic.name, None, b"", timestamp_ms=1000)
        producer.send(topic.name, b"", None, timestamp_ms=1 << 40)
        producer.flush()

    for codec in (None, "gzip", "snappy", "lz4", "zstd"):
        with closing(KafkaProducer(**address, compression_type=codec)) as producer:
            send(producer, b"plain")
    with closing(KafkaProducer(**address, transactional_id=topic.name)) as producer:
        producer.init_transactions()
        for word in (b"kept", b"aborted", b"last"):
            producer.begin_transaction()
            send(producer, word)
            producer.abort_transaction() if word == b"aborted" else producer.commit_transaction()
    wait_for(lambda: len(polled(topic, 0, id)) == 21, 30)
    whole = polled(topic, 1, poll_whole_batches)
    messages = messages_in(list(map(batch_of, whole)), topic.name, 0)
    assert (len(whole), list(messages)) == (7, as_messages(polled(topic, 0, id)))
    assert messages.listed_values() == [message.value for message in messages]
    assert list(messages.header("id").values()) == [b"plain"] * 5 + [b"kept", b"last"]
    assert list(Messages.unpacked(messages[::-2].packed())) == list(messages)[::-2]


def compacted_batch():
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 20)
    for offset in (10, 11, 300):
        builder.append(offset, offset, b"k", b"v" * offset, [("h", None)])
    return builder.build()


def test_gaps_and_the_formats_of_old_brokers(broker):
    old = LegacyRecordBatchBuilder(1, 0, 1 << 20)
    old.append(4, 77, None, b"old")
    data, name = bytes(old.build() + compacted_batch()), TopicPartition("t", 3)
    with closing(KafkaConsumer(bootstrap_servers=broker.address)) as consumer:
        usual = consumer._fetcher.PartitionRecords(0, name, MemoryRecords(data)).take()
        poll_whole_batches(consumer)
        whole = consumer._fetcher.PartitionRecords(0, name, MemoryRecords(data)).take()
    messages = messages_in(list(map(batch_of, whole)), *name)
    assert (list(messages), messages.offsets.tolist()) == (as_messages(usual), [4, 10, 11, 300])


def test_a_malformed_batch_is_refused_or_read_as_the_library_reads_it():
    draw, refused = random.Random(1), 0
    for _ in range(2000):
        data = compacted_batch()
        data[draw.randrange(57, 120)] = byte = draw.choice([0, 1, 2, 3, 127, 128, 255])
        try:
            messages = messages_in([RecordBatch(DefaultRecordBatch(data), 0)], "t", 0)
        except CorruptRecordError:
            refused += 1
            continue
        # The library takes the byte of attributes for a varint, and needs UTF-8 in headers' names.
        if byte < 128:
            usual = [(own.offset, own.key, own.value) for own in DefaultRecordBatch(data)]
            assert [(own.offset, own.key, own.value) for own in messages] == usual
    assert 500 < refused < 1500
