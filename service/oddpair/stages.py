"""The stages that encoded records go through: sequence, detect, count and alert.

One process runs them all. In a cluster, each role runs its own, and segments travel between them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddpair.alerting.examples import excerpts_of, usable_ids, with_ids
from oddpair.alerting.finding import AlertMessage
from oddpair.alerting.log import AlertLog
from oddpair.counts.batch import Batch
from oddpair.counts.counts import Observer, Updates
from oddpair.counts.duplicates import Duplicate, duplicates_in
from oddpair.counts.excerpts import NO_EXCERPTS, Excerpts
from oddpair.detectors.base import ScheduledDetector
from oddpair.detectors.context import Context
from oddpair.detectors.registry import Detectors
from oddpair.encode.encoder import Encoded
from oddpair.encode.times import as_datetime
from oddpair.model.relations import RELATIONS, RelationName, Source
from oddpair.runtime.arrays import Flags, Ints
from oddpair.runtime.prefetch import in_background
from oddpair.sequence.days import DayBoundary
from oddpair.sequence.erasures import ERASURES, covered
from oddpair.sequence.hints import NumbersHint
from oddpair.sequence.numbering import numbered
from oddpair.settings.counting import Counting

_LARGE_BATCH = 1000


@dataclass
class Segment:
    """Consecutive records on their way through the stages, each of which fills in its own fields.

    A new one begins where the watermark goes back and, with --history, where a day begins.
    Otherwise it may span many days.
    """

    boundary: DayBoundary | None
    """The one just before its first record, if there is one."""
    encoded: Encoded = field(init=False)
    times: Ints = field(init=False)
    """The stream's time at each record."""
    batch: Batch = field(init=False)
    """The records with their item numbers, and without duplicates."""
    originals: Ints = field(init=False)
    """For each encoded record, the number of the record that it duplicates, or -1."""
    duplicates: list[Duplicate] = field(default_factory=list)
    """Those that were dropped in this process."""
    observers: dict[RelationName, Observer] = field(default_factory=dict)
    """Who is told of each relation's new counts."""
    findings: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    """Those of each detector, by its kind."""
    searches: dict[str, Iterable[Any]] = field(default_factory=dict)
    """The further findings that another thread may be making, until the batch has been counted."""
    excerpts: Excerpts = field(default_factory=lambda: NO_EXCERPTS)
    alerts: list[AlertMessage] = field(default_factory=list)


class Resources(NamedTuple):
    """What the stages of one process share."""

    context: Context
    detectors: Detectors
    tally: Counter[str]


class Stage:
    """One step of the work on a segment. Nothing that it does is durable before the next commit."""

    scheduled: Sequence[ScheduledDetector] = ()
    """The detectors whose checks `collect` runs."""

    def __init__(self, resources: Resources) -> None:
        self._context, self._detectors, self._tally = resources
        self._stream = self._context.stream

    def process(self, segment: Segment) -> None:
        raise NotImplementedError

    def collect(self, until: int | None) -> list[AlertMessage]:
        """Return the alerts of any scheduled checks: see `ScheduledDetector.collect`."""
        return []

    def go_back(self, time: int) -> None:
        """The watermark has gone back: give `time` to all that has a later one."""

    def forget(self, cutoff: int) -> None:
        """The records before this time are about to be forgotten."""


class SequenceStage(Stage):
    """Numbers the items, drops duplicates, and adds what is left to the recent windows."""

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._stream.keep_windows(["text"] if self._stream.drops_duplicates else [])
        self._hint = None if self._stream.counts.end else NumbersHint(self._stream.counting)

    def process(self, segment: Segment) -> None:
        stream, tally = self._stream, self._tally
        encoded, times, is_skipped = segment.encoded, segment.times, self._skipped(segment)
        indexes = np.arange(len(times)) if is_skipped is None else np.flatnonzero(~is_skipped)
        if is_skipped is not None and is_skipped.any():
            drafts = {source: own.of_records(~is_skipped) for source, own in encoded.drafts.items()}
            authors, links = encoded.authors[indexes], encoded.links.of_records(~is_skipped)
            encoded = encoded._replace(authors=authors, drafts=drafts, links=links)
        start, skipped = stream.journal.end, len(times) - len(indexes)
        whole = numbered(self._settled(encoded), times[indexes], start, stream.counts, tally)
        whole = whole._replace(indexes=indexes, skipped=skipped)
        segment.originals = originals = self._originals(whole)
        segment.batch = batch = stream.windows.admit(whole, originals, encoded.links)
        segment.duplicates = duplicates_in(whole, batch, originals, stream.journal.entry_with)
        tally.update(counted=segment.batch.size, copy=whole.size - segment.batch.size)
        tally.update(erased=skipped)

    def _originals(self, whole: Batch) -> Ints:
        return self._stream.windows.originals(whole, drops_duplicates=self._stream.drops_duplicates)

    def _skipped(self, segment: Segment) -> Flags | None:
        """Flag the records that were erased, and have come back in a rebuild or a second read."""
        if not (erasures := self._stream.transaction.tracked(ERASURES)):
            return None
        encoded = segment.encoded
        positions = self._stream.journal.end + np.arange(len(encoded.times))
        needs_ids = any(erasure.ids for erasure in erasures)
        ids = usable_ids(list(encoded.ids), positions + 1) if needs_ids else []
        return covered(erasures, positions, encoded.times, encoded.authors, ids)

    def _settled(self, encoded: Encoded) -> Encoded:
        """Apply what the stream has learnt so far: its ranges and its language."""
        encoded = self._with_ranges(encoded)
        if "text" not in encoded.drafts:
            return encoded
        text = self._stream.language.apply(encoded.drafts["text"])
        return encoded._replace(drafts=encoded.drafts | {"text": text})

    def _with_ranges(self, encoded: Encoded) -> Encoded:
        stream, columns = self._stream, encoded.drafts.get("columns")
        if columns and self._hint:
            self._hint.look(columns)
        if not columns or not stream.counting.numbers:
            return encoded
        columns = stream.ranges.apply(columns, stream.counting)
        return encoded._replace(drafts=encoded.drafts | {"columns": columns})


