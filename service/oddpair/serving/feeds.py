"""Counting feeds. An entry is marked as taken in the commit that counts it."""

import time
from collections.abc import Callable, Iterator
from threading import Event

from oddpair.encode.field_check import missing_field
from oddpair.serving.delivery import Delivery
from oddpair.settings import RecordSettings
from oddpair.sources.feeds.entries import FIELDS, Entry, unseen
from oddpair.sources.feeds.polling import rounds
from oddpair.sources.values import ValueReader
from oddpair.state import keys


def check_fields(settings: RecordSettings) -> None:
    for name in settings.required_fields:
        if name not in FIELDS:
            raise missing_field("A feed's entry", name, FIELDS, FIELDS)


def count_feeds(delivery: Delivery, stop: Event, warn: Callable[[str], None]) -> None:
    settings, transaction = delivery.settings, delivery.transaction
    reader = ValueReader(settings.fields, "json")
    for entries in rounds(settings, stop, warn):
        new = unseen(entries, lambda key: transaction.get(_key(key)) is not None)
        for counted in _steps(delivery, reader, new.entries) if new.entries else ():
            for entry in counted:
                transaction.put(_key(entry.key), b"1")
            delivery.commit()
            if stop.is_set():
                break
        else:
            for key in new.added_keys:
                transaction.put(_key(key), b"1")
            for key in new.removed_keys:
                transaction.delete(_key(key))
        delivery.finish(flush=False)


def _steps(delivery: Delivery, reader: ValueReader, entries: list[Entry]) -> Iterator[list[Entry]]:
    """Count entries, and yield those of each step."""
    records = reader.read([entry.value for entry in entries])
    records.arrivals = [time.time_ns() // 1_000_000] * records.size
    for step in delivery.steps(
        records, "feeds", lambda indexes: [(at + 1, entries[at].value) for at in indexes]
    ):
        yield entries[step.indexes]


def _key(key: str) -> bytes:
    return keys.FEED_ENTRIES + key.encode()
