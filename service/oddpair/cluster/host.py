"""The stages that one worker has for now, and their metrics."""

import logging
import math
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

import msgspec
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from oddpair.cluster.announcer import Announcer
from oddpair.cluster.journal import JournalStore, JournalTopic
from oddpair.cluster.messages import Outgoing
from oddpair.cluster.plan import Placement, Plan
from oddpair.cluster.source import IntakeStatus
from oddpair.cluster.stages import CheckingStage, ClusterStage, EncodingStage, Sequencer, Shard
from oddpair.cluster.state import QuixStore
from oddpair.cluster.topics import outwait_transactions
from oddpair.serving.metrics import Metrics, family, lag_reading, pipeline_readings
from oddpair.settings.commands import ClusterSettings
from oddpair.settings.units import DAY
from oddpair.sinks.kafka.sizes import fitted
from oddpair.state.rocks import disk_size
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.names import Names

_log = logging.getLogger(__name__)
KINDS: dict[str, type[ClusterStage]] = {"encoder": EncodingStage, "sequencer": Sequencer}
KINDS |= {"shard": Shard, "checker": CheckingStage, "announcer": Announcer}
_JOURNAL_SHARE = 12
"""A stage keeps its journal's latest entries in one part in so many of --memory."""
_SPENT = {
    "stage_cpu_seconds": "Processor time in a stage's own code.",
    "stage_sent_bytes": "Bytes sent on, before compression.",
    "stage_stored_bytes": "Bytes written to the state, and so to Kafka.",
}


class StageHost(Collector):
    """Opens the stages that Quix assigns to this worker, and hands them their messages."""

    def __init__(
        self,
        plan: Plan,
        settings: ClusterSettings,
        cluster: KafkaCluster,
        metrics: Metrics,
        stop: Event,
    ) -> None:
        self.plan, self.settings, self.cluster = plan, settings, cluster
        self.metrics, self.stop = metrics, stop
        # So that what an earlier cluster of this name left on the disk is never read.
        self.root = settings.folder / cluster.require(plan.announcer.changelog.topic).id
        self.intake_status = settings.folder / "intake.json"
        logs = {place: place.journal for place in plan.stages if place.journal}
        self.journals = {place: JournalTopic(cluster, log, stop) for place, log in logs.items()}
        self.assigned: dict[tuple[str, int], Placement] | None = None
        """None while the worker is no member of the group."""
        self.is_busy = False
        self._open: dict[Placement, tuple[ClusterStage, QuixStore]] = {}
        self._spent: dict[str, Any] = {name: defaultdict(int) for name in _SPENT}

    def assign(self, partitions: set[tuple[str, int]]) -> None:
        self.release()
        places = {(place.topic, place.partition): place for place in self.plan.stages}
        self.assigned = {name: place for name, place in places.items() if name in partitions}
        labels = [place.label for place in self.assigned.values()]
        facts = {"event": "assigned", "stages": labels}
        _log.info("This worker has: %s.", ", ".join(labels) or "no stage", extra=facts)
        kept_ms = self.cluster.config(self.plan.announcer.changelog.topic, "delete.retention.ms")
        for folder in map(self._folder, self.plan.stages):
            written = max((log.stat().st_mtime for log in folder.glob("*.log")), default=math.inf)
            # An older copy could not learn from the changelog of what was deleted since.
            if (time.time() - written) * 1000 > int(kept_ms or DAY) * 6 / 7:
                shutil.rmtree(folder)
        changelogs = [place.changelog for place in self.assigned.values()]
        outwait_transactions(self.cluster, changelogs, self.stop)

    def release(self) -> None:
        opened, self._open, self.assigned, self.is_busy = self._open, {}, None, False
        for stage, _ in opened.values():
            stage.close()

    def handle(self, partition: tuple[str, int], value: bytes, state: Any) -> list[Outgoing]:
        assert self.assigned
        place, self.is_busy = self.assigned[partition], True
        started, cpu = time.monotonic(), time.thread_time()
        if place not in self._open:
            self._open = self._open | {place: self._opened(place, state)}
        stage, store = self._open[place]
        store.lent.state, store.written = state, 0
        try:
            out = stage.handle(value)
        finally:
            del store.lent.state
        sent = sum(len(message.value or b"") for _, message in out)
        for name, spent in zip(
            _SPENT, (time.thread_time() - cpu, sent, store.written), strict=True
        ):
            self._spent[name][place.label] += spent
        if out:
            self.metrics.step_seconds.observe(time.monotonic() - started)
        self.is_busy = False
        return out + store.unsent() if isinstance(store, JournalStore) else out

    def collect(self) -> Iterator[Metric]:
        counter, gauge = CounterMetricFamily, GaugeMetricFamily
        opened = {place: stage for place, (stage, _) in self._open.items()}
        done = {at.label: opened[at].progress.batch for at in self.plan.counting if at in opened}
        spent = {name: dict(values) for name, values in self._spent.items()}
        with suppress(FileNotFoundError):
            intake = msgspec.json.decode(self.intake_status.read_bytes(), type=IntakeStatus)
            done["intake"], spent["stage_cpu_seconds"]["intake"] = intake.sent, intake.seconds
            yield gauge("oddpair_batches_under_way", "Sent, not yet announced.", intake.under_way)
            yield lag_reading(intake.lags)
            yield counter("oddpair_lost", "Offsets passed over.", intake.lost)
        if isinstance(announcer := opened.get(self.plan.announcer), Announcer):
            yield from pipeline_readings(driver) if (driver := announcer.opened) else ()
            yield from outlets.registry.collect() if (outlets := announcer.outlets) else ()
        yield family(gauge, "stage_batches", "Batches finished by each stage here.", "stage", done)
        yield from (family(counter, name, _SPENT[name], "stage", spent[name]) for name in _SPENT)
        size = sum(disk_size(self._folder(place)) for place in self.plan.stages)
        yield gauge("oddpair_state_bytes", "The state folder's size.", size)
        free = shutil.disk_usage(self.settings.folder).free
        yield gauge("oddpair_disk_free_bytes", "Room left on the state's disk.", free)
        limit = self.settings.memory * max(1, len(done.keys() - {"intake"}))
        yield gauge("oddpair_memory_limit_bytes", "--memory, for each stage here.", limit)

    def _opened(self, place: Placement, state: Any) -> tuple[ClusterStage, QuixStore]:
        store = QuixStore(folder := self._folder(place), place.key)
        if place.journal:
            memory = self.settings.memory // _JOURNAL_SHARE
            store = JournalStore(folder, place.key, self.journals[place], memory)
        store.lent.state = state
        stage = KINDS[place.label.partition("-")[0]](place, self.plan, self.settings, store)
        stage.beat = self.metrics.beat
        if isinstance(stage, Announcer):
            stage.cluster = self.cluster
            stage.on_alert = lambda kind: self.metrics.alerts.labels(kind).inc()
        elif isinstance(stage, EncodingStage):
            names = Names.of(self.settings)
            limits = {names.dead_letters: self.cluster.message_limit(names.dead_letters)}
            stage.fit = lambda letter: fitted(names.dead_letters, letter, names, limits)[1]
        return stage, store

    def _folder(self, place: Placement) -> Path:
        """Where Quix puts a stage's RocksDB."""
        return self.root / self.plan.name / "default" / place.topic / str(place.partition)
