"""A stage's Quix state as a `Store`. Quix makes it durable, along with the stage's messages."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from oddpair.state.rocks import RocksStore

PART = 900_000
"""The most bytes in one Kafka message. Brokers take a million by default."""
MORE, LAST = b"+", b"."
"""A part's first byte. It also keeps Quix from taking the first eight for a time of expiry."""
PART_MARK = b"\0"


class QuixStore:
    """A `Store` on a Quix state. Each value becomes a changelog message, so long ones are split.

    Quix lends its state for one message, as `lent.state`. At other times, and in other threads,
    this reads the last commit from the state's folder, and writes nothing.
    """

    def __init__(self, folder: Path, prefix: bytes) -> None:
        self.written = 0
        self.lent = threading.local()
        self._folder, self._prefix = folder, prefix + b"|"

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return [joined(parts_of(key, self._get)) for key in keys]

    def stage(self, puts: Mapping[bytes, bytes], deletes: Iterable[bytes] = ()) -> None:
        if not hasattr(self.lent, "state"):  # What a closing webhook notes as sent is sent again.
            return
        for key in deletes:
            self._replace(key, [])
        for key, value in puts.items():
            *first, last = cut(value)
            self._replace(key, [*(MORE + part for part in first), LAST + last])

    commit = stage

    def erase(self, first: bytes, end: bytes) -> None:
        """That is left to the compaction of Quix's RocksDB, and of the changelog."""

    def _replace(self, key: bytes, parts: list[bytes]) -> None:
        old = parts_of(key, self._get)
        for number, part in enumerate(parts):
            if old[number : number + 1] != [part]:
                self._set(_part_key(key, number), part)
                self.written += len(part)
        for number in range(len(parts), len(old)):
            self._set(_part_key(key, number), None)

    def _get(self, key: bytes) -> bytes | None:
        if hasattr(self.lent, "state"):
            return self.lent.state.get_bytes(key)  # type: ignore[no-any-return]
        with closing(RocksStore.reader(self._folder)) as store:
            return store.get_many([self._prefix + key])[0]

    def _set(self, key: bytes, part: bytes | None) -> None:
        self.lent.state.set_bytes(key, part) if part else self.lent.state.delete(key)


def cut(value: bytes) -> list[bytes]:
    return [value[first : first + PART] for first in range(0, len(value) or 1, PART)]


def parts_of(key: bytes, get: Callable[[bytes], bytes | None]) -> list[bytes]:
    parts: list[bytes] = []
    while (not parts or parts[-1].startswith(MORE)) and (part := get(_part_key(key, len(parts)))):
        parts.append(part)
    return parts


def joined(parts: list[bytes]) -> bytes | None:
    return b"".join(memoryview(part)[1:] for part in parts) if parts else None


def _part_key(key: bytes, number: int) -> bytes:
    return key + PART_MARK + b"%d" % number if number else key
