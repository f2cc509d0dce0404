"""The stages that Quix runs, but for the last: encoders, sequencer, shards and checker."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import msgspec
import zstandard
from msgspec.structs import replace

from oddpair import stages
from oddpair.alerting.examples import KEPT_TEXT, usable_id
from oddpair.alerting.screening import Screen
from oddpair.cluster.control import BatchHeader
from oddpair.cluster.dispatcher import RawBatch
from oddpair.cluster.manifest import DynamicConfig, dynamic_config, with_config
from oddpair.cluster.messages import Fragment, Inbox, Outgoing, addressed, compressed, unpacked
from oddpair.cluster.plan import Placement, Plan
from oddpair.cluster.rankings import Rankings, rank
from oddpair.counts.batch import decode_batch, encode_batch
from oddpair.counts.duplicates import Duplicate
from oddpair.counts.share import NOTHING
from oddpair.detectors.registry import Detectors
from oddpair.detectors.under_occurring.reporter import CHECKS
from oddpair.encode.encoder import Encoded, Encoder
from oddpair.encode.records import ABSENT, are_absent
from oddpair.encode.strings import Integers, Strings
from oddpair.encode.times import NO_TIME
from oddpair.pipeline import Driver
from oddpair.runtime.arrays import Ints
from oddpair.sequence.chains import HORIZON
from oddpair.sequence.days import DayBoundary
from oddpair.sequence.erasures import ERASURES
from oddpair.sequence.language import StreamLanguage
from oddpair.sequence.ranges import Ranges
from oddpair.sequence.steps import steps
from oddpair.sequence.watermark import Watermark
from oddpair.settings.base import flag
from oddpair.settings.commands import ClusterSettings
from oddpair.settings.units import milliseconds_in
from oddpair.sinks.outbox import OutboundMessage
from oddpair.sources.kafka.batches import Messages
from oddpair.sources.kafka.messages import MessageReader, dead_letters_of
from oddpair.stages import CheckStage, CountStage, DetectStage, FollowStage, Segment, SequenceStage
from oddpair.state import keys
from oddpair.state.base import Store
from oddpair.state.values import Transaction, Value
from oddpair.stream.state import StreamState

_log = logging.getLogger(__name__)
REMAINDER, SEED = "remainder", "seed"
"""Further senders. The second has entries that replace a stage's own, in `scatter` and `erase`."""


class StageProgress(msgspec.Struct):
    """How far a stage has come, and the settings of its last step."""

    done: int = 0
    """The number of the last step that this stage has finished with."""
    batch: int = 0
    run: str = ""
    """The intake's number for that step's batch, and the run that sent it."""
    config: DynamicConfig = msgspec.field(default_factory=dict, name="terms")
    discarded: int = 0
    """Where the stage's journal starts."""
    kept_since: int = NO_TIME
    """From this time on, the journal is sure to have every record."""
    is_retired: bool = False
    is_partial: bool = msgspec.field(default=False, name="lacks_positions")
    """Whether it is in the middle of a batch, or of its seeds, and so cannot be gathered."""


PROGRESS = Value(keys.STAGE_PROGRESS, StageProgress)


class AnnouncerDetails(msgspec.Struct):
    """What only the announcer needs of a step's records. The sequencer passes it on unread."""

    bare: Encoded
    """Without its tokens, and without the two columns below, which would be read as lists."""
    ids: Any
    """None if no record has one."""
    texts: Any
    dead_letters: list[OutboundMessage]
    left_out: dict[str, int]

    @classmethod
    def read(cls, sent: bytes) -> Self:
        return unpacked(zstandard.decompress(sent), cls)

    def encoded(self) -> Encoded:
        ids = [ABSENT] * len(self.bare.times) if self.ids is None else self.ids
        return self.bare._replace(ids=ids, texts=self.texts)


class Tokens(msgspec.Struct):
    """One step of a batch, from an encoder to the sequencer."""

    header: BatchHeader
    encoded: Encoded
    details: bytes