class FollowStage(Stage):
    """Takes in a batch that another process has sequenced."""

    def process(self, segment: Segment) -> None:
        self._stream.counts.learn(segment.batch)
        self._stream.windows.follow(segment.batch, segment.originals)


class DetectStage(Stage):
    """Has each detector look at the batch, and then at the new counts as they are made."""

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._stream.keep_windows(_window_sources(self._detectors, self._stream.counting))

    def process(self, segment: Segment) -> None:
        for detector in self._detectors:
            search, is_large = (
                detector.find_beside(segment.batch),
                segment.batch.size >= _LARGE_BATCH,
            )
            segment.searches[detector.kind] = (
                in_background(search) if search and is_large else search
            )
            segment.findings[detector.kind] += detector.find(segment.batch)
            for name in detector.relations if detector.rescores else ():
                is_shared = name in segment.observers
                sieve = None if is_shared else detector.sieve(RELATIONS[name], segment.batch)
                segment.observers[name] = Observer(partial(self._rescore, segment.findings), sieve)

    def _rescore(self, findings: dict[str, list[Any]], updates: Updates) -> None:
        for detector in self._detectors:
            if updates.relation.name in detector.relations:
                findings[detector.kind] += detector.rescore(updates)


class CountStage(Stage):
    """Adds the batch to the marginal counts, and to this process's share of the joint counts."""

    def process(self, segment: Segment) -> None:
        self._stream.counts.add(segment.batch, segment.observers)
        while segment.searches:
            kind, search = segment.searches.popitem()
            segment.findings[kind] += search


class CheckStage(Stage):
    """Runs the scheduled checks for the `AlertStage` of another process."""

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self.scheduled = _opened(self._detectors)

    def process(self, segment: Segment) -> None:
        """The checks read the journal."""

    def collect(self, until: int | None) -> list[AlertMessage]:
        for detector in self.scheduled:
            detector.relay()
        return []

    def go_back(self, time: int) -> None:
        for detector in self.scheduled:
            detector.go_back(time)


class AlertStage(Stage):
    """Has each detector decide which of its findings alert, and logs the alerts."""

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._stream.keep_windows(_window_sources(self._detectors, self._stream.counting))
        is_alerting = any(detector.relations for detector in self._detectors)
        self._has_texts = is_alerting or self._stream.journal.keeps_text
        self._log = AlertLog(self._stream.transaction)
        self.scheduled = _opened(self._detectors)

    def process(self, segment: Segment) -> None:
        batch, examples, alerts = segment.batch, self._context.examples, list[AlertMessage]()
        segment.excerpts = excerpts_of(
            segment.encoded, batch, examples.detail, texts=self._has_texts
        )
        if segment.duplicates:
            kept = with_ids(segment.duplicates, segment.encoded, batch.start, examples.detail)
            segment.excerpts = msgspec.structs.replace(segment.excerpts, duplicates=kept)
        examples.latest = batch.first, segment.excerpts
        self._context.watched, self._context.raised = segment.encoded.watched, alerts
        for detector in self._detectors:
            alerts += detector.alert(batch, detector.merge(segment.findings[detector.kind]))
        self._context.weigher.note()
        segment.alerts += self._logged(sorted(alerts, key=attrgetter("record")))

    def collect(self, until: int | None) -> list[AlertMessage]:
        return self._logged([one for each in self.scheduled for one in each.collect(until)])

    def go_back(self, time: int) -> None:
        self._log.go_back(as_datetime(time))  # type: ignore[arg-type]
        self._context.go_back(time)
        for detector in self._detectors:
            detector.go_back(time)

    def forget(self, cutoff: int) -> None:
        self._log.forget(as_datetime(cutoff))  # type: ignore[arg-type]
        for detector in self._detectors:
            detector.forget(cutoff)

    def _logged(self, alerts: list[AlertMessage]) -> list[AlertMessage]:
        self._log.append([alert.value for alert in alerts])
        return alerts


def _opened(detectors: Detectors) -> list[ScheduledDetector]:
    scheduled = [each for each in detectors if isinstance(each, ScheduledDetector)]
    for detector in scheduled:
        detector.open()
    return scheduled


def _window_sources(detectors: Detectors, counting: Counting) -> set[Source]:
    needing = (detector for detector in detectors if detector.needs_recent_window)
    sources = {RELATIONS[name].source for detector in needing for name in detector.relations}
    return sources | {"columns"} if sources and counting.by else sources
