"""Feeds to a topic.

The keys of the entries sent are kept in the compacted topic TOPIC.feed-entries, and written in
the same transaction as the entries. So each is sent once, with no state folder to lose.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from threading import Event
from typing import Any

from kafka.errors import InvalidProducerEpochError, KafkaError, ProducerFencedError
from xxhash import xxh3_64_hexdigest

from oddpair.model.errors import BrokerError
from oddpair.settings.commands import SendSettings
from oddpair.sinks.kafka.sizes import usable_bytes
from oddpair.sources.feeds.entries import Entry, unseen
from oddpair.sources.feeds.polling import rounds
from oddpair.sources.values import as_bytes
from oddpair.transport.http import without_login
from oddpair.transport.kafka.cluster import KafkaCluster, confirm, explained
from oddpair.transport.kafka.retry import StoppedWaitingError, abandon, bounded, retry

_SENDING_SECONDS = 45


def send_feeds(
    topic: str, settings: SendSettings, stop: Event, warn: Callable[[str], None]
) -> Iterator[int]:
    """Yield how many entries each round of polls has sent."""
    with (
        suppress(StoppedWaitingError),
        explained(f"sending to {topic!r}"),
        closing(KafkaCluster(settings)) as cluster,
        closing(FeedSender(cluster, topic, settings, stop, warn)) as sender,
    ):
        retry(f"send to {topic!r}", partial(sender.send, []), stop)
        for entries in rounds(settings, stop, warn):
            yield retry(f"send to {topic!r}", partial(sender.send, entries), stop)


class FeedSender:
    """Sends the entries that the ledger lacks, and starts afresh after any failure.

    That is also how it outlives a quiet week, after which brokers forget a producer.
    """

    def __init__(
        self,
        cluster: KafkaCluster,
        topic: str,
        settings: SendSettings,
        stop: Event,
        warn: Callable[[str], None],
    ) -> None:
        self._cluster, self._topic, self._stop, self._warn = cluster, topic, stop, warn
        self._ledger = f"{topic}.feed-entries"
        feeds = xxh3_64_hexdigest(" ".join(sorted(map(without_login, settings.feed))).encode())
        self._id, self._codec = f"oddpair.{self._ledger}.{feeds}", settings.codec
        self._producer: Any = None
        self._taken: set[str] = set()
        self._usable_bytes = 0

    def send(self, entries: list[Entry]) -> int:
        """Return how many were new. After a `KafkaError`, it is safe to call again with them."""
        try:
            if self._producer is None:
                self._connect()
            found = unseen(entries, self._taken.__contains__)
            new = list(filter(self._fits, found.entries))
            too_large = {entry.key for entry in found.entries} - {entry.key for entry in new}
            marks: dict[str, bytes | None] = dict.fromkeys(found.removed_keys)
            marks |= {key: b"1" for key in found.added_keys if key not in too_large}
            if marks:
                transact = partial(self._transact, self._producer, new, marks)
                bounded(transact, self._stop, _SENDING_SECONDS)
        except (ProducerFencedError, InvalidProducerEpochError) as error:
            raise BrokerError(
                f"Another `send` of these feeds to {self._topic!r} has taken over, so this one "
                "stops."
            ) from error
        except KafkaError:
            self.close()
            raise
        self._taken.update(found.added_keys)
        self._taken.difference_update(found.removed_keys)
        return len(new)

    def close(self) -> None:
        producer, self._producer = self._producer, None
        abandon(producer)

    def _connect(self) -> None:
        cluster = self._cluster
        cluster.ensure(self._topic)
        cluster.ensure(self._ledger, {"cleanup.policy": "compact"})
        self._usable_bytes = usable_bytes(cluster.message_limit(self._topic))
        self._producer = cluster.producer(transactional_id=self._id, compression_type=self._codec)
        bounded(self._producer.init_transactions, self._stop)  # Ends whatever was left open.
        for messages in cluster.backlog(self._ledger):
            if self._stop.is_set():
                raise StoppedWaitingError
            for message in messages:
                note = self._taken.discard if message.value is None else self._taken.add
                note((message.key or b"").decode(errors="replace"))

    def _fits(self, entry: Entry) -> bool:
        """One entry that is refused would hold up all the others."""
        if (size := len(as_bytes(entry.value))) > self._usable_bytes:
            self._warn(f"An entry of {size:,} bytes is too large to send: {entry.value[:100]}...")
        return size <= self._usable_bytes

    def _transact(
        self, producer: Any, entries: list[Entry], marks: dict[str, bytes | None]
    ) -> None:
        producer.begin_transaction()
        futures = [producer.send(self._topic, as_bytes(entry.value)) for entry in entries]
        futures += [producer.send(self._ledger, mark, key.encode()) for key, mark in marks.items()]
        confirm(producer, futures)
        producer.commit_transaction()
