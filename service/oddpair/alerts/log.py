"""The latest alerts, numbered from 1 and kept as JSON, for the page and the API."""

from collections.abc import Sequence

import msgspec

from oddpair.output import Alert
from oddpair.store.base import Changes, Store

KEPT = 10_000
_HEAD = b"alert-log"


class AlertLog:
    def __init__(self, store: Store, changes: Changes) -> None:
        stored = store.get_many([_HEAD])[0]
        self.dropped, self.last = (
            msgspec.msgpack.decode(stored, type=tuple[int, int]) if stored else (0, 0)
        )
        self._store = store
        self._changes = changes

    def append(self, alerts: Sequence[Alert]) -> None:
        if not alerts:
            return
        self._drop(self.last + len(alerts) - KEPT)
        for number, alert in enumerate(alerts, self.last + 1):
            if number > self.dropped:
                self._changes.put(_key(number), alert.model_dump_json().encode())
        self.last += len(alerts)
        self._save()

    def read(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        """Return the first `limit` alerts that are kept after number `after`, oldest first."""
        numbers = range(max(after, self.dropped) + 1, self.last + 1)[:limit]
        keys = list(map(_key, numbers))
        stored = self._store.get_many(keys) if keys else []
        return [
            (number, self._changes.puts.get(key) or value or b"")
            for number, key, value in zip(numbers, keys, stored, strict=True)
        ]

    def _drop(self, last: int) -> None:
        for number in range(self.dropped, min(last, self.last)):
            self._changes.delete(_key(number + 1))
        self.dropped = max(self.dropped, last)

    def _save(self) -> None:
        self._changes.put(_HEAD, msgspec.msgpack.encode((self.dropped, self.last)))


def _key(number: int) -> bytes:
    return b"%s/%016d" % (_HEAD, number)
