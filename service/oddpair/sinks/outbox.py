"""Alerts and dead letters on their way out. They are committed with the counts, and then sent."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from oddpair.alerting.finding import AlertMessage
from oddpair.state import keys
from oddpair.state.queue import PendingErasure, Queue
from oddpair.state.values import Transaction

NOTES = ("oddpair-reason", "oddpair-source", "oddpair-position")
"""The last headers of a dead letter."""


class OutboundMessage(msgspec.Struct, array_like=True):
    """An alert or a dead letter, as the value, key and headers of a Kafka message."""

    value: bytes | None
    key: bytes | None = None
    headers: list[tuple[str, bytes]] = []


def dead_letter(
    original: OutboundMessage, reason: str, source: str, position: int
) -> OutboundMessage:
    notes = (note.encode(errors="replace") for note in (reason, source, str(position)))
    headers = [*original.headers, *zip(NOTES, notes, strict=True)]
    return OutboundMessage(original.value, original.key, headers)


class Outbox:
    """The messages that are yet to be sent, numbered from 1. The next commit stores changes."""

    def __init__(self, transaction: Transaction, name: str) -> None:
        self.name = name
        self._queue = Queue(transaction, keys.OUTBOXES + name.encode())
        self.unsent = [
            msgspec.msgpack.decode(value, type=OutboundMessage) for _, value in self._queue
        ]
        self._transaction, self._erasure = transaction, PendingErasure()
        self._erase_if_due()  # The last run may have ended before it could.

    @property
    def sent(self) -> int:
        return self._queue.dropped

    def add(self, messages: Sequence[OutboundMessage]) -> None:
        self.unsent += messages
        self._queue.extend(list(map(msgspec.msgpack.encode, messages)))

    def rewrite(self, change: Callable[[bytes], bytes]) -> None:
        """Change the value of every unsent message."""
        for number, message in enumerate(self.unsent, self.sent + 1):
            message.value = change(message.value or b"")
            self._queue.replace(number, msgspec.msgpack.encode(message))

    def acknowledge(self, last: int) -> None:
        """Drop the messages up to number `last`."""
        del self.unsent[: max(0, last - self.sent)]
        self._queue.drop(last)
        self._erase_if_due()

    def _erase_if_due(self) -> None:
        if self._erasure.is_due(self._transaction.purges, self.sent, self._queue.last):
            self._transaction.erase(keys.OUTBOXES)


class Outboxes:
    """The outbox of alerts and that of dead letters.

    They are numbered apart, because how the two interleave depends on the batches.
    """

    def __init__(self, transaction: Transaction) -> None:
        self.alerts = Outbox(transaction, "alerts")
        self.dead_letters = Outbox(transaction, "dead-letters")
        self.followers: list[Callable[[Sequence[bytes]], None]] = []
        """They are given the alerts too, as JSON, before the commit."""

    def add(self, raised: Iterable[AlertMessage], dead_letters: Iterable[OutboundMessage]) -> None:
        messages = [OutboundMessage(alert.value, alert.key.encode()) for alert in raised]
        self.alerts.add(messages)
        for follower in self.followers if messages else ():
            follower([message.value or b"" for message in messages])
        self.dead_letters.add(list(dead_letters))
