"""The cluster as a Quix Streams application: a source, and a dataframe for each kind of stage."""

import logging
import time
from typing import Any

from quixstreams import message_context
from quixstreams.models import SerializationContext, Serializer
from quixstreams.sources import Source
from quixstreams.state.rocksdb import RocksDBOptions

from oddpair.cluster.connection import connection, member_options
from oddpair.cluster.host import StageHost
from oddpair.cluster.messages import Outgoing
from oddpair.cluster.private import PatchedApplication
from oddpair.cluster.state import PART
from oddpair.cluster.topics import sizes
from oddpair.settings.commands import ClusterSettings
from oddpair.settings.units import milliseconds_in
from oddpair.sinks.kafka.sizes import fitted, usable_bytes
from oddpair.transport.kafka.cluster import LARGEST_MESSAGE
from oddpair.transport.kafka.names import Names

_LONGEST_STEP_MS = 1_800_000

# After a recovery that was cut short, Quix advises a repair that would damage these states.
logging.getLogger("quixstreams.state.rocksdb.partition").addFilter(
    lambda record: "legacy-TTL" not in str(record.msg)
)


class _Value(Serializer):
    def __call__(self, value: Outgoing, ctx: SerializationContext) -> Any:
        return value.message.value


class Dataflow(PatchedApplication):
    """One membership of the cluster's group. After any failure, a worker makes a new one."""

    def __init__(self, host: StageHost, intake: Source, transactional_id: str) -> None:
        plan, self._host, self._names = host.plan, host, Names.of(host.settings)
        outputs = self._names.alerts, self._names.dead_letters
        self._limits = {topic: host.cluster.message_limit(topic) for topic in outputs}
        super().__init__(
            connection(host.settings),
            consumer_group=plan.name,
            state_dir=host.root,
            on_message_processed=self._commit_what_was_sent,
            **_options(host.settings, transactional_id, min(self._limits.values())),
        )
        self.start_producer()
        own = (name for name in sizes(plan) if not name.startswith("changelog__"))
        topics = {n: self.topic(n, "bytes", value_serializer=_Value()) for n in (*own, *outputs)}
        for name in dict.fromkeys(place.topic for place in plan.stages):
            source = intake if name == plan.encoders[0].topic else None
            flow = self.dataframe(topics[name], source=source)
            sent = flow.apply(self._handle, stateful=True, expand=True)
            sent = sent.set_headers(lambda out, *_: out.message.headers)
            sent = sent.set_timestamp(lambda *_: time.time_ns() // 1_000_000)
            sent.to_topic(lambda out, *_: topics[out.topic], key=lambda out: out.message.key)
        self._context, self._has_sent = flow.processing_context, False

    def before_recovery(self, partitions: list[Any]) -> None:
        self._host.assign({(each.topic, each.partition) for each in partitions})

    def stop(self, fail: bool | None = None) -> None:
        """Quix's handler of signals gives no `fail`, and then the whole worker is to stop."""
        if fail is None:
            self._host.stop.set()
        super().stop(bool(fail))

    def _handle(self, value: bytes, state: Any) -> list[Outgoing]:
        context = message_context()
        out = self._host.handle((context.topic, context.partition or 0), value, state)
        self._has_sent, names, limits = bool(out), self._names, self._limits
        return [Outgoing(*fitted(*o, names, limits)) if o.topic in limits else o for o in out]

    def _commit_what_was_sent(self, *_: object) -> None:
        """So the next stage need not wait, and no transaction is open during a long step."""
        if self._has_sent:
            with self._host.metrics.commit_seconds.time():
                self._context.commit_checkpoint(force=True)


def _options(settings: ClusterSettings, transactional_id: str, least_limit: int) -> dict[str, Any]:
    # Quix's own callbacks would log the message, which holds users' text.
    errors = ("on_processing_error", "on_producer_error", "on_consumer_error")
    return dict.fromkeys(errors, lambda *_: False) | {
        "processing_guarantee": "exactly-once",
        "auto_offset_reset": "earliest",
        "auto_create_topics": False,
        "auto_recover_from_source_offset_out_of_range": False,
        "commit_interval": 1,
        "consumer_poll_timeout": 0.2,
        "loglevel": None,
        "rocksdb_options": RocksDBOptions(
            write_buffer_size=8 << 20, block_cache_size=8 << 20, compression_type="none"
        ),
        "consumer_extra_config": {
            **member_options(settings.worker_timeout),
            "max.poll.interval.ms": _LONGEST_STEP_MS,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 16 << 10,
        },
        "producer_extra_config": {
            "transactional.id": transactional_id,
            "transaction.timeout.ms": milliseconds_in(settings.worker_timeout),
            "compression.type": settings.codec or "none",
            "message.max.bytes": LARGEST_MESSAGE,  # For dead letters.
            # librdkafka splits no batch, and small ones cost it several times as much.
            "batch.size": min(PART, usable_bytes(least_limit)),
            "retry.backoff.ms": 10,
            # Quix gives up when the queue is full, and a flush sends all its blocks at once.
            "queue.buffering.max.kbytes": 2**31 - 1,
            "queue.buffering.max.messages": 0,
            "enable.metrics.push": False,
        },
    }
