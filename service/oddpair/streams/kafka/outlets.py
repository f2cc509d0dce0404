"""What `serve` keeps up beside its alerts topic: the board topic and webhooks."""

import logging

from oddpair.engine import Engine
from oddpair.settings.operating import DEFAULT_STATE
from oddpair.streams.kafka.cluster import Cluster
from oddpair.streams.metrics import Metrics
from oddpair.streams.outbox import Outboxes
from oddpair.streams.webhooks.metrics import WebhookReadings
from oddpair.streams.webhooks.notifier import Notifier

_log = logging.getLogger(__name__)


class Outlets:
    def __init__(
        self, engine: Engine, outboxes: Outboxes, cluster: Cluster, metrics: Metrics
    ) -> None:
        folder = engine.settings.state or DEFAULT_STATE
        self._notifier = Notifier(engine, outboxes, folder, _log.warning)
        metrics.registry.register(WebhookReadings(self._notifier.senders))

    def tend(self) -> bool:
        """Call between commits. It never waits. Returns whether it left changes to commit."""
        self._notifier.save()
        return False

    def close(self) -> None:
        self._notifier.close()
