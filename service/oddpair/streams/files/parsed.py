"""What every file format's parser gives."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from oddpair.items.records import Records


class Parsed(NamedTuple):
    """The records of a block. The rest is seldom needed, so it is worked out on demand."""

    records: Records
    length: int
    """How many characters were used. What is left is the start of an unfinished record."""
    originals: Callable[[], list[tuple[int, str]]]
    """For each record: its first line in the block, from 0, and its text."""
    names: Callable[[], Iterable[str]]
    """The fields that the records have."""
    messages: Callable[[], Iterable[str]]
    """The records as Kafka values."""


class Parser(Protocol):
    header_length: int
    """How many characters come before the first record."""

    def parse(self, text: str, *, final: bool) -> Parsed: ...
