"""What a batch is on each leg of its way: intake, encoder, sequencer, shards, announcer."""

from collections import Counter
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from oddpair.alerting.lists import Lists
from oddpair.cluster import upgrade
from oddpair.cluster.manifest import DynamicConfig
from oddpair.counts.batch import decode_batch, encode_batch
from oddpair.detectors.registry import Detectors
from oddpair.encode.bags import Draft
from oddpair.encode.encoder import Encoded
from oddpair.encode.links import NO_LINKS, Links
from oddpair.model.relations import Source
from oddpair.runtime.arrays import Ints, Packed, pack, starts_of, unpack
from oddpair.sequence.language import StreamLanguage
from oddpair.sequence.ranges import Ranges
from oddpair.sequence.watermark import Watermark
from oddpair.sinks.outbox import OutboundMessage
from oddpair.sources.kafka.messages import Layout
from oddpair.stages import Segment


class BatchHeader(msgspec.Struct):
    """The settings and lists that go with a batch through every stage."""

    config: DynamicConfig = msgspec.field(name="terms")
    lists: Lists | None = None
    """Only when they have changed."""
    is_last: bool = False


class InputMessage(msgspec.Struct, array_like=True, gc=False):
    """A message of the input topic."""

    value: bytes | None
    timestamp: int
    key: bytes | None
    headers: list[tuple[str, bytes | None]]
    topic: str
    partition: int
    offset: int


class RawBatch(msgspec.Struct):
    """Input messages that are not yet parsed, from the intake to the shard that encodes them."""

    header: BatchHeader = msgspec.field(name="order")
    layout: Layout
    messages: list[InputMessage]
    positions: dict[bytes, bytes]
    """The intake's entries in a state, as of the end of this batch."""
    screened: Lists = Lists()
    """The entries of the lists that are matched as records are read."""


class _PackedDraft(msgspec.Struct, array_like=True):
    sizes: Packed
    tokens: Packed
    marks: Packed
    spellings: list[str]
    keys: list[str]
    overlong: int

    @classmethod
    def of(cls, draft: Draft) -> Self:
        draft = draft.unshared()
        arrays = pack(np.diff(draft.starts)), pack(draft.tokens), pack(draft.marks)
        return cls(*arrays, draft.spellings, draft.keys, draft.overlong)

    def draft(self) -> Draft:
        arrays = starts_of(unpack(self.sizes)), unpack(self.tokens), unpack(self.marks)
        return Draft(*arrays, self.spellings, self.keys, self.overlong)


class TokenBatch(msgspec.Struct):
    """A batch's tokens, times and authors, from the encoder to the sequencer."""

    header: BatchHeader = msgspec.field(name="order")
    times: bytes
    is_dated: Packed
    authors: Packed
    drafts: dict[Source, _PackedDraft]
    is_live: Packed | None = None
    links: tuple[Packed, Packed, list[str]] | None = None

    @classmethod
    def of(cls, header: BatchHeader, encoded: Encoded) -> Self:
        drafts = {source: _PackedDraft.of(draft) for source, draft in encoded.drafts.items()}
        flags, is_live = pack(encoded.is_dated), pack(encoded.is_live)
        times, authors = to_bytes(encoded.times), pack(encoded.authors)
        links = pack(encoded.links.records), pack(encoded.links.keys), encoded.links.sites
        return cls(header, times, flags, authors, drafts, is_live, links)

    def encoded(self) -> Encoded:
        drafts = {source: packed.draft() for source, packed in self.drafts.items()}
        flags = unpack(self.is_dated).astype(np.bool_)
        is_live = unpack(self.is_live) > 0 if self.is_live else np.zeros_like(flags)
        links = (
            Links(unpack(self.links[0]), unpack(self.links[1]), self.links[2])
            if self.links
            else NO_LINKS
        )
        arrays = to_ints(self.times), flags, is_live, unpack(self.authors)
        return Encoded(*arrays, [], [], drafts, links=links)


class BatchDetails(msgspec.Struct):
    """A batch's ids, texts, dead letters and offsets, from the encoder to the announcer."""

    times: bytes
    ids: list[Any]
    texts: list[str]
    dead_letters: list[OutboundMessage]
    tally: dict[str, int]
    positions: dict[bytes, bytes]
    shown: dict[str, list[str]] = {}
    watched: list[tuple[int, str]] = []

    def encoded(self) -> Encoded:
        times = to_ints(self.times)
        unused = times[:0] > 0, times[:0] > 0, times[:0]
        return Encoded(
            times, *unused, self.ids, self.texts, {}, shown=self.shown, watched=self.watched
        )


class SequencedSegment(NamedTuple):
    """A `Segment` as it is sent: a batch, or its records between two day boundaries."""

    boundary: tuple[Any, ...] | None
    """The `DayBoundary` before its first record, if there is one."""
    batch: bytes
    originals: Packed
    """For each record, duplicates included: the number of its original plus one, or 0."""

    @classmethod
    def of(cls, segment: Segment) -> "SequencedSegment":
        return cls(segment.boundary, encode_batch(segment.batch), pack(segment.originals + 1))

    def segment(self) -> Segment:
        segment = Segment(upgrade.day_boundary(*self.boundary) if self.boundary else None)
        segment.batch, segment.originals = decode_batch(self.batch), unpack(self.originals) - 1
        return segment


class SequencedBatch(msgspec.Struct):
    """A batch as item numbers, from the sequencer to every shard and the announcer."""

    header: BatchHeader = msgspec.field(name="order")
    watermark: Watermark = msgspec.field(name="clock")
    parts: list[SequencedSegment]
    tally: dict[str, int]
    ranges: Ranges = msgspec.field(default_factory=Ranges)
    language: StreamLanguage = msgspec.field(default_factory=StreamLanguage)


class ShardFindings(msgspec.Struct):
    """What one shard has found in a batch."""

    by_kind: list[dict[str, list[Any]]] = []
    """For each segment, the findings of each kind."""
    suppressed: dict[str, int] = {}
    released: list[Any] = msgspec.field(default_factory=list, name="findings")
    """What release 0.2.0 sends instead."""

    def add_to(self, segment: Segment, part: int, detectors: Detectors) -> None:
        if self.released:
            segment.findings["surprising"] += upgrade.crossings(self.released[part], segment.batch)
            return
        for detector in detectors:
            found = self.by_kind[part][detector.kind]
            segment.findings[detector.kind] += (
                msgspec.convert(finding, detector.finding_type) for finding in found
            )


def taken(tally: Counter[str]) -> dict[str, int]:
    counts = {name: int(count) for name, count in tally.items()}
    tally.clear()
    return counts


def to_bytes(values: Ints) -> bytes:
    return values.astype("<i8").tobytes()


def to_ints(data: bytes) -> Ints:
    return np.frombuffer(data, "<i8").astype(np.int64)
