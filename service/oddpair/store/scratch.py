"""A `Store` for the working of one query."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from oddpair.errors import StateError


class ScratchStore:
    """SQLite's nameless database: a few megabytes of memory, then a file that no crash leaves."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA page_size = 16384;"
            "CREATE TABLE kept (key BLOB PRIMARY KEY, value BLOB)"
        )

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        query = "SELECT value FROM kept WHERE key = ?"
        with _explained():
            return [(self._db.execute(query, [key]).fetchone() or [None])[0] for key in keys]

    def stage(self, puts: Mapping[bytes, bytes], deletes: Iterable[bytes] = ()) -> None:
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
