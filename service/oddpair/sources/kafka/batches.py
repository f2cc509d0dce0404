"""Kafka's record batches as columns, so that no message has to become a Python object.

The format is at https://kafka.apache.org/documentation/#recordbatch. kafka-python still checks each
batch, undoes its compression, and leaves out control batches and aborted transactions.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from kafka.errors import CorruptRecordError

from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import Bytes, Ints, starts_of
from oddpair.runtime.compiled import kernel
from oddpair.transport.kafka.private import RecordBatch

# The columns of `Messages.table`. Positions are from the start of a message's body.
_COLUMNS = 8
_PARTITION, _OFFSET, _TIMESTAMP, _KEY, _KEY_SIZE, _VALUE, _VALUE_SIZE, _HEADERS = range(_COLUMNS)
_INVALID = 1 << 62

PackedMessages = tuple[str, bytes, bytes, bytes]


class Message(NamedTuple):
    """One message of the input topic."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Messages(Sequence[Message]):
    """Messages of one topic. A slice or an array of indexes selects some, and copies no bytes."""

    def __init__(self, topic: str, bodies: Strings, table: Ints) -> None:
        """A body is a message's key, value and headers, as the broker sent them."""
        self.topic, self.bodies, self.table = topic, bodies, table
        self.partitions, self.offsets = table[:, _PARTITION], table[:, _OFFSET]
        self.timestamps = table[:, _TIMESTAMP]

    @property
    def sizes(self) -> Ints:
        """How many bytes each value has."""
        return np.maximum(self.table[:, _VALUE_SIZE], 0)

    @property
    def values(self) -> Strings:
        """They need not be UTF-8. A null is empty here."""
        firsts = self.bodies.firsts + self.table[:, _VALUE]
        return Strings(self.bodies.data, firsts, firsts + self.sizes)

    def listed_values(self) -> list[bytes | None]:
        values = self.values.packed()
        spans = map(slice, values.firsts.tolist(), values.ends.tolist())
        listed: list[bytes | None] = list(map(values.data.tobytes().__getitem__, spans))
        for index in np.flatnonzero(self.table[:, _VALUE_SIZE] < 0).tolist():
            listed[index] = None
        return listed

    def header(self, name: str) -> dict[int, bytes | None]:
        """Return a header's last value in each message that has it, by the message's index."""
        headers = Strings(self.bodies.data, self.values.ends, self.bodies.ends)
        likely = headers.packed().holding(name.encode()).tolist()
        return {at: value for at in likely for key, value in self[at].headers if key == name}

    def packed(self) -> PackedMessages:
        """Return them in a form that can be sent to another process."""
        bodies = self.bodies.packed()
        return self.topic, bodies.data.tobytes(), bodies.ends.tobytes(), self.table.tobytes()

    @classmethod
    def unpacked(cls, packed: PackedMessages) -> "Messages":
        ends, table = (np.frombuffer(part, np.int64).copy() for part in packed[2:])
        bodies = Strings(np.frombuffer(packed[1], np.uint8), np.append(0, ends + 1)[:-1], ends)
        return cls(packed[0], bodies, table.reshape(-1, _COLUMNS))

    def __len__(self) -> int:
        return len(self.table)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice | Ints) -> "Messages": ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice | np.ndarray):
            return Messages(self.topic, self.bodies.take(index), self.table[index])
        row = self.table[index].tolist()
        body = self.bodies.data[self.bodies.firsts[index] : self.bodies.ends[index]]
        key, value = (_bytes(body, row[at], row[at + 1]) for at in (_KEY, _VALUE))
        headers = list(_headers(body, row[_HEADERS]))
        return Message(
            self.topic, row[_PARTITION], row[_OFFSET], row[_TIMESTAMP], key, value, headers
        )

    def __add__(self, others: "Messages") -> "Messages":
        return joined([self, others])


NO_MESSAGES = Messages.unpacked(("", b"", b"", b""))


def joined(parts: Sequence[Messages]) -> Messages:
    if len(parts := [part for part in parts if part]) < 2:
        return parts[0] if parts else NO_MESSAGES
    bodies = [part.bodies.packed() for part in parts]
    starts = starts_of(np.concatenate([own.sizes + 1 for own in bodies]))
    whole = Strings(np.concatenate([own.data for own in bodies]), starts[:-1], starts[1:] - 1)
    return Messages(parts[0].topic, whole, np.concatenate([part.table for part in parts]))


def messages_in(batches: Sequence[RecordBatch], topic: str, partition: int) -> Messages:
    """Raises `CorruptRecordError` if a batch's records do not fill it exactly."""
    records = [batch.records() for batch in batches]
    data = np.frombuffer(b"".join(records), np.uint8)
    starts = starts_of(np.array(list(map(len, records))))
    heads = np.array([batch.head for batch in batches], np.int64)
    if heads[:, 0].min() >= 0 and (count := heads[:, 0].sum()) <= len(data):
        table, (firsts, ends) = (
            np.full((count, _COLUMNS), partition),
            np.empty((2, count), np.int64),
        )
        if _walk(data, starts, heads, table, firsts, ends):
            return Messages(topic, Strings(data, firsts, ends), table)
    where = f"partition {partition} of {topic!r}, from offset {batches[0].head.base_offset} on"
    raise CorruptRecordError(f"A record batch is malformed in {where}")


def _bytes(body: Bytes, first: int, size: int) -> bytes | None:
    return None if size < 0 else body[first : first + size].tobytes()


def _headers(body: Bytes, at: int) -> Iterator[tuple[str, bytes | None]]:
    while at < len(body):
        name_at, name_size, at = _field(body, at, len(body))
        value_at, value_size, at = _field(body, at, len(body))
        name = _bytes(body, name_at, name_size) or b""
        yield name.decode(errors="replace"), _bytes(body, value_at, value_size)


@kernel
def _walk(data: Bytes, starts: Ints, heads: Ints, table: Ints, firsts: Ints, ends: Ints) -> bool:
    """Fill in a row for each record. Return whether all are sound."""
    row = 0
    for batch in range(len(heads)):
        count, base_offset, base_time, has_own_times = heads[batch]
        at, batch_end = starts[batch], starts[batch + 1]
        for _ in range(count):
            first, size, end = _field(data, at, batch_end)
            if size < 0 or end > batch_end:
                return False
            delay, at = _varint(data, first + 1, end)  # After a byte of attributes.
            offset, body = _varint(data, at, end)
            own = table[row]
            own[_OFFSET], own[_TIMESTAMP] = base_offset + offset, base_time + delay * has_own_times
            key, own[_KEY_SIZE], at = _field(data, body, end)
            value, own[_VALUE_SIZE], at = _field(data, at, end)
            headers, at = _varint(data, at, end)
            own[_KEY], own[_VALUE], own[_HEADERS] = key - body, value - body, at - body
            while headers > 0 and at < end:
                at, headers = _field(data, _field(data, at, end)[2], end)[2], headers - 1
            if headers or at != end:
                return False
            firsts[row], ends[row] = body, end
            row += 1
        if at != batch_end:
            return False
    return True


@kernel
def _field(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """Read a size, which is -1 for a null. Return where its bytes start, it, and their end."""
    size, first = _varint(data, at, end)
    return first, size, first + max(size, 0) if size <= end - first else _INVALID


@kernel
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return a zigzag integer, and where it ends."""
    value = 0
    for shift in range(0, 64, 7):
        if at >= end:
            break
        value, at = value | (data[at] & 0x7F) << shift, at + 1
        if data[at - 1] < 0x80:
            return (value >> 1 & ~(-1 << 63)) ^ -(value & 1), at
    return 0, _INVALID
