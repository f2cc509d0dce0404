"""Sending the outboxes so that a `read_committed` reader sees each letter once.

Each transaction also commits a *marker* as the metadata of the group's offsets: the state's id,
and the number of each outbox's last letter. After a crash or a failed transaction:

1. Refuse a marker of another state, before disturbing whoever wrote it.
2. Fence earlier producers, which commits or aborts their open transaction.
3. Read the marker again, and drop the letters up to it.
"""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from threading import Event, Thread
from typing import Any

import msgspec
from kafka import OffsetAndMetadata
from kafka.errors import (
    AuthorizationError,
    InvalidRecordError,
    KafkaError,
    KafkaTimeoutError,
    MessageSizeTooLargeError,
    ProducerFencedError,
)

from oddpair.errors import BrokerError
from oddpair.streams.kafka.cluster import LARGEST_MESSAGE, Cluster, Result, first_refused, patiently
from oddpair.streams.outbox import Outbox

_log = logging.getLogger(__name__)
_ATTEMPT_SECONDS = 30
_GIVE_UP_SECONDS = 300
_STOPPING_SECONDS = 5
_MOST_LETTERS = 2000
_HEADER = "oddpair-letter"
_FINAL = (AuthorizationError, InvalidRecordError, MessageSizeTooLargeError)


class _Marker(msgspec.Struct):
    state: str
    sent: dict[str, int]


class Publisher:
    def __init__(
        self, cluster: Cluster, name: str, state: str, topics: Mapping[Outbox, str], stop: Event
    ) -> None:
        self.is_failing = False
        self._cluster = cluster
        self._name = name
        self._marker = _Marker(state, {})
        self._topics = topics
        self._stop = stop
        self._producer: Any = None
        self._read_marker(patiently(lambda: cluster.admin.list_group_offsets(name))[name].values())

    def publish(self, offsets: Mapping[Any, int]) -> None:
        """Send every unsent letter, and commit `offsets` for the group.

        Blocks while it retries. If asked to stop meanwhile, it returns with the letters unsent.
        """
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        while True:
            try:
                self._publish(offsets)
                self.is_failing = False
                return
            except KafkaError as error:
                self.is_failing = True
                self.close()  # A producer is unsafe to use after any transactional error.
                self._judge(error, is_late=time.monotonic() > deadline)
            if self._stop.wait(1):
                return

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(KafkaError):
                self._bounded(partial(producer.close, timeout=1))

    def _publish(self, offsets: Mapping[Any, int]) -> None:
        if self._producer is None:
            self._connect(list(offsets))
        while True:
            for outbox in self._topics:
                outbox.acknowledge(self._marker.sent.get(outbox.name, 0))
            self._marker = self._bounded(partial(self._transact, self._producer, offsets))
            for outbox in self._topics:
                outbox.acknowledge(self._marker.sent[outbox.name])
            if not any(outbox.unsent for outbox in self._topics):
                return

    def _transact(self, producer: Any, offsets: Mapping[Any, int]) -> _Marker:
        marker, futures = _Marker(self._marker.state, {}), []
        producer.begin_transaction()
        for outbox, topic in self._topics.items():
            letters = outbox.unsent[:_MOST_LETTERS]
            for number, letter in enumerate(letters, outbox.sent + 1):
                stamp = f"{marker.state}:{number}".encode()
                # kafka-python refuses a message that has neither key nor value.
                key = stamp if letter.key is None and letter.value is None else letter.key
                futures.append(
                    producer.send(topic, letter.value, key, [*letter.headers, (_HEADER, stamp)])
                )
            known = self._marker.sent.get(outbox.name, 0)
            marker.sent[outbox.name] = max(known, outbox.sent + len(letters))
        if (refused := first_refused(producer, futures)) is not None:
            raise futures[refused].exception
        note = msgspec.json.encode(marker).decode()
        marked = {name: OffsetAndMetadata(offset, note) for name, offset in offsets.items()}
        producer.send_offsets_to_transaction(marked, self._name)
        producer.commit_transaction()
        return marker

    def _connect(self, partitions: list[Any]) -> None:
        for outbox, topic in self._topics.items():
            roomy = {"max.message.bytes": str(LARGEST_MESSAGE)}
            self._bounded(
                partial(self._cluster.ensure, topic, {} if outbox.name == "alerts" else roomy)
            )
        self._producer = self._cluster.producer(transactional_id=self._name, linger_ms=5)
        self._bounded(self._producer.init_transactions)
        with closing(self._cluster.consumer(group_id=self._name)) as consumer:
            offsets = [
                self._bounded(partial(consumer.committed, name, True)) for name in partitions
            ]
        if not self._read_marker(filter(None, offsets)):
            for outbox, topic in self._topics.items():
                if outbox.unsent:
                    self._marker.sent[outbox.name] = self._last_in(topic)

    def _read_marker(self, offsets: Iterable[Any]) -> bool:
        """Take note of the group's marker, and return whether it has one."""
        notes = {offset.metadata for offset in offsets if offset.offset >= 0}
        for note in notes:
            marker = None
            with suppress(msgspec.MsgspecError):
                marker = msgspec.json.decode(note or "", type=_Marker)
            if marker is None or marker.state != self._marker.state:
                raise BrokerError(
                    f"The consumer group {self._name!r} belongs to another state folder, or to "
                    "another program. Pass the --state folder that it ran with. To count and "
                    "alert from the start again, pass a new --name."
                )
            for name, number in marker.sent.items():
                self._marker.sent[name] = max(number, self._marker.sent.get(name, 0))
        return bool(notes)

    def _last_in(self, topic: str) -> int:
        """Group offsets expire. Find the number of this state's last letter in a topic instead."""
        last, prefix = 0, f"{self._marker.state}:".encode()
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        for messages in self._cluster.backlog(topic):
            if time.monotonic() > deadline or self._stop.is_set():
                raise KafkaTimeoutError(f"reading {topic!r} took too long")
            stamps = (dict(message.headers).get(_HEADER) or b"" for message in messages)
            own = [stamp for stamp in stamps if stamp.startswith(prefix)]
            last = max([last, *(int(stamp.removeprefix(prefix)) for stamp in own)])
        return last

    def _bounded(self, call: Callable[[], Result]) -> Result:
        """Transactions have no time-out in kafka-python, so wait for them from outside."""
        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        started, worker = time.monotonic(), Thread(target=work, daemon=True)
        worker.start()
        while worker.join(0.1) or not outcome.done():  # type: ignore[func-returns-value]
            patience = _STOPPING_SECONDS if self._stop.is_set() else _ATTEMPT_SECONDS
            if time.monotonic() - started > patience:
                raise KafkaTimeoutError("the broker did not answer")
        return outcome.result()

    def _judge(self, error: Exception, *, is_late: bool) -> None:
        """Raise unless trying again may help."""
        if isinstance(error, ProducerFencedError):
            raise BrokerError(
                f"Another oddpair has taken over the name {self._name!r}, so this one stops. "
                "Run only one, or give each its own --name."
            ) from error
        topics = " or ".join(map(repr, self._topics.values()))
        if is_late or isinstance(error, _FINAL):
            raise BrokerError(
                f"Cannot publish to {topics}: {error}. Nothing is lost: put that right and "
                "start again, and what is unsent will be sent."
            ) from error
        _log.warning("Publishing to %s failed, and will be tried again: %s", topics, error)
