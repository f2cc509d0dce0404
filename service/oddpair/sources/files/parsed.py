"""What every file format's parser gives."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from oddpair.encode.records import Records
from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import Bytes
from oddpair.runtime.compiled import kernel

_NEWLINE, _RETURN = b"\n\r"


class Parsed(NamedTuple):
    """The records of a block. The rest is seldom needed, so it is worked out on demand."""

    records: Records
    length: int
    """How many characters were used. What is left is the start of an unfinished record."""
    spans: Callable[[], list[slice]]
    """Where in the block each record is."""
    names: Callable[[], Iterable[str]]
    """The fields that the records have."""
    messages: Callable[[], Iterable[str]]
    """The records as Kafka values."""
    data: bytes | None = None
    """The text that was used, as `utf_8` gives it, if the parser has had to make that."""


class Parser(Protocol):
    """The interface of every file format's parser."""

    header_length: int
    """How many characters come before the first record."""
    is_by_line: bool
    """Whether only a line ending tells that a record is complete."""

    def parse(self, text: str, *, final: bool) -> Parsed:
        """Parse text that starts between two records. Unless it is final, it may end anywhere."""


def whole_lines(text: str, *, final: bool) -> str:
    # A carriage return at the very end may be half of a line ending.
    cut = text.rfind("\n") + 1
    return text if final else text[: text.rfind("\r", cut, -1) + 1 or cut]


def lines_of(text: bytes, *, is_quoted: bool = False) -> Strings:
    """Return the lines that are not empty. If it `is_quoted`, none ends between two quotes."""
    data = np.frombuffer(text, np.uint8)
    controls = np.flatnonzero(data <= _RETURN)
    breaks = controls[(data[controls] == _NEWLINE) | (data[controls] == _RETURN)]
    if is_quoted:
        breaks = breaks[np.searchsorted(np.flatnonzero(data == ord('"')), breaks) % 2 == 0]
    lines = Strings(data, np.append(0, breaks + 1), np.append(breaks, len(data)))
    return lines.take(np.flatnonzero(lines.sizes))


def spans_of(lines: Strings) -> list[slice]:
    """Return where some strings are in their text, in characters."""
    continuations = np.flatnonzero(lines.data >> 6 == 2)
    edges = (at - np.searchsorted(continuations, at) for at in (lines.firsts, lines.ends))
    return list(map(slice, *(own.tolist() for own in edges)))


def valid_utf_8(text: str) -> bytes | None:
    """Return None if the file has bytes of another encoding here."""
    try:
        return text.encode()
    except UnicodeError:
        return None


def utf_8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def line_endings(text: str | bytes) -> int:
    data = utf_8(text) if isinstance(text, str) else text
    return _count_endings(np.frombuffer(data, np.uint8)) if data else 0


@kernel
def _count_endings(data: Bytes) -> int:
    endings = np.int32(data[-1] == _NEWLINE or data[-1] == _RETURN)
    for at in range(len(data) - 1):  # A narrow sum lets the processor take many bytes at once.
        is_return = (data[at] == _RETURN) & (data[at + 1] != _NEWLINE)
        endings = np.int32(endings + (is_return | (data[at] == _NEWLINE)))
    return int(endings)
