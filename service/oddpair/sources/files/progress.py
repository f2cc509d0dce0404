"""How far each file has been counted, so that no record of it is counted twice.

A file is known by its content, so it may be renamed, compressed or appended to between runs.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_128

from oddpair.encode.groups import NO_GROUP
from oddpair.model.errors import InputError
from oddpair.settings.commands import FileSettings
from oddpair.sources.files.blocks import TextFile
from oddpair.sources.files.parsed import utf_8
from oddpair.sources.files.reader import Chunk, chunks
from oddpair.state import keys
from oddpair.state.values import Transaction

_OPENING_RECORDS = 20
Reopen = Callable[[], TextFile]


class _Position(msgspec.Struct):
    path: str
    opening: list[str]
    """A digest of each of the first records."""
    length: int = 0
    """How many characters have been counted."""
    digest: str = ""
    group: int = NO_GROUP


class Progress:
    """How far each input file has been counted.

    Positions are filed under their file's first record, and the latest under its path too.
    """

    def __init__(self, transaction: Transaction, settings: FileSettings, reopen: Reopen) -> None:
        self._transaction = transaction
        with reopen() as file:
            opening = list(islice(_digests(file, settings), _OPENING_RECORDS))
        self._position = _Position(_digest(str(file.path.resolve())), opening)
        self._keys = [
            keys.FILES_BY_CONTENT + "".join(opening[:1]).encode(),
            keys.FILES_BY_PATH + self._position.path.encode(),
        ]
        alike, namesake = (
            msgspec.msgpack.decode(stored, type=list[_Position]) if stored else []
            for stored in map(transaction.get, self._keys)
        )
        # Two small files may well begin with the same row or two.
        related = [
            other for other in alike if len(set(other.opening)) > 2 or other.opening == opening
        ]
        earlier = _longest_match(related + namesake, reopen) or _Position("", [])
        self.counted, self.group = earlier.length, earlier.group
        """How many characters were counted by earlier runs, and the last group among them."""
        for other in {other.digest: other for other in alike + namesake}.values():
            if other.length > self.counted and self._is_edit_of(other, reopen, settings):
                raise InputError(
                    f"{file.name} begins like a file that was counted into this state, but has "
                    "been edited, cut or added to at the top. Use a new --state folder, or a file "
                    "with only the new records under a new name."
                )
        self._others = [
            other for other in alike if other != earlier or other.path != self._position.path
        ]
        self._hash = xxh3_128()

    def advance(self, chunk: Chunk, group: int) -> None:
        settled = chunk.text[: _settled(chunk)]
        self._hash.update(utf_8(chunk.skipped))
        self._hash.update(chunk.data if len(settled) == len(chunk.text) else utf_8(settled))
        self._position.length += len(chunk.skipped) + len(settled)
        self._position.digest, self._position.group = self._hash.hexdigest(), group
        if self._position.length > self.counted and self._position.opening:
            self._transaction.put(
                self._keys[0], msgspec.msgpack.encode([*self._others, self._position])
            )
            self._transaction.put(self._keys[1], msgspec.msgpack.encode([self._position]))

    def _is_edit_of(self, other: _Position, reopen: Reopen, settings: FileSettings) -> bool:
        """Tell a changed file from a new one under the same name, as when logs are rotated."""
        opening = self._position.opening
        if other.path != self._position.path:
            is_alike = len(set(opening)) == _OPENING_RECORDS and opening == other.opening
            return is_alike and not self.counted
        if opening[:1] == other.opening[:1]:
            return True
        if len(set(other.opening[1:])) < 2:
            return False
        with reopen() as file:
            return _holds_run(_digests(file, settings), other.opening[1:])


def _settled(chunk: Chunk) -> int:
    """A broken last line may still be being written, so the next run reads it again."""
    records = chunk.parsed.records
    if chunk.is_last and records.size - 1 in records.faults:
        last = chunk.parsed.spans()[-1]
        if last.stop == len(chunk.text):
            return int(last.start)
    return len(chunk.text)


def _digests(file: TextFile, settings: FileSettings) -> Iterator[str]:
    for chunk in chunks(file, settings):
        yield from (_digest(chunk.text[span]) for span in chunk.parsed.spans())


def _holds_run(digests: Iterator[str], run: list[str]) -> bool:
    latest: list[str] = []
    return any((latest := [*latest, digest][-len(run) :]) == run for digest in digests)


def _longest_match(known: list[_Position], reopen: Reopen) -> _Position | None:
    """Return the furthest position that this file has the text of."""
    waiting, match = sorted(known, key=lambda position: -position.length), None
    if not waiting:
        return None
    running, length = xxh3_128(), 0
    with reopen() as file:
        for text, _ in file.blocks():
            while waiting and waiting[-1].length <= length + len(text):
                position = waiting.pop()
                part, text = text[: position.length - length], text[position.length - length :]
                running.update(utf_8(part))
                length = position.length
                match = position if running.hexdigest() == position.digest else match
            if not waiting:
                break
            running.update(utf_8(text))
            length += len(text)
    return match


def _digest(text: str) -> str:
    return xxh3_64_hexdigest(utf_8(text))
