"""Putting `serve` together."""

import gc
import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from threading import Event

from prometheus_client import CollectorRegistry

from oddpair.erasing.eraser import erase_handlers, erase_pending, is_pending
from oddpair.pipeline import Pipeline
from oddpair.sequence.erasures import ERASURES
from oddpair.serving.edits import EditReplica
from oddpair.serving.loop import Loop
from oddpair.serving.metrics import Metrics, Readings
from oddpair.serving.outlets import Outlets
from oddpair.settings.commands import ServeSettings
from oddpair.sinks.kafka.publisher import Publisher
from oddpair.sinks.outbox import Outboxes
from oddpair.sources.kafka.intake import Intake
from oddpair.state.identity import adopt
from oddpair.state.rocks import RocksStore
from oddpair.stream.edits import Edit
from oddpair.transport.kafka.cluster import KafkaCluster, explained
from oddpair.transport.kafka.names import Names
from oddpair.transport.kafka.retry import StoppedWaitingError, retry

_log = logging.getLogger(__name__)


def serve(
    settings: ServeSettings,
    store: RocksStore,
    metrics: Metrics,
    stop: Event,
    heir_of: str | None = None,
    salvaged: Sequence[Edit] = (),
) -> None:
    """Run until `stop` is set.

    An empty store can be the heir of a lost state, by its id. That runs until it has caught up.
    `salvaged` are the edits that could still be read from the lost state.
    """
    with suppress(StoppedWaitingError):
        while _serve_until_erasure(settings, store, metrics, stop, heir_of, salvaged):
            _erase(settings, store, metrics, stop)


def _erase(settings: ServeSettings, store: RocksStore, metrics: Metrics, stop: Event) -> None:
    def beat() -> None:
        metrics.beat()
        if stop.is_set():
            raise StoppedWaitingError

    _log.info("Erasing. No messages are read until that is done.", extra={"event": "erasing"})
    metrics.is_connected = lambda: True  # Or a long erasure would be taken for a lost broker.
    gc.collect()  # The closed pipeline's memory.
    erase_pending(store, settings.memory, beat=beat)
    gc.collect()
    _log.info("Erased.", extra={"event": "erased"})


def _serve_until_erasure(
    settings: ServeSettings,
    store: RocksStore,
    metrics: Metrics,
    stop: Event,
    heir_of: str | None,
    salvaged: Sequence[Edit],
) -> bool:
    """Return whether it has ended for an erasure, which needs the state to itself."""
    names, registry = Names.of(settings), CollectorRegistry()
    with (
        explained(f"serving {names.topic!r}"),
        ExitStack() as cleanup,
    ):
        pipeline = cleanup.enter_context(closing(Pipeline(store, settings, beat=metrics.beat)))
        identity, transaction = pipeline.identity, pipeline.transaction
        if heir_of:
            adopt(identity, heir_of, transaction)
        outboxes = Outboxes(transaction)
        cluster = cleanup.enter_context(closing(KafkaCluster(settings)))
        opening = partial(Intake, cluster, transaction, settings, names.topic)
        intake = cleanup.enter_context(closing(retry(f"read {names.topic!r}", opening, stop)))
        publisher = Publisher(cluster, names, identity.id, outboxes, stop)
        cleanup.enter_context(closing(publisher)).start()
        pipeline.handlers |= erase_handlers(transaction, pipeline.stream.journal)
        edits = EditReplica(pipeline, cluster, names.edits, salvaged, stop)
        metrics.registry.register(registry)
        cleanup.callback(metrics.registry.unregister, registry)
        outlets = Outlets(pipeline, settings, outboxes, cluster, registry)
        cleanup.callback(outlets.close)
        loop = Loop(pipeline, settings, intake, outboxes, publisher, outlets, edits, metrics)
        registry.register(Readings(pipeline, store, outboxes, settings.memory, loop.backlog))
        metrics.is_connected = lambda: intake.is_connected and not publisher.is_failing
        facts = {
            "event": "started",
            "state": identity.id,
            "records": pipeline.records,
        }
        message = "Reading %r, and publishing to %r, as %r."
        _log.info(message, names.topic, names.alerts, names.group, extra=facts)
        _log.info(
            "The page is at %s/, and metrics are at /metrics.",
            metrics.url,
            extra={"event": "listening"},
        )
        loop.run(stop, only_replay=bool(heir_of))
        return is_pending(transaction.tracked(ERASURES)) and not stop.is_set()