class SentSegment(msgspec.Struct):
    """A `Segment` that has been sequenced, as it is sent."""

    boundary: DayBoundary | None
    batch: bytes
    originals: Ints

    @classmethod
    def of(cls, own: Segment) -> Self:
        return cls(own.boundary, encode_batch(own.batch), own.originals)

    def segment(self) -> Segment:
        segment = Segment(self.boundary)
        segment.batch, segment.originals = decode_batch(self.batch), self.originals
        return segment


class Sequenced(msgspec.Struct):
    """A step as item numbers, from the sequencer to every later stage."""

    header: BatchHeader
    watermark: Watermark
    segments: list[SentSegment]


class Remainder(msgspec.Struct):
    """What the sequencer sends of a step to the announcer alone."""

    details: bytes
    duplicates: list[list[Duplicate]]
    """Those of each segment."""
    tally: dict[str, int]
    ranges: Ranges
    language: StreamLanguage


class Findings(msgspec.Struct):
    """What one shard has found in a step."""

    by_segment: list[dict[str, list[Any]]]
    suppressed: dict[str, int]
    rankings: dict[bytes, Rankings]

    def add_to(self, segment: Segment, number: int, detectors: Detectors) -> None:
        for detector in detectors:
            found, kind = self.by_segment[number][detector.kind], detector.finding_type
            segment.findings[detector.kind] += (msgspec.convert(each, kind) for each in found)


class ClusterStage(ABC):
    """One partition's stage. If Quix cannot commit what it has done, it is thrown away."""

    def __init__(
        self, place: Placement, plan: Plan, settings: ClusterSettings, store: Store
    ) -> None:
        self.place, self.plan, self.settings, self.store = place, plan, settings, store
        self.progress = Transaction(store).read(PROGRESS)
        self.inbox = Inbox(store)
        self.opened: Driver | None = None
        self.beat: Callable[[], None] = lambda: None

    def handle(self, value: bytes) -> list[Outgoing]:
        self.inbox.add(fragment := unpacked(value, Fragment))
        out = [] if fragment.sender == SEED else list(self.advance(fragment))
        if SEED in self.inbox.whole(fragment.batch):
            self.close()
            changes = unpacked(self.inbox.take(fragment.batch, SEED), dict[bytes, bytes | None])
            puts = {key: value for key, value in changes.items() if value is not None}
            self.store.commit(puts, changes.keys() - puts.keys())
            self.progress = Transaction(self.store).read(PROGRESS)
        self.inbox.keep()
        return out

    @abstractmethod
    def advance(self, arrived: Fragment) -> Iterator[Outgoing]:
        """Work on whatever has become ready in the inbox."""

    def close(self) -> None:
        if self.opened:
            self.opened.close()
        self.opened = None


