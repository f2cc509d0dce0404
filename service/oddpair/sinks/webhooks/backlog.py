"""The alerts that wait for each webhook. They are in the state, and never all in memory."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from oddpair.state import keys
from oddpair.state.queue import PendingErasure
from oddpair.state.values import Transaction, Value

_OWNERS = Value(keys.WEBHOOKS, list[bytes])
"""For each backlog, a digest of its URL."""
_HASH_ROUNDS = 50_000
UNSENT_FILE = "webhook-{}-unsent.jsonl"
"""By a webhook's number, the file for the alerts that it will not be sent."""


class WebhookBacklog:
    """The alerts that one webhook has yet to accept, numbered from 1. A commit stores new ones."""

    def __init__(self, transaction: Transaction, slot: int) -> None:
        self._store, self._transaction, self._slot = transaction.store, transaction, slot
        stored = self._store.get_many([self._key("sent"), self._key("last")])
        self.sent, self.last = (int(number or 0) for number in stored)
        self._saved = self.sent
        self._erasure = PendingErasure()

    def __len__(self) -> int:
        return self.last - self.sent

    def add(self, alerts: Sequence[bytes]) -> None:
        for number, alert in enumerate(alerts, self.last + 1):
            self._transaction.put(self._key(number), alert)
        self.last += len(alerts)
        self._transaction.put(self._key("last"), b"%d" % self.last)

    def read(self, number: int) -> bytes | None:
        """Return an alert, if it has been committed. Any thread may ask."""
        return self._store.get_many([self._key(number)])[0] if number <= self.last else None

    def committed(self) -> int:
        """Return how many alerts would still be waiting after a crash now."""
        return int(self._store.get_many([self._key("last")])[0] or 0) - self.sent

    def save(self, *, is_closing: bool = False) -> None:
        """Drop what has been sent. It is a commit of its own, so it is safe after any error."""
        if (sent := self.sent) > self._saved:
            done = map(self._key, range(self._saved + 1, sent + 1))
            self._store.commit({self._key("sent"): b"%d" % sent}, done)
            self._saved = sent
        if self._erasure.is_due(self._transaction.purges, sent, self.last, is_closing=is_closing):
            self._store.erase(*keys.starting_with(keys.WEBHOOK_BACKLOGS))

    def _key(self, part: str | int) -> bytes:
        return keys.WEBHOOK_BACKLOGS + f"{self._slot}/{part:0>4}".encode()


def waiting(transaction: Transaction) -> Iterator[bytes]:
    """Yield the key of each alert in any backlog, even one whose URL is no longer given."""
    for slot in range(len(transaction.read(_OWNERS))):
        backlog = WebhookBacklog(transaction, slot)
        yield from map(backlog._key, range(backlog.sent + 1, backlog.last + 1))


def unsent_files(folder: Path) -> list[Path]:
    return list(folder.glob(UNSENT_FILE.format("*")))


def backlogs(
    transaction: Transaction, urls: Sequence[str], salt: str
) -> tuple[list[WebhookBacklog], int]:
    """Return the backlog of each `--webhook`, and how many alerts wait for URLs no longer given.

    A new URL takes over the backlog of one that has gone, as when a revoked one is replaced.
    """
    owners, given = transaction.read(_OWNERS), [_digest(url, salt) for url in urls]
    vacant = [slot for slot, owner in enumerate(owners) if owner not in given]
    vacant.sort(key=lambda slot: -len(WebhookBacklog(transaction, slot)))
    for owner in [owner for owner in given if owner not in owners]:
        if vacant:
            owners[vacant.pop(0)] = owner
        else:
            owners.append(owner)
    if given:
        transaction.write(_OWNERS, owners)
    stranded = sum(len(WebhookBacklog(transaction, slot)) for slot in vacant)
    return [WebhookBacklog(transaction, owners.index(owner)) for owner in given], stranded


def _digest(url: str, salt: str) -> bytes:
    """A slow hash, since a URL's only secret may be a short password."""
    secret = url.encode(errors="surrogatepass")
    return hashlib.pbkdf2_hmac("sha256", secret, salt.encode(), _HASH_ROUNDS)
