"""Alerts and dead letters on their way out. They are committed with the counts, and then sent."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from oddpair.alerts.writing import Raised
from oddpair.engine import Engine
from oddpair.store.base import require


class Letter(msgspec.Struct, array_like=True):
    value: bytes | None
    key: bytes | None = None
    headers: list[tuple[str, bytes]] = []


def dead_letter(original: Letter, reason: str, source: str, position: int) -> Letter:
    notes = {"reason": reason, "source": source, "position": str(position)}
    headers = [(f"oddpair-{name}", note.encode(errors="replace")) for name, note in notes.items()]
    return Letter(original.value, original.key, original.headers + headers)


class Outbox:
    """Letters numbered from 1. Its changes are made durable by the engine's next commit."""

    def __init__(self, engine: Engine, name: str) -> None:
        self.name = name
        self._changes = engine.changes
        stored = engine.store.get_many([self._head()])[0]
        self.sent, last = msgspec.msgpack.decode(stored, type=tuple[int, int]) if stored else (0, 0)
        values = require(engine.store, [self._key(n + 1) for n in range(self.sent, last)])
        self.unsent = [msgspec.msgpack.decode(value, type=Letter) for value in values]

    def add(self, letters: Iterable[Letter]) -> None:
        for letter in letters:
            self.unsent.append(letter)
            key = self._key(self.sent + len(self.unsent))
            self._changes.put(key, msgspec.msgpack.encode(letter))
        self._save()

    def acknowledge(self, last: int) -> None:
        """Drop the letters up to number `last`."""
        count = max(0, min(last - self.sent, len(self.unsent)))
        for number in range(self.sent + 1, self.sent + count + 1):
            self._changes.delete(self._key(number))
        self.sent += count
        del self.unsent[:count]
        self._save()

    def _save(self) -> None:
        numbers = self.sent, self.sent + len(self.unsent)
        self._changes.put(self._head(), msgspec.msgpack.encode(numbers))

    def _head(self) -> bytes:
        return f"outbox/{self.name}".encode()

    def _key(self, number: int) -> bytes:
        return b"%s/%016d" % (self._head(), number)


class Outboxes:
    """Numbered apart, because how the two interleave depends on the batches."""

    def __init__(self, engine: Engine) -> None:
        self.alerts = Outbox(engine, "alerts")
        self.dead_letters = Outbox(engine, "dead-letters")
        self.followers: list[Callable[[Sequence[bytes]], None]] = []
        """They are given the alerts too, as JSON, before the commit."""

    def add(self, raised: Iterable[Raised], dead_letters: Iterable[Letter]) -> None:
        letters = [Letter(alert.model_dump_json().encode(), key.encode()) for key, alert in raised]
        self.alerts.add(letters)
        for follower in self.followers if letters else ():
            follower([letter.value or b"" for letter in letters])
        self.dead_letters.add(dead_letters)