class EncodingStage(ClusterStage):
    """Parses and tokenises whole batches, and cuts them into steps. The encoders take turns."""

    fit: Callable[[OutboundMessage], OutboundMessage] = staticmethod(lambda letter: letter)
    """Cuts a dead letter to its topic's limit, so that no more of it passes through the stages."""
    _made_for: object = None

    def advance(self, arrived: Fragment) -> Iterator[Outgoing]:
        if arrived.sender in self.inbox.whole(arrived.batch):
            raw = unpacked(self.inbox.take(arrived.batch, arrived.sender), RawBatch)
            self.inbox.drop(raw.announced)
            *first, last = self._steps(raw)
            for step in first:
                step.header = replace(raw.header, commands=[], is_whole=False)
            yield from addressed(
                [self.plan.sequencer], arrived.batch, arrived.sender, [*first, last]
            )

    def _steps(self, raw: RawBatch) -> Iterator[Tokens]:
        header = raw.header
        if self._made_for != (wanted := (header.config, raw.layout, header.manifest)):
            self._made_for, self._current = wanted, with_config(header.config, self.settings)
            header.manifest.check(self._current)
            self._reader = MessageReader(self._current, raw.layout, is_new=False)
            self._encoder = Encoder(self._current, header.manifest.identity.stop_words)
            self._screen = Screen(self._current)
        settings, messages = self._current, Messages.unpacked(raw.messages)
        self._screen.use(raw.screened)
        has_texts = settings.examples == "text" and (settings.alerts != () or settings.keep_text)
        records = self._reader.read(messages)
        encoded = self._screen.apply(records, self._encoder.encode(records))
        for step in steps(records, encoded, settings):
            own = step.encoded
            ids: Any = None if settings.examples == "none" or are_absent(own.ids) else own.ids
            if ids is not None and not isinstance(ids, Strings | Integers):
                ids = list(map(usable_id, ids))
            texts = own.texts if has_texts else []
            if not isinstance(texts, Strings) or texts.sizes.max(initial=0) > KEPT_TEXT:
                texts = [text[:KEPT_TEXT] for text in texts]
            bare = Encoded(*own[:4], [], [], {}, shown=own.shown, watched=own.watched)
            dead_letters = list(
                map(self.fit, dead_letters_of(messages[step.indexes], step.records))
            )
            drafts = {source: draft.unshared() for source, draft in own.drafts.items()}
            tokens = own._replace(ids=[], texts=[], drafts=drafts, shown={}, watched=[])
            details = AnnouncerDetails(bare, ids, texts, dead_letters, step.left_out)
            yield Tokens(header, tokens, compressed(details))


class CountingStage(ClusterStage):
    """A stage that runs its part of the pipeline on every step, in order."""

    runs: ClassVar[tuple[type[stages.Stage], ...]]

    def begin(self, header: BatchHeader) -> Driver:
        """Return this stage's driver, which is opened anew if the step brings other settings."""
        progress = self.progress
        if self.opened is None or header.config != progress.config:
            self.close()
            self.current = settings = with_config(header.config, self.settings)
            header.manifest.check(settings)
            if not progress.done:
                self.store.commit({keys.IDENTITY: msgspec.json.encode(header.manifest.identity)})
            own = dynamic_config(self.settings)
            if other := [flag(name) for name in own if own[name] != header.config.get(name)]:
                message = "The %s follows the intake's worker, which has another %s than this one."
                _log.warning(message, self.place.label, " and ".join(other))
            self.opened = Driver(self.store, settings, self.runs, self.place.share, beat=self.beat)
            if not self.place.journal:  # So its state has little more than the recent window.
                counts = self.opened.stream.counts
                counts.most_unflushed = min(counts.most_unflushed, HORIZON)
        if header.lists is not None:
            self.opened.use(header.lists)
        progress.done, progress.config = progress.done + 1, header.config
        progress.batch, progress.run = header.head.number, header.head.run
        progress.is_retired, progress.is_partial = header.is_retired, not header.is_whole
        return self.opened

    def commit(self, driver: Driver, header: BatchHeader) -> None:
        if self.place != self.plan.announcer and not header.manifest.may_forget:
            discard_unneeded(self.place, driver.stream, self.current, self.progress)
        if self.place.journal:
            driver.transaction.put(keys.JOURNAL_DONE, b"%d" % self.progress.done)
        driver.transaction.write(PROGRESS, self.progress)
        driver.commit()

    def ready(self, senders: int) -> Iterator[dict[str, bytes]]:
        """Yield each next step that so many senders have sent whole, as each of them wrote it."""
        while len(whole := self.inbox.whole(step := self.progress.done + 1)) == senders:
            yield {sender: self.inbox.take(step, sender) for sender in whole}
        self.inbox.drop(self.progress.done)


