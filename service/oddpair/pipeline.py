"""The one driver of steps and commits: records in, state changes and alerts out.

It knows no transport and reads no clock. `run`, `serve` and the Python API use a `Pipeline`, and
each role of a cluster uses a `Driver` with its own stages.
"""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from oddpair.alerting.finding import AlertMessage
from oddpair.alerting.list_edits import list_handlers, with_added
from oddpair.alerting.list_files import ListFiles
from oddpair.alerting.lists import Lists
from oddpair.alerting.marks.log import mark_handlers
from oddpair.alerting.rules import RULES, AlertRules
from oddpair.alerting.screening import Screen
from oddpair.counts.retention import Retention
from oddpair.counts.share import WHOLE, Share
from oddpair.detectors.context import Context
from oddpair.detectors.registry import Detectors, attached
from oddpair.encode.encoder import Encoded, Encoder
from oddpair.encode.records import Records
from oddpair.runtime.allocator import Allocator
from oddpair.sequence.days import DayBoundary, recover_jumps, scale_of, split_days
from oddpair.sequence.steps import Step, steps
from oddpair.sequence.watermark import WATERMARK, Watermark
from oddpair.settings import Settings
from oddpair.settings.units import milliseconds_in
from oddpair.sinks.redaction import redact_state
from oddpair.stages import (
    AlertStage,
    CountStage,
    DetectStage,
    Resources,
    Segment,
    SequenceStage,
    Stage,
)
from oddpair.state.base import Store
from oddpair.state.identity import read_identity
from oddpair.state.migrations import migrated
from oddpair.stream.state import StreamState
from oddpair.stream.view import View

OUTCOMES = ("counted", "copy", "filtered", "unreadable")
LIMITS = {
    "capped": "Records with too many distinct items, of which only the first were paired",
    "overlong": "Items left out for their length",
    "late": "Records over a window late, and so counted at the stream's time",
    "early": "Stray records dated over a window ahead, and so counted at the stream's time",
    "erased": "Records left out because `oddpair erase` has erased them before",
    "forgotten": "Records forgotten for their age (--history)",
}


