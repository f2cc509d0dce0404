"""What is kept of records beside their item numbers, in order to show them."""

from collections.abc import Sequence

import msgspec
import zstandard

from oddpair.counts.duplicates import Duplicate


class Excerpts(msgspec.Struct, array_like=True):
    """The ids, own times, texts, --show fields and duplicates of one journal entry's records.

    A list is empty if that is not kept. Until they are stored, some are columns: see `as_msgpack`.
    """

    ids: Sequence[str | int]
    times: Sequence[int]
    texts: Sequence[str]
    shown: dict[str, list[str]] = {}
    duplicates: list[Duplicate] = []

    def since(self, index: int, position: int) -> "Excerpts":
        """Return those from a record on, given by its index and its position in the journal."""
        records = slice(index, None)
        duplicates = [own for own in self.duplicates if own.position >= position]
        shown = {name: values[records] for name, values in self.shown.items()}
        return Excerpts(
            self.ids[records], self.times[records], self.texts[records], shown, duplicates
        )

    def redacted(self, *, keeps_ids: bool) -> "Excerpts":
        if keeps_ids:
            return Excerpts(self.ids, self.times, [], {}, self.duplicates)
        nameless = [msgspec.structs.replace(own, id=None, time=None) for own in self.duplicates]
        return Excerpts([], [], [], {}, nameless)

    def shown_of(self, index: int) -> dict[str, str] | None:
        """Return the --show fields that one record has, if it has any."""
        return {name: own[index] for name, own in self.shown.items() if own[index]} or None


NO_EXCERPTS = Excerpts([], [], [])


def joined_excerpts(parts: list[Excerpts], size: int) -> Excerpts:
    columns = zip(*((part.ids, part.times, part.texts) for part in parts), strict=True)
    joined = [[value for values in column for value in values] for column in columns]
    # Where --examples changed between the parts, what only some of them have is dropped.
    ids, times, texts = (values if len(values) == size else [] for values in joined)
    shown = {
        name: [value for part in parts for value in part.shown.get(name, [""] * len(part.ids))]
        for name in dict.fromkeys(name for part in parts for name in part.shown)
    }
    duplicates = [own for part in parts for own in part.duplicates]
    return Excerpts(ids, times, texts, shown, duplicates)


def read_excerpts(stored: bytes) -> Excerpts:
    return msgspec.msgpack.decode(_expanded(stored), type=Excerpts)


def without_texts(stored: bytes) -> bytes:
    """Drop the texts from stored excerpts, and compress the rest, which is now seldom read."""
    ids, times, _, *rest = msgspec.msgpack.decode(_expanded(stored), type=list[msgspec.Raw])
    return zstandard.compress(msgspec.msgpack.encode([ids, times, [], *rest]), 1)


def _expanded(stored: bytes) -> bytes:
    return zstandard.decompress(stored) if stored.startswith(zstandard.FRAME_HEADER) else stored
