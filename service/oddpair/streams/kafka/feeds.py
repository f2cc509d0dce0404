"""Feeds to a topic.

The keys of the entries sent are kept in the compacted topic TOPIC.feed-entries, and written in
the same transaction as the entries. So each is sent once, with no state folder to lose.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from threading import Event
from typing import Any

from xxhash import xxh3_64_hexdigest

from oddpair.errors import BrokerError
from oddpair.settings import Settings
from oddpair.streams.feeds.entries import Entry
from oddpair.streams.feeds.polling import rounds
from oddpair.streams.fetching import without_login
from oddpair.streams.kafka.cluster import Cluster, explained, first_refused
from oddpair.streams.values import as_bytes

# Brokers take 1 MB by default, and one entry that is refused would hold up all the others.
_LARGEST_ENTRY = 1_000_000


def send_feeds(
    topic: str, settings: Settings, stop: Event, warn: Callable[[str], None]
) -> Iterator[int]:
    """Yield how many entries each round of polls has sent."""
    ledger = f"{topic}.feed-entries"
    feeds = xxh3_64_hexdigest(" ".join(sorted(map(without_login, settings.feed))).encode())
    with explained(f"sending to {topic!r}"), closing(Cluster(settings)) as cluster:
        cluster.ensure(topic)
        cluster.ensure(ledger, {"cleanup.policy": "compact"})
        producer = cluster.producer(
            transactional_id=f"oddpair.{ledger}.{feeds}", compression_type="lz4"
        )
        try:
            producer.init_transactions()  # Ends whatever a killed sender left open.
            taken = _keys_in(cluster, ledger, stop)
            for entries in rounds(settings, stop, warn):
                new = [entry for entry in entries if entry.key.encode() not in taken]
                taken.update(entry.key.encode() for entry in new)
                new = [entry for entry in new if _fits(entry, warn)]
                if new:
                    _send(producer, topic, ledger, new)
                yield len(new)
        finally:
            producer.close(timeout=5)


def _fits(entry: Entry, warn: Callable[[str], None]) -> bool:
    if (size := len(as_bytes(entry.value))) > _LARGEST_ENTRY:
        warn(f"An entry of {size:,} bytes is too large to send: {entry.value[:100]}...")
    return size <= _LARGEST_ENTRY


def _send(producer: Any, topic: str, ledger: str, entries: list[Entry]) -> None:
    producer.begin_transaction()
    futures = [producer.send(topic, as_bytes(entry.value)) for entry in entries]
    futures += [producer.send(ledger, b"1", entry.key.encode()) for entry in entries]
    if (place := first_refused(producer, futures)) is not None:
        cause = futures[place].exception
        raise BrokerError(f"Kafka refused an entry ({cause}). None of its round was sent.")
    producer.commit_transaction()


def _keys_in(cluster: Cluster, ledger: str, stop: Event) -> set[bytes]:
    keys: set[bytes] = set()
    for messages in cluster.backlog(ledger):
        if stop.is_set():
            break
        keys.update(message.key for message in messages)
    return keys
