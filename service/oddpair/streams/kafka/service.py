"""Putting `serve` together."""

import logging
from contextlib import ExitStack, closing, suppress
from functools import partial
from threading import Event

from oddpair.engine import Engine
from oddpair.identity import adopt
from oddpair.settings import Settings
from oddpair.store.rocks import RocksStore
from oddpair.streams.kafka.cluster import Cluster, explained
from oddpair.streams.kafka.intake import Intake
from oddpair.streams.kafka.loop import Loop
from oddpair.streams.kafka.names import Names
from oddpair.streams.kafka.outlets import Outlets
from oddpair.streams.kafka.patience import GaveWayError, retry
from oddpair.streams.kafka.publisher import Publisher
from oddpair.streams.metrics import Metrics, Readings
from oddpair.streams.outbox import Outboxes

_log = logging.getLogger(__name__)


def serve(
    settings: Settings, store: RocksStore, metrics: Metrics, stop: Event, heir_of: str | None = None
) -> None:
    """Run until `stop` is set.

    An empty store can be the heir of a lost state, by its id. That runs until it has caught up.
    """
    names = Names.of(settings)
    with suppress(GaveWayError), explained(f"serving {names.topic!r}"), ExitStack() as cleanup:
        engine = cleanup.enter_context(closing(Engine(store, settings, beat=metrics.beat)))
        if heir_of:
            adopt(engine.identity, heir_of, engine.changes)
        outboxes = Outboxes(engine)
        cluster = cleanup.enter_context(closing(Cluster(settings)))
        opening = partial(Intake, cluster, engine, names.topic)
        intake = cleanup.enter_context(closing(retry(f"read {names.topic!r}", opening, stop)))
        publisher = Publisher(cluster, names, engine.identity.id, outboxes, stop)
        cleanup.enter_context(closing(publisher)).start()
        outlets = Outlets(engine, outboxes, cluster, metrics.registry)
        cleanup.callback(outlets.close)
        loop = Loop(engine, intake, outboxes, publisher, outlets, metrics)
        metrics.registry.register(Readings(engine, store, outboxes, loop.backlog))
        metrics.is_connected = lambda: intake.is_connected and not publisher.is_failing
        facts = {"event": "started", "state": engine.identity.id, "records": engine.counts.records}
        message = "Reading %r, and publishing to %r, as %r."
        _log.info(message, names.topic, names.alerts, names.group, extra=facts)
        _log.info(
            "The page is at %s/, and metrics are at /metrics.",
            metrics.url,
            extra={"event": "listening"},
        )
        loop.run(stop, only_replay=bool(heir_of))
