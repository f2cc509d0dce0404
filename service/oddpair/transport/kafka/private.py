"""All that is done through kafka-python's private names.

tests/libraries/test_kafka_python.py checks each against a broker.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from kafka import KafkaProducer
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder


def forbid_topic_creation(client: Any) -> None:
    """Keep a consumer or a producer from bringing back a deleted topic by asking about it.

    Both take the option `allow_auto_create_topics`, but drop it.
    """
    metadata = client._metadata if isinstance(client, KafkaProducer) else client._cluster
    metadata.config["allow_auto_create_topics"] = False


def add_to_transaction(producer: Any, partition: Any) -> None:
    """Have the open transaction end with a marker in a partition, without writing to it."""
    producer._transaction_manager.maybe_add_partition_to_transaction(partition)


class BatchHead(NamedTuple):
    """What a batch's records leave out."""

    size: int
    """How many there are."""
    base_offset: int
    base_time: int
    has_own_times: bool
    """Otherwise all have the time at which the broker appended them."""


class RecordBatch:
    """A batch of messages as the broker sent it, whose checksum has been verified."""

    def __init__(self, batch: Any, base_offset: int) -> None:
        self._batch, has_own_times = batch, batch.timestamp_type == batch.CREATE_TIME
        time = batch.first_timestamp if has_own_times else batch.max_timestamp
        self.head = BatchHead(batch.records_count, base_offset, time, has_own_times)

    def records(self) -> memoryview:
        """Return the bytes of the records. The first call uncompresses them."""
        self._batch._maybe_uncompress()
        return memoryview(self._batch._buffer)[self._batch._pos :]

    def __len__(self) -> int:
        return int(self._batch.size_in_bytes)


def poll_whole_batches(consumer: Any) -> None:
    """Have each message that `poll` returns stand for a batch, which `batch_of` gives.

    The consumer's own code still follows transactions, positions and leaders' epochs. A batch may
    begin before the offset that was sought.
    """
    fetcher = consumer._fetcher
    usual = fetcher.PartitionRecords

    def whole(offset: int, partition: Any, records: Any, **options: Any) -> Any:
        batches = SimpleNamespace(next_batch=lambda: _as_one_record(records.next_batch()))
        return usual(offset, partition, batches, **options)

    fetcher.PartitionRecords = whole


def batch_of(message: Any) -> RecordBatch:
    """A message in the format of Kafka before 0.11 comes alone, and is given a batch of its own."""
    if isinstance(message.value, RecordBatch):
        return message.value
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 0)
    builder.append(
        0, -1 if message.timestamp is None else message.timestamp, message.key, message.value, []
    )
    return RecordBatch(DefaultRecordBatch(builder.build()), message.offset)


def _as_one_record(batch: Any) -> Any:
    is_plain = batch is not None and batch.magic == 2 and not batch.is_control_batch
    return _WholeBatch(batch) if is_plain else batch


class _WholeBatch:
    """A batch that seems to have a single record, at its last offset."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __iter__(self) -> Iterator[Any]:
        yield SimpleNamespace(
            value=RecordBatch(self._batch, self._batch.base_offset),
            offset=self._batch.last_offset,
            size_in_bytes=self._batch.size_in_bytes,
            validate_crc=lambda: True,  # The batch has the checksum.
            headers=(),
            **dict.fromkeys(("key", "timestamp", "timestamp_type", "checksum")),
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)
