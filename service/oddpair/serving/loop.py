"""The loop of `serve`. Each turn:

1. Take messages, count them in steps for up to two seconds, and put back the rest.
2. Commit the counts, the input positions and the outgoing messages in one RocksDB write.
3. Send the messages in one Kafka transaction.

A crash before 2 leaves no trace, and the messages are read again. After 2 they are not, and the
messages wait in the state until `Publisher` knows that they were sent. A state that is older than
what was published from it, as after a restore, first catches up in silence: see `Replay`.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from threading import Event

from oddpair.alerting.finding import AlertMessage
from oddpair.erasing.eraser import is_pending
from oddpair.pipeline import OUTCOMES, Pipeline
from oddpair.runtime.arrays import slices_by_weight
from oddpair.sequence.erasures import ERASURES
from oddpair.serving.edits import EditReplica
from oddpair.serving.lookahead import Lookahead
from oddpair.serving.metrics import InputLag, Metrics
from oddpair.serving.outlets import Outlets
from oddpair.settings.commands import ServeSettings
from oddpair.sinks.kafka.publisher import Publisher
from oddpair.sinks.outbox import OutboundMessage, Outboxes
from oddpair.sources.kafka.batches import Messages
from oddpair.sources.kafka.intake import Intake
from oddpair.sources.kafka.messages import MessageReader, dead_letters_of, layout_of
from oddpair.sources.kafka.replay import Replay
from oddpair.state.inbox import CommandInbox
from oddpair.transport.kafka.retry import StoppedWaitingError

_log = logging.getLogger(__name__)
_TURN_SECONDS = 2
_PUBLISH_SECONDS = 2
_RENEWAL_SECONDS = 3600
_REPORT_SECONDS = 60
_BACKLOG = 1000
"""How many unread messages make one."""
_LONG_BACKLOG = 50_000
"""So far behind, alerts are late anyway, and waiting for fewer transactions catches up sooner."""
_STEP_DIVISOR = 4
_IDLE_SECONDS = 3
_IDLE_SHARE = 20
"""An idle flush waits this many times as long as the last one took, to bound their share."""


class Loop:
    """The consume, commit and publish loop of `serve`."""

    def __init__(
        self,
        pipeline: Pipeline,
        settings: ServeSettings,
        intake: Intake,
        outboxes: Outboxes,
        publisher: Publisher,
        outlets: Outlets,
        edits: EditReplica,
        metrics: Metrics,
    ) -> None:
        self._pipeline = pipeline
        self._intake = intake
        self._outboxes = outboxes
        self._publisher = publisher
        self._outlets = outlets
        self._edits = edits
        self._metrics = metrics
        self._inbox = CommandInbox(settings.folder)
        layout, is_new = layout_of(settings), not pipeline.counted
        self._reader = MessageReader(settings, layout, is_new=is_new)
        self._lookahead = Lookahead(self._reader.read, pipeline.encode)
        self._step_bytes = self._usual_step_bytes = settings.step_bytes
        self._replay = Replay(publisher.inherited, intake.offsets, intake.ends, intake.topic_id)
        self._replay.advance(intake.offsets, pipeline.counted)  # It may have ended unmarked.
        intake.replay = self._replay
        self._saved = self._counted = intake.offsets
        self._published: dict[int, int] = {}
        self._published_at = self._busy_at = self._reported_at = time.monotonic()
        self._flush_seconds = 0.0

    def backlog(self) -> InputLag:
        """Any thread may ask."""
        counted, ends = self._counted, self._intake.ends
        lags = {number: max(0, end - counted.get(number, 0)) for number, end in ends.items()}
        return InputLag(lags, self._replay.remaining(counted), self._intake.lost)

    def run(self, stop: Event, *, only_replay: bool) -> None:
        if remaining := self.backlog().replaying:
            message = "The alerts of the next %s messages were sent before, and are left out."
            _log.info(message, f"{remaining:,}", extra={"event": "replaying"})
        if only_replay and (gone := sum(self._intake.offsets.values())):
            message = "The topic's first %s offsets have expired, so the counts will lack them."
            _log.warning(message, f"{gone:,}", extra={"event": "partial"})
        with suppress(StoppedWaitingError), closing(self._lookahead):
            self._collect_finished()
            while not stop.is_set():
                self._give_way(stop)
                self._turn()
                if is_pending(self._pipeline.transaction.tracked(ERASURES)):
                    break
                if only_replay and not self._replay.until and not self._reader.held:
                    self._repeat_edits()
                    self._commit(flush=False)  # Even if the topic had nothing left to count.
                    break
            self._metrics.demand.can_pause = self._metrics.demand.can_be_met = False
            if not self._reader.held:
                self._collect()
                self._publish(now=True)
                self._publisher.check(now=True)
        if self._is_started() and not self._reader.held:
            self._commit(flush=True)

    def _turn(self) -> None:
        self._metrics.beat()
        self._report()
        # A new edit must not come before an older one that is still to be repeated.
        if self._is_started() and self._repeat_edits() is None:
            self._edits.publish()
            if self._inbox.has_commands:
                self._collect()
                self._inbox.answer(self._pipeline.handlers, self._commit_edit)
        if messages := self._reader.checked(self._intake.take()):
            self._count(messages)
        elif self._reader.held:
            return
        elif self._is_idle() and not self._pipeline.is_flushed:
            started = time.monotonic()
            self._commit(flush=True)
            self._flush_seconds = time.monotonic() - started
        self._counted = self._intake.offsets
        if has_caught_up := self._replay.advance(self._counted, self._pipeline.counted):
            _log.info("Caught up. Alerts are new from here on.", extra={"event": "caught_up"})
        self._collect_finished()
        self._publish(now=has_caught_up)
        self._publisher.check(now=False)
        if self._is_started() and self._outlets.tend():
            self._commit(flush=False)

    def _repeat_edits(self) -> int | None:
        return self._edits.catch_up(is_replaying=bool(self._replay.until))

    def _commit_edit(self) -> None:
        self._commit(flush=False)
        self._edits.publish()
        self._commit(flush=False)

    def _collect_finished(self) -> None:
        """Also wait for the checks whose alerts were sent, or a later step might collect them."""
        sent = 0 if self._replay.until else self._replay.checked
        # An edit that is still to be repeated must find every earlier check done.
        self._collect(None if self._edits.waiting else max(self._pipeline.finished, sent))

    def _collect(self, until: int | None = None) -> None:
        collected = self._pipeline.collect(until)
        if raised := [alert for alert in collected if alert.record > self._replay.checked]:
            self._add(raised, [])
            self._commit(flush=False)

    def _count(self, messages: Messages) -> None:
        started, done = time.monotonic(), 0
        with self._metrics.step_seconds.time():
            for size in self._steps(messages):
                done += size
                if time.monotonic() - started > _TURN_SECONDS:
                    break
        self._intake.put_back(messages[done:])
        self._commit(flush=False)
        self._busy_at = time.monotonic()

    def _steps(self, waiting: Messages) -> Iterator[int]:
        """Count some messages, and yield how many there were in each step."""
        while waiting:
            batch = self._first_batch(waiting[: self._repeat_edits()])
            records, encoded = self._lookahead.encoded(batch)
            waiting = waiting[len(batch) :]
            if following := waiting or (self._has_backlog() and self._intake.peek()):
                self._lookahead.expect(self._first_batch(following))
            for step, raised in self._pipeline.steps(records, encoded):
                self._reader.judge(batch, records, has_counted=bool(self._pipeline.counted))
                if not self._replay.covered(batch):
                    self._add(raised, dead_letters_of(batch[step.indexes], step.records))
                yield step.records.size

    def _first_batch(self, messages: Messages) -> Messages:
        """All of a batch is replayed, or none of it."""
        sizes = messages.sizes[: self._replay.covered(messages) or None]
        return messages[next(slices_by_weight(sizes, self._step_bytes))]

    def _has_backlog(self, messages: int = _BACKLOG) -> bool:
        return sum(self._intake.lags.values()) > messages

    def _add(self, raised: list[AlertMessage], dead_letters: list[OutboundMessage]) -> None:
        self._outboxes.add(raised, dead_letters)
        for alert in raised:
            self._metrics.alerts.labels(alert.kind).inc()

    def _commit(self, *, flush: bool) -> None:
        self._intake.save()
        with self._metrics.commit_seconds.time():
            self._pipeline.commit(flush=flush)
        self._saved = self._intake.offsets

    def _publish(self, *, now: bool) -> None:
        """Send messages. Commit metadata alone can wait, until it nearly expires."""
        offsets = self._replay.furthest(self._intake.offsets)
        has_unsent = self._outboxes.alerts.unsent or self._outboxes.dead_letters.unsent
        is_urgent = has_unsent and not self._has_backlog(_LONG_BACKLOG)
        is_same = offsets == self._published and not has_unsent
        pause = _RENEWAL_SECONDS if is_same else _PUBLISH_SECONDS
        is_due = now or not self._published or time.monotonic() - self._published_at > pause
        if not self._is_started() or not (is_urgent or is_due):
            return
        if self._saved != self._intake.offsets:
            self._commit(flush=False)  # Or the commit metadata would be ahead of the state.
        checked = max(self._replay.checked, self._pipeline.checked)
        is_checked = not self._replay.until and not self._pipeline.pending
        self._publisher.publish(offsets, checked, self._intake.topic_id, is_checked=is_checked)
        self._published, self._published_at = offsets, time.monotonic()
        self._commit(flush=False)

    def _give_way(self, stop: Event) -> None:
        """A backlog takes nearly all of --memory. While queries need some, make do with less."""
        demand = self._metrics.demand
        demand.can_be_met = self._has_backlog()
        self._step_bytes = self._usual_step_bytes // (_STEP_DIVISOR if demand.is_raised else 1)
        demand.can_pause = self._is_started() and not self._reader.held
        if demand.can_pause and demand.wants_pause:
            self._commit(flush=False)
            self._pipeline.release()
            demand.pause(self._metrics.beat, stop.is_set)

    def _report(self) -> None:
        if time.monotonic() - self._reported_at < _REPORT_SECONDS:
            return
        self._reported_at = time.monotonic()
        figures = {outcome: self._pipeline.tally[outcome] for outcome in OUTCOMES}
        figures |= {"lag": sum(self._intake.lags.values()), "sent": self._outboxes.alerts.sent}
        _log.info("Running.", extra={"event": "progress", **figures})

    def _is_started(self) -> bool:
        """Until then nothing is written, to the state or to Kafka, so a mistake leaves no trace."""
        return not self._pipeline.is_new

    def _is_idle(self) -> bool:
        idle = time.monotonic() - self._busy_at
        return idle > max(_IDLE_SECONDS, _IDLE_SHARE * self._flush_seconds)
