"""How far each file has been counted, so that no record of it is counted twice.

A file is known by its content, so it may be renamed, compressed or appended to between runs.
"""

import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from xxhash import xxh3_128

from oddpair.engine import Engine
from oddpair.errors import InputError
from oddpair.streams.files.blocks import TextFile

_FIRST_LINES = re.compile(r"\s*([^\r\n]*)\s*([^\r\n]*)")


class _Position(msgspec.Struct):
    path: str
    second_line: str
    length: int = 0
    """How many characters have been counted."""
    digest: str = ""


class Progress:
    def __init__(self, engine: Engine, reopen: Callable[[], TextFile]) -> None:
        self._changes = engine.changes
        with reopen() as file:
            opening = _FIRST_LINES.match(next(file.blocks(), ""))
        assert opening
        self._key = f"file/{_digest(opening[1])}".encode()
        stored = engine.store.get_many([self._key])[0]
        known = msgspec.msgpack.decode(stored, type=list[_Position]) if stored else []
        self._position = _Position(_digest(str(Path(file.path).resolve())), _digest(opening[2]))
        earlier = _longest_match(known, reopen)
        self.counted = earlier.length if earlier else 0
        """How many characters were counted by earlier runs."""
        for other in known:
            is_same = (other.path, other.second_line) == (self._position.path, _digest(opening[2]))
            if is_same and other.length > self.counted:
                raise InputError(
                    f"{file.name} was counted into this state, and has been edited since. "
                    "Use a new --state folder, or rename the file if all its records are new."
                )
        self._others = [
            other for other in known if other is not earlier or other.path != self._position.path
        ]
        self._hash = xxh3_128()

    def advance(self, text: str) -> None:
        self._hash.update(_bytes(text))
        self._position.length += len(text)
        self._position.digest = self._hash.hexdigest()
        if self._position.length > self.counted:
            self._changes.put(self._key, msgspec.msgpack.encode([*self._others, self._position]))


def _longest_match(known: list[_Position], reopen: Callable[[], TextFile]) -> _Position | None:
    """Return the furthest position that this file has the text of."""
    waiting, match = sorted(known, key=lambda position: -position.length), None
    if not waiting:
        return None
    running, length = xxh3_128(), 0
    with reopen() as file:
        for text in file.blocks():
            while waiting and waiting[-1].length <= length + len(text):
                position = waiting.pop()
                part, text = text[: position.length - length], text[position.length - length :]
                running.update(_bytes(part))
                length = position.length
                match = position if running.hexdigest() == position.digest else match
            if not waiting:
                break
            running.update(_bytes(text))
            length += len(text)
    return match


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _digest(text: str) -> str:
    return xxh3_128(_bytes(text)).hexdigest()
