"""What is kept of records beside their item numbers, in order to show them."""

from collections.abc import Sequence

import msgspec
import zstandard

from oddpair.counts.duplicates import Duplicate
from oddpair.encode.packing import as_msgpack

_PAGE, _MANY = 64, 10_000


class Excerpts(msgspec.Struct, array_like=True):
    """The ids, own times, texts, --show fields and duplicates of one journal entry's records.

    A list is empty if that is not kept. Until they are stored, some are columns: see `as_msgpack`.
    """

    ids: Sequence[str | int]
    times: Sequence[int]
    texts: Sequence[str]
    shown: dict[str, list[str]] = {}
    duplicates: list[Duplicate] = []

    def part(self, records: slice) -> "Excerpts":
        """Return those of some records, without the duplicates."""
        shown = {name: values[records] for name, values in self.shown.items()}
        return Excerpts(self.ids[records], self.times[records], self.texts[records], shown)

    def since(self, index: int, position: int) -> "Excerpts":
        """Return those from a record on, given by its index and its position in the journal."""
        duplicates = [own for own in self.duplicates if own.position >= position]
        return msgspec.structs.replace(self.part(slice(index, None)), duplicates=duplicates)

    def redacted(self, *, keeps_ids: bool) -> "Excerpts":
        cleared = ["shown"] if keeps_ids else ["shown", "id", "time"]
        bare = [msgspec.structs.replace(own, **dict.fromkeys(cleared)) for own in self.duplicates]
        ids, times = (self.ids, self.times) if keeps_ids else ([], [])
        return Excerpts(ids, times, [], {}, bare)

    def shown_of(self, index: int) -> dict[str, str] | None:
        """Return the --show fields that one record has, if it has any."""
        return {name: own[index] for name, own in self.shown.items() if own[index]} or None


NO_EXCERPTS = Excerpts([], [], [])


class ExcerptPages:
    """One entry's excerpts, packed in small pages so that a single record is quick to show."""

    def __init__(self, whole: Excerpts) -> None:
        self._pages = [
            msgspec.msgpack.encode(whole.part(slice(first, first + _PAGE)))
            for first in range(0, len(whole.ids), _PAGE)
        ]
        self.size = sum(map(len, self._pages))
        """In bytes."""

    def around(self, index: int) -> tuple[int, Excerpts]:
        """Return the page that has a record, and the index of that page's first."""
        if not self._pages:
            return 0, NO_EXCERPTS
        return index - index % _PAGE, read_excerpts(self._pages[index // _PAGE])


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


def stored_excerpts(excerpts: Excerpts) -> bytes:
    """Many that have no texts are compressed at once, which spares writing them again later."""
    stored = msgspec.msgpack.encode(excerpts, enc_hook=as_msgpack)
    return stored if excerpts.texts or len(excerpts.ids) < _MANY else zstandard.compress(stored, 1)


def read_excerpts(stored: bytes) -> Excerpts:
    return msgspec.msgpack.decode(_expanded(stored), type=Excerpts)


def without_texts(stored: bytes) -> bytes:
    """Drop the texts from stored excerpts. Those that have none already are returned themselves."""
    if stored.startswith(zstandard.FRAME_HEADER):
        return stored
    ids, times, _, *rest = msgspec.msgpack.decode(stored, type=list[msgspec.Raw])
    return zstandard.compress(msgspec.msgpack.encode([ids, times, [], *rest]), 1)


def _expanded(stored: bytes) -> bytes:
    return zstandard.decompress(stored) if stored.startswith(zstandard.FRAME_HEADER) else stored
