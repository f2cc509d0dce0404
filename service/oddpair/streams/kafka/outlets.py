"""What `serve` keeps up beside its alerts topic: the board topic and webhooks."""

from oddpair.engine import Engine
from oddpair.streams.kafka.cluster import Cluster
from oddpair.streams.metrics import Metrics
from oddpair.streams.outbox import Outboxes


class Outlets:
    def __init__(
        self, engine: Engine, outboxes: Outboxes, cluster: Cluster, metrics: Metrics
    ) -> None:
        pass

    def tend(self) -> bool:
        """Call between commits. It never waits. Returns whether it left changes to commit."""
        return False

    def close(self) -> None:
        pass
