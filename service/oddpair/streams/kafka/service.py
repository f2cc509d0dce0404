"""The loop of `serve`. Each turn:

1. Take messages, and count them.
2. Commit the counts, the input positions and the outgoing letters in one RocksDB write.
3. Send the letters in one Kafka transaction.

A crash before 2 leaves no trace, and the messages are read again. After 2 they are not, and the
letters wait in the state until `Publisher` knows that they were sent.
"""

import logging
import time
from contextlib import ExitStack, closing
from threading import Event
from typing import Any

import numpy as np

from oddpair.alerts.writing import Raised
from oddpair.arrays import slices_by_weight
from oddpair.engine import Engine
from oddpair.errors import SettingsError
from oddpair.settings import Settings
from oddpair.store.rocks import RocksStore
from oddpair.streams.kafka.cluster import Cluster, explained
from oddpair.streams.kafka.intake import Intake
from oddpair.streams.kafka.messages import MessageReader, dead_letters_of, layout_of
from oddpair.streams.kafka.outlets import Outlets
from oddpair.streams.kafka.publisher import Publisher
from oddpair.streams.lists import ListFiles
from oddpair.streams.metrics import Metrics
from oddpair.streams.outbox import Letter, Outboxes

_log = logging.getLogger(__name__)
_OFFSETS_SECONDS = 2
_IDLE_SECONDS = 3
_IDLE_SHARE = 20
"""An idle fold waits this many times as long as the last one took, to bound their share."""


def serve(settings: Settings, store: RocksStore, metrics: Metrics, stop: Event) -> None:
    """Run until `stop` is set."""
    topic, alerts_topic, dead_letter_topic, name = names_of(settings)
    engine = Engine(store, settings, beat=metrics.beat)
    outboxes = Outboxes(engine)
    topics = {outboxes.alerts: alerts_topic, outboxes.dead_letters: dead_letter_topic}
    with explained(f"serving {topic!r}"), ExitStack() as cleanup:
        cleanup.callback(engine.close)
        cluster = cleanup.enter_context(closing(Cluster(settings)))
        intake = cleanup.enter_context(closing(Intake(cluster, engine, topic)))
        publisher = Publisher(cluster, name, engine.identity.id, topics, stop)
        cleanup.callback(publisher.close)
        metrics.watch(engine, store, outboxes, lambda: intake.lags)
        metrics.is_connected = lambda: intake.is_connected and not publisher.is_failing
        _log.info("Reading %r, and publishing to %r, as %r.", topic, alerts_topic, name)
        _log.info("Metrics are at %s/metrics.", metrics.url)
        outlets = cleanup.enter_context(closing(Outlets(engine, outboxes, cluster, metrics)))
        _Loop(engine, intake, outboxes, publisher, outlets, metrics).run(stop)


class _Loop:
    def __init__(
        self,
        engine: Engine,
        intake: Intake,
        outboxes: Outboxes,
        publisher: Publisher,
        outlets: Outlets,
        metrics: Metrics,
    ) -> None:
        self._engine = engine
        self._intake = intake
        self._outboxes = outboxes
        self._publisher = publisher
        self._outlets = outlets
        self._metrics = metrics
        layout, is_new = layout_of(engine.settings), not engine.counts.end
        self._reader = MessageReader(engine.settings, layout, is_new=is_new)
        self._lists = ListFiles(engine.settings)
        self._published: dict[Any, int] = {}
        self._published_at = self._busy_at = time.monotonic()
        self._fold_seconds = 0.0

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            self._metrics.beat()
            messages = self._reader.checked(self._intake.take())
            if messages:
                self._count(messages)
            elif self._reader.held:
                continue
            elif self._is_idle() and not self._engine.is_folded:
                started = time.monotonic()
                self._commit(fold=True)
                self._fold_seconds = time.monotonic() - started
            if raised := self._engine.collect(wait=False):
                self._add(raised, [])
                self._commit(fold=False)
            self._publish(now=False)
            if self._is_started() and self._outlets.tend():
                self._commit(fold=False)
        if self._is_started() and not self._reader.held:
            self._publish(now=True)
            self._commit(fold=True)

    def _count(self, messages: list[Any]) -> None:
        self._lists.refresh(self._engine)
        sizes = np.array([len(message.value or b"") for message in messages])
        with self._metrics.step_seconds.time():
            for part in slices_by_weight(sizes, self._engine.settings.step_bytes):
                self._step(messages[part])
        self._commit(fold=False)
        self._busy_at = time.monotonic()

    def _step(self, messages: list[Any]) -> None:
        records = self._reader.read(messages)
        raised = self._engine.step(records)
        self._reader.judge(messages, records, has_counted=bool(self._engine.counts.end))
        self._add(raised, dead_letters_of(messages, records))

    def _add(self, raised: list[Raised], dead_letters: list[Letter]) -> None:
        self._outboxes.add(raised, dead_letters)
        for _, alert in raised:
            self._metrics.alerts.labels(alert.kind).inc()

    def _commit(self, *, fold: bool) -> None:
        self._intake.save()
        with self._metrics.commit_seconds.time():
            self._engine.commit(fold=fold)

    def _publish(self, *, now: bool) -> None:
        """Send letters at once. The group's offsets, which only monitors need, can wait."""
        offsets = self._intake.offsets
        has_letters = self._outboxes.alerts.unsent or self._outboxes.dead_letters.unsent
        is_due = now or time.monotonic() - self._published_at > _OFFSETS_SECONDS
        has_moved = offsets != self._published and self._is_started()
        if has_letters or (has_moved and (is_due or not self._published)):
            self._publisher.publish(offsets)
            self._published, self._published_at = offsets, time.monotonic()
            self._commit(fold=False)

    def _is_started(self) -> bool:
        """Until then nothing is written, to the state or to Kafka, so a mistake leaves no trace."""
        return not self._engine.is_new

    def _is_idle(self) -> bool:
        idle = time.monotonic() - self._busy_at
        return idle > max(_IDLE_SECONDS, _IDLE_SHARE * self._fold_seconds)


def names_of(settings: Settings) -> tuple[str, str, str, str]:
    """Return the topics of records, alerts and dead letters, and the service's name."""
    assert settings.topic
    alerts = settings.alerts_topic or f"{settings.topic}.alerts"
    dead_letters = settings.dead_letter_topic or f"{settings.topic}.dead-letters"
    if len({settings.topic, alerts, dead_letters}) < 3:
        raise SettingsError("--topic, --alerts-topic and --dead-letter-topic must all differ.")
    name = settings.name or f"oddpair.{settings.topic}.{alerts}"
    return settings.topic, alerts, dead_letters, name
