"""Sending the outboxes so that a `read_committed` reader sees each message once.

This is for one process. A cluster publishes in the transactions of Quix Streams instead.

All unsent messages go in one transaction, with `CommitMetadata`. At the start, and after a failure:

1. Refuse the commit metadata of another state or process, before disturbing whoever wrote it.
2. Fence earlier producers, which commits or aborts their open transaction.
3. End a commit that the brokers have left `Hanging`.
4. Read the commit metadata again, and drop the messages up to it.
"""

import logging
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Event
from typing import Any

import msgspec
from kafka import TopicPartition
from kafka.errors import (
    KafkaError,
    KafkaTimeoutError,
    MessageSizeTooLargeError,
    RecordListTooLargeError,
)

from oddpair.model.errors import BrokerError
from oddpair.sinks.kafka.hanging import Hanging
from oddpair.sinks.kafka.sizes import LEAST_LIMIT, fitted, size_of
from oddpair.sinks.outbox import Outbox, Outboxes
from oddpair.transport.kafka.cluster import (
    LARGEST_MESSAGE,
    USUAL_LIMIT,
    KafkaCluster,
    first_refused,
)
from oddpair.transport.kafka.commit_metadata import (
    HEADER,
    CommitMetadata,
    metadata_in_group,
    metadata_in_topics,
)
from oddpair.transport.kafka.names import Names
from oddpair.transport.kafka.retry import Result, abandon, bounded, retry

_log = logging.getLogger(__name__)
_AT_ONCE = 2000
_SENDING_SECONDS = 45
_SLOW_SECONDS = 5
_STAMP = "oddpair-letter"


