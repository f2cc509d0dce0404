"""The last stage. It alone has the stories, the budgets, the refits and the whole journal."""

from collections.abc import Callable

from oddpair.alerting.finding import AlertMessage
from oddpair.cluster.envelopes import Done, Outgoing, StageMessage, note
from oddpair.cluster.folders import StageFolder
from oddpair.cluster.outlets import ClusterOutlets
from oddpair.cluster.payloads import BatchDetails, SequencedBatch, ShardFindings
from oddpair.cluster.plan import INTAKE, SEQUENCER, Plan
from oddpair.cluster.shard import ENCODER
from oddpair.cluster.stage import ClusterStage, decoded
from oddpair.sequence.language import LANGUAGE
from oddpair.sequence.ranges import RANGES
from oddpair.settings.commands import ClusterSettings
from oddpair.sinks.outbox import OutboundMessage, Outboxes
from oddpair.stages import AlertStage, CountStage, FollowStage
from oddpair.state.base import Store
from oddpair.state.inbox import CommandInbox
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.names import Names


class Announcer(ClusterStage):
    """The last stage of a cluster. It merges the shards' findings, and publishes the alerts."""

    runs = FollowStage, CountStage, AlertStage

    def __init__(
        self,
        plan: Plan,
        settings: ClusterSettings,
        store: Store,
        cluster: KafkaCluster,
        folder: StageFolder,
        on_alert: Callable[[str], None],
    ) -> None:
        """`on_alert` is told the kind of each."""
        super().__init__(plan.announcer, plan, settings, store)
        self.senders = len(plan.shards) + 2
        self.outlets: ClusterOutlets | None = None
        self._cluster, self._folder, self._on_alert = cluster, folder, on_alert

    def work(self, payloads: dict[int, bytes]) -> list[Outgoing]:
        sequenced = decoded(payloads[SEQUENCER], SequencedBatch)
        details = decoded(payloads[ENCODER], BatchDetails)
        counted = [decoded(payloads[shard], ShardFindings) for shard in self.plan.shards]
        driver = self.configured(sequenced.header)
        driver.follow(sequenced.watermark)
        self.transaction.write(RANGES, sequenced.ranges)  # A gathered state goes on with them.
        self.transaction.write(LANGUAGE, sequenced.language)
        tally, suppressed = driver.tally, driver.suppressed
        tally.update(sequenced.tally | details.tally)
        for shard in counted:
            suppressed.update(shard.suppressed)
        for key, value in details.positions.items():
            self.transaction.put(key, value)
        self.progress.lacks_positions = not (details.positions or sequenced.header.is_last)
        return self._send(self._announce(sequenced, details, counted), details.dead_letters)

    def handle_control(self, message: StageMessage) -> list[Outgoing]:
        if not self.progress.config:
            return []
        # Whatever sends is committed at once, so the outlets see no step that is not.
        if self._open_outlets().tend():
            self.commit()
        CommandInbox(self.settings.folder).answer(self.driver.handlers, self.commit)
        checked = self.driver.checked
        raised = [] if self.progress.is_retired else self.driver.collect()
        if self.driver.checked == checked:
            return []
        out = self._send(raised, [])
        self.commit()
        return out

    def close(self) -> None:
        outlets, self.outlets = self.outlets, None
        if outlets:
            outlets.close()
        super().close()

    def _open_outlets(self) -> ClusterOutlets:
        if self.outlets is None:
            driver = self.driver  # Opening it sets `transaction`.
            self._outboxes = Outboxes(self.transaction)
            self.outlets = ClusterOutlets(
                driver, self._current, self._outboxes, self._cluster, self.plan, self._folder
            )
        return self.outlets

    def _announce(
        self, sequenced: SequencedBatch, details: BatchDetails, counted: list[ShardFindings]
    ) -> list[AlertMessage]:
        driver, encoded, raised, first = self.driver, details.encoded(), [], 0
        for number, part in enumerate(sequenced.parts):
            segment = part.segment()
            segment.encoded = encoded.part(slice(first, first := first + len(segment.originals)))
            for shard in counted:
                shard.add_to(segment, number, driver.detectors)
            raised += driver.process(segment)
        return raised + driver.collect()

    def _send(
        self, raised: list[AlertMessage], dead_letters: list[OutboundMessage]
    ) -> list[Outgoing]:
        """The messages leave in the transaction that commits the state, so none stays unsent."""
        self._open_outlets()
        self._outboxes.add(raised, [])
        names, alerts = Names.of(self.settings), self._outboxes.alerts
        out = [Outgoing(names.alerts, message) for message in alerts.unsent]
        out += [Outgoing(names.dead_letters, message) for message in dead_letters]
        alerts.acknowledge(alerts.sent + len(raised))
        for alert in raised:
            self._on_alert(alert.kind)
        return [*out, note(INTAKE, Done(self.progress.done))]
