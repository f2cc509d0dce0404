"""A file or a pipe as blocks of whole lines, read ahead by a thread."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from queue import Empty, Full, Queue
from threading import Event, Thread
from typing import Self, cast

from xopen import xopen

from oddpair.errors import InputError

BLOCK = 4 << 20
LONGEST_LINE = 16 << 20
_PIPE_READ = 1 << 16


class StoppedError(Exception):
    """The user asked to stop."""


class TextFile:
    """Use it in a `with` block. The path `-` is standard input."""

    def __init__(self, path: Path, encoding: str, stop: Event, block: int = BLOCK) -> None:
        self.path = path
        self.name = "standard input" if path == Path("-") else str(path)
        self.bytes_read = 0
        """Of the file as it is on disk, compressed or not."""
        try:
            self._file = open(0, "rb", closefd=False) if path == Path("-") else path.open("rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from None
        self.is_live = not stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        # Undecodable bytes survive as surrogates, so that their record is kept whole.
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        self._decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        self._block = block
        self._stop = stop
        self._closed = Event()
        self._queue: Queue[bytes | Exception] = Queue(block // _PIPE_READ if self.is_live else 2)
        Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def blocks(self) -> Iterator[str]:
        """Yield the text. Only the last block may lack a line ending, and it is then one line."""
        rest, ended = "", False
        while not ended:
            data, ended = self._take()
            try:
                text = rest + self._decoder.decode(data, ended)
            except UnicodeError as error:
                raise InputError(f"Cannot read {self.name}: {error}. Check --encoding.") from None
            # A carriage return at the very end may be half of a line ending.
            cut = text.rfind("\n") + 1 or text.rfind("\r", 0, None if ended else -1) + 1
            rest = text[cut:]
            if cut:
                yield text[:cut]
            if len(rest) > LONGEST_LINE:
                raise InputError(
                    f"{self.name} has a line of over {LONGEST_LINE:,} characters. "
                    "It should have one record to a line."
                )
        if rest:
            yield rest

    def _take(self) -> tuple[bytes, bool]:
        """Wait for bytes. From a pipe, take all that have come. Also return whether they end it."""
        parts: list[bytes] = []
        while not parts or (self.is_live and parts[-1] and len(parts) < self._queue.maxsize):
            if self._stop.is_set():
                raise StoppedError
            try:
                part = self._queue.get(timeout=0.005 if parts else 0.1)
            except Empty:
                if parts:
                    break
                continue
            if isinstance(part, Exception):
                raise InputError(f"Cannot read {self.name}: {part}") from part
            parts.append(part)
        return b"".join(parts), not parts[-1]

    def _read(self) -> None:
        try:
            with self._file, cast(BufferedReader, xopen(self._file, "rb", threads=0)) as stream:
                while not self._closed.is_set():
                    data = stream.read1(_PIPE_READ) if self.is_live else stream.read(self._block)
                    self.bytes_read = 0 if self.is_live else self._file.tell()
                    self._put(data)
                    if not data:
                        break
        except Exception as error:  # Each decompressor has errors of its own.
            self._put(error)

    def _put(self, part: bytes | Exception) -> None:
        while not self._closed.is_set():
            with suppress(Full):
                return self._queue.put(part, timeout=0.1)
        return None