class Publisher:
    """Sends the outboxes in Kafka transactions, so that each message is read exactly once."""

    def __init__(
        self, cluster: KafkaCluster, names: Names, state: str, outboxes: Outboxes, stop: Event
    ) -> None:
        self.inherited: CommitMetadata | None = None
        """What earlier runs left, as found by `start`."""
        self._cluster = cluster
        self._names = names
        self._state = state
        self._topics = {outboxes.alerts: names.alerts, outboxes.dead_letters: names.dead_letters}
        self._stop = stop
        self._hanging = Hanging(cluster, names.group, names.group, list(self._topics.values()))
        self._run = uuid.uuid4().hex
        self._producer: Any = None
        self._has_started = self._has_topics = False
        self._limits: dict[str, int] = {}
        self._learnt_limits: dict[str, int] = {}
        """Lower ones that refusals have shown, as for a login that may not read configs."""
        self._busy_since: float | None = None

    @property
    def is_failing(self) -> bool:
        """Any thread may ask."""
        since = self._busy_since
        return since is not None and time.monotonic() - since > _SLOW_SECONDS

    def start(self) -> None:
        """Take over from earlier runs. It creates nothing in Kafka."""
        self._retry(f"start as {self._names.group!r}", self._connect)
        self._has_started = True

    def publish(
        self, offsets: dict[int, int], checked: int, topic_id: str, *, is_checked: bool
    ) -> None:
        """Send every unsent message, and mark how far that has come. It blocks while it retries."""
        metadata = CommitMetadata(
            self._state, {}, offsets, checked, self._names.group, topic_id, self._run
        )
        metadata.is_checked = is_checked
        topics = " or ".join(map(repr, self._topics.values()))
        self._retry(f"publish to {topics}", partial(self._transact, metadata))

    def check(self, *, now: bool) -> None:
        """See to it that readers get what was published. `now` is for the last time."""
        if self._hanging.is_likely(now=now):
            if not now:
                message = "An open transaction keeps readers from new alerts. Ending it if ours."
                _log.warning(message, extra={"event": "hanging"})
            self.close()
            self.start()

    def close(self) -> None:
        producer, self._producer, self._has_topics = self._producer, None, False
        abandon(producer)

    def _retry(self, task: str, call: Callable[[], None]) -> None:
        def attempt() -> None:
            try:
                call()
            except KafkaError:
                self.close()  # A producer is unsafe to use after any transactional error.
                raise

        self._busy_since = time.monotonic()
        retry(task, attempt, self._stop)
        self._busy_since = None

    def _wait(self, call: Callable[..., Result], *arguments: Any) -> Result:
        return bounded(partial(call, *arguments), self._stop)

    def _transact(self, metadata: CommitMetadata) -> None:
        if self._producer is None:
            self._connect()
        producer = self._producer
        if not self._has_topics:
            self._wait(self._create_topics)
        metadata.sent = {box.name: box.sent + len(box.unsent) for box in self._topics}
        producer.begin_transaction()
        for outbox in self._topics:
            for first in range(0, len(outbox.unsent), _AT_ONCE):
                sending = partial(self._send, producer, outbox, first, metadata)
                bounded(sending, self._stop, _SENDING_SECONDS)
        offsets = metadata.as_offsets(self._names.topic)
        self._wait(producer.send_offsets_to_transaction, offsets, self._names.group)
        self._wait(producer.commit_transaction)
        self._acknowledge(metadata)
        self._learnt_limits = {}

    def _send(self, producer: Any, outbox: Outbox, first: int, metadata: CommitMetadata) -> None:
        messages = [
            fitted(self._topics[outbox], message, self._names, self._limits)
            for message in outbox.unsent[first : first + _AT_ONCE]
        ]
        futures = []
        self._hanging.is_possible = True
        for number, (topic, message) in enumerate(messages, outbox.sent + first + 1):
            # An alert among the dead letters must not pass for a repeat of one of those.
            series = "" if topic == self._topics[outbox] else f"{outbox.name}:"
            stamp = f"{metadata.state}:{series}{number}".encode()
            headers = [*message.headers, (_STAMP, stamp)]
            if number == metadata.sent[outbox.name]:
                headers.append((HEADER, msgspec.json.encode(metadata)))
            # kafka-python refuses a message that has neither key nor value.
            key = stamp if message.key is None and message.value is None else message.key
            futures.append(producer.send(topic, message.value, key, headers))
        if (refused := first_refused(producer, futures)) is None:
            return
        error, (topic, message) = futures[refused].exception, messages[refused]
        is_too_large = isinstance(error, MessageSizeTooLargeError | RecordListTooLargeError)
        if is_too_large and self._limits[topic] > LEAST_LIMIT:
            size = size_of(message)
            self._learnt_limits[topic] = USUAL_LIMIT if size > USUAL_LIMIT else size // 2
            raise KafkaError(f"{topic!r} takes no message of {size:,} bytes") from error
        raise error

    def _create_topics(self) -> None:
        self._cluster.ensure_outputs(self._names)
        for topic in self._topics.values():
            stated = self._cluster.message_limit(topic, otherwise=LARGEST_MESSAGE)
            self._limits[topic] = min(stated, self._learnt_limits.get(topic, stated))
        self._has_topics = True

    def _connect(self) -> None:
        cluster, names = self._cluster, self._names
        self._refuse_another(self._wait(metadata_in_group, cluster, names))
        self._wait(self._hanging.before_fencing)
        self._producer = cluster.producer(transactional_id=names.group, linger_ms=5)
        self._wait(self._producer.init_transactions)
        self._wait(self._hanging.end, self._producer)
        self._settle()
        metadata = self._wait(metadata_in_group, cluster, names)
        self._refuse_another(metadata)
        if metadata is None:
            metadata = metadata_in_topics(cluster, names, self._state, self._stop)
            self._refuse_another_state(metadata)
        if not self._has_started:
            self.inherited = metadata
        if metadata:
            self._acknowledge(metadata)

    def _settle(self) -> None:
        """Unlike the admin client, a consumer waits for the fenced transaction's offsets."""
        with closing(self._cluster.consumer(group_id=self._names.group)) as consumer:
            try:
                self._wait(consumer.committed, TopicPartition(self._names.topic, 0))
            except KafkaTimeoutError as error:
                raise KafkaTimeoutError(
                    "the group's offsets do not settle. If that lasts, the broker has left a "
                    "transaction hanging: see `kafka-transactions.sh find-hanging`"
                ) from error

    def _acknowledge(self, metadata: CommitMetadata) -> None:
        for outbox in self._topics:
            # A restored state goes on from the numbers already used.
            outbox.acknowledge(metadata.sent.get(outbox.name, 0))

    def _refuse_another(self, metadata: CommitMetadata | None) -> None:
        self._refuse_another_state(metadata)
        if (
            self._has_started
            and metadata
            and metadata.run != self._run
            and metadata != self.inherited
        ):
            raise BrokerError(
                f"Another oddpair has taken over the name {self._names.group!r}, so this one "
                "stops. Run only one, or give each its own --name."
            )

    def _refuse_another_state(self, metadata: CommitMetadata | None) -> None:
        if metadata and metadata.state != self._state:
            raise BrokerError(
                f"The name {self._names.group!r} belongs to another state folder. Pass the "
                "--state folder that it ran with. If that is lost, use `oddpair restore` or "
                "`oddpair rebuild`. To count and alert from the start again, pass a new --name."
            )