class Sequencer(CountingStage):
    """The stage that numbers items, keeps the watermark and drops duplicates for all shards."""

    runs = SequenceStage, CountStage

    def advance(self, arrived: Fragment) -> Iterator[Outgoing]:
        while runs := self.inbox.whole(batch := self.progress.batch + 1):
            tokens = unpacked(self.inbox.take(batch, runs[0]), list[Tokens])
            for step in tokens if tokens[0].header.parent == self.progress.run else ():
                yield from self._sequence(step)
        self.inbox.drop(self.progress.batch)

    def _sequence(self, step: Tokens) -> Iterator[Outgoing]:
        driver, encoded, segments = self.begin(step.header), step.encoded, []
        if any(erasure.ids for erasure in driver.transaction.tracked(ERASURES)):
            encoded = encoded._replace(ids=AnnouncerDetails.read(step.details).encoded().ids)
        stream, began = driver.stream, driver.stream.watermark.began
        for segment in driver.segments(encoded):
            began = stream.watermark.began if began == NO_TIME else began
            driver.process(segment)
            segments.append(segment)
        self.commit(driver, step.header)
        # The followers move `began` back themselves, with the segment where stream time does.
        watermark, tally = replace(stream.watermark, began=began), taken(driver.tally)
        tally.pop("forgotten", None)  # The announcer counts those itself.
        sent, done = (
            Sequenced(step.header, watermark, [*map(SentSegment.of, segments)]),
            self.progress.done,
        )
        yield from addressed(self.plan.counting[1:], done, self.place.label, sent)
        duplicates = [own.duplicates for own in segments]
        rest = Remainder(step.details, duplicates, tally, stream.ranges, stream.language)
        yield from addressed([self.plan.announcer], done, REMAINDER, rest)


class Shard(CountingStage):
    """A stage that counts and tests its share of the tuples, and ranks them when asked."""

    runs: ClassVar[tuple[type[stages.Stage], ...]] = FollowStage, DetectStage, CountStage

    def advance(self, arrived: Fragment) -> Iterator[Outgoing]:
        for payloads in self.ready(1):
            step = unpacked(payloads[self.plan.sequencer.label], Sequenced)
            driver, segments = self.begin(step.header), [sent.segment() for sent in step.segments]
            driver.follow(step.watermark)
            for segment in segments:
                driver.process(segment)
            driver.collect()
            self.commit(driver, step.header)
            found = self.found(driver, step.header, segments)
            yield from addressed([self.plan.announcer], self.progress.done, self.place.label, found)

    def found(self, driver: Driver, header: BatchHeader, segments: list[Segment]) -> object:
        rankings = {
            command.id: rank(driver, self.progress.kept_since, command.body)
            for command in header.commands
            if command.name == "rank"
        }
        return Findings([own.findings for own in segments], taken(driver.suppressed), rankings)


class CheckingStage(Shard):
    """The stage that looks for under-occurring pairs. It owns no tuples."""

    runs = FollowStage, CountStage, CheckStage

    def found(self, driver: Driver, header: BatchHeader, segments: list[Segment]) -> object:
        return {records: driver.relayed.pop(records) for records in list(driver.relayed)}


def discard_unneeded(
    place: Placement, stream: StreamState, settings: ClusterSettings, progress: StageProgress
) -> None:
    """Drop the records that are flushed and have left the recent window, as all but one may."""
    needed = min(stream.counts.flushed_end, stream.journal.recent_start)
    if place.journal:  # After a restart, the checker does its last refit again.
        needed = min(needed, stream.transaction.tracked(CHECKS).resume)
    since, now = None, stream.watermark.confirmed
    if stream.counts.share != NOTHING and now != NO_TIME:  # A shard ranks the board's period.
        kept = min(progress.kept_since, stream.watermark.now + 1)  # Time may have gone back.
        progress.kept_since = since = max(kept, now - milliseconds_in(settings.board_recent))
    progress.discarded = stream.journal.discard(progress.discarded, needed, since)


def taken(tally: Counter[str]) -> dict[str, int]:
    counts = {name: int(count) for name, count in tally.items()}
    tally.clear()
    return counts
