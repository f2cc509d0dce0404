"""Reading the input topic from the positions that the state holds."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

import msgspec
import numpy as np
from kafka import TopicPartition
from kafka.errors import (
    KafkaError,
    LogTruncationError,
    OffsetOutOfRangeError,
    UnknownTopicOrPartitionError,
)

from oddpair.encode.times import NO_TIME, are_impossible, or_arrivals, own_times
from oddpair.model.errors import BrokerError
from oddpair.runtime.arrays import NO_INTS, Ints
from oddpair.settings.commands import ServeSettings
from oddpair.sources.kafka.batches import NO_MESSAGES, Messages, joined, messages_in
from oddpair.sources.kafka.merge import LOOKAHEAD, merge_order
from oddpair.sources.kafka.messages import records_of
from oddpair.sources.kafka.replay import Replay
from oddpair.sources.values import ValueReader
from oddpair.state import keys
from oddpair.state.values import Transaction
from oddpair.transport.kafka.cluster import KafkaCluster, TopicFacts
from oddpair.transport.kafka.private import RecordBatch, batch_of, poll_whole_batches
from oddpair.transport.kafka.retry import bounded

_log = logging.getLogger(__name__)
_POLL_MS = 100
_MESSAGE_BYTES = 128
"""What a message counts as in a poll, however short it is."""
_BUFFERED_BYTES = 16 << 20
_SURVEY_SECONDS = 2
_ANSWER_SECONDS = 3
_STUCK_SECONDS = 120


class _Positions(msgspec.Struct):
    topic_id: str
    offsets: dict[int, int]


@dataclass
class _Partition:
    name: Any
    offset: int
    """That of the next message to take."""
    end: int = 0
    batches: deque[RecordBatch] = field(default_factory=deque)
    """Those that follow `messages`. They are still compressed."""
    messages: Messages = NO_MESSAGES
    times: Ints = field(default_factory=NO_INTS.copy)
    is_full: bool = False

    def unpack(self, most: int, most_bytes: int) -> None:
        """Move about so many messages from `batches` to `messages`."""
        batches = []
        while self.batches and most > 0 and most_bytes > 0:
            batches.append(batch := self.batches.popleft())
            most, most_bytes = most - batch.head.size, most_bytes - len(batch.records())
        new = messages_in(batches, self.name.topic, self.name.partition)
        self.messages += new[int(np.searchsorted(new.offsets, self.offset)) :]


class Intake:
    """The consumer of the input topic, whose offsets are kept in the state.

    All partitions go to this one consumer: a group could split them, and count half.
    """

    def __init__(
        self, cluster: KafkaCluster, transaction: Transaction, settings: ServeSettings, topic: str
    ) -> None:
        self.is_connected = True
        self.replay = Replay(None, {}, {})
        self.lost = 0
        """How many offsets were passed over under --accept-loss."""
        self._cluster = cluster
        self._transaction, self._settings = transaction, settings
        self._topic = topic
        self._key = keys.TOPICS + topic.encode()
        self._partitions: dict[int, _Partition] = {}
        self._put_back, self._put_back_offsets = NO_MESSAGES, dict[int, int]()
        self._times = ValueReader([settings.time or "time"], "json", settings.schema_registry)
        self._surveyed, self._stuck = time.monotonic(), 0.0
        with ExitStack() as cleanup:
            self._consumer = cluster.consumer(
                fetch_max_wait_ms=_POLL_MS,
                fetch_max_bytes=8 << 20,
                max_partition_fetch_bytes=settings.step_bytes,
            )
            cleanup.callback(self._consumer.close, timeout_ms=1000)
            poll_whole_batches(self._consumer)
            # On a connection of its own, where no long fetch is ahead of it.
            self._surveyor = cluster.consumer()
            cleanup.callback(self._surveyor.close, timeout_ms=1000)
            self._resume(cluster.require(topic))
            self.close = cleanup.pop_all().close

    @property
    def offsets(self) -> dict[int, int]:
        return {number: p.offset for number, p in self._partitions.items()} | self._put_back_offsets

    @property
    def ends(self) -> dict[int, int]:
        return {number: partition.end for number, partition in self._partitions.items()}

    @property
    def lags(self) -> dict[int, int]:
        return {n: max(0, self._partitions[n].end - offset) for n, offset in self.offsets.items()}

    def take(self, wait_ms: int = _POLL_MS) -> Messages:
        """Return the next messages, waiting briefly for some. Those of a replay all come first."""
        if taken := self._put_back:
            self._put_back, self._put_back_offsets = NO_MESSAGES, {}
            return taken
        started, before = time.monotonic(), self.offsets
        try:
            has_fetched = self._poll(wait_ms)
            self.survey(now=has_fetched and len(self._partitions) > 1)
            taken = self._next_in_order(self.replay)
        except LogTruncationError as error:
            self._check_topic()
            raise _refusal(f"The broker has lost messages that were read ({error}).") from error
        is_stuck = self.is_connected and any(self.lags.values()) and self.offsets == before
        self._stuck = self._stuck + time.monotonic() - started if is_stuck else 0
        if self._stuck > _STUCK_SECONDS:
            raise BrokerError(
                f"Messages are waiting in {self._topic!r}, but the broker has given none for "
                f"{_STUCK_SECONDS} seconds. Look at the broker's log and quotas, and start again."
            )
        return taken

    def put_back(self, messages: Messages) -> None:
        """Undo the taking of the latest messages, so that they are the next to be taken."""
        self._put_back = waiting = messages + self._put_back
        numbers, firsts = np.unique(waiting.partitions, return_index=True)
        offsets = waiting.offsets[firsts].tolist()
        self._put_back_offsets = dict(zip(numbers.tolist(), offsets, strict=True))

    def peek(self) -> Messages:
        """Return what `take` will, if that needs no waiting. An error is left for `take`."""
        try:
            self.put_back(self.take(0))
        except (BrokerError, KafkaError):
            self._seek()
        return self._put_back

    def survey(self, *, now: bool = False) -> None:
        """Find the partitions' ends and, now and then, new partitions."""
        is_due = time.monotonic() - self._surveyed > _SURVEY_SECONDS
        if not (now or is_due):
            return
        try:
            self._find_ends()
            is_connected = True
        except KafkaError:
            is_connected = False
        self._note(is_connected=is_connected)
        if is_due:
            with suppress(KafkaError):
                self._check_topic()
            self._surveyed = time.monotonic()

    def save(self) -> None:
        """Have the next commit hold the positions after the messages taken."""
        positions = _Positions(self.topic_id, self.offsets)
        self._transaction.put(self._key, msgspec.msgpack.encode(positions))

    def _resume(self, facts: TopicFacts) -> None:
        stored = self._transaction.get(self._key)
        saved = msgspec.msgpack.decode(stored, type=_Positions) if stored else None
        if saved and saved.topic_id != facts.id:
            self._accept(self._replaced())
            saved = None
        self.topic_id = facts.id
        self._add(facts, saved.offsets if saved else self._starts(facts.partitions))
        self._find_ends()

    def _poll(self, wait_ms: int) -> bool:
        """Add to the partitions' messages, and return whether the broker has sent any."""
        step, partitions = self._settings.step_bytes, self._partitions.values()
        try:
            is_busy = any(p.batches and not p.is_full for p in partitions)
            polled = self._consumer.poll(0 if is_busy else wait_ms, step // _MESSAGE_BYTES)
            for name, messages in polled.items():
                self._partitions[name.partition].batches += map(batch_of, messages)
            ready = [p for p in partitions if p.batches and not p.is_full]
            for partition in ready:
                partition.unpack(step // _MESSAGE_BYTES // len(ready) + 1, step // len(ready))
            return bool(polled)
        except OffsetOutOfRangeError:
            with suppress(KafkaError):  # Then it is met again.
                self._check_topic()
                self._pass_loss()
        except KafkaError as error:
            if not error.retriable:
                raise
        # A poll that raises may have moved past messages that it did not return.
        self._seek()
        return False

    def _next_in_order(self, replay: Replay) -> Messages:
        everyone = self._partitions
        unpacked = {number: self._unpacked_to(partition) for number, partition in everyone.items()}
        replaying = {n: p for n, p in everyone.items() if p.offset < replay.until.get(n, 0)}
        partitions = replaying or everyone
        if len(partitions) == 1:
            taken = joined([partition.messages for partition in partitions.values()])
        else:
            behind = [number for number, p in partitions.items() if (unpacked[number] or 0) < p.end]
            merged = merge_order({n: self._timed(p) for n, p in partitions.items()}, behind)
            order = np.array(merged, np.int64)
            counts = np.bincount(order, minlength=max(partitions) + 1)
            taken = joined([partitions[n].messages[: counts[n]] for n in sorted(partitions)])
            taken = taken[np.argsort(np.argsort(order, kind="stable"))]
        taken = taken[: replay.covered(taken)] if replaying else taken
        counts = np.bincount(taken.partitions, minlength=max(everyone) + 1)
        for number, partition in everyone.items():
            self._release(partition, counts[number], unpacked[number])
        return taken

    def _unpacked_to(self, partition: _Partition) -> int | None:
        """Return the offset after the partition's `messages`, if that is known."""
        if partition.batches:
            return max(partition.batches[0].head.base_offset, partition.offset)
        return cast(int | None, self._consumer.position(partition.name, 0))

    def _release(self, partition: _Partition, count: int, unpacked: int | None) -> None:
        if count:
            partition.offset = int(partition.messages.offsets[count - 1]) + 1
        waiting = partition.messages = partition.messages[count:] or NO_MESSAGES
        partition.times = partition.times[count:]
        # Past the markers of transactions too, and past what was aborted or compacted away.
        if waiting:
            partition.offset = int(waiting.offsets[0])
        elif unpacked is not None:
            partition.offset = unpacked
        size, most = (waiting.sizes + 400).sum(), _BUFFERED_BYTES // len(self._partitions)
        partition.is_full = size > most and len(waiting) > LOOKAHEAD
        if partition.is_full or partition.batches:
            self._consumer.pause(partition.name)
        else:
            self._consumer.resume(partition.name)

    def _timed(self, partition: _Partition) -> Ints:
        if new := partition.messages[len(partition.times) :]:
            records = records_of(new, self._times)
            times = own_times(records, self._settings.time, self._settings.dates)
            times[are_impossible(times, records)] = NO_TIME
            partition.times = np.append(partition.times, or_arrivals(times, records))
        return partition.times

    def _note(self, *, is_connected: bool) -> None:
        if is_connected and not self.is_connected:
            _log.info("Kafka answers again.", extra={"event": "connected"})
        elif self.is_connected and not is_connected:
            _log.warning(
                "%s", self._cluster.connection_errors.explanation(), extra={"event": "cut_off"}
            )
        self.is_connected = is_connected

    def _find_ends(self) -> None:
        for number, end in self._ask(self._surveyor.end_offsets, self._partitions).items():
            self._partitions[number].end = end

    def _starts(self, partitions: Iterable[int]) -> dict[int, int]:
        return self._ask(self._surveyor.beginning_offsets, partitions)

    def _ask(self, offsets_of: Callable[..., Any], partitions: Iterable[int]) -> dict[int, int]:
        names = [TopicPartition(self._topic, number) for number in partitions]
        try:
            offsets = offsets_of(names, _ANSWER_SECONDS * 1000)
        except KeyError as unknown:  # kafka-python's, if the broker has no such partition yet.
            raise UnknownTopicOrPartitionError(unknown) from None
        return {name.partition: offset for name, offset in offsets.items()}

    def _check_topic(self) -> None:
        describe = partial(self._cluster.describe, self._topic)
        facts = bounded(describe, seconds=_ANSWER_SECONDS)
        facts = facts or self._cluster.require(self._topic)
        if facts.id != self.topic_id:
            raise _refusal(self._replaced())
        self._add(facts, {})

    def _add(self, facts: TopicFacts, offsets: dict[int, int]) -> None:
        """A partition that is new starts at 0, so that a loss in it is noticed too."""
        new = {
            number: _Partition(TopicPartition(self._topic, number), offsets.get(number, 0))
            for number in facts.partitions
            if number not in self._partitions
        }
        if new:
            self._partitions = self._partitions | new  # A new one, as metrics may be reading it.
            self._consumer.assign([partition.name for partition in self._partitions.values()])
            self._seek()

    def _seek(self) -> None:
        for partition in self._partitions.values():
            partition.messages, partition.times = NO_MESSAGES, NO_INTS
            partition.batches.clear()
            self._consumer.seek(partition.name, partition.offset)

    def _pass_loss(self) -> None:
        self._find_ends()
        for number, start in self._starts(self._partitions).items():
            partition = self._partitions[number]
            own, where = partition.offset, f"partition {number} of {self._topic!r}"
            if own < start:
                self._accept(
                    f"Offsets {own:,} to {start - 1:,} in {where} were deleted before they were "
                    "counted."
                )
                self.lost += start - own
                partition.offset = start
            elif own > partition.end:
                self._accept(
                    f"This state has counted {where} up to offset {own:,}, but the broker has "
                    f"lost all from {partition.end:,} on."
                )
                partition.offset = partition.end

    def _replaced(self) -> str:
        return (
            f"The topic {self._topic!r} is not the one that this state has been counting: it "
            "was recreated, or is on another cluster."
        )

    def _accept(self, loss: str) -> None:
        if not self._settings.accept_loss:
            raise _refusal(loss)
        _log.warning("%s Going on, as --accept-loss allows.", loss, extra={"event": "loss"})


def _refusal(loss: str) -> BrokerError:
    return BrokerError(
        f"{loss} To keep the counts and go on with what the topic has now, start once with "
        "--accept-loss. Or use a new --state folder and --name."
    )