class Driver:
    """Takes segments through some stages, applies --history, and commits.

    Nothing is durable until `commit`. After an error, open a new one.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        stages: Sequence[type[Stage]],
        share: Share = WHOLE,
        detectors: Detectors = (),
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        """`detectors` are a user's own. `beat` is called now and then during long work."""
        self.settings = settings
        self.transaction = transaction = migrated(store)
        """Sources add their positions to it, and sinks their unsent messages."""
        self.tally: Counter[str] = Counter()
        """The `OUTCOMES` and `LIMITS` of the records since this was opened."""
        self.is_new = read_identity(store) is None
        """Whether the state has had no commit yet."""
        self.stream = stream = StreamState.for_writing(transaction, settings, share)
        self.identity = stream.identity
        stream.counts.report_progress(beat)
        recover_jumps(stream.watermark, stream.journal, settings)
        self._take_settings()
        self._beat, self._context = beat, Context(stream, settings.examples)
        self.suppressed, self.relayed = self._context.suppressed, self._context.relayed
        self.marks = self._context.weigher.marks
        if settings.marks and AlertStage in stages:
            self.marks.load(settings.marks, self.counted)
        self.handlers = dict(mark_handlers(self.marks, lambda: self.counted))
        """What runs each command that other processes may leave in the state's `CommandInbox`."""
        self.detectors = attached(self._context, detectors)
        self._stages = [new(Resources(self._context, self.detectors, self.tally)) for new in stages]
        self._scheduled = [each for stage in self._stages for each in stage.scheduled]
        self._retention = Retention(
            settings.history_days, transaction, stream.counts, stream.journal
        )
        self._allocator = Allocator(settings.memory)
        self._catch_up()

    @property
    def records(self) -> int:
        """How many records the counts hold."""
        return self.stream.counts.records

    @property
    def counted(self) -> int:
        """How many records have ever been counted, forgotten ones included."""
        return self.stream.counts.end

    @property
    def version(self) -> tuple[int, int, int]:
        """It changes whenever records are counted or forgotten, or a scheduled check ends."""
        return self.stream.journal.start, self.stream.journal.end, self.checked

    @property
    def is_flushed(self) -> bool:
        return self.stream.is_flushed

    @property
    def checked(self) -> int:
        """The record count up to which the alerts of scheduled checks have been collected."""
        return min((detector.checked for detector in self._scheduled), default=0)

    @property
    def finished(self) -> int:
        """The record count up to which `collect` would not have to wait."""
        return min((detector.finished for detector in self._scheduled), default=0)

    @property
    def pending(self) -> int:
        """How many scheduled checks have alerts still to come. Any thread may ask."""
        return sum(detector.pending for detector in self._scheduled)

    @property
    def time_on_probation(self) -> int:
        """How many milliseconds of the stream's time are not trusted yet."""
        return self.stream.watermark.now - self.stream.watermark.confirmed

    def follow(self, watermark: Watermark) -> None:
        """Take the stream's time from the process that sequences."""
        self.transaction.write(WATERMARK, watermark)

    def use(self, lists: Lists) -> None:
        """Mute and watch by these lists from the next segment on."""
        self._context.use(lists)

    def segments(self, encoded: Encoded) -> Iterator[Segment]:
        """Give records their stream times, and cut them at each `DayBoundary`, for `process`."""
        parts, end = split_days(encoded, self.stream.watermark, self.settings, self.tally), 0
        for times, boundary in parts if len(encoded.times) else ():
            segment = Segment(boundary)
            segment.encoded = encoded.part(slice(end, end := end + len(times)))
            segment.times = times
            yield segment

    def process(self, segment: Segment) -> list[AlertMessage]:
        """Take a segment through the stages and into the journal, and return its alerts."""
        alerts = self._begin_day(segment.boundary) if segment.boundary else []
        for stage in self._stages:
            stage.process(segment)
        noted = segment.batch._replace(notes=self.stream.notes.take())
        self.stream.journal.append(noted, segment.excerpts)
        self._allocator.churn += noted.weight
        return alerts + segment.alerts

    def collect(self, until: int | None = None) -> list[AlertMessage]:
        """Run the scheduled checks that have fallen due, and return their alerts.

        With `until`, wait only for those up to that record count, and leave the rest to a thread.
        Collect all before a command, which must not apply to checks that fell due before it.
        """
        return [alert for stage in self._stages for alert in stage.collect(until)]

    def commit(self, *, flush: bool = False) -> None:
        """Make every step so far durable, in one write. Flushing changes no result."""
        flush = flush or self._retention.wants_flush()
        has_flushed = self.stream.commit(flush=flush)
        self.is_new = False
        if flush:
            self._retention.purge()
        self._allocator.tidy(fully=has_flushed)

    def release(self) -> None:
        """Flush, and give back all memory that can be had again. It changes no result."""
        self.commit(flush=True)
        for detector in self._scheduled:
            detector.close()
        self.stream.counts.drop_caches()
        self.stream.journal.excerpts_at.cache_clear()
        gc.collect()
        self._allocator.trim()

    def close(self) -> None:
        """Stop the scheduled checks, and free their memory. Call it before closing the store."""
        for detector in self._scheduled:
            detector.close()

    def _take_settings(self) -> None:
        """Store the rules for alerts, and drop what they no longer allow the state to keep."""
        settings, transaction, stream = self.settings, self.transaction, self.stream
        if not self.is_new:
            redact_state(transaction.store, transaction.read(RULES).examples, settings.examples)
        transaction.write(RULES, AlertRules.of(settings))
        stream.journal.keep_text(milliseconds_in(settings.keep_text) if settings.keep_text else 0)

    def _begin_day(self, boundary: DayBoundary) -> list[AlertMessage]:
        """Follow the watermark if it has gone back, and forget the records that are too old."""
        alerts = []
        if not boundary.is_forward:
            alerts = self.collect()  # Or their times would depend on when they ran.
            self.stream.go_back(boundary.time)
            for stage in self._stages:
                stage.go_back(boundary.time)
        self.stream.journal.begin_day(boundary.time, boundary.voters)
        if (cutoff := self._cutoff(boundary.time - boundary.lag)) is not None:
            alerts += self.collect()  # Those checks need the records that are about to go.
            self._forget(cutoff, self._beat)
        return alerts

    def _catch_up(self) -> None:
        """A history that is new, or shorter than before, may have much to forget."""
        trusted = self.stream.watermark.trusted(scale_of(self.settings))
        if (cutoff := self._cutoff(trusted)) is not None:
            self._forget(
                cutoff, lambda: self.commit() if self.stream.counts.needs_flush() else None
            )
        if self.tally["forgotten"]:
            self.commit(flush=True)

    def _cutoff(self, time: int) -> int | None:
        return self._retention.cutoff(time, self.stream.watermark.began)

    def _forget(self, cutoff: int, after_chunk: Callable[[], None]) -> None:
        for stage in self._stages:
            stage.forget(cutoff)
        for records in self._retention.forget(cutoff):
            self.tally["forgotten"] += records
            after_chunk()
        for window in self.stream.windows.values():
            window.forget(self.stream.counts.forgotten)


class Pipeline(Driver):
    """Every stage in one process, from records as they were read to their alerts."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        detectors: Detectors = (),
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        self._list_files, self._screen = ListFiles(settings), Screen(settings)
        stages = SequenceStage, DetectStage, CountStage, AlertStage
        super().__init__(store, settings, stages, WHOLE, detectors, beat)
        self.use(self._lists())
        self.encode = Encoder(settings, self.identity.stop_words).encode
        """Records to tokens. It reads no counts, so another thread may run it a batch ahead."""
        self.view = View(self.stream, settings.memory)
        self.handlers |= list_handlers(self.transaction, self.view.word_rules)

    @property
    def records_read(self) -> int:
        return sum(self.tally[outcome] for outcome in OUTCOMES)

    def steps(
        self, records: Records, encoded: Encoded | None = None
    ) -> Iterator[tuple[Step, list[AlertMessage]]]:
        """Count records in steps of a few seconds at most, and yield each step with its alerts.

        The caller may commit after any step, or leave the rest uncounted. Records that cannot be
        read are added to `records.faults`.
        """
        self.use(lists := self._lists())
        self._screen.use(lists)
        encoded = self._screen.apply(records, encoded or self.encode(records))
        for step in steps(records, encoded, self.settings):
            self.tally.update(step.left_out)
            segments = self.segments(step.encoded)
            yield step, [alert for segment in segments for alert in self.process(segment)]

    def _lists(self) -> Lists:
        return with_added(self._list_files.current(), self.transaction)

    def step(self, records: Records) -> list[AlertMessage]:
        """Count all of some records, and return their alerts."""
        return [alert for _, alerts in self.steps(records) for alert in alerts]
