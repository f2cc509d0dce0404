"""A `Store` for the working of one query."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Protocol

from oddpair.model.errors import StateError
from oddpair.state.base import Store


class StopFlag(Protocol):
    """A flag that asks work to stop, such as a `threading.Event`."""

    def is_set(self) -> bool: ...


class ScratchStore:
    """SQLite's nameless database: a few megabytes of memory, then a file that no crash leaves."""

    def __init__(self, beneath: Store | None = None, stop: StopFlag | None = None) -> None:
        """What it lacks is read from `beneath`. Once `stop` is set, reading raises."""
        self._beneath, self._stop = beneath, stop
        self._is_empty = True

    @cached_property
    def _db(self) -> sqlite3.Connection:
        db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, db.close)
        db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA page_size = 16384;"
            "CREATE TABLE kept (key BLOB PRIMARY KEY, value BLOB)"
        )
        return db

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        if self._stop and self._stop.is_set():
            raise InterruptedError
        values: list[bytes | None] = [None] * len(keys)
        if self._beneath:
            values = self._beneath.get_many(keys)
        if self._is_empty:
            return values
        query = "SELECT value FROM kept WHERE key = ?"
        with _explained():
            rows = [self._db.execute(query, [key]).fetchone() for key in keys]
        return [row[0] if row else value for row, value in zip(rows, values, strict=True)]

    def stage(self, puts: Mapping[bytes, bytes], deletes: Iterable[bytes] = ()) -> None:
        self._is_empty = False
        with _explained(), self._db:
            self._db.executemany("DELETE FROM kept WHERE key = ?", ([key] for key in deletes))
            self._db.executemany("REPLACE INTO kept VALUES (?, ?)", puts.items())

    commit = stage

    def erase(self, first: bytes, end: bytes) -> None:
        """The whole file goes with the query."""


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StateError(
            f"Cannot write a temporary file: {error}. Set TMPDIR to a folder that has room."
        ) from None
